"""generate, verify and revise, with the real sandbox and grader."""

import asyncio
import json
import os
import random
import re
import shutil
from collections import Counter
from dataclasses import replace

import pytest
from asking import journalled
from scripted_server import error, said, scripted
from support import make_function, make_result, run_stage

from codeio.config.params import Params
from codeio.core.errors import CodeIOError
from codeio.core.prompts import Template
from codeio.core.records import Attempt, Function
from codeio.reasoning.teaching.dialogue import prompt_of
from codeio.reasoning.teaching.forecast import forecast
from codeio.reasoning.teaching.worklist import open_worklist
from codeio.stages import generate, revise, verify

RUN = {"run": {"shards": 2}, "prompt": {"template": "short"}}


@pytest.fixture
def selected(tmp_path):
    """Sixteen prompts on the training split, and four held out."""
    functions = [
        make_function(
            f"def f(x):\n    return abs(x) + {n}\n",
            [({"x": x}, x + n) for x in (1, 2)],
            split="train" if n < 40 else "test",
        )
        for n in (0, 10, 20, 30, 40)
    ]
    return make_result(tmp_path, "select", Function, functions, RUN)


def pupil(seen):
    """Right from turn 1 about the first function, from turn 2 about the second, and so on."""
    n = int(re.search(r"\+ (\d+)", seen.prompt)[1])
    slip = 0 if len(seen.body["messages"]) // 2 >= n // 10 else 500
    if given := re.search(r'\{"x": (\d+)\}', seen.prompt):
        return said(json.dumps({"output": int(given[1]) + n + slip}))
    target = int(re.search(r"make f return (\d+)", seen.prompt)[1])
    return said(json.dumps({"input": {"x": n - target - slip}}))  # Not the recorded input.


def params(teacher, prompts=None, turns=1, **more):
    stages = {"generate": {"prompts": prompts}, "revise": {"turns": turns}}
    return RUN | stages | {"teacher": teacher} | more


def dry_run(params, root, selected):
    return forecast(params, root, root / "work/journals", selected.read(Function))


def run_all(root, selected, settings):
    generated = run_stage(root, generate.STAGE, settings, select=selected)
    verified = run_stage(root, verify.STAGE, settings, select=selected, generate=generated)
    return run_stage(root, revise.STAGE, settings, select=selected, verify=verified)


def test_each_turn_gets_feedback_and_its_gain_is_counted(tmp_path, selected):
    with scripted(pupil) as server:
        result = run_all(tmp_path, selected, params(server.settings(), turns=2))
    attempts, tallies = list(result.read(Attempt)), result.counts.tallies
    assert Counter(tuple(turn.verdict for turn in a.turns) for a in attempts) == {
        ("correct",): 4,
        ("wrong", "correct"): 4,
        ("wrong", "wrong", "correct"): 4,
        ("wrong", "wrong", "wrong"): 4,
    }
    assert all(turn.feedback for attempt in attempts for turn in attempt.turns)
    for direction in ("input", "output"):
        assert tallies[f"asked/{direction}"] == 8
        assert [tallies[f"right/{direction}/{turn}"] for turn in (1, 2, 3)] == [2, 4, 6]
    assert len(server.seen) == tallies["finish/stop"] == 36
    assert (tallies["prompt_tokens"], tallies["reply_tokens"]) == (360, 180)
    revised = next(a for a in attempts if len(a.turns) == 2)
    conversation = [revised.prompt, revised.turns[0].reply, revised.turns[0].feedback]
    assert conversation in [[m["content"] for m in s.body["messages"]] for s in server.seen]
    assert "75.0% (+2)" in revise.STAGE.summary(result)


def test_any_number_of_prompts_is_a_balanced_prefix(tmp_path, selected):
    def chosen(prompts, **more):
        settings = params(server.settings(), prompts, **more)
        result = run_stage(tmp_path, generate.STAGE, settings, select=selected)
        assert result.counts.dropped["prompt"] == {"beyond generate.prompts": 16 - prompts}
        return {(attempt.id, attempt.direction) for attempt in result.read(Attempt)}

    with scripted(pupil) as server:
        many, few = chosen(10), chosen(5)
        assert len(server.seen) == 10
        assert few < many != chosen(10, seed=1)
    assert Counter(direction for _, direction in many) == {"output": 5, "input": 5}
    assert Counter(direction for _, direction in few) == {"output": 3, "input": 2}


