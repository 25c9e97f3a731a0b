"""Right answers count however they are given, and nothing else does."""

import math

import pytest

from codeio.config.sandbox import SandboxSettings
from codeio.core import codec
from codeio.execution.grading import grade
from codeio.execution.sandbox import Program, Sandbox

DOUBLE = "def f(x):\n    return x * 2"
ADD = "def f(a, b):\n    return a + b"


@pytest.fixture(scope="module")
def box():
    with Sandbox(SandboxSettings()) as opened:
        yield opened


def graded(box, direction, output, reply, code=DOUBLE):
    result = grade(box, Program(code, "f", True), direction, codec.encode(output), reply)
    return result.verdict, result.in_form


@pytest.mark.parametrize(
    ("reply", "output"),
    [
        ("So the function returns `[1, 2]`.", [1, 2]),
        ('So, the output of `f` for `{"x": 7}` will be `15`.', 15),
        ("It isn't empty, so it returns **-2.5**.", -2.5),
        ("Therefore, `f(x=3)` returns the string 'a or b. Not'.", "a or b. Not"),
        ("The function's output is:\n\n```python\n{'a': (1, None)}\n```", {"a": [1, None]}),
        ("The function returns 7 * 2 + 1 = 15", 15),
        ("The function returns the length of `s`, which is 5.", 5),
        ("Thus f(3) returns False, because 3 is not over 5.", False),
        ("The function will return 14 for x = 7.", 14),
        ("Step 1: 7 * 2 is 14.\nStep 2: The function returns 14.", 14),
        ("**Final answer:** $\\boxed{6}$", 6),
        ("Doubling gives\n\\[\n\\boxed{6}\n\\]", 6),
        ("<think>The answer is 5.</think>So f(3) = 6.", 6),
    ],
)
def test_an_output_in_the_last_sentence_counts(box, reply, output):
    assert graded(box, "output", output, reply) == ("correct", False)
    assert graded(box, "output", [output], reply) == ("wrong", False)


@pytest.mark.parametrize(
    "reply",
    [
        *("The function returns 5 or 6.", "The function returns 6, or maybe 5."),
        *("The output is 5, 6.", "The output is 5 and 6.", "The output is probably 5."),
        *("The function does not return 5.", "I don't think the answer is 5.", "The output is 5?"),
        *("If x is odd, the function returns 5.", "The function returns 5 for 0 and 6 for 1."),
        *("What does f return for 5?", "The input is 5.", "The function returns x for x = 5."),
        *("The function returns the square of 5.", "The function returns 5 * x."),
        *("After the first iteration, the result is 5.", "`len(xs)` returns 5.", "So t = 5."),
        *("The helper function returns 5.", "The output of `max(xs)` is 5.", "The output is 5th."),
        *("The function returns 5. Wait, let me look again.", "The output is 5,000."),
        *("<think>The function returns 5.", "Sure! <think>Hm. The function returns 5."),
        *('The output is 5. No: {"output": 5 + 1}', "The output is 2**5.", "The output is [5"),
        *("The length of the output is 5.", r"It is one of \boxed{6}, \boxed{5}"),
        *("The function returns 5 when x is positive.", "Step 2: 2 + 3 is 5."),
        "In this step the result is 5.",
        pytest.param("the output for " * 2000 + "[" * 3000, id="long"),
    ],
)
def test_a_hedge_a_question_or_a_step_on_the_way_is_no_answer(box, reply):
    assert graded(box, "output", 5, reply) == ("no_answer", False)


