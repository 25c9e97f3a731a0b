import json
import re
import shutil
from types import SimpleNamespace

import pytest
from asking import journalled
from corpus import digests, write_project
from processes import free_port
from support import codeio

from codeio import CodeIOError, Project
from codeio.execution.sandbox import Sandbox
from codeio.pipeline import capacity
from codeio.pipeline.checks import CHECKS

QWEN_7B = {
    "model_type": "qwen2",
    "torch_dtype": "bfloat16",
    "hidden_size": 3584,
    "intermediate_size": 18944,
    "num_hidden_layers": 28,
    "num_attention_heads": 28,
    "num_key_value_heads": 4,
    "vocab_size": 152064,
    "tie_word_embeddings": False,
}
FULL = {"lora_rank": None, "batch_size": 1024, "micro_batch_size": 2, "max_length": 4096}


@pytest.fixture
def large(tmp_path, monkeypatch):
    """Makes a project whose student is 7.6 billion parameters of config.json, on some machine."""
    write_project(tmp_path, tmp_path)
    (tmp_path / "config.json").write_text(json.dumps(QWEN_7B))

    def make(gpus=0, host=1000, free=1000, **train):
        monkeypatch.setattr(capacity, "_hardware", lambda: ([("GPU", 80e9)] * gpus, True))
        monkeypatch.setattr("torch.cuda.device_count", lambda: gpus)
        monkeypatch.setattr(capacity, "_host_memory", lambda: host * 1e9)
        monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=free * 1e9))
        return Project(tmp_path, {f"train.{name}": value for name, value in train.items()})

    return make


def gigabytes(text):
    return float(re.search(r"about ([\d.]+) GB", text)[1])


def verdicts(done):
    return {line.split()[1]: line.split()[0] for line in done.stdout.splitlines() if line[0] != " "}


def test_doctor_names_each_thing_that_would_stop_a_run(finished):
    faults = {
        "ingest.sources": "[nowhere/at/all]",
        "sandbox.python": "no/python",
        "ground.use": "never",
        "teacher.backend": "openai",
        "teacher.base_url": f"http://127.0.0.1:{free_port()}/v1",
        "teacher.retries": 0,
        "evaluate.benchmarks": "[{name: cruxeval-o, data: params.yaml}]",
    }
    done = codeio(
        "doctor", *(f"--set={key}={value}" for key, value in faults.items()), cwd=finished
    )
    assert done.returncode == 1
    found = verdicts(done)
    failed = ("settings", "sources", "sandbox", "teacher", "benchmarks")
    assert {found[name] for name in failed} == {"FAIL"}
    assert "params.yaml, line" in done.stdout  # The benchmark was read, not only found.
    assert {found[name] for name in ("gpu", "student", "memory", "mlflow")} == {"ok"}


@pytest.mark.parametrize(
    ("mix", "cause"),
    [
        ({"grounded": 1, "answers": 3, "mixed": 0}, ""),
        ({"grounded": 1, "mixed": 3}, "mixed, which assemble.datasets leaves out"),
        ({"grounded": 1, "steps": 3}, "steps, but ground.steps is 0"),
        ({"grounded": 1, "codeio": 3}, "codeio, but generate.prompts is 0"),
    ],
)
def test_each_data_set_of_a_mix_with_a_weight_must_be_made(tmp_path, mix, cause):
    made = ["grounded", "answers", "steps", "codeio"]
    settings = {"train.dataset": mix, "assemble.datasets": made, "ground.steps": 0}
    project = Project(write_project(tmp_path), settings)
    if cause:
        with pytest.raises(CodeIOError, match=cause):
            CHECKS["settings"](project)
    else:
        assert "valid" in CHECKS["settings"](project)


def test_layers_that_are_not_trained_take_only_their_weights(large):
    every, upper = (gigabytes(capacity.memory(large(layers=n, **FULL))) for n in (None, 14))
    assert every - upper == pytest.approx(12 * (7.6 - 3.5), rel=0.02)


