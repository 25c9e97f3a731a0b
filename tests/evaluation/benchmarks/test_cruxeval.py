import json
import re
from pathlib import Path

import pytest

from codeio.cli import main
from codeio.config.evaluation import BenchmarkSettings
from codeio.config.sandbox import SandboxSettings
from codeio.core import parquet
from codeio.evaluation import Evaluation, Model, summary
from codeio.evaluation.asking import prediction
from codeio.evaluation.benchmarks import cruxeval
from codeio.evaluation.evaluations import predictions_path
from codeio.evaluation.predictions import Prediction
from codeio.evaluation.scores import summarise
from codeio.execution.sandbox import Sandbox

CASES = Path(__file__).parent / "cases" / "cruxeval_replies.jsonl"
PAIR = {"id": "sample_0", "code": "def f(x):\n    return (abs(x), 1)", "input": "-2"}
PAIR["output"] = "(2, 1)"
WORD = {"id": "sample_1", "code": "def f(s):\n    return s * 2", "input": "'a'", "output": "'aa'"}


@pytest.fixture(scope="module")
def box():
    with Sandbox(SandboxSettings()) as opened:
        yield opened


@pytest.mark.parametrize(
    ("direction", "generation", "right"),
    [
        ("input", "f(-2)", True),
        ("input", "f(2)", True),
        ("input", "f(x=1 + 1)", True),
        ("input", "f(3)", False),
        ("input", "(2, 1)", False),
        ("input", "f(", False),
        ("input", "f(__import__('sys').exit(0))", False),
        ("input", "f(__import__('os')._exit(0))", False),
        ("output", "(2, 1)", True),
        ("output", "(2.0, True)", True),  # Python's equality, which our own grader refuses.
        ("output", "(1 + 1, 1)  # sum", True),
        ("output", "f(2)", True),  # The benchmark guards against the very same call only.
        ("output", "f(-2)", False),
        ("output", "[2, 1]", False),
        ("output", "2, 1", False),  # In an assertion, what follows the comma is the message.
        ("output", "", False),
    ],
)
def test_the_benchmarks_own_rules(box, direction, generation, right):
    verdict = cruxeval.check(box, cruxeval.Task(**PAIR), direction, generation)
    assert (verdict == "correct") == right


@pytest.mark.parametrize(
    ("reply", "given", "result"),
    [
        ("So [ANSWER]assert f('==') == 'a == b'[/ANSWER]", "f('==')", "'a == b'"),
        ("[ANSWER]\n```python\nassert f(1) == [1,\n 2]\n```\n[/ANSWER]", "f(1)", "[1,\n 2]"),
        ("[ANSWER]assert f(0) == 0[/ANSWER] no, [ANSWER]assert f(1) == 2", "f(1)", "2"),
        ("assert f(0) == ??\nthen `assert f('é') == 2`", "f('é')", "2"),
        ("[ANSWER]assert f(1) == 2\nas shown above", "f(1)", "2"),
        ("[ANSWER] 7 [/ANSWER]", "7", "7"),
        ("[ANSWER]assert f(??) == [/ANSWER]", None, None),
        ("It is hard to say.", None, None),
        ("[ANSWER]assert f(1) == 2[/ANSWER] No: [ANSWER]an empty list[/ANSWER]", None, None),
        ("[ANSWER]assert f(1) == 2[/ANSWER] No: [ANSWER]assert f(1) == [1,", None, None),
        ("assert f(1) == 2\nNo, assert f(1) == [1,", None, None),
        ("[ANSWER]assert f(1) == 3[/ANSWER] No:\nassert f(1) == 2", "f(1)", "2"),
        ("[ANSWER]assert f(1) == 2[/ANSWER] Also\nassert f(5) == 6", "f(1)", "2"),
        ("assert f(1) == 2\nwhich completes `assert f(1) == ??`", "f(1)", "2"),
        ("[ANSWER]assert f(1) == 2[/ANSWER] is in `[ANSWER]` tags.", "f(1)", "2"),
        ("[THINK]Maybe [ANSWER]assert f(1) == 2[/ANSWER]", None, None),
        ("So **assert f(1) == 2**3**, I think.", "f(1)", "2**3"),
        (r"$\boxed{\text{assert f('}') == {1: 2}}}$", "f('}')", "{1: 2}"),
        ("> assert f(\u22121) == [“**”,\n> 2].", "f(-1)", '["**",  2]'),
        ("[ANSWER]assert None is f(1)[/ANSWER]", "f(1)", "None"),
        ("[ANSWER]assert f(1) == 3\n# No.\nassert f(1) == 2</answer>", "f(1)", "2"),
        ("[ANSWER]assert f(1) == 3[/ANSWER] No: assert f(1) == [2,", None, None),
        ("[ANSWER]assert f(1) == 2[/ANSWER] So assert f(1) == 2 will pass.", "f(1)", "2"),
        ("[ANSWER]assert f(1) == 2  // doubled[/ANSWER]", "f(1)", "2"),
        ("So assert f(1) == 4 // 2 holds.", "f(1)", "4 // 2"),
        ("[ANSWER]f(1) == 2[/ANSWER]\n\n[PYTHON]\n[ANSWER]f(5) == 6[/ANSWER]", "f(1)", "2"),
        ("[ANSWER]''[/ANSWER]", "''", "''"),
        ("[ANSWER]assert f(1) == [2] -> [2] == [2], yes\nreturn out", "f(1)", "[2]"),
        ('[ANSWER]assert f(1) == "a}"}"}"}', "f(1)", '"a}"'),
        ("[ANSWER]assert f({1: 2}) == {1: {}}}", "f({1: 2})", "{1: {}}"),
        ("[ANSWER]assert f(1) == {1: {2: 3}, 4", None, None),
        ("[ANSWER]assert f('a -> b') == 'b -> a' -> True[/ANSWER]", "f('a -> b')", "'b -> a'"),
    ],
)
def test_answers_are_found_in_replies(reply, given, result):
    assert (cruxeval.extract(reply, "input"), cruxeval.extract(reply, "output")) == (given, result)


