"""The independent check finds every claim true, and notices a false one of each kind."""

import json
import re
import sys
from dataclasses import replace

import pytest
from claims import check

from codeio.config.samples import GroundSettings
from codeio.pairs.programs.generation.source import generated
from codeio.reasoning.tracing import ground

pytestmark = pytest.mark.skipif(sys.version_info[:2] != (3, 11), reason="it reads 3.11's bytecode")

PROGRAMS = {
    "search": (
        """
def f(items, wanted):
    low, high = 0, len(items) - 1
    while low <= high:
        mid = (low + high) // 2
        if items[mid] == wanted:
            return mid
        elif items[mid] < wanted and not wanted in ():
            low = mid + 1
        else:
            high = mid - 1
    return -1
""",
        {"items": [1, 3, 5, 7, 9], "wanted": 8},
    ),
    "sort": (
        """
def f(items):
    for i in range(len(items)):
        for j in range(len(items) - 1 - i):
            if items[j] > items[j + 1]:
                items[j], items[j + 1] = items[j + 1], items[j]
    items[0] += 10
    del items[1]
    return items.pop()
""",
        {"items": [5, -2, 4]},
    ),
    "long loop": (
        """
def f(n):
    steps = 0
    while True:
        if n == 1:
            break
        n = n // 2 if n % 2 == 0 else 3 * n + 1
        steps += 1
    return steps
""",
        {"n": 7},
    ),
    "recursion": (
        "def f(n):\n    if n < 2:\n        return n\n    return f(n - 1) + f(n - 2)",
        {"n": 4},
    ),
    "deep recursion": ("def f(n):\n    return n + f(n - 1) if n else 0", {"n": 12}),
    "lazy": (
        """
from itertools import accumulate
def evens(items):
    for item in items:
        if item % 2 == 0:
            yield item * 3
def f(items, words):
    squares = [x * x for x in evens(items)]
    words.sort(key=len)
    return max(accumulate(squares)), min(items, key=lambda x: -x), sum(len(w) for w in words)
""",
        {"items": [2, 3, 4], "words": ["abc", "d"]},
    ),
    "errors": (
        """
def f(a, b):
    try:
        return a // b
    except ZeroDivisionError:
        return a + 1
    finally:
        if a > 3:
            return 0
""",
        {"a": 4, "b": 0},
    ),
    "match": (
        """
def f(pair):
    match pair:
        case [x, y] if x > y:
            return x
        case [_, z]:
            return z * 2
""",
        {"pair": [1, 4]},
    ),
    "objects": (
        """
class Node:
    def __init__(self, val, next):
        self.val = val
        self.next = next
def f(values):
    head = None
    for value in values:
        head = Node(value, head)
    head.next.val = 7
    return head.val + head.next.val
""",
        {"values": [1, 2]},
    ),
    "arithmetic": (
        "def f(x):\n    if x > 2:\n        return [x * 3 + 1, 0]\n    return [x, 1]",
        {"x": 5},
    ),
    "idle loop": (
        "def f(xs):\n    it = iter(xs)\n    while next(it):\n        pass\n    return next(it)",
        {"xs": [5, 0, 1]},
    ),
    "lists": ("def f(xs):\n    return [x + 1 for x in xs]", {"xs": [4, 6]}),
    "polynomial": ("def f(x):\n    return x * x + x", {"x": 3}),
    "dial": ("def f(n):\n    return len(bin(3**n))", {"n": 4}),
}
# For each program: true texts, each with a false one to stand in its place.
FALSIFIED = {
    "search": [
        ("low = 2 + 1 = 3", "low = 2 + 1 = 4"),
        ("low = 2 + 1 = 3", "low = 1 + 2 = 3"),
        ("low = 2 + 1 = 3", "high = 2 + 1 = 3"),
        ("4 // 2 = 2", "5 // 2 = 2"),
        ("5 == 8, no", "5 == 8, yes"),
        ("5 == 8, no", "6 == 8, no"),
        ("items[2] == wanted", "items[1] == wanted"),
        ("not 8 in () -> not False", "not 8 in () -> not True"),
        ("yes; and not wanted", "yes; or not wanted"),
        ("while low <= high", "while low < high"),
        ("- 0 <= 4? yes", "- 0 <= 4? yes, so stop"),
        ("- 4 <= 3? no, so stop\n", ""),
        ("return -1\n", "return -2\n"),
        ("return -1\n", ""),
        ('{"output": -1}', '{"output": 1}'),
        ("When a < wanted", "When a != 0"),
    ],
    "sort": [
        ("- j = 1:", "- j = 2:"),
        ("  - j = 0: items[0] > items[1]? -2 > 4, no\n", ""),
        ("-2 > 4, no\n", "-2 > 4, no\n  - j = 1: 4 > 5? no\n"),
        ("range(3):", "range(4):"),
        ("range(3):", "range(3): no passes"),
        ("range(0): no passes", "range(1): no passes"),
        ("so items = [-2, 5, 4]", "so items = [5, -2, 4]"),
        ("= (-2, 5)", "= (5, -2)"),
        ("items[0] = -2 + 10", "items[1] = -2 + 10"),
        ("del items[1]", "del items[0]"),
        ("items.pop() = 5", "items.pop() = 8"),
    ],
    "long loop": [
        ("yes; break", "yes; continue"),
    ],
    "recursion": [
        ("- f(3):", "- f(2):"),
        ("2 - 2 = 0, so", "3 - 2 = 0, so"),
        ("f(2) = 1, as before", "f(2) = 2, as before"),
        ("f(1): n < 2? 1 < 2, yes; return n = 1", "f(1) = 1, as before"),
        ("return 1 + 1 = 2", "return 2 + 0 = 2"),
    ],
    "lazy": [
        ("item * 3 = 2 * 3 = 6", "item * 3 = 2 * 4 = 8"),
        ("x * x = 6 * 6 = 36", "x * x = 6 * 5 = 30"),
        ("evens goes on", "odds goes on"),
        ("len('abc') = 3", "len('abc') = 2"),
        ("gives 36, 180", "gives 36, 144"),
        ("lambda(3): return -x = -3", "lambda(3): return -x = 3"),
        ("len('d') = 1\n", "len('d') = 2\n"),
    ],
    "errors": [
        ("raises ZeroDivisionError", "raises ValueError"),
        ("4 // 0 raises", "4 // 1 raises"),
        ("ready to return a + 1", "return a + 1"),
        ("a > 3? 4 > 3", "that is caught\na > 3? 4 > 3"),
    ],
    "match": [("with z = 4", "with z = 1"), ("case [_, z] fits", "case [z, _] fits")],
    "objects": [
        ("head = Node(2 => 1)", "head = Node(1 => 2)"),
        ("so head = Node(2 => 7)", "so head = Node(7 => 1)"),
    ],
    "arithmetic": [
        ("When x > 2", "When x > 0"),
        ("returns [x * 3 + 1, 0]", "returns [x + 11, 0]"),
        ("16 - 1 = 15", "16 + 1 = 15"),
        ('{"input": {"x": 5}}', '{"input": {"x": 6}}'),
    ],
    "lists": [("has 2 items", "has 3 items"), ("try xs = [a, b]", "try xs = [b, a]")],
    "polynomial": [("= 6, too small", "= 6, too large"), ("2 gives 2 * 2", "3 gives 2 * 2")],
    "dial": [
        ("That is too small", "That is too large"),
        ("so raise n", "so lower n"),
        ("That is too small, so raise n", "That is the required output"),
    ],
}
BUDGETS = [2000, 330, 260]


