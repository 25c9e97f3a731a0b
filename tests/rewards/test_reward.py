import functools
import json
import multiprocessing
import subprocess
import sys
from pathlib import Path

import pytest

from codeio.core.errors import CodeIOError
from codeio.environments.dataset import reward_dataset
from codeio.rewards.reward import compute_score, execution_reward, lasting_box

SQUARE = "def f(x):\n    return x * x\n"
ROW = {"code": SQUARE, "entry_point": "f", "direction": "input", "output": "9"}


def reward(completions, function=execution_reward, **changes):
    columns = {name: [value] * len(completions) for name, value in (ROW | changes).items()}
    return function(prompts=None, completions=completions, **columns)


@pytest.fixture
def pairs_file(tmp_path):
    code = "def f(x):\n    return x * x * 3 + 13\n"
    row = {"refcode": code, "funcname": "f", "ios": [{"input": {"x": 23}, "output": 1600}]}
    (tmp_path / "pairs.jsonl").write_text(json.dumps(row) + "\n")
    return tmp_path / "pairs.jsonl"


def test_any_input_that_gives_the_output_is_rewarded():
    answers = [json.dumps({"input": {"x": x}}) for x in (3, -3, 4, "text")]
    assert reward([*answers, "No idea."]) == [1, 1, 0, 0, 0]


def test_only_an_answer_in_the_form_asked_for_is_rewarded():
    replies = ["So the function returns 9", '{"output": 9} as', r'\boxed{\{"output": 9\}}']
    assert reward(replies, direction="output") == [0, 1, 1]
    assert reward(['{"input": 3}', "So the input is x = 3."]) == [0, 0]
    assert compute_score("codeio", replies[0], "9", ROW | {"direction": "output"}) == 0


def test_an_output_is_compared_in_the_last_reply():
    talks = [
        [{"role": "assistant", "content": text}] for text in ('{"output": 9}', '{"output": 8}')
    ]
    assert reward([*talks, talks[0] + talks[1], []], direction="output") == [1, 0, 0, 0]


def test_content_in_parts_is_read_and_its_thinking_is_not():
    right = '{"output": 9}'
    contents = [
        [{"type": "text", "text": "It's "}, {"type": "text", "text": right}],
        [{"type": "reasoning", "text": right}, {"type": "text", "text": "Who knows?"}],
    ]
    talks = [[{"role": "assistant", "content": content}] for content in contents]
    assert reward(talks, direction="output") == [1, 0]


def test_a_guess_in_thinking_that_the_prompt_opened_earns_nothing():
    texts = ['Maybe {"output": 9}, but', 'Hmm.</think>{"output": 9}']
    columns = {name: [value] * 2 for name, value in (ROW | {"direction": "output"}).items()}
    assert execution_reward(texts, prompts=["Say.\n"] * 2, **columns) == [1, 1]
    assert execution_reward(texts, prompts=["Say.\n<think>\n"] * 2, **columns) == [0, 1]
    assert execution_reward(texts, opens_thinking=True, **columns) == [0, 1]


@pytest.mark.parametrize(
    ("given", "rewards"),
    [({"x": 2, "z": 3}, [1]), ({"z": 3, "y": 3, "x": 3}, [1]), ({"z": 9}, [0])],
)
def test_positional_only_parameters_are_given_by_name(given, rewards):
    code = "import functools\n@functools.cache\ndef f(x, y=4, /, *, z):\n    return x + y + z\n"
    assert reward([json.dumps({"input": given})], code=code) == rewards


def test_the_sandboxs_settings_can_be_bound():
    code = "def f(x):\n    return 9 + bytearray(x * 2**20)[0]\n"
    small = functools.partial(execution_reward, sandbox={"memory_mb": 32})
    answer = ['{"input": {"x": 128}}']
    assert (reward(answer, code=code), reward(answer, small, code=code)) == ([1], [0])


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"direction": "in"}, "input or output"),
        ({"output": 9}, "JSON text"),
        ({"code": None}, "no code"),
    ],
)
def test_a_bad_column_is_named(changes, message):
    with pytest.raises(CodeIOError, match=message):
        reward(["No idea."], **changes)