def test_the_easiest_programs_come_first_and_real_code_keeps_its_order(tmp_path, selected):
    def order(functions):
        with open_worklist(tmp_path, functions, 0, None) as worklist:
            return list(worklist)

    def program(n):
        made = make_function(
            f"def f(x):\n    return x * {n}\n", [({"x": x}, x * n) for x in (1, 2)]
        )
        return replace(made, origin=replace(made.origin, kind="generated", level=1 + n % 2))

    real = list(selected.read(Function))
    questions = order([*real, *map(program, range(40))])
    easiest, template = questions[:24], Template("short", tmp_path)
    assert [q.function.origin.level for q in easiest] == [1] * 20 + [2] * 4
    assert len({q.function.id for q in easiest if q.direction == "output"}) == 24
    assert questions[24:40] == order(real)
    assert len({q.id for q in questions}) == 16 + 160
    assert "Step 1" in prompt_of(template, easiest[0])
    assert all(prompt_of(template, q) == template.ask(q) for q in questions[24:40])
    brief = Template("brief", tmp_path)
    for question in questions[24:40]:
        sample, _, reminder = prompt_of(brief, question).rpartition("\n\n")
        assert sample == brief.ask(question)
        assert f'{{"{question.direction}": ' in reminder


def test_only_whole_wrong_replies_are_revised_and_form_is_counted_apart(tmp_path, capsys):
    replies = {
        1: said("So the function returns 1."),
        2: said("Hard to say."),
        3: said("So the function returns 9."),
        4: said('{"output": 9} or', "length"),
        5: said('{"output": "5"}'),
    }

    def answer(seen):
        if not (given := re.search(r'\{"x": (\d)\}', seen.prompt)):
            return said("Let me", "length")
        is_first = len(seen.body["messages"]) == 1
        return replies[int(given[1])] if is_first else said('{"output": 2}')

    function = make_function("def f(x):\n    return abs(x)\n", [({"x": x}, x) for x in replies])
    selected = make_result(tmp_path, "select", Function, [function], RUN)
    with scripted(answer) as server:
        result = run_all(tmp_path, selected, params(server.settings()))
    outputs = [a.turns for a in result.read(Attempt) if a.direction == "output"]
    assert (list(map(len, outputs)), len(server.seen)) == ([1, 2, 2, 1, 2], 13)
    assert [turns[-1].in_form for turns in outputs] == ['{"output": 1}', "", "", "", ""]
    names = ("revised/form", "mended/form", "revised/substance", "mended/substance")
    assert [result.counts.tallies[name] for name in names] == [2, 1, 1, 0]
    assert "6 of the 10 replies were cut off" in capsys.readouterr().err


def test_the_result_does_not_depend_on_timing(tmp_path, selected):
    async def late(seen):
        await asyncio.sleep(random.Random(seen.prompt).random() / 20)
        return pupil(seen)

    with scripted(pupil) as steady, scripted(late) as erratic:
        first = run_all(tmp_path / "a", selected, params(steady.settings(concurrency=1)))
        second = run_all(tmp_path / "b", selected, params(erratic.settings(concurrency=16)))
    assert first.digest == second.digest


def test_no_prompts_means_no_teacher(tmp_path, selected):
    settings = params({"model": "./not-there"}, prompts=0)
    for stage in (generate.STAGE, revise.STAGE):
        assert stage.outside(Params(**settings), tmp_path) is None
    assert run_all(tmp_path, selected, settings).counts.kept == 0
    assert "not asked" in dry_run(Params(**settings), tmp_path, selected)
    assert not (tmp_path / "work" / "journals").exists()


def test_unusable_replies_are_dropped_and_counted(tmp_path, selected):
    script = [
        said(""),
        said(None, refusal="No."),
        said(None, "length", reasoning="Hmm"),
        error(400, "This model's maximum context length is 8 tokens"),
        error(400, "Odd."),
        said("So the answer", "length"),
    ]
    with scripted(lambda _: script.pop(0)) as server:
        settings = params(server.settings(concurrency=1, max_failures=1), prompts=6, turns=2)
        result = run_all(tmp_path, selected, settings)
    [manifest] = tmp_path.glob("work/generate/*/out/manifest.json")
    assert json.loads(manifest.read_text())["counts"]["dropped"]["prompt"] == {
        "beyond generate.prompts": 10,
        "cut off while thinking": 1,
        "empty reply": 1,
        "refused by the teacher": 1,
        "request kept failing": 1,
        "too long for the teacher": 1,
    }
    [attempt] = result.read(Attempt)
    assert [(turn.finish, turn.verdict) for turn in attempt.turns] == [("length", "no_answer")]
    assert [result.counts.tallies[f"finish/{name}"] for name in ("empty", "length")] == [1, 2]


