import json

import pytest
from support import make_function

from codeio.config.evaluation import BenchmarkSettings
from codeio.config.params import Params
from codeio.config.sandbox import SandboxSettings
from codeio.evaluation import guess
from codeio.evaluation.benchmarks import cruxeval, held_out
from codeio.execution.sandbox import Sandbox


def test_the_guess_is_the_best_trick_for_each_direction_and_its_inputs_are_run():
    pairs = [({"xs": xs}, sorted(xs)) for xs in ([9, 4, 6], [5, 20, 12])]
    ordering = make_function("def f(xs):\n    return sorted(xs)", pairs, split="test")
    other = make_function("def f(x):\n    return 7 * x + 3", [({"x": 12}, 87)], split="test")
    with Sandbox(SandboxSettings()) as box:
        rules, guessed = guess.guess(box, [*ordering.questions(), *other.questions()])
    assert rules["test output"] == "the first argument sorted"
    assert rules["test input"].startswith("a copy of the output")
    assert [p.score for p in guessed] == [1, 1, 1, 1, 0, 0]
    assert (guessed[-1].reply, guessed[-1].verdict) == ('{"input": {"x": 87}}', "wrong")


def test_an_input_of_another_type_is_not_right():
    function = make_function("def f(xs):\n    return len(xs)", [({"xs": [4, 5]}, 2)])
    problem = held_out.problem([*function.questions()][1], str)
    with Sandbox(SandboxSettings()) as box:
        marks = [problem.mark(box, f'{{"input": {{"xs": {xs}}}}}') for xs in ("[0, 0]", '"ab"')]
    assert [mark.verdict for mark in marks] == ["correct", "error"]


@pytest.mark.parametrize("name", ["cruxeval-o", "cruxeval-i"])
def test_cruxeval_has_the_best_trick_as_its_guess(tmp_path, name):
    rows = [
        ("def f(t, n):\n    return t[::-1]", "(1, 2), 0", "(2, 1)"),
        ("def f(s):\n    return s[::-1]", "'stop'", "'pots'"),
        ("def f(s):\n    return s * 3", "'ab'", "'ababab'"),
        ("def f(g):\n    return g(40)", "lambda x: x + 2", "42"),
    ]
    lines = (json.dumps(dict(zip(("code", "input", "output"), row, strict=True))) for row in rows)
    (tmp_path / "crux.jsonl").write_text("\n".join(lines))
    test = cruxeval.load(BenchmarkSettings(name=name, data="crux.jsonl"), tmp_path, 9, False)
    with Sandbox(SandboxSettings()) as box:
        rule, replies = test.guess(box)
        guessed = guess.predictions(box, test.problems, replies)
    assert "reversed" in rule
    assert [p.score for p in guessed] == [1, 1, 0, 0]


def test_a_whole_trace_of_real_code_fits_in_a_reply_by_default():
    params = Params()
    questions = list(make_function("def f(x):\n    return -x\n", [({"x": 1}, -1)]).questions())
    assert (
        held_out.benchmark(params.evaluate, str, "", questions).max_tokens
        > params.ground.max_tokens
    )