@pytest.mark.parametrize(
    ("code", "output", "reply", "verdict"),
    [
        (DOUBLE, 14, "The input is x = 7", "correct"),
        (DOUBLE, 14, "So, the input that makes `f` return 14 is `x = 6`.", "wrong"),
        (DOUBLE, 14, "The input for which the output is 14 is 7.", "correct"),
        (DOUBLE, 14, "So f(7) returns 14.", "correct"),
        (DOUBLE, 14, 'The input is `{"x": 7}`.', "correct"),
        (DOUBLE, "aa", 'The argument must be the string "a".', "correct"),
        (ADD, 5, "The arguments are:\n- `a = 2`\n- `b = 3`", "correct"),
        (ADD, 5, "Therefore, f(2, 3) = 5.", "correct"),
        (DOUBLE, 14, "The input is x = 6 or x = 7.", "no_answer"),
        (DOUBLE, 14, "The inputs are x = 6, x = 7.", "no_answer"),
        (DOUBLE, 14, "The inputs are x = 7, 8.", "no_answer"),
        (DOUBLE, 14, "The input is x >= 7.", "no_answer"),
        (DOUBLE, 14, "The input is x = 7 + 1.", "no_answer"),
        (DOUBLE, 14, "The input is not x = 7.", "no_answer"),
        (DOUBLE, 14, "Halve both sides:\n\n`x = 7`", "correct"),
        (DOUBLE, 14, "The length of the input is 7.", "no_answer"),
        (DOUBLE, 14, "So let us try x = 7.", "no_answer"),
        (DOUBLE, 0, "We look for an input for which the output is 0.", "no_answer"),
        (DOUBLE, 0, "The function returns 0.", "no_answer"),
        (DOUBLE, 14, '{"input": 7}', "correct"),
        (DOUBLE, 14, '{"input": 8}', "wrong"),
        (DOUBLE, [7, 7], '{"input": [7]}', "correct"),
        ("def f(d):\n    return d['a']", 1, '{"input": {"a": 1}}', "correct"),
        (ADD, 5, '{"input": 5}', "error"),
    ],
)
def test_an_input_in_a_sentence_or_as_a_bare_value_is_run(box, code, output, reply, verdict):
    assert graded(box, "input", output, reply, code) == (verdict, False)


@pytest.mark.parametrize(
    ("direction", "output", "reply", "verdict"),
    [
        ("input", 14, '{"input": {"y": 7}}', "error"),
        ("output", 5, '{"output": 4}\nSo the function returns 5.', "wrong"),
        ("output", "a_b", r'$\boxed{{"output": "a\_b"}}$', "correct"),
        ("output", r"a\_b", r'{"output": "a\_b"}', "correct"),
        ("output", "a_b", r'{"output": "a\\_b"}', "wrong"),
        ("output", "ab", r'{"output": "\text{ab}"}', "correct"),
        ("output", 4, r'{"output": 4}. No: \{"\text{output}": 5\}', "wrong"),
        ("output", [1, "~"], r'\{~"output"~:~[1,~"~"]~\}', "correct"),
        ("output", [[-math.inf, 1], math.nan], '{"output": [[-inf, 1], nan]}', "correct"),
        ("output", 0, '{"output": 0}, as there is no </think> in it.', "correct"),
        ("output", 0, 'It removes each (<think>) tag.\n{"output": 0}', "correct"),
    ],
)
def test_an_object_is_in_form_whatever_its_markup(box, direction, output, reply, verdict):
    assert graded(box, direction, output, reply) == (verdict, True)


@pytest.mark.parametrize(
    ("reply", "verdict"),
    [
        ('So:\n```json\n{"a": 1, "b": 2}\n```\nThose add up as wanted.', "correct"),
        ('{"a": 1, "b": 2} is one. Or better:\n{"b": 5, "a": 1}\nThat will do it.', "wrong"),
        ('It looks at {"c": 1, "b": 2}, and so on.', "no_answer"),
    ],
)
def test_an_object_of_arguments_counts_without_its_key(box, reply, verdict):
    assert graded(box, "input", 3, reply, ADD) == (verdict, False)


@pytest.mark.parametrize(
    ("output", "given", "is_quoted"),
    [
        ([3, [12]], "[3, (12,)]", True),
        (4, "4", True),
        (4, "4 or 5", False),
        ([3, 12], "[3, 11]", False),
        ([3, 12], "[3, ", False),
        (4, "", False),
        ("a", "'a'", False),
    ],
)
def test_a_right_output_in_quotes_is_wrong_and_is_told_why(box, output, given, is_quoted):
    reply = codec.encode({"output": given})
    result = grade(box, Program(DOUBLE, "f", True), "output", codec.encode(output), reply)
    assert (result.verdict, "in quotes" in result.feedback) == ("wrong", is_quoted)


def test_pythons_tilde_is_no_space(box):
    assert graded(box, "output", 5, '{"output": ~5}')[0] == "no_answer"


def test_a_reply_that_was_cut_off_has_no_last_sentence(box):
    program = Program(DOUBLE, "f", True)
    assert grade(box, program, "output", "1", "It is. The output is 1", True).verdict == "no_answer"