@pytest.fixture
def grounded(box, function_of):
    """A program's function, and its different traces at all the budgets."""

    def run(name):
        function, told = function_of(*PROGRAMS[name]), {}
        for max_tokens in BUDGETS:
            settings = GroundSettings(max_tokens=max_tokens, steps=30)
            results = ground(box, function, [*function.questions()], settings, seed=0)
            told |= {result.response: result for result in results if result.response}
        return function, list(told.values())

    return run


@pytest.mark.parametrize("name", PROGRAMS)
def test_true_claims_pass_and_false_ones_do_not(box, grounded, name):
    function, told = grounded(name)
    assert told
    for result, report in zip(told, check(box, function, told), strict=True):
        assert not report.false, result.response
        assert len(report.true) >= 3 * len(report.unchecked), report.unchecked

    changes, spoilt = FALSIFIED.get(name, []), []
    for true, false in changes:
        result = next((result for result in told if true in result.response), None)
        assert result, f"no trace says {true!r}"
        spoilt.append(replace(result, response=result.response.replace(true, false, 1), steps=()))
    reports = check(box, function, spoilt)
    assert [change for change, r in zip(changes, reports, strict=True) if not r.false] == []


@pytest.mark.parametrize("level", range(1, 6))
def test_generated_programs_have_complete_traces_with_no_false_claim(box, function_of, level):
    for program in (generated(0, level, number) for number in range(12)):
        code = re.sub(rf"\b{program.entry_point}\(", "f(", program.code)
        function = function_of(code, *map(json.loads, program.inputs))
        questions = [
            question for question in function.questions() if question.direction == "output"
        ]
        told = list(ground(box, function, questions, GroundSettings(), seed=0))
        for result, report in zip(told, check(box, function, told), strict=True):
            assert result.complete and report.true and not report.false, (code, result.response)


def test_a_wrong_answer_to_a_step_question_is_noticed(box, grounded):
    function, (result, *_) = grounded("search")
    assert {step.kind for step in result.steps} == {"variable", "branch", "line"}
    wrong = {"true": "false", "false": "true"}
    steps = [replace(step, answer=wrong.get(step.answer, "-7")) for step in result.steps]
    [report] = check(box, function, [replace(result, steps=tuple(steps))])
    assert len(report.false) == len(steps)
