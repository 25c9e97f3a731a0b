"""What each release stored still opens, and its project runs after the changelog's steps.

If one of these fails, the change breaks users' projects: mend the change, or give its step in
CHANGELOG.md, and leave the archives alone. `make.py` made them.
"""

import json
import re
import sys
import tarfile
from dataclasses import replace
from pathlib import Path

import pytest
import surface
from asking import request
from release.make import REPLY, UP_TO_REVISE, served
from ruamel.yaml import YAML
from scripted_server import said, scripted
from support import codeio, succeed

from codeio import CodeIOError, Project, Study, reward_dataset, tracking
from codeio.config.load import merged, overridden
from codeio.config.teacher import TeacherSettings
from codeio.core.records import Attempt, File, Function, Message, Sample, Trace
from codeio.core.results import Result
from codeio.evaluation import Evaluation, read_predictions
from codeio.execution.sandbox import interpreter
from codeio.models import Request, backend_of, open_client
from codeio.pipeline import keys
from codeio.stages import table

HERE = Path(__file__).parent
RECORDS = {
    "ingest": File,
    **dict.fromkeys(("unify", "execute", "rewrite", "select"), Function),
    **dict.fromkeys(("generate", "verify", "revise"), Attempt),
    "ground": Trace,
    "assemble": Sample,
}
FIRST, LAST = "264f36d", "a866223"
CHANGELOG = (HERE.parents[1] / "CHANGELOG.md").read_text(encoding="utf-8")
# The changelog's steps: settings to delete, and values to add where a file lacks them.
GONE = re.findall(r"^- `(\w+\.[\w.]+)`$", CHANGELOG, re.MULTILINE)
FORMER = YAML(typ="safe").load(re.search(r"```yaml\n(.*?)```", CHANGELOG, re.DOTALL)[1])
KEYS = {
    "ingest": "2c41c98e166749bd",
    "unify": "f097deb1488f3c0e",
    "execute": "7fe7df58748debd6",
    "rewrite": "a7db3cbe445c257e",
    "select": "45309c8fe2b7b059",
    "generate": "e5c9b7780acd14bb",
    "verify": "4dc37ba2f948004b",
    "revise": "61e2c776f45c003a",
    "ground": "e2b2d4379d9d3a1b",
    "assemble": "fcf9da61b30d5535",
    "validate": "e2f9089019444344",
    "train": "705def70b1cdb12d",
    "evaluate": "ad5a35c36aab3e86",
    "report": "41c19f44d7cc800e",
}


def unpacked(release, folder):
    with tarfile.open(HERE / f"{release}.tar.xz") as archive:
        archive.extractall(folder, filter="data")
    return folder / "project"


def upgraded(release, folder):
    """The release's project, after the changelog's steps."""
    yaml, path = YAML(typ="safe"), unpacked(release, folder) / "params.yaml"
    params = merged(FORMER, yaml.load(path))
    for key in GONE:
        section, name = key.split(".", 1)
        params[section].pop(name, None)
    params["select"]["whole_files"] = True
    for source in params["ingest"]["sources"]:
        source["name"] = source["location"]
    yaml.dump(params, path)
    return path.parent


@pytest.fixture(scope="module", params=[FIRST, LAST])
def released(request, tmp_path_factory):
    return upgraded(request.param, tmp_path_factory.mktemp(request.param))


def journals(project):
    return {path.name: path.read_bytes() for path in project.glob("work/journals/teacher-*")}


def test_what_has_left_the_released_surface_has_its_step_in_the_changelog():
    unexplained = []
    for line in set((HERE / f"{LAST}.txt").read_text().splitlines()) - surface.surface():
        key = line.split()[1]
        was = line.partition(" = ")[2]
        if key not in GONE and not (was and overridden(FORMER, {key: json.loads(was)}) == FORMER):
            unexplained.append(line)
    assert unexplained == []


def test_nothing_new_is_required_of_a_released_command():
    released = set((HERE / f"{LAST}.txt").read_text().splitlines())
    required = [line for line in surface.surface() - released if line.endswith("(required)")]
    assert [line for line in required if " ".join(line.split()[:2]) in released] == []


def test_before_the_steps_a_project_is_sent_to_the_changelog(tmp_path):
    with pytest.raises(CodeIOError, match=r"(?s)unknown key unify\.edition.*CHANGELOG\.md"):
        Project(unpacked(LAST, tmp_path))


@pytest.mark.parametrize("stage", RECORDS)
def test_each_stages_records_and_drops_open_whole(released, stage):
    result = Result.open(released / "data" / stage)
    assert result.damaged() == []
    assert len(list(result.read(RECORDS[stage]))) == result.counts.kept
    assert all(drop.reason in result.counts.dropped[drop.what] for drop in result.drops())


def test_scores_runs_and_checkpoints_open(released):
    from transformers import AutoModelForCausalLM

    folder = released / "data/evaluate"
    evaluation = Evaluation.read(folder)
    assert [m.name for m in evaluation.models] == ["guess", "base", "step-2", "step-4", "listed"]
    for score in evaluation.scores:
        predictions = read_predictions(folder, score.model, score.benchmark, score.split)
        assert len(predictions) == score.accuracy.n
    project = Project(released)
    assert "step-4" in project.summary("evaluate")
    key = Result.open(folder).key
    runs = [
        tracking.find_run(released, project.params.tracking, f"{key}/{model}")
        for model in ("base", "step-4")
    ]
    for compared in (runs, ["base", "best"]):
        done = codeio("compare", *compared, cwd=released)
        assert "within noise" in done.stdout, done.stderr
    assert AutoModelForCausalLM.from_pretrained(released / "data/train/checkpoints/step-4")
    sample = next(Result.open(released / "data/assemble").read(Sample))
    assert sample.origin.path in codeio("show", sample.id, cwd=released).stdout
    assert len(reward_dataset(released)) > 0


