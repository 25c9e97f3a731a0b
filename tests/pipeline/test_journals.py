"""Paid replies travel with the published results, and outlast DVC's temporary copies."""

import json
import shutil

import pytest
from asking import journalled
from corpus import FUNCTIONS
from scripted_server import said, scripted
from support import succeed, wait_until

from codeio import CodeIOError, Project
from codeio.core import environment
from codeio.core.records import Attempt

STAGES = ("ingest", "unify", "execute", "rewrite", "select", "generate", "verify", "revise")


@pytest.fixture(scope="module")
def server():
    with scripted(lambda _: said(f'Reply {len(server.seen)}: {{"output": "no"}}')) as server:
        yield server


def write_project(folder, server):
    (folder / "corpus").mkdir(parents=True)
    for name in ("digits", "vowels", "divisor", "collatz"):
        (folder / "corpus" / f"{name}.py").write_text(FUNCTIONS[name])
    params = {
        "run": {"shards": 1},
        "sandbox": {"hash_seeds": 2},
        "ingest": {"sources": [{"location": "corpus", "trusted": True}]},
        "execute": {"pairs": 3},
        "select": {"validation": 0.25, "test": 0.25, "benchmarks": None},
        "gate": {"min_functions": 1, "min_samples": 1},
        "teacher": server.settings(),
        "generate": {"prompts": 3},
    }
    (folder / "params.yaml").write_text(json.dumps(params))


def run(folder, stages=STAGES[-3:], **overrides):
    with Project(folder, overrides) as project:
        return set([project.run(stage) for stage in stages][-1].read(Attempt))


@pytest.fixture(scope="module")
def first(tmp_path_factory, server):
    """A project that has paid for three prompts, and has published two."""
    write_project(folder := tmp_path_factory.mktemp("first"), server)
    three = run(folder, STAGES)
    run(folder, generate={"prompts": 2})
    return folder, three


@pytest.fixture
def clone(first, server, tmp_path):
    server.seen.clear()
    return shutil.copytree(first[0], tmp_path / "clone", ignore=shutil.ignore_patterns("work"))


def test_a_clone_pays_only_for_what_nobody_has_asked(first, clone, server):
    assert run(clone) == first[1]
    assert server.seen == []
    assert run(clone, generate={"prompts": 4}) > first[1]
    assert len(server.seen) == 2

    # Pulled back, the new replies join the others once.
    back = shutil.copytree(first[0], clone.with_name("back"), ignore=shutil.ignore_patterns("data"))
    shutil.copytree(clone / "data", back / "data")
    run(back, generate={"prompts": 4})
    assert len(server.seen) == 2
    assert len(journalled(back / "work")) == len(journalled(back / "data")) == 8


def test_a_clone_stops_before_it_asks_in_other_words(clone, server):
    with pytest.raises(CodeIOError, match=r"pays twice.*max_tokens \(3\)"):
        run(clone, teacher={"max_tokens": 99})
    assert server.seen == []


def test_results_that_were_pushed_without_their_journal_stop_a_clone(clone, server):
    for folder in clone.glob("data/*/journals"):
        shutil.rmtree(folder)
    with pytest.raises(CodeIOError, match=r"pays twice\. 2 questions.*lacks their journal"):
        run(clone, STAGES, run={"shards": 2})  # So that the pulled functions are replaced, too.
    assert server.seen == []


def test_a_pulled_journal_of_a_newer_format_spoils_nothing(clone):
    [copy] = clone.glob("data/generate/journals/*")
    copy.write_text('{"format": 2, "key": "a"}\n')
    with pytest.raises(CodeIOError, match=r"data/generate/journals.*newer codeio"):
        run(clone)
    assert (clone / "work/journals" / copy.name).read_text() == ""


def test_an_experiments_copy_works_in_its_project(tmp_path):
    assert environment.home(tmp_path / ".dvc/tmp/exps/standalone/tmp1/inner") == tmp_path


@pytest.mark.slow
def test_replies_survive_a_pull_and_dvcs_experiments(tmp_path, server):
    def bought(*words):
        server.seen.clear()
        succeed("dvc", *words, cwd=clone)
        return len(server.seen)

    origin, clone = tmp_path / "origin", tmp_path / "clone"
    succeed("codeio", "init", origin)
    write_project(origin, server)
    with (origin / ".dvc/config").open("a") as config:
        config.write(f"    remote = store\n['remote \"store\"']\n    url = {tmp_path / 'store'}\n")
    run(origin, STAGES[:6])
    # DVC would start each of the free stages only to have it reused.
    succeed("codeio", "run", "stamps", cwd=origin)
    succeed("dvc", "commit", "--force", "stamps", *STAGES[:6], cwd=origin)
    succeed("git", "add", "--all", cwd=origin)
    succeed("git", "commit", "--message", "Run", cwd=origin)
    succeed("dvc", "push", "--with-deps", "generate", cwd=origin)
    succeed("git", "clone", origin, clone)
    succeed("dvc", "pull", "--with-deps", "generate", cwd=clone)

    assert bought("exp", "run", "generate", "--temp", "-S", "generate.prompts=4") == 1
    assert bought("exp", "run", "generate", "--queue", "-S", "generate.prompts=5") == 0
    assert bought("exp", "run", "--run-all") == 1
    wait_until(lambda: not list(clone.glob(".dvc/tmp/exps/tmp*")), "the copy to be deleted", 60)
    assert bought("exp", "run", "generate", "-S", "generate.prompts=6") == 1


def test_bare_lines_stop_a_run_even_when_their_results_are_gone(first, clone, server):
    [journal] = first[0].glob("work/journals/*.jsonl")
    lines = (json.dumps(line | {"asked": None}) + "\n" for line in journalled(first[0] / "work"))
    (clone / "work/journals").mkdir(parents=True)
    (clone / "work/journals" / journal.name).write_text("".join(lines))
    for stage in STAGES[-3:]:
        shutil.rmtree(clone / "data" / stage)
    with pytest.raises(CodeIOError, match=r"pays twice.*cannot be matched"):
        run(clone, teacher={"max_tokens": 99})
    assert server.seen == []
    assert len(run(clone, ["generate"], generate={"prompts": 4})) == 4
    assert len(server.seen) == 1


def test_a_served_model_is_scored_afresh_unless_a_revision_names_its_weights(clone, server):
    def evaluate(**more):
        server.seen.clear()
        settings = {"student": False, "validation_questions": 0, "test_questions": 1}
        settings |= {"measured_pairs": 0, "measured_traces": 0}
        settings["models"] = [server.settings(name="served", **more)]
        with Project(clone, {"evaluate": settings}) as project:
            key = project.run("evaluate").key
        assert Project(clone, {"evaluate": settings}).result("evaluate").key == key
        return key, len(server.seen)

    (key, asked), (next_key, asked_next) = evaluate(), evaluate()
    assert (asked, asked_next) == (1, 1)
    assert key != next_key  # Or MLflow would hold both scores in one run.
    assert evaluate(revision="step-9")[1] == 1
    shutil.rmtree(clone / "work")
    assert evaluate(revision="step-9", max_failures=1)[1] == 0
