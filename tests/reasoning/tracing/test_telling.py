"""What a trace of an output says, for each kind of statement."""

import json
import re
from pathlib import Path

import pytest
from tokenizers import Tokenizer

from codeio.config.samples import GroundSettings
from codeio.execution.grading import grade
from codeio.execution.sandbox import Program
from codeio.reasoning.tracing import ground
from codeio.reasoning.tracing.tokens import estimate_tokens

CASES = [json.loads(line) for line in Path(__file__).with_name("cases.jsonl").open()]
COLLATZ = """
def f(n):
    count = 0
    while n != 1:
        if n % 2 == 0:
            n //= 2
        else:
            n = 3 * n + 1
        count += 1
    return count
"""
TRIANGLE = "def f(n):\n total = 0\n for i in range(n + 1):\n  total += i\n return total"


@pytest.fixture
def told(box, function_of):
    def run(code, given, **settings):
        function = function_of(code, given)
        question = next(function.questions())
        return next(ground(box, function, [question], GroundSettings(**settings), 0))

    return run


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["id"])
def test_every_state_is_told_in_order_and_nothing_false(tell, case):
    text = tell(case["code"], case["input"], max_tokens=400)
    assert re.search(".*?".join(f"(?:{state})" for state in case["states"]), text, re.S), text
    assert not [words for words in case["never"] if words in text]


def test_a_line_is_recited_and_its_values_are_stated_before_they_are_used(tell):
    assert tell(TRIANGLE, {"n": 1}) == (
        "total = 0\n"
        "for i in range(n + 1) = range(2):\n"
        "- i = 0: total = total + i = 0 + 0 = 0\n"
        "- i = 1: total = total + i = 0 + 1 = 1\n"
        "return total\n"
        '{"output": 1}'
    )


def test_with_less_room_a_branch_keeps_its_reason_and_a_change_its_arithmetic(tell):
    assert tell(COLLATZ, {"n": 4}, max_tokens=170) == (
        "count = 0\n"
        "while n != 1:\n"
        "- 4 != 1? yes; n % 2 == 0? 4 % 2 == 0 -> 0 == 0, yes; n = 4 // 2 = 2; count = 0 + 1 = 1\n"
        "- 2 != 1? yes; 2 % 2 == 0? 0 == 0, yes; n = 2 // 2 = 1; count = 1 + 1 = 2\n"
        "- 1 != 1? no, so stop\n"
        "return count = 2\n"
        '{"output": 2}'
    )


@pytest.mark.parametrize(
    ("body", "says", "never"),
    [
        ("return sorted(xs, key=lambda x: -x * 2)", ["lambda(3)", "-6", "lambda(1)"], []),
        ("return max(xs, key=abs)", ["abs(3) = 3", "abs(1) = 1"], []),
        ("return max(itertools.accumulate(xs))", ["accumulate gives 3, 4, 6"], []),
        ("return list(map(operator.sub, xs, xs[1:]))", ["sub(3, 1) = 2", "sub(1, 2) = -1"], []),
        ("return max(itertools.islice(itertools.chain(xs), 2))", ["gives 3, 1"], ["chain gives"]),
        ("a, b = itertools.tee(xs)\n return next(a)", ["a, b = itertools.tee"], [", so"]),
        ("def g():\n  for x in xs:\n   yield x\n return list(g())", ["yield x = 2"], ["goes on"]),
        ("def g(*ys, k=0):\n  return ys[k]\n return g(*xs)", ["g(*(3, 1, 2), k=0)"], []),
        ("return list(filter(bool, [0, *xs]))", ["bool(0) = False", "bool(3) = True"], []),
        ("def g():\n  yield 1\n for y in g():\n  z = y\n return z", ["z = y = 1"], ["goes on"]),
        ("return list({8, xs[1]})", ["list({8, 1}) = [8, 1]"], []),
        ("return (max if xs else min)(xs)", ["(max if xs else min)([3, 1, 2])"], []),
        ("a, (b, c) = xs[0], xs[1:]\n return c", ["a, (b, c) = "], []),
        ("return (xs[0] > 1).bit_length()", ["(3 > 1).bit_length()"], []),
        ("y, xs = xs.pop(), [7]\n return xs", ["y, xs = "], ["xs = [3, 1]"]),
        (
            "return [x + 5 for x in xs if x > 1]",
            ["3 + 5 = 8", "1 > 1, no", "2 + 5 = 7"],
            [],
        ),
        ("return {x: x * x for x in xs}", ["key x = 3", "3 * 3 = 9"], []),
        ("return any(x < 2 for x in xs)", ["any([False, True])"], ["x = 2"]),
        (
            "try:\n  return xs[0]\n finally:\n  return 9",
            ["ready to return xs[0] = [3, 1, 2][0] = 3"],
            ["\nreturn xs"],
        ),
        (
            "try:\n  y = 6 // (xs[1] - 1)\n except Exception:\n  return 0",
            ["6 // 0 raises"],
            ["y ="],
        ),
        ("if xs[0] > 5 and xs[9]:\n  return 1\n return 0", ["3 > 5, no"], ["xs[9]"]),
        ("if not xs:\n  raise ValueError\n return 1", ["return 1"], ["xs"]),
        ("ys = xs\n ys.pop()\n return xs", ["ys.pop() -> [3, 1, 2].pop() = 2, so ys = [3, 1]"], []),
        ("xs.append(xs.pop() + 1)\n return xs", ["xs.append(3), so xs = [3, 1, 3]"], ["].append"]),
        ("xs += [4]\n return xs", ["xs = xs + [4] = [3, 1, 2] + [4] = [3, 1, 2, 4]"], []),
        ("ys = 'a'\n xs += ys\n return xs", ["xs += ys = 'a', so"], ["xs + "]),
        ("for x in xs:\n  y = x\n return y", ["for x in xs = [3, 1, 2]:"], []),
        ("d = {'a': 1}\n return d['a'] + d.get('b', 2)", ["{'a': 1}['a'] + {'a': 1}.get("], []),
        ("d = collections.Counter(xs[:1])\n return d[9]", ["return d[9] = 0"], ["}[9]"]),
        ("q = collections.deque(xs)\n return q.popleft()", ["q.popleft() = 3"], ["].popleft"]),
        ("a, *b = xs\n return b", ["a = 3, b = [1, 2]"], []),
    ],
)
def test_each_kind_of_step(tell, body, says, never):
    text = tell(f"import collections, itertools, operator\ndef f(xs):\n {body}", {"xs": [3, 1, 2]})
    assert re.search(".*".join(map(re.escape, says)), text, re.S), text
    assert not [words for words in never if words in text], text