def test_memory_is_projected_from_the_students_shape(large):
    assert 16 * 7.6 / 8 < gigabytes(capacity.memory(large(8, sharded=True, **FULL))) < 40
    assert 2 * 7.6 < gigabytes(capacity.memory(large(1, lora_rank=16))) < 20
    dpo = {"method": "dpo", "batch_size": 8}
    assert "host memory" in capacity.memory(large(8, host=128, sharded=True, further=dpo, **FULL))
    for project, cause in [
        (lambda: large(8, **FULL), "on each GPU.*set train.sharded"),
        (lambda: large(1, **FULL), "on each GPU.*set train.lora_rank or choose"),
        (lambda: large(8, host=64, sharded=True, **FULL), "of host memory, but has 64.0 GB"),
        (lambda: large(8, sharded=True, activation_checkpointing=False, **FULL), "max_length"),
        (lambda: large(0, host=16), "of memory, but has 16.0 GB"),
    ]:
        with pytest.raises(CodeIOError, match=cause):
            capacity.memory(project())


def test_only_a_large_sharded_student_needs_a_gpu(large, tmp_path):
    with pytest.raises(CodeIOError, match="sees no GPU"):
        capacity.gpu(large(sharded=True))
    (tmp_path / "config.json").write_text(json.dumps(QWEN_7B | {"hidden_size": 224}))
    assert capacity.gpu(large(sharded=True)).startswith("none")


@pytest.mark.parametrize(
    ("settings", "remedy"),
    [
        ({}, ""),
        ({"evaluate.benchmarks": [{"name": "cruxeval-o", "trusted": True}]}, ""),
        ({"evaluate.benchmarks": [{"name": "cruxeval-o"}]}, "each of evaluate.benchmarks"),
        ({"assemble.imported": "params.yaml"}, "on assemble.imported"),
        ({"rewrite.files": "all"}, "rewrite.files to never"),
    ],
)
def test_code_that_could_not_be_confined_is_found_before_training(
    tmp_path, monkeypatch, settings, remedy
):
    monkeypatch.setattr(Sandbox, "obstacle", lambda _: "no Landlock")
    trusted = {"ingest.sources": [{"location": ".", "trusted": True}]}
    project = Project(write_project(tmp_path), trusted | settings)
    if remedy:
        with pytest.raises(CodeIOError, match=f"no Landlock.*{remedy}"):
            CHECKS["sandbox"](project)
    else:
        assert "NOT confined" in CHECKS["sandbox"](project)


def test_disk_is_projected_from_the_students_shape(large):
    paper = FULL | {"checkpoints": 4, "general": {"data": "params.yaml"}}
    # Two states of 12 bytes a parameter, the first phase's weights, and eight checkpoints.
    assert gigabytes(capacity.disk(large(**paper))) == round((24 + 4 + 16) * 7.615616512, 1)
    sharded = gigabytes(capacity.disk(large(sharded=True, **paper)))
    assert sharded == round((32 + 4 + 16) * 7.615616512, 1)
    with pytest.raises(CodeIOError, match=r"about 335\.1 GB free in .* but has 300\.0 GB"):
        capacity.disk(large(free=300, **paper))


def test_a_config_that_gives_no_model_is_named(large, tmp_path):
    (tmp_path / "config.json").write_text('{"model_type": "unheard-of"}')
    with pytest.raises(CodeIOError, match=r"config\.json gives no model.*unheard-of"):
        capacity.disk(large())


@pytest.mark.slow
def test_a_rehearsal_trains_and_evaluates_beside_the_real_results(finished):
    before = digests(finished), (finished / "metrics.json").read_text()
    paid, mix = len(journalled(finished)), "train.dataset={grounded: 1, answers: 3}"
    promotion = "--set=evaluate.promotion={margin: 2, benchmarks: [codeio]}"
    changes = ("--set", mix, "--set=teacher.top_p=0.9", "--set=train.further.method=dpo", promotion)
    done = codeio("doctor", "--rehearse", *changes, cwd=finished)
    assert verdicts(done)["rehearsal"] == "ok", done.stdout + done.stderr
    assert len(list(finished.glob("data/rehearsal/data/train/checkpoints/*"))) == 2
    assert 4 <= len(journalled(finished)) - paid <= 8
    trained = json.loads((finished / "data/rehearsal/data/train/training.json").read_text())
    assert trained["samples"] == 8  # Two phases, of two steps of two micro-batches.
    assert (digests(finished), (finished / "metrics.json").read_text()) == before
