"""The one grader, for verification, held-out evaluation and rewards."""

import ast
from dataclasses import dataclass, replace
from typing import Any

from codeio.core import codec
from codeio.core.records import Direction, Verdict
from codeio.execution.grading.answers import find_answer
from codeio.execution.grading.compare import same, same_json
from codeio.execution.grading.literals import LiteralParser, parse
from codeio.execution.grading.markup import without_escapes
from codeio.execution.grading.sentences import stated_input, stated_output
from codeio.execution.grading.signatures import refusal
from codeio.execution.sandbox import Program, Sandbox

# Raise it whenever a response would get another verdict or other feedback. Feedback is part of
# the request for a revision, so new wording would have those paid for again: see `revise`.
GRADER_VERSION = 4

WRONG_OUTPUT = "The predicted output is not correct."
# Told only that it is wrong, a teacher would take back a value that is right.
QUOTED_OUTPUT = "The predicted output is in quotes, which makes it a string. Give the value itself."

_LONGEST_QUOTE = 500
_FORMS = {"output": '{"output": <value>}', "input": '{"input": {<argument>: <value>, ...}}'}


@dataclass(frozen=True, slots=True)
class Grade:
    verdict: Verdict
    feedback: str  # For the model. It never holds the side that was to be predicted.
    answer: str | None  # JSON text; None if there is no answer, or JSON cannot hold it.
    in_form: bool = True  # Whether the answer was given as the object that is asked for.


def grade(
    box: Sandbox,
    program: Program,
    direction: Direction,
    true_output: str,
    response: str,
    cut_off: bool = False,
    types: str | None = None,
) -> Grade:
    """Compare a predicted output with the true one, or run a predicted input to see what it gives.

    The pair's own input plays no part: any input that gives the output is right. A response that
    was `cut_off` has no last sentence, so only an object can be its answer.

    With `types`, from `input_types`, an input must also have those types or the ones that the code
    declares, and be within the limits on pairs. An empty text stands for types that are not known.
    """
    found = find_answer(response, direction)
    in_form = found is not None
    if found is None and not cut_off:
        if direction == "output":
            found = stated_output(response, program.entry_point)
        else:
            names = _parameters(program)
            found = stated_input(response, program.entry_point, names)
            if not found and names and (arguments := find_answer(response, names[0])):
                found = {"input": arguments}
    if found is None:
        return Grade("no_answer", form_feedback(direction)[0], None, in_form=False)

    def judged(value: Any) -> Grade:
        if direction == "output":
            return _compared(true_output, value)
        return _input_grade(box, program, true_output, value, types)

    result = judged(found[direction])
    if result.verdict != "correct" and "\\" in response:
        # In a string, `\_` is LaTeX's underscore or Python's two characters. Either may be meant.
        plain = find_answer(without_escapes(response), direction)
        if plain and plain != found and (again := judged(plain[direction])).verdict == "correct":
            result = again
    return result if in_form else replace(result, in_form=False)


def form_feedback(direction: Direction) -> tuple[str, str]:
    """Give the feedback for a response with no answer, and for an answer that cannot be run."""
    return (
        f"No answer was found. End with one of the form {_FORMS[direction]}.",
        f"The predicted input cannot be run. It must be JSON of the form {_FORMS['input']}.",
    )


def _compared(true_output: str, value: Any) -> Grade:
    answer, truth = _json(value), codec.decode(true_output)
    if answer is not None and same(truth, value):
        return Grade("correct", "The predicted output is correct.", answer)
    return Grade("wrong", QUOTED_OUTPUT if _is_quoted(truth, value) else WRONG_OUTPUT, answer)


def _is_quoted(truth: Any, value: Any) -> bool:
    """Say whether a value is a string that spells out the true one."""
    if not isinstance(value, str) or isinstance(truth, str):
        return False
    reader = LiteralParser(value, 0)
    try:
        return same(truth, reader.read_value()) and not value[reader.at :].strip()
    except ValueError:
        return False


def _input_grade(
    box: Sandbox, program: Program, true_output: str, value: Any, types: str | None
) -> Grade:
    """Run an object of arguments, or the bare value of a function's only parameter."""
    result = None
    if isinstance(value, dict):
        arguments = {without_escapes(k) if isinstance(k, str) else k: v for k, v in value.items()}
        result = _run(box, program, true_output, arguments, types)
        if result.verdict != "error":
            return result
    names = _parameters(program)
    if len(names) != 1 or (result and list(arguments) == names):
        return result or Grade("error", form_feedback("input")[1], _json(value), in_form=False)
    bare = replace(_run(box, program, true_output, {names[0]: value}, types), in_form=False)
    # An object that is not right as the value is likelier a misnamed argument, and is told so.
    return result if result and bare.verdict != "correct" else bare


def _run(
    box: Sandbox, program: Program, true_output: str, arguments: dict[Any, Any], types: str | None
) -> Grade:
    if (answer := _json(arguments)) is None:
        return Grade("error", form_feedback("input")[1], None)
    if types is not None and (why := refusal(program, types, codec.decode(answer))):
        return Grade("error", f"The predicted input is not allowed: {why}.", answer)
    outcome = box.call(program, answer)
    if outcome.status == "timeout":
        return Grade("timeout", "The code did not finish in time on the predicted input.", answer)
    if outcome.status == "error":
        return Grade("error", f"The code failed on the predicted input. {outcome.detail}", answer)
    if same_json(true_output, outcome.value):
        return Grade("correct", "The predicted input is correct: it gives that output.", answer)
    feedback = (
        f"The predicted input is not correct: the code returns {quote(outcome.value)} for it."
    )
    return Grade("wrong", feedback, answer)


def _json(value: Any) -> str | None:
    try:
        return codec.encode(value)
    except ValueError:
        return None


def _parameters(program: Program) -> list[str]:
    """Give the names of the entry point's parameters, or none if no `def` of it can be read."""
    tree = parse(program.code.removeprefix("\ufeff"))
    for node in reversed(tree.body if tree else []):
        if isinstance(node, ast.FunctionDef) and node.name == program.entry_point:
            return [a.arg for a in (*node.args.posonlyargs, *node.args.args, *node.args.kwonlyargs)]
    return []


def quote(value: str) -> str:
    return value if len(value) <= _LONGEST_QUOTE else value[:_LONGEST_QUOTE] + "..."