def test_no_key_changes_unnoticed(tmp_path, monkeypatch):
    """A new key redoes users' work, training too. If that is meant, put it in `KEYS`."""
    project = upgraded(LAST, tmp_path)
    # Keys hold the interpreter's packages, and versions, which are raised on purpose.
    monkeypatch.setattr(interpreter, "_DESCRIBE", "print('[]')")
    stages = [replace(table.stage(name), version=1) for name in table.NAMES]
    for name, module in list(sys.modules.items()):
        if name.startswith("codeio.") and "GRADER_VERSION" in vars(module):
            monkeypatch.setattr(module, "GRADER_VERSION", 1)
    params, found = Project(project).params, {}
    for stage in stages:
        needed = (given for given in stage.inputs if stage.needs(params, given))
        inputs = {given: Result.open(project / "data" / given) for given in needed}
        found[stage.name] = keys.work_key(keys.stamp(stage, params, project), inputs)
    assert found == KEYS


@pytest.mark.parametrize(
    ("settings", "who", "journal", "key"),
    [
        (
            {"backend": "openai", "model": "big/model", "base_url": "http://127.0.0.1:1/v1"}
            | {"revision": "june", "temperature": None, "top_p": 0.9}
            | {"extra_body": {"reasoning_effort": "low"}},
            "served:big/model@june",
            "teacher-served-big-model-f26f8adcc785b1a5.jsonl",
            "c0173a2a9cbaf8c138a735c9f03a7ddc",
        ),
        (
            {"backend": "vllm", "model": "student"}
            | {"vllm_options": {"dtype": "float32", "max-model-len": 512, "max-num-seqs": 2}},
            "local@0586a245e6ee4383+4c7da3fef3759a6c/512",
            "teacher-local-721028e04e5fec53.jsonl",
            "b4eb7da948b3ea8cac91e1397b3f1539",
        ),
    ],
    ids=["openai", "vllm"],
)
def test_a_served_teacher_finds_its_released_journal(tmp_path, settings, who, journal, key):
    released = unpacked(FIRST, tmp_path)
    raw = {"choices": [{"message": {"content": "Paid for."}, "finish_reason": "stop"}]}
    line = {"format": 1, "key": key, "label": "generate", "seconds": 1.0, "raw": raw}
    line |= {"prompt_tokens": 9, "reply_tokens": 3}
    (released / journal).write_text(json.dumps(line) + "\n")
    turns = (*request("Größe?").messages, Message("assistant", "1"), Message("user", "No."))
    teacher = TeacherSettings(**FORMER["teacher"] | settings)
    assert backend_of(teacher, released).identity() == who
    with open_client(teacher, released, released) as client:
        assert client.recall(Request("any", turns)).text == "Paid for."


@pytest.mark.slow
def test_the_last_releases_own_flows_run_and_ask_neither_teacher_again(tmp_path):
    def records(stage):
        return list(Result.open(project / "data" / stage).read(RECORDS[stage]))

    project = upgraded(LAST, tmp_path)
    before, made = journals(project), {stage: records(stage) for stage in ("select", "revise")}
    key = Result.open(project / "data/generate").key
    succeed(sys.executable, "-m", "flows", "data", cwd=project)
    assert Result.open(project / "data/generate").key != key  # So the replies are the journal's.
    for now, then in zip(records("select"), made["select"], strict=True):
        assert replace(now, pairs=then.pairs) == then
        assert len(set(then.pairs) - set(now.pairs)) <= 1  # Of three, as the changelog says.
    # The local teacher's replies were cut off, so they now end where the journal's do.
    assert {a.id: a.prompt for a in records("revise")} == {a.id: a.prompt for a in made["revise"]}
    with scripted(lambda _: said("Bought again.")) as server:
        succeed("codeio", "run", *UP_TO_REVISE, *served(server.url), cwd=project)
    assert server.seen == []
    assert [turn.reply for attempt in records("revise") for turn in attempt.turns] == [REPLY] * 12
    assert len(before) == 2
    assert journals(project) == before


def test_the_first_releases_project_stops_before_it_pays_again(tmp_path):
    project = upgraded(FIRST, tmp_path)
    before = journals(project)
    with scripted(lambda _: said(REPLY)) as server:
        command = ("run", *UP_TO_REVISE, *served(server.url))
        stopped = codeio(*command, cwd=project)
        assert (stopped.returncode, server.seen, journals(project)) == (2, [], before)
        assert re.search(r"\d+ questions? with a paid reply .* costing", stopped.stderr)
        way_on = re.search(r"--set (teacher.buy_again=[\w-]+)", stopped.stderr)[1]
        done = succeed("codeio", *command, "--set", way_on, cwd=project)
    assert server.seen
    assert "revise   6 attempts" in done.stderr


@pytest.mark.slow
def test_the_last_releases_study_and_dvc_pipeline_run(tmp_path):
    project = upgraded(LAST, tmp_path)
    before = journals(project)
    for variant in Study("studies/small.yaml", project).projects():
        assert Evaluation.read(variant.outputs / "evaluate").best
    study = succeed(sys.executable, "-m", "flows", "study", "studies/small.yaml", cwd=project)
    assert "answers-only" in study.stdout
    succeed("git", "init", cwd=project)
    succeed("dvc", "repro", cwd=project)
    assert "accuracy" in json.loads((project / "metrics.json").read_text())
    assert journals(project) == before
