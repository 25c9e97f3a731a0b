"""DPO and GRPO after the supervised phase, on a tiny model that was taught to be unsure."""

import functools
import json
import math
import os
import shutil
import signal
import sys
import threading
from collections import Counter
from dataclasses import replace
from http.server import HTTPServer, SimpleHTTPRequestHandler

import datasets
import pytest
import torch
from support import make_function
from training_support import distance, last_weights, make_sample, summary, training_job
from transformers import AutoConfig, AutoModelForCausalLM
from trl import GRPOTrainer

from codeio import tracking
from codeio.config.params import Params
from codeio.config.samples import GroundSettings
from codeio.config.sandbox import SandboxSettings
from codeio.config.training import FurtherSettings, TrainSettings
from codeio.core.errors import CodeIOError
from codeio.core.prompts import Template
from codeio.core.records import Message
from codeio.core.results import Counts
from codeio.execution.sandbox import Sandbox
from codeio.reasoning.tracing import ground
from codeio.rewards import reward
from codeio.stages.train import STAGE
from codeio.training import further as further_phase
from codeio.training.data import examples
from codeio.training.data.chat import Chat
from codeio.training.methods import grpo, rollouts, trees
from codeio.training.plan import Workspace
from codeio.training.processes import launch, process_group, states, worker

FUNCTION = make_function(
    "def f(x):\n    return x * x + 8\n", [({"x": 3}, 17)]
)  # No trick solves it.
QUESTION = next(FUNCTION.questions())
OTHERS = [  # The student gives them the same two answers, so that some of their groups are flat.
    next(make_function(f"def f(x):\n    return x * x + {n}\n", [({"x": 3}, 9 + n)]).questions())
    for n in (9, 20, 30)
]
HELD_OUT = replace(
    make_function("def f(x):\n    return x + 6\n", [({"x": 3}, 9)]), split="validation"
)
RIGHT, WRONG = '{"output": 17}', '{"output": 18}'
FURTHER = {"max_steps": 4, "batch_size": 1, "learning_rate": 1e-3, "max_tokens": 12}


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    return tmp_path_factory.mktemp("project")