def test_a_store_through_a_setter_claims_no_value(tell):
    code = """
class Dial:
    @property
    def level(self): return self._level
    @level.setter
    def level(self, value): self._level = min(value, 10)
def f(n):
    dial = Dial()
    dial.level = n
    return dial.level
"""
    text = tell(code, {"n": 25})
    assert "min(25, 10) = 10" in text
    assert "dial.level = 25" not in text
    assert "dial.level = n" not in text


def test_a_traversal_is_told_where_it_is_the_work(tell):
    code = """
class Link:
    def __init__(self, val, next): self.val, self.next = val, next
def walk(node):
    return [node.val, *walk(node.next)] if node else []
def f(a, b):
    return walk(Link(a, Link(b, None)))
"""
    assert "walk(Link(8))" in tell(code, {"a": 5, "b": 8})


def test_a_repeated_call_is_worked_out_once(tell):
    text = tell("def f(n):\n return n if n < 2 else f(n - 1) + f(n - 2)", {"n": 4})
    assert text.count("f(2):") == 1
    assert "f(2) = 1, as before" in text


def test_an_opaque_call_is_marked(told):
    result = told("import calendar\ndef f(d):\n return calendar.weekday(2024, 1, d)", {"d": 5})
    assert "(from the library)" in result.response
    assert not result.complete
    assert told("import math\ndef f(d):\n return math.gcd(d, 15)", {"d": 5}).complete
    assert not told("import math\ndef f(d):\n return sum(map(math.log, d))", {"d": [5]}).complete


def test_a_pass_over_something_with_no_value_to_state_is_not_complete(told):
    code = "import itertools\ndef f(s):\n return sum(1 for run in itertools.groupby(s))"
    assert not told(code, {"s": "aab"}).complete


def test_positional_only_parameters(tell):
    assert "7 - 2 = 5" in tell("def f(a, /, b):\n return a - b", {"b": 2, "a": 7})


def test_a_long_run_is_dropped(told):
    assert told(TRIANGLE, {"n": 100}).reason == "does not fit ground.max_tokens"
    assert told(TRIANGLE, {"n": 3}).complete


def test_computed_values_are_told_from_copies(told):
    result = told("def f(a, b):\n c = a\n d = c * b\n if d > 50:\n  return d", {"a": 7, "b": 9})
    assert [result.response[start:end] for start, end in result.computed] == ["63", "yes"]


def test_step_questions_have_the_runs_answers_and_go_to_the_grader(box, told):
    steps = told(COLLATZ, {"n": 5}, steps=100, max_tokens=1000).steps
    answers = {step.question: json.loads(step.answer) for step in steps}
    assert answers["What is `n` after the second pass of `while n != 1:`?"] == 8
    reached = "time that `if n % 2 == 0:` is reached?"
    assert answers[f"Is the condition true the first {reached}"] is False
    assert answers[f"Is the condition true the second {reached}"] is True
    assert answers[f"Which line runs next the first {reached} Give its text."] == "n = 3 * n + 1"
    step = next(step for step in steps if "`n` after the first" in step.question)
    assert "n = 3 * n + 1 = 3 * 5 + 1" in step.reasoning
    assert "16 // 2" not in step.reasoning
    verdicts = [
        grade(box, Program("", ""), "output", step.answer, f'{{"output": {n}}}') for n in (16, 8)
    ]
    assert [graded.verdict for graded in verdicts] == ["correct", "wrong"]


def test_step_questions_invent_no_pass_and_skip_no_line(told):
    code = "def f(xs):\n while xs.pop():\n  pass\n if xs:\n  import math\n  return 1"
    steps = told(code, {"xs": [5, 0, 1]}, steps=100).steps
    assert [(step.kind, step.answer) for step in sorted(steps, key=lambda step: step.kind)] == [
        ("branch", "true"),
        ("variable", "[5, 0]"),
    ]


def test_no_step_question_is_about_a_pass_that_a_yield_interrupts(told):
    code = (
        "def g(n):\n for i in range(2):\n  n += 1\n  yield n\n  n *= 2\ndef f(n):\n return [*g(n)]"
    )
    assert not told(code, {"n": 1}, steps=100).steps


def test_no_step_question_is_about_an_object_that_has_changed_under_another_name(told):
    code = "def f(n):\n ys = [0]\n for i in range(n):\n  same = ys\n  ys[0] += 1\n return ys"
    asked = {step.question.split("`")[1] for step in told(code, {"n": 2}, steps=100).steps}
    assert asked == {"ys"}


def test_the_estimate_of_tokens_is_close(student, tell):
    tokenizer = Tokenizer.from_file(str(student / "tokenizer.json"))
    text = tell(COLLATZ, {"n": 6})
    assert 0.95 < estimate_tokens(text) / len(tokenizer.encode(text)) < 1.15