def test_an_input_of_another_type_or_over_the_limits_earns_nothing():
    def paid(*values, **columns):
        answers = [json.dumps({"input": {"x": x}}) for x in values]
        return reward(answers, code="def f(x):\n    return len(set(x))\n", output="2", **columns)

    assert paid([1, 2], "ab", [1, 2] * 10, input_types='{"x": "list[int]"}') == [1, 0, 0]
    assert paid([1, 2], "ab", [1, 2] * 10) == [1, 1, 0]
    typed = ROW | {"input_types": '{"x": "int"}'}
    scores = [compute_score("codeio", f'{{"input": {{"x": {x}}}}}', "9", typed) for x in (3, 3.0)]
    assert scores == [1, 0]


def test_verls_options_reach_the_reward():
    guess, row = 'Maybe {"output": 9}, but', ROW | {"direction": "output"}
    assert compute_score("codeio", guess, "9", row) == 1
    assert compute_score("codeio", guess, "9", row, opens_thinking=True) == 0


def test_a_forked_worker_grades_in_a_sandbox_of_its_own():
    ours = lasting_box(None)
    with multiprocessing.get_context("fork").Pool(1) as pool:
        box, rewards = pool.apply(_box_and_reward)
    assert box != id(ours) and rewards == [1]
    assert _box_and_reward() == (id(ours), [1])


def _box_and_reward():
    return id(lasting_box(None)), reward(['{"input": {"x": 3}}'])


@pytest.mark.slow
def test_a_grpo_step_favours_a_right_input_that_is_not_the_stored_one(tmp_path, tiny, pairs_file):
    import torch
    from transformers import AutoModelForCausalLM, AutoTokenizer
    from trl import GRPOConfig, GRPOTrainer

    rows = reward_dataset(pairs_file).select([1])
    tokenizer = AutoTokenizer.from_pretrained(tiny)
    model = AutoModelForCausalLM.from_pretrained(tiny)
    right, wrong = '{"input": {"x": -23}}', '{"input": {"x": -24}}'
    prompt = tokenizer.apply_chat_template(rows[0]["prompt"], add_generation_prompt=True)
    replies = torch.tensor([tokenizer.encode(f"{text}<|im_end|>") for text in (right, wrong)])
    ids = torch.cat([torch.tensor([prompt["input_ids"]] * 2), replies], dim=1)

    def likelihoods():
        logits = model(ids, logits_to_keep=replies.shape[1] + 1).logits[:, :-1]
        return logits.log_softmax(-1).gather(2, replies[..., None]).sum(dim=(1, 2))

    # The model is taught to give either answer, so that it samples both by itself.
    optimizer = torch.optim.Adam(model.parameters(), lr=0.03)
    for _ in range(100):
        optimizer.zero_grad()
        (-likelihoods().mean()).backward()
        optimizer.step()
    model.zero_grad()
    before = likelihoods().detach()
    rewarded = {}

    def recorded(completions, **columns):
        rewards = execution_reward(completions, **columns)
        rewarded.update(zip((talk[0]["content"] for talk in completions), rewards, strict=True))
        return rewards

    settings = {"num_generations": 16, "per_device_train_batch_size": 16, "max_steps": 1}
    settings |= {"max_completion_length": 12, "learning_rate": 1e-3, "save_strategy": "no"}
    config = GRPOConfig(str(tmp_path), use_cpu=True, bf16=False, report_to="none", **settings)
    GRPOTrainer(model, recorded, config, rows, processing_class=tokenizer).train()

    assert (rows[0]["direction"], rows[0]["output"]) == ("input", "1600")
    assert (rewarded[right], rewarded[wrong]) == (1, 0)
    after = likelihoods().detach()
    assert after[0] - after[1] > before[0] - before[1]


@pytest.mark.slow
def test_the_example_runs(tmp_path, tiny, pairs_file):
    example = Path(__file__).parents[2] / "examples" / "grpo.py"
    subprocess.run([sys.executable, example, tiny, pairs_file], cwd=tmp_path, check=True)
    assert (tmp_path / "grpo/model.safetensors").is_file()
