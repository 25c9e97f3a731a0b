"""Nobody pays again for a question without having asked for it."""

import json
import re
from dataclasses import replace

import pytest
from scripted_server import said, scripted
from support import make_function, make_job, make_result

from codeio.core.errors import CodeIOError
from codeio.core.ids import make_id
from codeio.core.records import Function
from codeio.core.results import Result
from codeio.execution.grading import grader
from codeio.reasoning.teaching import resuming
from codeio.stages import generate, revise, verify

CODE = "def f(n):\n    return n + 1"
FUNCTION = make_function(CODE, [({"n": n}, n + 1) for n in range(5)])
FULL = {"prompt": {"template": "full"}}


@pytest.fixture
def server():
    with scripted(lambda seen: said(f'{len(server.seen)}: {{"output": 0}}')) as server:
        yield server


@pytest.fixture
def teach(tmp_path, server):
    """Run the teacher's stages, under keys that follow the settings as real ones do."""

    def run(change=None, *, allowed=None, prompts=4, function=FUNCTION, last=generate):
        change = change or {}
        teacher = server.settings(prompt_price=1e3, reply_price=1e3, buy_again=allowed)
        params = change | {"teacher": teacher | change.get("teacher", {})}
        params |= {"generate": {"prompts": prompts}}
        apart = {"seed": len(function.code)}  # So that each function has a result of its own.
        inputs = {"select": make_result(tmp_path, "select", Function, [function], apart)}
        for stage in (module.STAGE for module in (generate, verify, revise)):
            key = make_id(change, prompts, function.id)
            job = replace(make_job(tmp_path, stage.name, params, inputs), key=key)
            for shard in range(job.params.run.shards) if stage.shard else ():
                job.write(stage.record, stage.shard(job, shard), shard)
            stage.whole(job)
            inputs[stage.name] = Result.seal(job.out, stage.name, key, job.counts)
            if stage is last.STAGE:
                return

    return run


def stop(teach, server, *given, **options):
    sent = len(server.seen)
    with pytest.raises(CodeIOError, match="before it pays twice") as stopped:
        teach(*given, **options)
    assert len(server.seen) == sent
    return str(stopped.value), re.search(r"buy_again=([\w-]+)", str(stopped.value))[1]


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (FULL, "the prompt (4)"),
        ({"teacher": {"max_tokens": 81, "temperature": 0.1}}, "max_tokens and temperature (4)"),
    ],
)
def test_a_run_stops_with_the_count_the_cost_and_a_way_on(teach, server, change, cause):
    teach(last=revise)
    message, work = stop(teach, server, change, prompts=6)
    assert "4 questions with a paid reply would be asked again" in message
    assert cause in message
    assert float(re.search(r"costing ([\d.]+\d)", message)[1]) > 0
    teach(change, allowed=work, prompts=6, last=revise)  # New replies are revised with no stop.
    assert len(server.seen) == 2 * 4 + 2 * 6
    stop(teach, server, {"teacher": {"top_p": 0.5}}, allowed=work, prompts=6)


def test_more_prompts_and_another_model_do_not_stop_a_run(teach, server, capsys):
    teach()
    teach(prompts=6)
    assert "asked again" not in capsys.readouterr().err
    teach({"teacher": {"revision": "next"}})
    assert "the model, its revision or its server's options (4)" in capsys.readouterr().err
    assert len(server.seen) == 10
    stop(teach, server, FULL)  # Its own journal counts, though another is newer.


def test_a_function_is_known_by_its_name_and_pairs_under_another_id(teach, server):
    teach(prompts=10)
    calls = [({"n": n}, n + 1) for n in range(5)]
    stop(teach, server, function=make_function(f"{CODE}  # Edited.", calls), prompts=10)
    namesake = make_function(f"{CODE}0", [({"n": n}, n + 10) for n in range(5)])
    teach(function=namesake, prompts=10)


def test_a_repeat_that_the_sample_misses_is_not_sent(teach, server, monkeypatch):
    teach()
    monkeypatch.setattr(resuming, "sorted", lambda _: [], raising=False)
    assert "4 questions" in stop(teach, server, FULL)[0]


def test_other_feedback_stops_the_revision(teach, server, monkeypatch):
    with monkeypatch.context() as earlier:
        earlier.setattr(grader, "WRONG_OUTPUT", "No.")
        teach(last=revise)
    message, work = stop(teach, server, last=revise)
    assert message.startswith("revise, turn 2")
    teach(allowed=work, last=revise)
    assert len(server.seen) == 10  # Two replies gave no input, and keep the feedback on their form.


def test_bare_lines_stop_a_run_whose_function_has_another_id_and_pairs(teach, server, tmp_path):
    teach()
    (journal,) = tmp_path.glob("work/journals/teacher-*.jsonl")
    lines = [json.loads(line) | {"asked": None} for line in journal.read_text().splitlines()]
    journal.write_text("".join(json.dumps(line) + "\n" for line in lines))
    teach(prompts=6)
    other = make_function(f"{CODE}\n", [({"n": n}, n + 1) for n in range(10, 15)])
    other = replace(other, id="another", origin=FUNCTION.origin)
    message, work = stop(teach, server, function=other)
    assert "the way that it is extracted (4)" in message
    teach(function=other, allowed=work)
    teach(function=other, prompts=6)


def test_a_revision_of_an_output_that_was_only_called_wrong_is_kept(teach, server, monkeypatch):
    teach(last=revise)
    asked = len(server.seen)
    assert any(grader.WRONG_OUTPUT in str(seen.body) for seen in server.seen)
    monkeypatch.setattr(grader, "_is_quoted", lambda *_: True)
    teach({"sandbox": {"hash_seeds": 2}}, last=revise)
    assert len(server.seen) == asked


def test_a_revision_that_an_earlier_grader_asked_for_is_not_bought_again(
    teach, server, monkeypatch
):
    with monkeypatch.context() as earlier:
        earlier.setattr(grader, "find_answer", lambda *_: None)
        teach(last=revise)
    assert len(server.seen) == 8
    teach({"sandbox": {"hash_seeds": 2}}, last=revise)
    assert len(server.seen) == 8
