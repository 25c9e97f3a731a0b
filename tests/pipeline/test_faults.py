"""Each fault ends in a clear message or a resumed run, with the data of an unbroken one."""

import json
import shutil
import subprocess
import sys

import psutil
import pytest
from corpus import digests, write_project
from processes import living, started
from support import codeio, succeed, wait_until

from codeio import Project
from codeio.core.records import Attempt, Function
from codeio.models import open_client
from codeio.stages import table

RUN = (sys.executable, "-m", "codeio", "run")
NO_MODEL = table.NAMES[: table.NAMES.index("generate")]


def journal_lines(folder):
    return [
        line
        for path in sorted(folder.glob("work/journals/**/*.jsonl"))
        for line in path.read_bytes().splitlines()
    ]


@pytest.mark.slow
def test_kill_9_in_every_stage_loses_nothing_and_leaves_no_process(new_project, flow_run, tmp_path):
    folder, log = new_project(), tmp_path / "log"
    # How to tell that a stage is under way. By default it has its first file or folder.
    signs = {
        "train": "work/train/*/scratch/history.jsonl",
        "evaluate": "work/evaluate/*/out/*/base*",
    }
    for stage in table.NAMES:
        sign = signs.get(stage, f"work/{stage}/*/**/out")
        with started(*RUN, log=log, cwd=folder) as run:
            wait_until(lambda: run.poll() is not None or any(folder.glob(sign)), sign)  # noqa: B023
            assert run.poll() in (None, 0), log.read_text()
            family = run.children(recursive=True) if run.poll() is None else []
            run.kill()
            wait_until(lambda: not living(family), f"the end of {family}", 30)  # noqa: B023
    succeed(*RUN, cwd=folder)
    assert digests(folder) == digests(flow_run[0])
    assert len(journal_lines(folder)) == len(journal_lines(flow_run[0]))


def test_a_damaged_shard_is_named_and_alone_made_again(finished, flow_run):
    result = Project(finished).result("execute")
    shards = result.folder.parent / "shards"
    copies = [result.folder, finished / "data/execute", shards / "0/out"]
    for path in (copy / "records/00000.parquet" for copy in copies):
        path.write_bytes(path.read_bytes()[:99] + b"rot" + path.read_bytes()[102:])
    untouched = (shards / "1/out/manifest.json").stat().st_mtime_ns

    refused = codeio("run", "select", "--set", "select.test=0.3", cwd=finished)
    assert refused.returncode == 2
    assert "00000.parquet is damaged" in refused.stderr
    mended = succeed(*RUN, cwd=finished)

    assert mended.stderr.count("(reused)") == len(table.NAMES) - 1
    assert (shards / "1/out/manifest.json").stat().st_mtime_ns == untouched
    assert digests(finished) == digests(flow_run[0])


def test_a_torn_last_line_in_a_journal_costs_that_reply_alone(finished, flow_run):
    project = Project(finished)
    replies = sum(len(attempt.turns) for attempt in project.result("revise").read(Attempt))
    with open_client(project.params.teacher, finished, finished / "work/journals") as client:
        journal = client._journal.path
    *whole, last = journal.read_bytes().splitlines(keepends=True)[:replies]
    journal.write_bytes(b"".join(whole) + last[:25])
    for stage in ("generate", "revise"):
        shutil.rmtree(finished / "work" / stage)
        shutil.rmtree(finished / "data" / stage)

    succeed(*RUN, "generate", "revise", cwd=finished)

    assert digests(finished) == digests(flow_run[0])
    *after, torn, again = journal.read_bytes().splitlines(keepends=True)
    assert (after, torn) == (whole, last[:25] + b"\n")
    assert json.loads(again)["key"] == json.loads(last)["key"]


def test_a_second_run_in_the_same_folder_is_refused_and_told_why(finished):
    with Project(finished):
        second = codeio("run", cwd=finished)
    assert second.returncode == 2
    assert f"Another run (process {psutil.Process().pid}" in second.stderr
    assert codeio("run", "ingest", cwd=finished).returncode == 0


def test_a_full_disk_is_named_and_the_run_goes_on_once_there_is_room(flow_run, tmp_path):
    own_mounts = ["unshare", "--map-root-user", "--mount"]
    if not shutil.which("unshare") or subprocess.run([*own_mounts, "true"]).returncode:
        pytest.skip("a small disk of our own needs user namespaces")
    folder = write_project(tmp_path / "project")
    script = """
        mkdir work && mount -t tmpfs -o size=72k tmpfs work || exit 9
        "$@" 2> full.txt; echo $? >> full.txt
        mount -o remount,size=50m work && "$@"
    """
    succeed(*own_mounts, "sh", "-c", script, "sh", *RUN, *NO_MODEL, cwd=folder)
    *_, message, status = (folder / "full.txt").read_text().splitlines()
    assert "is full. Finished work is kept" in message
    assert status == "2"
    assert digests(folder) == {name: digests(flow_run[0])[name] for name in NO_MODEL}


def test_neither_shards_nor_workers_nor_an_added_file_change_a_functions_records(
    tmp_path, flow_run
):
    folder = write_project(tmp_path / "project")
    (folder / "corpus/extra.py").write_text("def twice(n: int) -> int:\n    return 2 * n + 1\n")
    with Project(folder, {"run.shards": 3, "run.workers": 1}) as project:
        *_, selected = [project.run(stage) for stage in NO_MODEL]
    before = set(Project(flow_run[0]).result("select").read(Function))
    after = set(selected.read(Function))
    assert before < after
    assert [function.entry_point for function in after - before] == ["twice"]


@pytest.mark.slow
def test_clean_frees_what_nothing_refers_to_and_no_journal_unless_asked(finished):
    def folders():
        return set(finished.glob("work/*/*/out"))

    wanted, replies = folders(), journal_lines(finished)
    succeed(*RUN, "select", "--set", "select.test=0.4", cwd=finished)
    (unwanted,) = folders() - wanted
    assert codeio("clean", cwd=finished).stdout == "Freed 0.0 MB.\n"  # It is still published.
    succeed(*RUN, "select", cwd=finished)

    assert str(unwanted.parent) in codeio("clean", "--dry-run", cwd=finished).stdout
    assert unwanted.exists()
    codeio("clean", cwd=finished)
    assert folders() == wanted
    assert journal_lines(finished) == replies != []
    codeio("clean", "--journals", cwd=finished)
    assert journal_lines(finished) == []


def test_a_result_from_a_newer_version_is_refused_and_left_alone(finished):
    manifest = Project(finished).result("ingest").folder / "manifest.json"
    newer = json.dumps(json.loads(manifest.read_text()) | {"format": 99})
    manifest.write_text(newer)
    assert "newer codeio" in codeio("run", cwd=finished).stderr
    assert manifest.read_text() == newer
