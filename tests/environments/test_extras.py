"""Against the real reasoning-gym and verifiers, in the light install: `make test-extras`."""

import asyncio
import json
import pickle

import pytest

from codeio import CodeIOError
from codeio.environments import generated

pytestmark = pytest.mark.extras
NAME = "codeio_executed"
# A right input that is not the stored one; a wrong one; one of another type; no answer.
REPLIES = ['So {"input": {"x": -23}}', '{"input": {"x": 24}}', '{"input": {"x": 23.0}}', "Hmm."]


@pytest.fixture(autouse=True)
def small_blocks(monkeypatch):
    monkeypatch.setattr(generated, "BLOCK", 6)


@pytest.fixture
def pairs_file(tmp_path):
    code, pair = "def f(x):\n    return x * x * 3 + 13\n", {"input": {"x": 23}, "output": 1600}
    path = tmp_path / "pairs.jsonl"
    path.write_text(json.dumps({"refcode": code, "funcname": "f", "ios": [pair]}))
    return path


@pytest.fixture
def gym():
    import reasoning_gym

    import codeio.environments.reasoning_gym  # noqa: F401

    return reasoning_gym


def test_reasoning_gym_scores_an_entry_apart_from_its_data_set(gym, pairs_file):
    entries = json.loads(json.dumps(list(gym.create_dataset(NAME, source=pairs_file))))
    by_direction = {entry["metadata"]["direction"]: entry for entry in entries}
    score = gym.get_score_answer_fn(NAME)
    assert [score(reply, by_direction["input"]) for reply in [*REPLIES, None]] == [1, 0, 0, 0, 0]
    bare = [gym.utils.extract_answer(f"<answer>{n}</answer>") for n in (1600, 1601, "1601 or 1600")]
    assert [score(answer, by_direction["output"]) for answer in bare] == [1, 0, 0]
    with pytest.raises(CodeIOError, match="level"):
        gym.create_dataset(NAME, level=9)


def test_reasoning_gym_mixes_and_reseeds_generated_programs_at_its_curriculums_level(gym):
    from reasoning_gym.composite import DatasetSpec
    from reasoning_gym.dataset import ReseedingDataset

    curriculum = gym.factory.create_curriculum(NAME)
    curriculum.increment_attr_level("level")
    config = curriculum.generate_configuration({"seed": 1, "size": 8})
    dataset = gym.create_dataset(NAME, **vars(config))
    assert {entry["metadata"]["level"] for entry in dataset} == {2}
    assert pickle.loads(pickle.dumps(dataset))[7] == dataset[7]
    endless = iter(ReseedingDataset(dataset, chunk_size=3))
    assert len({next(endless)["metadata"]["id"] for _ in range(6)}) == 6
    specs = [DatasetSpec(NAME, 2, {"level": 1}), DatasetSpec("chain_sum", 1, {})]
    mixed = gym.create_dataset("composite", datasets=specs, size=6, seed=0)
    assert NAME in {entry["metadata"]["source_dataset"] for entry in mixed}
    assert all(mixed.score_answer(entry["answer"], entry) == 1 for entry in mixed)


def environment(**taskset):
    from verifiers.v1.utils import loaders

    return loaders.resolve_env_config({"taskset": {"id": "codeio-taskset", **taskset}})


def tasks(**taskset):
    from verifiers.v1.utils import loaders

    return loaders.load_taskset(environment(**taskset).taskset)


def test_verifiers_rewards_a_trace(pairs_file):
    import verifiers.v1 as vf

    (task,) = tasks(source=pairs_file, direction="input").shuffle()
    rewards = []
    for reply in REPLIES:
        about = vf.TraceTask(type=type(task).__name__, data=task.data)
        trace = vf.Trace(task=about, agent=vf.AgentInfo(config=vf.AgentConfig()), root_reply=reply)
        asyncio.run(task.score(trace))
        rewards.append(trace.reward)
    assert rewards == [1, 0, 0, 0]


def test_verifiers_gets_endless_true_tasks_at_a_level():
    endless = tasks(level=3)
    taken = list(endless.take(8))
    assert not endless.bounded and len({task.key for task in taken}) == 8
    assert all(task.data.level == 3 and asyncio.run(task.validate(None)) for task in taken)


def test_verifiers_asks_from_this_machine_and_gives_the_model_no_tools():
    from verifiers.v1.utils import loaders

    assert environment().agent.runtime.type == "subprocess"
    harness = loaders.harness_class(loaders.default_harness_id("codeio-taskset"))
    assert not harness.EXECUTES_CODE