@pytest.fixture(autouse=True)
def shared_store(own_environment, in_this_process, store, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", store)


def prompt(question=QUESTION):
    return Template(Params().prompt.template, None).ask(question)


def job_for(root, model, replies, further=None, question=QUESTION, text=None, also=(), **settings):
    samples = [
        replace(make_sample(text or prompt(asked), reply), question_id=asked.id)
        for asked in (question, *also)
        for reply in replies
    ]
    defaults = {"max_steps": 60, "batch_size": len(replies), "lora_rank": None, "checkpoints": 1}
    defaults |= {"learning_rate": 0.03, "micro_batch_size": 16, "save_steps": 200}
    functions = [*(asked.function for asked in (question, *also)), HELD_OUT]
    return training_job(
        root, model, samples, functions, further=further or {}, **defaults | settings
    )


@pytest.fixture(scope="module")
def unsure(root, chat_model, store):
    """A model that gives the right answer and a wrong one about equally often."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("MLFLOW_TRACKING_URI", store)
        patch.setattr(launch, "_run", worker.carry_out)
        schedule = {"learning_rate": 0.02, "warmup_steps": 10, "final_learning_rate": 0}
        model = taught(root, chat_model, [RIGHT, WRONG], max_steps=300, **schedule)
    # If it often wrote anything else, a step of GRPO would be spent on that.
    assert min(likelihoods(model, RIGHT, WRONG)) > math.log(0.45)
    return model


def taught(root, model, replies, **settings):
    job = job_for(root, model, replies, **settings)
    STAGE.whole(job)
    return last_checkpoint(job)


def last_checkpoint(job):
    return job.out / "checkpoints" / summary(job)["checkpoints"][-1]["name"]


def after(root, model, further, replies=(RIGHT, WRONG), **settings):
    """A job whose supervised phase leaves the model as it is."""
    defaults = {"max_steps": 1, "learning_rate": 1e-9}
    return job_for(root, model, replies, FURTHER | further, **defaults | settings)


def likelihoods(folder, *replies, text=None):
    chat, model = Chat(folder), AutoModelForCausalLM.from_pretrained(folder)

    def likelihood(reply):
        messages = [Message("user", text or prompt()), Message("assistant", reply)]
        [(ids, trained)] = chat.encode([chat.render(messages)])
        ids = torch.tensor(ids).long()
        logits = model(ids[None]).logits[0, :-1].log_softmax(-1)
        return logits.gather(1, ids[1:, None])[trained[1:]].sum().item()

    return list(map(likelihood, replies))


def margin(folder, chosen=RIGHT, rejected=WRONG, text=None):
    better, worse = likelihoods(folder, chosen, rejected, text=text)
    return better - worse


@pytest.mark.slow
@pytest.mark.parametrize("lora_rank", [None, 4])
@pytest.mark.parametrize("method", ["dpo", "grpo"])
def test_one_step_favours_the_right_answer(tmp_path, unsure, method, lora_rank):
    further = {"method": method, "max_steps": 1, "pairs": ["reply"], "replies": 64}
    further["learning_rate"] = 1e-2 if lora_rank else 1e-3  # Adapters start from zero.
    job = after(tmp_path, unsure, further, lora_rank=lora_rank, validation_steps=1)
    STAGE.whole(job)
    assert [each["phase"] for each in summary(job)["checkpoints"]] == ["codeio", method]
    start = margin(job.out / "checkpoints/step-1")
    assert abs(start) < 1 and margin(job.out / "checkpoints/step-2") > start + 1e-3

    assert [row["step"] for row in Workspace(job.scratch).validation_losses()] == [0, 1, 2]

    run = tracking.find_run(tmp_path, job.params.tracking, job.key)
    metrics = tracking.client(tmp_path).get_run(run).data.metrics
    if method == "grpo":
        assert 0 < metrics["reward"] < 1 and metrics["flat_groups"] == 0
        [group] = map(json.loads, (job.out / "groups.jsonl").read_text().splitlines())
        assert (group["id"], group["step"], set(group["rewards"])) == (QUESTION.id, 2, {0, 1})
        assert metrics["level"] == group["level"] == 6
        assert (job.counts.tallies["groups"], job.counts.tallies["flat groups"]) == (1, 0)
    else:
        assert metrics["margin"] == pytest.approx(0, abs=1e-5)  # Against its own start.
        folder, cache = str(job.out / "preferences"), str(tmp_path / "cache")
        [pair] = datasets.load_dataset(folder, split="train", cache_dir=cache)
        assert pair["chosen"][0]["content"] == RIGHT != pair["rejected"][0]["content"]


@pytest.mark.slow
def test_two_sharded_processes_do_dpo_as_one_does(tmp_path, unsure):
    further = {"method": "dpo", "pairs": ["reply"], "batch_size": 2, "max_steps": 2, "replies": 16}
    one = after(tmp_path, unsure, further, validation_steps=1)
    STAGE.whole(one)
    further["beta"] = 0.1 + 1e-15  # Another key, with the first phase in common.
    two = after(tmp_path, unsure, further, validation_steps=1, processes=2, sharded=True)
    STAGE.whole(two)
    margins = [[row["margin"] for row in Workspace(j.scratch).steps()[1:]] for j in (one, two)]
    assert margins[1] == pytest.approx(margins[0], abs=3e-3) and margins[1][1] > 0
    assert margin(last_checkpoint(two)) == pytest.approx(margin(last_checkpoint(one)), abs=0.1)


@pytest.mark.slow
def test_grpo_takes_replies_from_a_server_and_sends_it_the_weights(tmp_path, unsure, monkeypatch):
    served, chat, sent = AutoModelForCausalLM.from_pretrained(unsure), Chat(unsure), []
    replies = [chat.tokenizer.encode(text + chat.end_of_turn) for text in (RIGHT, WRONG)]

    class Server:
        """Stands in for trl's client, which needs vLLM and two GPUs."""

        def __init__(self, base_url, **_):
            assert base_url == "http://127.0.0.1:8000"

        def init_communicator(self, device): ...

        def reset_prefix_cache(self): ...

        def get_server_info(self):
            return {"model_config": {"logprobs_mode": "processed_logprobs"}}

        def update_named_params(self, _, named):
            sent.append({name: tensor.clone() for name, tensor in named})
            assert served.load_state_dict(sent[-1], strict=False) == (["lm_head.weight"], [])

        def generate(self, prompts, generation_kwargs, **_):
            assert replies[0][-1] in generation_kwargs["stop_token_ids"]
            logprobs = []
            for reply in replies:
                logits = served(torch.tensor([prompts[0] + reply])).logits[0, -len(reply) - 1 : -1]
                logprobs.append(logits.log_softmax(-1).gather(1, torch.tensor([reply]).T).tolist())
            return {"prompt_ids": prompts, "completion_ids": replies, "logprobs": logprobs}

    monkeypatch.setattr("trl.generation.vllm_generation.VLLMClient", Server)
    monkeypatch.setattr("trl.generation.vllm_generation.is_vllm_available", lambda: True)
    monkeypatch.setattr(rollouts, "check", lambda _: None)
    monkeypatch.setenv("VLLM_HOST_IP", "127.0.0.1")
    further = {"method": "grpo", "max_steps": 2, "replies": 2, "learning_rate": 1e-2}
    job = after(tmp_path, unsure, further | {"vllm_url": "http://127.0.0.1:8000/"}, lora_rank=4)
    STAGE.whole(job)
    assert len(sent) == 2 and distance(*sent) > 0
    assert margin(last_checkpoint(job)) > margin(unsure) + 1e-3


@pytest.mark.parametrize(
    ("installed", "transfer", "mode", "cause"),
    [
        (False, None, "", "installed in this environment"),
        (True, None, "", "no vLLM in development mode answers"),
        (True, None, "processed_logprobs", "takes no weights"),
        (True, {"backend": "nccl"}, "raw_logprobs", "ignore the temperature"),
    ],
)
def test_a_server_that_grpo_cannot_use_is_refused_before_training(
    tmp_path, chat_model, monkeypatch, installed, transfer, mode, cause
):
    if mode:
        config = {"weight_transfer_config": transfer, "model_config": {"logprobs_mode": mode}}
        (tmp_path / "server_info").write_text(json.dumps({"vllm_config": config}))
    if installed:
        monkeypatch.setitem(sys.modules, "vllm", json)
    handler = functools.partial(SimpleHTTPRequestHandler, directory=tmp_path)
    with HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        url = f"http://127.0.0.1:{server.server_port}"
        try:
            with pytest.raises(CodeIOError, match=cause):
                STAGE.whole(after(tmp_path, chat_model, {"method": "grpo", "vllm_url": url}))
        finally:
            server.shutdown()


class KilledError(Exception):
    pass


@pytest.mark.slow
@pytest.mark.parametrize(("method", "lora_rank"), [("dpo", None), ("dpo", 4), ("grpo", 4)])
def test_a_phase_that_is_cut_off_ends_as_an_unbroken_one(
    tmp_path, unsure, method, lora_rank, monkeypatch
):
    further = {"method": method, "pairs": ["reply"], "max_steps": 5, "replies": 16}
    also = OTHERS if method == "grpo" else ()
    unbroken, broken = (
        after(tmp_path / name, unsure, further, lora_rank=lora_rank, save_steps=2, also=also)
        for name in "ab"
    )
    STAGE.whole(unbroken)

    def append(path, row, write=states.append):
        write(path, row)
        if row["step"] == 4:  # The third of the phase, one after its saved state.
            raise KilledError

    with monkeypatch.context() as patch, pytest.raises(KilledError):
        patch.setattr(states, "append", append)
        STAGE.whole(broken)
    shutil.rmtree(broken.out)
    STAGE.whole(broken)
    assert Workspace(broken.scratch).history.read_text().count('"step": 2,') == 1
    assert distance(last_weights(broken), last_weights(unbroken)) == 0
    assert summary(broken) == summary(unbroken)
    assert Workspace(broken.scratch).groups() == Workspace(unbroken.scratch).groups()


@pytest.mark.slow
def test_two_processes_that_are_killed_go_on_by_themselves(tmp_path, unsure, monkeypatch):
    further = {"method": "grpo", "max_steps": 7, "batch_size": 2, "replies": 4}
    unbroken, broken = (
        after(tmp_path, unsure, further | {"beta": beta}, processes=2, save_steps=2, also=OTHERS)
        for beta in (0.1, 0.1 + 1e-15)  # Two keys, with the first phase in common.
    )
    STAGE.whole(unbroken)
    killed = []

    def wait(running, given_up, wait=process_group._wait):
        def kill_one():
            if not killed and len(Workspace(broken.scratch).steps()) > 4:
                killed.append(running[1].pid)
                os.kill(running[1].pid, signal.SIGABRT)  # As NCCL's watchdog does.
            return given_up()

        return wait(running, kill_one)

    monkeypatch.setattr(process_group, "_wait", wait)
    monkeypatch.setattr(process_group, "POLL_SECONDS", 0.01)
    STAGE.whole(broken)
    assert killed and distance(last_weights(broken), last_weights(unbroken)) < 1e-6
    assert abs(margin(last_checkpoint(broken)) - margin(unsure)) > 1e-3
    groups = list(map(json.loads, (broken.out / "groups.jsonl").read_text().splitlines()))
    earned = {group["id"] for group in groups if any(group["rewards"])}
    assert len(groups) == 14 and QUESTION.id in earned <= {QUESTION.id, OTHERS[0].id}


@pytest.mark.slow
def test_the_first_wrong_step_is_set_against_the_recorded_one(tmp_path, chat_model):
    function = make_function("def f(x):\n    y = x * x\n    return y + 1\n", [({"x": 3}, 10)])
    question = next(function.questions())
    with Sandbox(SandboxSettings()) as box:
        [told] = ground(box, function, [question], GroundSettings(), 0)
    assert "= 9\n" in told.response
    slipping = told.response.replace("= 9\n", "= 6\n")
    further = FURTHER | {"method": "dpo", "pairs": ["step"]}
    job = job_for(tmp_path, chat_model, [slipping], further, question, max_steps=150)
    STAGE.whole(job)

    [pair] = map(json.loads, (job.out / "preferences/train.jsonl").read_text().splitlines())
    begun = told.response.partition("= 9\n")[0]
    texts = [pair[side][0]["content"] for side in ("chosen", "rejected")]
    assert texts == [begun + "= 9\n", begun + "= 6\n"] and pair["kind"] == "step"
    row = examples.read(Workspace(job.scratch))[0]
    decode = Chat(chat_model).tokenizer.decode
    assert (decode(row["chosen_ids"]), decode(row["rejected_ids"])) == ("9\n", "6\n")
    start, end = job.out / "checkpoints/step-150", last_checkpoint(job)
    assert margin(end, *texts, prompt(question)) > margin(start, *texts, prompt(question))


@pytest.mark.slow
def test_right_step_answers_earn_their_share(tmp_path, chat_model):
    code = "def f(x):\n    for _ in range(1):\n        x += 11\n    return x\n"
    question = next(make_function(code, [({"x": 3}, 14)]).questions())
    with Sandbox(SandboxSettings()) as box:
        [told] = ground(box, question.function, [question], GroundSettings(steps=1), 0)
    [step] = told.steps
    text = reward.with_steps(prompt(question), told.steps)
    replies = [f'{{"steps": [{answer}], "output": 14}}' for answer in (step.answer, 17)]
    further = {"method": "grpo", "step_reward": 0.5, "replies": 16, "max_tokens": 20}
    further["max_steps"] = 2
    settings = {"max_steps": 150, "sections": {"ground": {"steps": 1}}}
    job = job_for(tmp_path, chat_model, replies, FURTHER | further, question, text, **settings)
    STAGE.whole(job)
    assert 1 < max(row.get("reward", 0) for row in Workspace(job.scratch).steps()) <= 1.5
    start, end = job.out / "checkpoints/step-150", last_checkpoint(job)
    assert margin(end, *replies, text) > margin(start, *replies, text)


@pytest.mark.slow
def test_dpo_stops_if_the_student_is_never_right(tmp_path, chat_model):
    with pytest.raises(CodeIOError, match="no pairs"):
        STAGE.whole(after(tmp_path, chat_model, {"method": "dpo", "pairs": ["reply"]}))


@pytest.mark.slow
def test_grpo_explains_flat_groups_and_gives_up_only_after_many(tmp_path, chat_model, capsys):
    further = {"method": "grpo", "replies": 2, "max_tokens": 2, "max_steps": 2, "batch_size": 16}
    STAGE.whole(after(tmp_path, chat_model, further))
    assert "In all 32 groups every reply got the same reward" in capsys.readouterr().err
    with pytest.raises(CodeIOError, match=r"gave up.* No reply was right, and 100% were cut off"):
        STAGE.whole(after(tmp_path, chat_model, further | {"max_steps": 4}))


@pytest.mark.slow
def test_trees_teach_what_trls_rows_do(tmp_path, unsure, monkeypatch):
    further = {"method": "grpo", "max_steps": 2, "batch_size": 2, "temperature": 1.2}
    ours, trls = (
        after(tmp_path, unsure, further | {"beta": beta}, lora_rank=4, micro_batch_size=8)
        for beta in (0.1, 0.1 + 1e-15)  # Two keys, with the first phase in common.
    )
    STAGE.whole(ours)
    monkeypatch.setattr(grpo._Trainer, "compute_loss", GRPOTrainer.compute_loss)
    STAGE.whole(trls)
    for name in ("loss", "grad_norm"):
        one, other = ([s[name] for s in Workspace(j.scratch).steps()[1:]] for j in (ours, trls))
        assert one == pytest.approx(other, rel=0.05, abs=1e-5)
    assert min(one) > 0
    assert margin(last_checkpoint(ours)) == pytest.approx(margin(last_checkpoint(trls)), abs=0.02)


def test_a_tree_writes_what_each_prompt_would_get_alone(chat_model):
    torch.manual_seed(0)
    config = AutoConfig.from_pretrained(chat_model, initializer_range=0.5)  # So context matters.
    model = AutoModelForCausalLM.from_config(config, dtype=torch.float32)
    prompts = [[11, 12, 13], [11, 12, 13], [11, 12], [20, 21, 22, 23, 24]]
    alone = [
        model.generate(torch.tensor([p]), do_sample=False, max_new_tokens=6)[0, len(p) :].tolist()
        for p in prompts
    ]
    end = alone[2][1]
    expected = [reply[: reply.index(end) + 1] if end in reply else reply for reply in alone]
    cold = trees.Sampler(model, [end], FurtherSettings(temperature=1e-4, max_tokens=6))
    assert cold.replies(prompts * 9, 0) == expected * 9
    warm = trees.Sampler(model, [end], FurtherSettings(max_tokens=6))
    first = warm.replies(prompts, 0)
    assert first == warm.replies(prompts, 0) != warm.replies(prompts, 1) and first[0] != first[1]


def test_grpo_gets_questions_of_every_level_that_need_their_code(tmp_path):
    def program(level, number):
        pairs = [({"x": x}, x * 13 + 100 + number) for x in range(20, 25)]
        made = make_function(f"def f(x):\n    return x * 13 + {100 + number}\n", pairs)
        return replace(made, origin=replace(made.origin, level=level))

    copy = make_function("def f(x):\n    return x\n", [({"x": 31}, 31)])
    functions = [copy, program(2, 0), *(program(1, number) for number in range(1, 30))]
    params = Params(train={"further": {"method": "grpo", "max_steps": 3, "batch_size": 1}})

    def choose(some):
        outputs = [q for f in some for q in f.questions() if q.direction == "output"]
        return further_phase.choose(params, tmp_path, lambda: outputs, counts)

    counts = Counts()
    assert Counter(q.function.origin.level for q in choose(functions)) == {1: 2 * 3, 2: 3}
    assert counts.dropped == {"question": {"a trick solves it": 1}}
    with pytest.raises(CodeIOError, match="a trick, such as a constant"):
        choose([copy])

    # Questions that `assemble` did not keep make no room for one that a trick solves.
    params = Params(train={"further": {"method": "grpo", "max_steps": 9, "batch_size": 1}})
    firsts = [next(function.questions()) for function in (copy, *functions[2:8])]
    same_level = [
        replace(q, function=replace(q.function, origin=functions[2].origin)) for q in firsts
    ]
    chosen = further_phase.choose(params, tmp_path, lambda: same_level, counts)
    assert {question.id for question in chosen} == {question.id for question in firsts[1:]}


@pytest.mark.parametrize(
    ("further", "settings", "message"),
    [
        (
            {"method": "grpo", "step_reward": 1},
            {"sections": {"ground": {"steps": 0}}},
            "raise ground.steps",
        ),
        ({"method": "dpo"}, {"processes": 2}, r"further.batch_size \(1\) cannot be shared"),
    ],
)
def test_what_cannot_work_is_refused_before_training(
    tmp_path, chat_model, further, settings, message
):
    job = after(tmp_path, chat_model, further, **settings)
    with pytest.raises(CodeIOError, match=message):
        STAGE.whole(job)
    assert not Workspace(job.scratch).plan.exists()


def test_each_phase_has_as_many_gpus_as_can_share_its_own_batch(monkeypatch):
    monkeypatch.setattr(process_group, "gpus", lambda: 8)
    settings = TrainSettings(batch_size=1024, further={"method": "dpo", "batch_size": 6})
    assert [launch.count_processes(settings, name) for name in ("codeio", "dpo")] == [8, 6]


def test_the_back_end_is_in_the_key_only_where_it_makes_pairs(tmp_path, chat_model):
    def keys(method):
        train = {"model": str(chat_model), "further": {"method": method}}
        ways = [{}, {"backend": "vllm"}]
        return {str(STAGE.outside(Params(train=train, evaluate=way), tmp_path)) for way in ways}

    assert (len(keys("dpo")), len(keys("grpo"))) == (2, 1)


def test_samples_from_elsewhere_give_no_questions(tmp_path, chat_model):
    with pytest.raises(CodeIOError, match="Add `answers` to assemble"):
        STAGE.whole(training_job(tmp_path, chat_model, further={"method": "grpo"}))


@pytest.mark.parametrize(
    ("reply", "share"),
    [
        ('{"steps": [4, true], "output": 1}', 1),
        ('{"steps": [4, 1], "output": 1}', 0.5),
        ('{"steps": [4], "output": 1}', 0.5),
        ('{"steps": 4, "output": 1}', 0),
        ("No idea.", 0),
    ],
)
def test_step_answers_are_compared_in_order(reply, share):
    assert reward.share_of_steps(reply, json.dumps(["4", "true"])) == share
