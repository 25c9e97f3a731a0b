"""The first mistake of a reply, against traces that are told from real runs."""

import pytest
from support import make_function

from codeio.config.samples import GroundSettings
from codeio.config.sandbox import SandboxSettings
from codeio.execution.grading.mistakes import first_mistake, wrong_value
from codeio.execution.grading.trace_steps import read_steps
from codeio.execution.sandbox import Sandbox
from codeio.reasoning.tracing import ground

CODE = """def f(xs, word):
    total = 1
    for x in xs:
        total = total + x
    if total > 5:
        word = word[1:] + '; '
    else:
        word = word * 2
    xs.append(total)
    return word.upper()
"""
GIVEN = {"xs": [2, 4], "word": "a = b"}


@pytest.fixture(scope="module")
def trace():
    function = make_function(CODE, [(GIVEN, " = B; ")])
    with Sandbox(SandboxSettings()) as box:
        [told] = ground(box, function, [next(function.questions())], GroundSettings(), 0)
    return told.response


SECOND_PASS = "- x = 4: total = total + x = 3 + 4 = 7\n"
TAKEN = "word = word[1:] + '; ' = 'a = b'[1:] + '; ' = ' = b' + '; ' = ' = b; '"


@pytest.mark.parametrize(
    ("true", "written", "kind"),
    [
        ("3 + 4 = 7", "3 + 4 = 8", "arithmetic"),
        ("3 + 4 = 7", "1 + 4 = 5", "a stale variable"),
        ("3 + 4 = 7", "9 + 4 = 13", "a variable's value"),
        ("- x = 4", "- x = 5", "a loop's items"),
        (SECOND_PASS, "", "a loop ended early"),
        (SECOND_PASS, SECOND_PASS * 2, "a loop ran on"),
        ("7 > 5, yes", "7 > 5, no", "a comparison"),
        (TAKEN, "word = word * 2 = 'a = b' * 2 = 'a = ba = b'", "the wrong branch"),
        (TAKEN, "word = word + 'x' = 'a = bx'", "a line misread or made up"),
        ("' = b' + '; ' = ' = b; '", "'a' + '; ' = 'a; '", "an index or a slice"),
        ("+ '; ' = ' = b; '", "+ '; ' = '; = b'", "joining strings or containers"),
        ("[2, 4, 7]", "[7, 2, 4]", "a change in place"),
        ("upper() = ' = B; '", "upper() = 'B'", "a method or a built-in"),
        ('{"output": " = B; "}', '{"output": "B"}', "right steps, another answer"),
    ],
)
def test_the_first_wrong_step_is_found_and_named(trace, true, written, kind):
    assert trace.count(true) == 1, trace
    reply = trace.replace(true, written)
    mistake = first_mistake(reply, trace, CODE, GIVEN)
    assert mistake.kind == kind
    differs = next(n for n, (a, b) in enumerate(zip(reply, trace, strict=False)) if a != b)
    assert mistake.written[1] > differs
    assert "\n" not in reply[slice(*mistake.written)]
    assert reply[slice(*mistake.written)] != trace[slice(*mistake.true)]


def test_another_way_to_the_same_values_is_no_mistake(trace):
    reply = trace.replace("total + x = 3 + 4 = 7", "7.0").replace("for x in xs = [2, 4]:\n", "")
    reply = reply.replace("total > 5? 7 > 5, yes\n", "").replace("= ' = b; '\n", '= " = b; "\n')
    assert reply.count("\n") == trace.count("\n") - 2
    assert first_mistake(reply, trace, CODE, GIVEN).kind == "right steps, another answer"


@pytest.mark.parametrize("reply", ["", '{"output": 3}', "It's (a list: so it returns 3.", "\0 ((("])
def test_a_reply_that_is_no_trace_has_no_first_mistake(trace, reply):
    assert first_mistake(reply, trace, CODE, GIVEN).kind == "no steps to follow"


def test_storing_in_another_place_is_a_mistake_of_the_index():
    code, trace = "def f(xs):\n    xs[-1] = 0\n    return xs", "xs[-1] = 0\nreturn xs = [1, 0]"
    mistake = first_mistake(trace.replace("-1", "0"), trace, code, {"xs": [1, 2]})
    assert (mistake.kind, mistake.written) == ("an index or a slice", (0, 9))


@pytest.mark.parametrize("piece", ["output", "[::2]", "(1)", "a, ", "x.y"])
def test_a_reply_that_repeats_itself_is_read_to_its_end(trace, piece):
    reply = f"total = 1\nxs{piece * 200}"
    assert [step.end for step in read_steps(reply)] == [9, len(reply.rstrip())]
    assert first_mistake(reply, trace, CODE, GIVEN)


def test_a_reply_may_break_off_anywhere(trace):
    kinds = {first_mistake(trace[:end], trace, CODE, GIVEN).kind for end in range(len(trace))}
    assert "stopped before the return" in kinds


@pytest.mark.parametrize(
    ("written", "true", "following", "wrong"),
    [
        ("15\nreturn", "14", "\nx = 1", "15"),
        ("1", "12", "\n", "1"),
        ("[1, 3]\n", "[1, 2]", "\n", "[1, 3]"),
        ("1, 3]; so", "1", ", 2]", None),
        ("yes\n", "no", "; x = 1", "yes"),
        ("4 + 1 = 5", "3", " + 1 = 4", "4"),
        ("'a;b'\n", "'a'", "\n", "'a;b'"),
        ('"a"\n', "'a'", "\n", None),
        ("2.0\n", "2", "\n", None),
        ("True\n", "yes", "\n", None),
        ("2 + 12 = 14\n", "14", "\n", None),
        ("the sum\n", "14", "\n", None),
        ("3\n", "<Node 1>", "\n", None),
        ("", "14", "\n", None),
    ],
)
def test_only_another_value_is_a_mistake(written, true, following, wrong):
    assert wrong_value(written, true, following) == wrong
