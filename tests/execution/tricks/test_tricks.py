import itertools
import json
import random
from collections import Counter
from dataclasses import replace

import pytest
from support import make_function

from codeio.config.sandbox import SandboxSettings
from codeio.core.results import Counts
from codeio.execution.grading import grade, input_types
from codeio.execution.sandbox import Program, Sandbox
from codeio.execution.tricks import needing_code, solving, spread
from codeio.execution.tricks.thinning import SOLVED, TOO_LARGE
from codeio.execution.tricks.trials import UNTRIED


@pytest.fixture(scope="module")
def box():
    with Sandbox(SandboxSettings()) as box:
        yield box


def made(body, inputs, parameter="x"):
    code, names = f"def f({parameter}):\n    return {body}\n", {}
    exec(code, names)
    return make_function(code, [({"x": x}, names["f"](x)) for x in inputs])


def hard(n):
    return made(f"x * 7 + {1000 + n}", range(51, 57))


def mixed():
    """Mostly functions that need their code, after some on which a trick always works."""
    rng = random.Random(0)
    lists = [rng.sample(range(20, 90), 4) for _ in range(6)]
    easy = [made(f"x % {n} == 0", range(n - 2, n + 3)) for n in range(2, 10)]
    easy += [made(f"sorted(x)  # {n}", lists) for n in range(6)]
    return easy + [hard(n) for n in range(40)]


@pytest.mark.parametrize(
    ("body", "given", "for_output", "for_input"),
    [
        ("x[::-1]", "stop", "the first argument reversed", "the output reversed as"),
        ("sorted(x)", [30, 12, 20], "the first argument sorted", "a copy of the output as"),
        ("sum(x)", [30, 12], "the sum of the first argument", "the output in a list as"),
        ("len(x)", "x" * 14, "the length of the first argument", "as many letters as the output"),
        ("x > 50", 23, "empty values", "empty values"),
        ("'odd' if x % 2 else 'even'", 23, "the first literal in the code", "ones"),
    ],
)
def test_the_tricks_that_solve_a_question_are_named(box, body, given, for_output, for_input):
    outputs, inputs = solving(box, list(made(body, [given], "x, /").questions()))
    assert for_output in outputs
    assert any(name.startswith(for_input) for name in inputs)


@pytest.mark.parametrize(
    ("body", "n", "trick"),
    [
        ("x[:n] + '!' * (n > len(x))", 6, "the output and its length"),
        ("x if n < 0 else x[:n] + '!'", -4, "beside minus ones"),
    ],
)
def test_a_copy_is_tried_beside_its_length_and_beside_negative_numbers(box, body, n, trick):
    code = f"def f(x, n):\n    return {body}\n"
    function = make_function(code, [({"x": "copied", "n": n}, "copied")])
    _, inputs = solving(box, list(function.questions()))
    assert inputs and all(trick in name for name in inputs)


def test_an_endless_loop_on_a_tricks_input_hides_no_other_trick(box):
    code = "def f(x):\n    while x % 2 == 0:\n        x //= 2\n    return x\n"
    _, inputs = solving(box, list(make_function(code, [({"x": 92}, 23)]).questions()))
    assert any(name.startswith("a copy") for name in inputs)


def test_a_question_whose_tricks_cannot_be_tried_counts_as_solved(box):
    code = "import os\ndef f(x):\n    return 3 * x if x else os._exit(1)\n"
    assert solving(box, list(make_function(code, [({"x": 21}, 63)]).questions())) == [[], [UNTRIED]]


def test_no_trick_pays_and_functions_and_plain_answers_stay(box):
    functions, counts = mixed(), Counts()
    kept = list(needing_code(box, functions, counts=counts))
    every = [question for function in functions for question in function.questions()]
    assert kept == [question for question in every if question in set(kept)]
    assert counts.dropped == {"question": {SOLVED: len(every) - len(kept)}}
    for direction in ("output", "input"):
        shares = []
        for questions in (every, kept):
            some = [question for question in questions if question.direction == direction]
            shares.append(max(Counter(itertools.chain(*solving(box, some))).values()) / len(some))
        assert shares[0] > 0.1 > 0.04 >= shares[1]
    assert len({question.function.id for question in kept}) == len(functions)
    assert {"true", "false"} <= {q.pair.output for q in kept if q.direction == "output"}


def test_one_split_does_not_make_room_for_tricks_in_another(box):
    easy = replace(made("x > 3", [1, 2, 5]), split="validation")
    kept = needing_code(box, [*map(hard, range(40)), easy], ["output"])
    assert {question.function.split for question in kept} == {"train"}


def test_an_endless_stream_gives_questions(box):
    kept = needing_code(box, (made(f"x + {n}", [500]) for n in itertools.count(20)), ["output"])
    assert next(kept).pair.output == "520"


def test_an_input_that_could_earn_nothing_is_not_asked_for(box):
    counts = Counts()
    kept = needing_code(box, [made("len(x) * 3", ["a" * 120])], counts=counts)
    assert [question.direction for question in kept] == ["output"]
    assert counts.dropped == {"question": {TOO_LARGE: 1}}


@pytest.mark.parametrize("size", [2, 7, 10, 33, 1000, None])
def test_a_subset_is_balanced_and_spread(box, size):
    functions = [hard(n) for n in range(10)]
    chosen = spread(box, functions, size, seed=0)
    assert len({question.id for question in chosen}) == len(chosen) == min(size or 120, 120)
    directions = Counter(question.direction for question in chosen)
    assert abs(directions["input"] - directions["output"]) <= 1
    assert len({question.function.id for question in chosen}) == min(len(chosen), 10)
    assert chosen == spread(box, reversed(functions), size, seed=0)
    assert chosen != spread(box, functions, size, seed=1)


@pytest.mark.parametrize("size", [10, 40, 100])
def test_no_trick_pays_on_a_subset_of_any_size(box, size):
    chosen = spread(box, mixed(), size, seed=0)
    solved = zip(chosen, solving(box, chosen), strict=True)
    counts = Counter((q.direction, trick) for q, tricks in solved for trick in tricks)
    assert len(chosen) == size
    assert max(counts.values(), default=0) <= 0.05 * size / 2


@pytest.mark.parametrize(
    ("parameter", "seen", "given", "is_allowed"),
    [
        ("x", [[1, 2]], [], True),
        ("x", [[1, 2]], "ab", False),
        ("x", [[1, 2]], ["a"], False),
        ("x", [[1, 2]], [True], False),
        ("x", [[1, 2]], [0] * 20, False),
        ("x", ["ab"], "a" * 100, False),
        ("x", [3], 3.0, False),
        ("x", [3], None, False),
        ("x", [2.5], 3, True),
        ("x", [[], [[1, None]]], [[None]], True),
        ("x", [[]], ["a"], True),
        ("x", [None], 3, True),
        ("x", [{"a": 1}], {"b": "c"}, False),
        ("x: float", [3], 2.5, True),
        ("x: list[int] | None", [[3]], None, True),
        ("x: list", [[3]], ["a"], False),
        ("x: object", [3], "a", False),
        ("x: str", [], ["a"], False),
        ("x: object", [], ["a"], True),
    ],
)
def test_an_input_is_held_to_the_types_and_the_limits(box, parameter, seen, given, is_allowed):
    function = made("0", seen, parameter)
    asked = box, Program.of(function), "input", "0", json.dumps({"input": {"x": given}})
    assert grade(*asked).verdict == "correct"
    assert (grade(*asked, types=input_types(function)).verdict == "correct") == is_allowed
