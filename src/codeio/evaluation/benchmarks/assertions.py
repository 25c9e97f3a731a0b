"""Finds the answer in a reply that ends in `assert f(...) == value`, as CRUXEval's do."""

import ast
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from codeio.core.console import counted
from codeio.core.records import Direction
from codeio.core.thinking import split_thinking
from codeio.execution.grading import without_markup
from codeio.execution.grading.literals import parse

_OPEN, _CLOSE = "[ANSWER]", "[/ANSWER]"
_ANY_CLOSE = re.compile(r"[\[<][/\\]answer[\]>]", re.IGNORECASE)
_SENTENCE_END = re.compile(r"(?: holds| passes| is (?:true|correct|right))?\.?$")
_FENCE = re.compile(r"^\s*```(?:\w*\n|python|py)?|```\s*$")
_ASSERTION = re.compile(r"(?P<opener>\*\*|[`${])?(?P<start>\bassert\s+f\()")
_FORM = re.compile(r"assert\s+f\((?:\?\?|\.\.\.\)|.{0,300}?==\s*(?:\?\?|\.\.\.|<\w))")
_VALUE = re.compile(r"[\s*`]*(?:[-\d\[({'\"]|f\(|assert\b|True|False|None|\\boxed)")
_MENTION = re.compile(
    r"[\s`*'\",]*(?:and|tags?(?: and)?|\.\.\.|…|\?\?|<?(?:your )?answer(?: here)?>?)[\s`*'\"]*"
)
_UNENDED = re.compile(r"[^\n]*+(?<![.!`*])\Z")
_NEXT_PROBLEM = re.compile(
    r"^[#* ]*(?:\[PYTHON\]|(?:Q|Question|Problem)(?: ?\d+)?\**:"
    r"|Find .{0,20} for which this assertion)",
    re.MULTILINE,
)
# With these, an argument could search for the input or equal everything.
_TRICKS = re.compile(r"f|type|eval|exec|globals|locals|vars|getattr|__\w+__")
_LONGEST = 4000  # Characters of one assertion.
_SHOWN = 3


class _Sides(NamedTuple):
    input: str
    output: str


def extract(reply: str, direction: Direction) -> str | None:
    """Give the predicted side of the last attempt at an answer, or None if it cannot be read."""
    reply = _ANY_CLOSE.sub(_CLOSE, split_thinking(reply)[0])
    if _CLOSE in reply and (own := _NEXT_PROBLEM.search(reply, reply.index(_CLOSE))):
        reply = reply[: own.start()]  # A model may go on to a problem of its own.
    for block in reversed(reply.split(_OPEN)[1:]):
        inside, closed, after = block.partition(_CLOSE)
        inside = _FENCE.sub("", inside).strip()
        found = _attempts(inside)
        is_named = closed and _MENTION.fullmatch(inside) and not _is_literal(inside)
        if is_named or not inside or _FORM.fullmatch(inside):
            if found := _attempts(after):
                return _side(_assertion(found[-1]), direction)
        elif found or closed or _VALUE.match(inside):
            # A model may ramble on after an answer that it began with, or lead up to one.
            stated = found and found[0 if found[0].start() == 0 else -1]
            sides = _read(inside) or (_assertion(stated) if stated else None)
            later = (found[1:] if found and stated is found[0] else []) + _attempts(after)
            return _side(_corrected(sides, later, direction), direction)
    found = _attempts(reply)
    return _side(_assertion(found[-1]), direction) if found else None


def is_value(generation: str, direction: Direction) -> bool:
    """Say whether a generation is what was asked for: one literal, or one call of `f`."""
    # As the rule runs it, where `0, 1` is the value 0 and the assertion's message.
    match parse(f"assert _ == {generation.strip()}"):
        case ast.Module(body=[ast.Assert(ast.Compare(_, [ast.Eq()], [node]), None)]):
            if direction == "output":
                return _is_literal(generation)
            names = (getattr(each, "id", getattr(each, "attr", "")) for each in ast.walk(node))
            return _calls_f(node) and list(filter(_TRICKS.fullmatch, names)) == ["f"]
    return False


def not_values(answers: Sequence[str]) -> str:
    """Describe answers that pass the benchmark's rule although `is_value` does not hold."""
    shown = ", ".join(f"`{' '.join(a.split())[:60]}`" for a in [*dict.fromkeys(answers)][:_SHOWN])
    hedges = counted(len(answers), "answers")
    return f"That rule also passes {hedges} with no single value, such as {shown}."


def _attempts(text: str) -> list[re.Match[str]]:
    """Find the assertions that do more than restate the question."""
    return [m for m in _ASSERTION.finditer(text) if not _FORM.match(text, m.start("start"))]


def _corrected(
    sides: _Sides | None, later: list[re.Match[str]], direction: Direction
) -> _Sides | None:
    """Let a later assertion take the place of a tagged answer, unless it is about another case."""
    given: Direction = "input" if direction == "output" else "output"
    for found in reversed(later):
        if new := _assertion(found):
            if sides is None or _side(new, given) == _side(sides, given):
                return new
        elif _UNENDED.match(found.string, found.end()):
            return None  # It was cut off.
    return sides


def _side(sides: _Sides | None, direction: Direction) -> str | None:
    return sides and (sides.input if direction == "input" else sides.output)


def _assertion(found: re.Match[str]) -> _Sides | None:
    return next(filter(None, map(_read, _extents(found))), None)


def _extents(found: re.Match[str]) -> Iterator[str]:
    """Give each text that an assertion may take up: to its closing mark, or to a line's end."""
    text = found.string[found.start("start") :][:_LONGEST].partition(_CLOSE)[0]
    line = text.partition("\n")[0]
    closer = (found["opener"] or "").replace("{", "}")
    while closer and closer in line:
        line = line.rpartition(closer)[0]
        yield line
    for end in re.finditer(r"\n|\Z", text):
        yield text[: end.start()]
    # Students keep their habits: they work the assertion out, or close it like a JSON answer.
    for habit in re.finditer(" ->|}", line):
        yield line[: habit.start()]


def _read(text: str) -> _Sides | None:
    """Read a text as it stands, unless it takes leaving out its markup to make a literal of it."""
    plain = _sides(text.strip())
    if plain and _is_literal(plain.output):
        return plain
    cleaned = _sides(without_markup(_SENTENCE_END.sub("", text.strip())).strip().rstrip("."))
    return cleaned if cleaned and (not plain or _is_literal(cleaned.output)) else plain


def _sides(text: str) -> _Sides | None:
    """Give both sides of `f(...) == value`. Any other expression stands for either."""
    match parse(text):
        case ast.Module(body=[ast.Assert(node) | ast.Expr(node)]):
            nodes = [node, node]
            match node:
                case ast.Compare(left, [ast.Eq() | ast.Is()], [right]):
                    turned = _calls_f(right) and not _calls_f(left)
                    nodes = [right, left] if turned else [left, right]
            return _Sides(*(ast.get_source_segment(text, each) or "" for each in nodes))
    return None


def _calls_f(node: ast.expr) -> bool:
    return isinstance(node, ast.Call) and getattr(node.func, "id", "") == "f"


def _is_literal(text: str) -> bool:
    match parse(text.strip()):
        case ast.Module(body=[ast.Expr(node)]):
            try:
                return ast.literal_eval(node) is not ...
            except (ValueError, TypeError, RecursionError, MemoryError):
                pass
    return False