def test_a_teacher_that_no_prompt_fits_is_an_error(tmp_path, selected):
    with scripted(lambda _: error(413)) as server, pytest.raises(CodeIOError, match="max_tokens"):
        run_all(tmp_path, selected, params(server.settings()))


def test_a_prompt_that_comes_twice_is_paid_for_once(tmp_path):
    function = make_function("def f(x):\n    return abs(x) + 0\n", [({"x": 1}, 1), ({"x": -1}, 1)])
    selected = make_result(tmp_path, "select", Function, [function], RUN)
    with scripted(lambda _: said("No idea.")) as server:
        result = run_all(tmp_path, selected, params(server.settings(), turns=0))
    assert (result.counts.kept, len(server.seen)) == (4, 3)
    assert result.counts.tallies["reply_tokens"] == 15


@pytest.mark.parametrize(("budget", "turns"), [(400, 0), (900, 1)])
def test_the_advice_for_a_spent_budget_works(tmp_path, selected, budget, turns):
    with scripted(pupil) as server:
        teacher = server.settings(budget_tokens=budget, max_tokens=80)
        with pytest.raises(CodeIOError, match="budget is spent") as spent:
            run_all(tmp_path, selected, params(teacher))
        paid = int(re.search(r"generate.prompts (?:to|at) (\d+)", str(spent.value))[1])
        asked = len(server.seen)
        result = run_all(tmp_path, selected, params(teacher, paid, turns))
    assert 0 < result.counts.kept == paid < 16
    assert len(server.seen) == asked


def test_a_users_template_is_asked_and_keyed(tmp_path, selected):
    keys = []
    with scripted(lambda _: said("No.")) as server:
        settings = params(server.settings(), 1, prompt={"template": "mine.jinja"})
        for word in ("Guess", "Predict"):
            (tmp_path / "mine.jinja").write_text(word + " the {{ direction }}.")
            run_stage(tmp_path, generate.STAGE, settings, select=selected)
            for paid in ("journals", "generate"):
                shutil.rmtree(tmp_path / "work" / paid)
            keys.append(generate.STAGE.outside(Params(**settings), tmp_path))
    assert [seen.prompt for seen in server.seen] == ["Guess the output.", "Predict the output."]
    assert keys[0] != keys[1]


def test_a_dry_run_asks_nothing_and_counts_what_is_not_yet_paid(tmp_path, selected):
    def row(name, **more):
        teacher = server.settings(max_tokens=100, reply_price=1e4, requests_per_minute=1, **more)
        text = dry_run(Params(**params(teacher)), tmp_path, selected)
        line = next(line for line in text.splitlines() if line.startswith(f"| {name}"))
        requests, _, reply_tokens, price, time = (cell.strip() for cell in line.split("|")[2:-1])
        return requests, reply_tokens, price, time, "would stop early" in text

    with scripted(pupil) as server:
        assert row("turn 1") == ("16", "1,600", "16.00", "16.0 min", False)
        assert row("turn 2")[0] == "8"
        assert row("if all", budget_money=5) == ("32", "3,200", "32.00", "32.0 min", True)
        assert server.seen == []
        run_all(tmp_path, selected, params(server.settings(max_tokens=100), turns=0))
        assert (row("turn 1")[0], row("turn 2")[0]) == ("0", "12")


@pytest.mark.parametrize("backend", ["transformers", pytest.param("vllm", marks=pytest.mark.vllm)])
def test_a_real_model_is_asked_and_asked_again(tmp_path, selected, teacher, backend):
    teacher = {"backend": backend, "model": str(teacher), "temperature": 0.7}
    teacher["vllm_command"] = os.environ.get("CODEIO_TEST_VLLM", "vllm")
    teacher["vllm_options"] = {"dtype": "float32", "enforce-eager": True}
    result = run_all(tmp_path, selected, params(teacher, prompts=4))
    verdicts = [[turn.verdict for turn in attempt.turns] for attempt in result.read(Attempt)]
    assert verdicts == [["no_answer", "no_answer"]] * 4
    assert Counter(line["label"] for line in journalled(tmp_path)) == {
        "generate": 4,
        "revise, turn 2": 4,
    }