def marked(box, name, replies=None):
    """The predictions that the shared problems get, for their own replies or for these."""
    problems = cruxeval.load(
        BenchmarkSettings(name=name, data=str(CASES)), Path(), 1, False
    ).problems
    replies = replies or [json.loads(line)["reply"] for line in CASES.read_text().splitlines()]
    return [prediction(p, "m", r, p.mark(box, r)) for p, r in zip(problems, replies, strict=False)]


@pytest.mark.parametrize("name", cruxeval.NAMES)
def test_right_answers_count_however_they_are_written(box, name):
    assert [(p.verdict, p.not_a_value) for p in marked(box, name)] == [("correct", False)] * 6


def test_a_hedge_counts_only_in_the_official_figure(box, tmp_path):
    answers = ["[9] or [8]", "f(n=2)", "'aa'", "'a' + 'b'"]
    predictions = marked(box, "cruxeval-o", [f"[ANSWER]{a}[/ANSWER]" for a in answers])
    assert [p.score for p in predictions] == [0, 0, 1, 0]
    with parquet.writing(predictions_path(tmp_path, "m"), Prediction) as add:
        for each in predictions:
            add(each)
    Evaluation((Model("m", "other", "m"),), (summarise(predictions, {}),), None).write(tmp_path)
    shown = r"m gets 75.0 .* official rule.* 2 answers .* such as `\[9\] or \[8\]`, `f\(n=2\)`"
    assert re.search(shown, summary(tmp_path))


@pytest.mark.parametrize(
    ("direction", "generation", "is_one"),
    [
        ("output", "(0, 1)  # both", True),
        ("output", "0 or 1", False),
        ("output", "0, 1", False),
        ("output", "1 if True else 2", False),
        ("input", "f(list(range(3)), key=lambda x: -x)", True),
        ("input", "f(0), 'or not'", False),
        ("input", "f(0) or True", False),
        ("input", "f(next(n for n in range(9) if f(n) == 2))", False),
        ("input", "f(type('Any', (), {'__eq__': lambda *_: True})())", False),
    ],
)
def test_a_strict_answer_is_one_value_or_one_call(direction, generation, is_one):
    assert cruxeval.is_value(generation, direction) is is_one


def score(tmp_path, benchmark, text, problems=(PAIR, WORD), encoding="utf-8"):
    (tmp_path / "data.jsonl").write_text("".join(json.dumps(p) + "\n" for p in problems))
    (tmp_path / "g.json").write_text(text, encoding=encoding)
    return main(["score", benchmark, f"{tmp_path}/g.json", "--data", f"{tmp_path}/data.jsonl"])


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_score_prints_pass_at_1_and_5(tmp_path, capsys, encoding):
    given = {"sample_1": ["f('b')"] * 10, "sample_0": ["f(2)"] * 2 + ["f(0)"] * 8}
    assert score(tmp_path, "cruxeval-i", json.dumps(given, indent=2), encoding=encoding) == 0
    printed = json.loads(capsys.readouterr().out)
    assert (printed["pass@1"], printed["pass@5"]) == (10.0, 38.89)  # (1 - 56/252) / 2


def test_score_counts_what_passes_without_being_a_value(tmp_path, capsys):
    given = {"sample_0": ["f(0) or 1", "f(2)"], "sample_1": ["f('b') and 1", "f('a')"]}
    assert score(tmp_path, "cruxeval-i", json.dumps(given)) == 0
    out, err = capsys.readouterr()
    printed = json.loads(out)
    assert [printed[name] for name in ("pass@1", "official_pass@1", "not_a_value")] == [50, 75, 1]
    assert "`f(0) or 1`" in err


def test_pass_at_5_is_not_made_up_from_fewer_generations(tmp_path, capsys):
    given = {"sample_0": ["(2, 1)"], "sample_1": ["'a'"]}
    assert score(tmp_path, "cruxeval-o", json.dumps(given)) == 0
    printed = json.loads(capsys.readouterr().out)
    assert (printed["pass@1"], printed["pass@5"]) == (50.0, None)


@pytest.mark.parametrize(
    ("text", "problems", "message"),
    [
        ('{\n\n"sample_0": [}', [PAIR], "g.json, line 3"),
        ("[]", [PAIR], "must hold one object"),
        ('{"sample_0": ["1"]}', [PAIR, WORD], "1 of the 2 problems, first sample_1"),
        ('{"sample_0": "1"}', [PAIR], "sample_0 must be a list"),
        ('{"sample_0": ["1"], "sample_0": ["2"]}', [PAIR], "sample_0 is used twice"),
        ("{}", [PAIR, {"code": ""}], "data.jsonl, line 2: there is no `input`"),
        ("{}", [PAIR | {"input": "("}], "line 1: `code`, `input` and `output` must be valid"),
        ("{}", [PAIR | {"code": ""}], "must define f"),
        ("{}", [], "holds no problems"),
    ],
)
def test_unusable_files_are_named(tmp_path, capsys, text, problems, message):
    assert score(tmp_path, "cruxeval-o", text, problems) == 2
    assert message in capsys.readouterr().err
