import re
import sys
from pathlib import Path

import pytest
from corpus import digests
from support import succeed

from codeio import Project, tracking
from codeio.core.results import Result
from codeio.evaluation import Evaluation
from codeio.stages import table

TUTORIAL = Path(__file__).parents[2] / "docs/team.md"


def repro(folder):
    return stages_of(succeed("dvc", "repro", cwd=folder))


def stages_of(done):
    """The stages that DVC called, and those of them that did any work."""
    called = re.findall(r"Running stage '(\w+)'", done.stdout + done.stderr)
    worked = re.findall(r"^(\w+) .*\([\d.]+ (?:s|min)\)$", done.stderr, re.MULTILINE)
    return called, worked


@pytest.mark.slow
def test_dvc_shares_the_flows_work_and_a_colleague_follows_the_tutorial(finished, flow_run):
    def follow(folder):
        language, code = next(steps)
        program = (sys.executable, "-c") if language == "python" else ("bash", "-ec")
        return succeed(*program, code, cwd=folder)

    def runs(folder):
        experiment = tracking.experiment_id(folder, Project(folder).params.tracking)
        return {run.info.run_name: run for run in tracking.client(folder).search_runs([experiment])}

    steps = iter(re.findall(r"```(\w+)\n(.*?)```", TUTORIAL.read_text(), re.DOTALL))
    called, worked = stages_of(follow(finished))
    assert (set(called), worked) == ({"stamps", *table.NAMES}, [])
    assert digests(finished) == digests(flow_run[0])
    [weights, *_] = finished.glob("data/train/checkpoints/*/model.safetensors")
    assert any(map(weights.samefile, finished.glob("work/train/*/out/**/model.safetensors")))
    assert any(map(weights.samefile, finished.glob(".dvc/cache/files/**/*")))
    assert "accuracy_input" in succeed("dvc", "metrics", "show", cwd=finished).stdout
    committed = succeed("git", "show", "--name-only", "--format=", cwd=finished).stdout
    assert set(committed.split()) == {"dvc.lock", ".dvc/config"}

    follow(finished)
    clone = finished.with_name("colleague")
    assert digests(clone) == digests(finished)
    assert "'role': 'assistant'" in follow(clone).stdout
    theirs, ours = runs(finished), runs(clone)
    assert ours.keys() == theirs.keys()
    (training,) = (run for name, run in ours.items() if name.startswith("train-"))
    assert {"loss", "accuracy", "counts.select.kept"} <= training.data.metrics.keys()
    for name, run in ours.items():
        assert run.data.params == theirs[name].data.params
        assert run is training or run.data.metrics == theirs[name].data.metrics
    store, commit = tracking.client(clone), training.data.tags["mlflow.source.git.commit"]
    assert commit == succeed("git", "rev-parse", "HEAD~", cwd=clone).stdout.strip()
    turns = store.load_table(training.info.experiment_id, "tables/dialogues.json")
    assert turns["feedback"].any() and turns["verdict"].all()
    shown = succeed("codeio", "show", training.data.params["data_version"], cwd=clone).stdout
    assert "in data/assemble" in shown and "trained on it" in shown

    # A setting that cannot change a result calls no stage.
    params = clone / "params.yaml"
    params.write_text(re.sub(r"concurrency: \d+", "concurrency: 3", params.read_text()))
    done = follow(clone)
    again = ["train", "evaluate", "report"]
    assert stages_of(done) == (["stamps", *again], again)
    assert re.search(r"HEAD \(step-[24]\).*short \(step-[36]\)", done.stdout, re.DOTALL)
    new = [run for name, run in runs(clone).items() if name not in ours]
    assert {run.data.tags["dvc.experiment"] for run in new} == {"short"}
    page = (clone / "dvc_plots/index.html").read_text()
    assert all(f'"{field}"' in page for field in ("loss", "accuracy", "lines", "kept"))

    follow(clone)
    best = Evaluation.read(finished / "data/evaluate").best
    chosen = finished / "data/train/checkpoints" / best / "model.safetensors"
    assert (clone / "../model/model.safetensors").read_bytes() == chosen.read_bytes()
    assert not Result.open(clone / "../dataset").damaged()
    assert not list(steps)


@pytest.mark.slow
def test_dvc_notices_a_setting_that_is_added_to_a_short_file_and_can_add_one(tmp_path):
    def kept():
        return Result.open(tmp_path / "data/ingest").counts.kept

    succeed("codeio", "init", tmp_path)
    (tmp_path / "code").mkdir()
    (tmp_path / "code/small.py").write_text("def f(n):\n    return n\n")
    (tmp_path / "code/large.py").write_text("def g(n):\n    return n" + " + 1" * 20)
    params = tmp_path / "params.yaml"
    params.write_text(re.sub("sources: .*", "sources: [code]", params.read_text()))
    params.write_text(params.read_text().replace("prompts: 8", "prompts: 0"))
    succeed("git", "add", "--all", cwd=tmp_path)
    succeed("git", "commit", "--message", "Start", cwd=tmp_path)
    succeed("dvc", "exp", "run", "ingest", "-S", "++ingest.max_file_bytes=50", cwd=tmp_path)
    assert kept() == 1
    params.write_text(params.read_text().replace("max_file_bytes: 50", "max_file_bytes: 500"))
    succeed("dvc", "repro", "ingest", cwd=tmp_path)
    assert kept() == 2


def test_stamps_change_with_a_source_or_a_template_and_with_nothing_else(finished):
    def stamps(*settings):
        succeed("codeio", "run", "stamps", *settings, cwd=finished)
        return {(path.name, path.read_text()) for path in (finished / "data/stamps").iterdir()}

    template = finished / "ask.jinja"
    template.write_text("{{ code }} {{ given }}")
    own = ("--set", "prompt.template=ask.jinja")
    first = stamps(*own)
    (finished / "corpus/__pycache__").mkdir()
    (finished / "corpus/__pycache__/clamp.pyc").write_bytes(b"stale")
    assert stamps(*own) == first
    (finished / "corpus/clamp.py").write_text("def clamp(n: int):\n    return max(n, 0)\n")
    second = stamps(*own)
    assert {name for name, _ in second - first} == {"ingest"}
    template.write_text("{{ given }} {{ code }}")
    assert {name for name, _ in stamps(*own) - second} >= {"generate", "assemble", "evaluate"}
