"""Inputs are worked out from the output, and never taken from the pair."""

import json
from dataclasses import replace

import pytest

from codeio.config.samples import GroundSettings
from codeio.reasoning.tracing import ground

SETTINGS = GroundSettings(max_tokens=400)


def found(box, function):
    question = next(q for q in function.questions() if q.direction == "input")
    return next(ground(box, function, [question], SETTINGS, 0))


@pytest.mark.parametrize(
    ("code", "inputs", "says", "answer"),
    [
        ("def f(n):\n return 3 * n + 4", [{"n": 41}, {"n": 2}], "3 * n = 127 - 4 = 123", {"n": 41}),
        (
            "def f(value):\n return ['dev', value] if value else None",
            [{"value": 2}],
            "We need value = 2.",
            {"value": 2},
        ),
        (
            "def f(n):\n if n > 40:\n  return 'high'\n return 'low'",
            [{"n": 77}, {"n": 3}],
            "When n > 40, the code returns 'high'.",
            {"n": 41},
        ),
        (
            "def f(xs):\n out, t = [], 0\n for x in xs:\n  t += x\n  out.append(t)\n return out",
            [{"xs": [31, 12]}, {"xs": [1]}],
            "43 - 31 = 12",
            {"xs": [31, 12]},
        ),
        (
            "def f(s):\n return s[1:] + s[0] + '!'",
            [{"s": "tea"}, {"s": "hello"}],
            "The code returns b + c + a + '!'",
            {"s": "tea"},
        ),
        (
            "def f(xs):\n t = 0\n for x in xs:\n  t += 2 * x\n return t",
            [{"xs": [4, 9, 8]}, {"xs": [1, 2]}],
            "xs = [a]",
            {"xs": [21]},
        ),
        ("def f(n):\n return n * (n + 1)", [{"n": 6}, {"n": 1}], "too small", {"n": 6}),
        (
            "def f(a, b):\n if a > 100 and b == a + 7:\n  return a * 2 - 30\n return -1",
            [{"a": 120, "b": 127}, {"a": 7, "b": 2}],
            "a * 2 = 210 + 30 = 240",
            {"a": 120, "b": 127},
        ),
    ],
    ids=["arithmetic", "a part", "a branch", "a list", "a text", "one pass", "tries", "narrow"],
)
def test_it_works_back_from_the_output(box, function_of, code, inputs, says, answer):
    result = found(box, function_of(code, *inputs))
    assert says in result.response
    assert json.loads(result.response.rpartition("\n")[2]) == {"input": answer}
    assert (result.input_from, result.complete, result.response.count("Check ")) == (
        "solving",
        True,
        1,
    )


def test_the_stored_input_plays_no_part(box, function_of):
    function = function_of("def f(n):\n return n % 7", {"n": 1004}, {"n": 1}, {"n": 2})
    other = replace(function.pairs[0], input='{"n": 80}')
    response = found(box, function).response
    assert response == found(box, replace(function, pairs=(other, *function.pairs[1:]))).response
    assert "1004" not in response


def test_a_question_with_no_way_back_is_dropped(box, function_of):
    code = "import zlib\ndef f(s):\n return zlib.crc32(s.encode())"
    assert found(box, function_of(code, {"s": "secret"}, {"s": "a"})).reason == "no input was found"


def test_a_search_works_each_try_out_and_says_why_it_goes_on(box, function_of):
    code = "import math\ndef f(n):\n return math.factorial(n)"
    result = found(box, function_of(code, {"n": 5}, {"n": 1}))
    assert result.input_from == "search"
    assert "That is too small, so raise n." in result.response
    assert result.response.count("math.factorial(n)") == result.response.count(" n = ") > 1


def test_an_output_that_is_its_own_input_is_marked_and_is_the_last_resort(box, function_of):
    assert (
        found(box, function_of("def f(s):\n return s.strip()", {"s": " ab"})).input_from == "copy"
    )
    code = "def f(a):\n return a if a[0] < a[1] else a[::-1]"
    result = found(box, function_of(code, {"a": [3, 8]}, {"a": [2, 1]}))
    assert result.response.endswith('{"input": {"a": [8, 3]}}')


def test_no_rule_is_stated_for_a_branch_that_an_error_chose(box, function_of):
    code = "def f(s):\n try:\n  return float(s)\n except ValueError:\n  return s + '!'"
    result = found(box, function_of(code, {"s": "tea"}, {"s": "pot"}))
    assert "The code returns" not in result.response


@pytest.mark.parametrize(("result", "is_reason"), [("xs[::-1]", True), ("xs[0], xs[-1]", False)])
def test_the_outputs_length_is_a_reason_only_if_it_varies(box, function_of, result, is_reason):
    function = function_of(f"def f(xs):\n return {result}", {"xs": [5, 8]}, {"xs": [1, 2, 3]})
    response = found(box, function).response
    assert response.startswith("The output has 2 items, so" if is_reason else "Try a small case")


@pytest.mark.parametrize(
    "body",
    [
        "return len({n, 3}) + 2 * n",
        "s = set(range(3, 4))\n s.add(n)\n return len(s) + 2 * n",
        "d = {n: 0}\n d[3] = 1\n return len(d) + 2 * n",
        "return len({n} - {3}) + 1 + 2 * n",
        "return len({(n,), (3,)}) + 2 * n",
        "s = {n}\n s.add(3)\n s.remove(3)\n return len(s) + 1 + 2 * n",
    ],
)
def test_a_rule_says_that_an_unknown_is_not_a_sets_constant(box, function_of, body):
    result = found(box, function_of(f"def f(n):\n {body}", {"n": 40}, {"n": 5}))
    assert "When n != 3, the code returns" in result.response


def test_the_parameters_names_are_no_keys(box, function_of):
    code = "def f(word):\n return len({word}) * word[::-1]"
    response = found(box, function_of(code, {"word": "tea"}, {"word": "pot"})).response
    assert "The code returns" in response
    assert "'word'" not in response
