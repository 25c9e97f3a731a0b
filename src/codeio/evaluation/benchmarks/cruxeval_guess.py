"""The best trick on CRUXEval's problems, whose values are Python's literals and not JSON."""

import ast
from collections.abc import Sequence
from typing import Any

from codeio.core import codec
from codeio.core.records import Direction
from codeio.execution.sandbox import Program, Sandbox
from codeio.execution.tricks import best, family
from codeio.execution.tricks.trials import right_inputs

_BY_PLACE = "\ndef _by_place(**arguments):\n    return f(*arguments.values())\n"


def replies(
    tasks: Sequence[tuple[str, str, str]], direction: Direction, trusted: bool, box: Sandbox
) -> tuple[str, list[str]]:
    """Give the trick that solves most of these (code, input, output), and its reply to each."""
    tried = [_tried(box, *task, direction, trusted) for task in tasks]
    trick = best(solving for _, solving in tried)
    return trick, [
        f"[ANSWER]{answers[trick]}[/ANSWER]" if trick in answers else "" for answers, _ in tried
    ]


def _tried(
    box: Sandbox, code: str, given: str, result: str, direction: Direction, trusted: bool
) -> tuple[dict[str, str], list[str]]:
    """Give each trick's answer as Python, and the tricks whose answer is right."""
    try:
        arguments, output = ast.literal_eval(f"[{given}\n]"), ast.literal_eval(result.strip())
        codec.encode([arguments, output])
    except (ValueError, TypeError, SyntaxError):  # A lambda, a set or bytes: no trick knows these.
        return {}, []
    if direction == "output":
        values = family.outputs(arguments, output, code)
        right = [trick for trick, value in values.items() if value == output]
        return {trick: repr(value) for trick, value in values.items()}, right
    example: dict[str, Any] = {f"a{place}": value for place, value in enumerate(arguments)}
    values = family.inputs(example, output, lambda name, v: type(v) is type(example[name]))
    (right,) = right_inputs(
        box, Program(code + _BY_PLACE, "_by_place", trusted), [(output, values)]
    )
    return {t: f"f({', '.join(map(repr, v.values()))})" for t, v in values.items()}, right
