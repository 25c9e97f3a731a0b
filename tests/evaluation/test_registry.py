"""The model registry: who holds `best`, that its model loads, and what `clean` leaves of it."""

import json
import shutil
import sys
from dataclasses import replace

import pytest
from evaluation_support import PLAIN
from processes import free_port, started
from support import run_stage, succeed, wait_until

from codeio import Project, tracking
from codeio.cli import main
from codeio.config.training import TrackingSettings
from codeio.core.guardian import is_up
from codeio.core.results import Result
from codeio.stages.evaluate import STAGE

NAME = "codeio-grounded"


def evaluate(root, trained, base=None, **settings):
    """step-1 is the `best` on validation, and the `final` step-2 is far better on test."""
    sizes = {"validation_questions": None, "test_questions": None, "max_tokens": 10}
    params = {"train": {"model": str(base or trained["base"])}}
    params["evaluate"] = PLAIN | sizes | {"base": bool(base)} | settings
    return run_stage(root, STAGE, params, select=trained["select"], train=trained["train"])


def holder(root):
    store = tracking.client(root)
    version = store.get_registered_model(NAME).aliases.get("best")
    run = version and store.get_run(store.get_model_version(NAME, version).run_id)
    return run and run.data.tags["codeio.model"]


def answer(uri, model=f"{NAME}@best"):
    import mlflow

    mlflow.set_tracking_uri(uri)
    try:
        pipeline = mlflow.transformers.load_model(f"models:/{model}")
    finally:
        mlflow.set_tracking_uri(None)
    (written,) = pipeline([{"role": "user", "content": "Well?"}], max_new_tokens=9, do_sample=False)
    return json.loads(written["generated_text"][-1]["content"])["output"]


def test_the_alias_stays_with_the_better_model_and_each_version_outlives_clean_and_a_move(
    tmp_path, trained, capsys, monkeypatch
):
    root = tmp_path / "project"
    folder = shutil.copytree(trained["train"].folder, root / "work/train/unwanted/out")
    trained = trained | {"train": replace(trained["train"], folder=folder)}
    (root / "params.yaml").touch()

    strong = shutil.copytree(folder / "checkpoints/step-2", tmp_path / "strong")
    evaluate(root, trained, base=strong, tested="best")
    assert holder(root) is None
    assert "step-1 does not take the alias `best`: it is worse than" in capsys.readouterr().err
    evaluate(root, trained, tested="best", validation_questions=4, test_questions=0)
    assert holder(root) == "step-1"
    evaluate(root, trained, tested="final", validation_questions=0)
    assert holder(root) == "step-1"
    assert "it shares no question with" in capsys.readouterr().err
    evaluate(root, trained, tested="best")  # The same weights, now with scores on all questions.
    evaluate(root, trained, tested="final")
    assert holder(root) == "step-2"
    evaluate(root, trained, tested="best", max_tokens=11)
    assert holder(root) == "step-2"
    assert "10.0% of 20 questions right" in capsys.readouterr().err

    monkeypatch.chdir(root := root.rename(tmp_path / "moved"))
    assert main(["clean"]) == main(["clean", "--models", "--dry-run"]) == 0
    assert not (root / "work/train/unwanted").exists()
    uri = Project().mlflow_uri()
    assert (answer(uri, f"{NAME}/1"), answer(uri)) == (17, 18)
    assert main(["clean", "--models"]) == 0
    assert len(list(root.glob("mlruns/**/MLmodel"))) == 1
    assert answer(uri) == 18


def test_a_result_names_what_made_it_and_its_files_do_not(tmp_path, trained, monkeypatch):
    (tmp_path / "notes").write_text("first")
    for words in (["init"], ["add", "notes"], ["commit", "--message", "Start"]):
        succeed("git", *words, cwd=tmp_path)
    (tmp_path / "notes").write_text("second")
    monkeypatch.setenv("DVC_EXP_NAME", "tidy-name")
    commit = succeed("git", "rev-parse", "HEAD", cwd=tmp_path).stdout.strip()
    listed = {"name": "other", "model": trained["base"]}
    result = evaluate(tmp_path, trained, student=False, models=[listed], test_questions=0)

    made = Result.open(result.folder).provenance
    assert (made.commit, made.uncommitted, made.dvc_experiment) == (commit, ["notes"], "tidy-name")
    assert made.models["other"].startswith("local@")
    assert not any(commit.encode() in (result.folder / name).read_bytes() for name in result.files)
    run_id = tracking.find_run(tmp_path, TrackingSettings(), f"{result.key}/other")
    run = tracking.client(tmp_path).get_run(run_id)
    assert run.data.tags["mlflow.source.git.commit"] == commit
    assert run.data.tags["version.torch"] == made.libraries["torch"]
    assert [given.dataset.digest for given in run.inputs.dataset_inputs] == [
        trained["select"].digest
    ]


@pytest.mark.slow
def test_the_best_model_loads_from_a_shared_server(tmp_path, trained, monkeypatch):
    port = free_port()
    monkeypatch.setenv("MLFLOW_SERVER_ENABLE_JOB_EXECUTION", "false")
    command = [sys.executable, "-m", "mlflow", "server", "--host", "127.0.0.1", "--port", port]
    with started(*command, "--workers", 1, log=tmp_path / "log", cwd=tmp_path):
        wait_until(lambda: is_up(port, "/health"), "MLflow", pause=0.3)
        monkeypatch.setenv("MLFLOW_TRACKING_URI", uri := f"http://127.0.0.1:{port}")
        evaluate(tmp_path / "project", trained, tested="best", test_questions=0)
        shutil.rmtree(tmp_path / "project")
        assert answer(uri) == 17
