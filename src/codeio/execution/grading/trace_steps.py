"""Reads text in the form of a trace back into its steps."""

import ast
import re
import warnings
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Literal

_TRUTHS = {"yes": True, "no": False}
_QUOTED = r"""(?<![\w])[fbr]?(?:'(?:[^'\\\n]|\\.)*'|"(?:[^"\\\n]|\\.)*")"""
_CLAUSES = r"; |:(?: |$)"
_STAGES = r" = | -> |\? |, (?=(?:yes|no)$)"
_VERB = re.compile(r"(?:ready to return|return|give|key|yield|for .+? in|while|assign|del) ")
_ASSIGNS = re.compile(r" (?:[-+*/%&|^]|//|\*\*|<<|>>)?= ")
_CONJUNCTION = re.compile(r"^(?:and|or) ")
_ANSWER = re.compile(r'\s*\{"(?:output|input)"')


@dataclass(frozen=True)
class TraceStep:
    """One statement, test or pass of a loop, such as `total = total + x = 3 + 4 = 7`."""

    start: int
    end: int
    form: Literal["statement", "test", "pass", "call"]
    head: str  # What it sets or does: `total`, or `return`.
    stages: tuple[str, ...]  # From the formula to the value.
    states: dict[str, str]  # The variables that it says have new values.
    opens: bool = False  # Whether a pass of a loop begins with it.
    goes_on: bool = False  # Whether it shares its line with the step before.


def read_steps(text: str) -> list[TraceStep]:
    """Give the steps before the answer. A loop's bare header is none."""
    steps = []
    for line in re.finditer(r"(?m)^[ \t]*(- )?(\S.*)", text):
        if _ANSWER.match(line[0]):
            break
        for number, (start, clause) in enumerate(_split(line[2].rstrip(), _CLAUSES)):
            is_labelled = line[2][start + len(clause) :].startswith(":")
            opens = bool(line[1]) and not number
            if step := _step(clause, line.start(2) + start, opens, is_labelled):
                opens &= step.form != "call"
                steps.append(replace(step, opens=opens, goes_on=number > 0))
    return steps


def _step(clause: str, start: int, opens: bool, is_labelled: bool) -> TraceStep | None:
    end = start + len(clause)
    body, *effects = (part for _, part in _split(clause, ", so "))
    states = {name: value for effect in effects for name, value in _bindings(effect).items()}
    if opens and is_labelled:
        if bound := _bindings(body):
            return TraceStep(start, end, "pass", ", ".join(bound), (), bound)
        return TraceStep(start, end, "call", body.partition("(")[0], (body,), {})
    if len([*_split(body, r"\? ")]) > 1:
        stages = tuple(part for _, part in _split(_CONJUNCTION.sub("", body), _STAGES))
        return TraceStep(start, end, "test", "", stages, states)
    verb, target = _VERB.match(body), _target(body)
    named = verb or (_ASSIGNS.match(body, len(target)) if target else None)
    head = verb[0].strip() if verb else target if named else body.partition("(")[0]
    stages = tuple(part for _, part in _split(body[named.end() if named else 0 :], _STAGES))
    if not stages or (is_labelled and len(stages) == 1):
        return None
    if head.isidentifier() and named and not verb:
        states = {head: stages[-1]} | states
    return TraceStep(start, end, "statement", head, stages, states)


def _target(text: str) -> str:
    """Give the start of the text that could be assigned to, such as `a, b[i + 1]`."""
    return next(_split(text, "(?<!,) "))[1] if re.match(r"[\w(]", text) else ""


def _bindings(text: str) -> dict[str, str]:
    parts = (part.partition(" = ") for _, part in _split(text, r", (?=[A-Za-z_][\w.]* = )"))
    return {name: value for name, is_bound, value in parts if is_bound}


def _split(text: str, separator: str) -> Iterator[tuple[int, str]]:
    """Split outside strings and brackets. Gives each part with its place."""
    depth = start = 0
    for found in re.finditer(rf"{_QUOTED}|(?P<cut>{separator})|[][(){{}}]", text):
        if found["cut"] is not None and depth <= 0:
            yield start, text[start : found.start()]
            start = found.end()
        depth += (found[0] in ("(", "[", "{")) - (found[0] in (")", "]", "}"))
    if text[start:]:
        yield start, text[start:]


def expression(text: str) -> ast.expr | None:
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(str(_TRUTHS.get(text, text)).strip(), mode="eval").body
    except (ValueError, SyntaxError, RecursionError, MemoryError):
        return None


def is_other_value(written: str, true: str) -> bool | None:
    """Say whether two values differ by more than their spelling; None if one is no value."""
    try:
        first, second = (ast.literal_eval(expression(text) or "") for text in (written, true))
    except (ValueError, SyntaxError, TypeError, RecursionError):
        return None
    return bool(first != second)
