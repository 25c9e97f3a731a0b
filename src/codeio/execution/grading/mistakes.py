"""Finds the first step at which a reply leaves the true run, and what kind of mistake that is."""

import ast
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from codeio.execution.grading.trace_steps import TraceStep, expression, is_other_value, read_steps

NO_STEPS = "no steps to follow"
_CLAUSE_ENDS = ("", "\n", ";")
_MISREAD = "a line misread or made up"
_Span = tuple[int, int]


@dataclass(frozen=True)
class Mistake:
    kind: str
    written: _Span = (0, 0)  # The step's place in the reply,
    true: _Span = (0, 0)  # and that of the step that the run took, in its trace.


def first_mistake(reply: str, trace: str, code: str, arguments: Mapping[str, Any]) -> Mistake:
    """Follow a wrong reply along the trace of the true run.

    A step is right if it ends in the true value, however it is worked out or spelt.
    """
    written, true = read_steps(reply), read_steps(trace)
    if not any(_is_same_line(step, other) for step in written for other in true):
        return Mistake(NO_STEPS)
    held: dict[str, list[str]] = defaultdict(list, {k: [repr(v)] for k, v in arguments.items()})
    place = 0
    for step in written:
        # A test or a loop's header may go unsaid, if the right step follows.
        while not _leads_in(step) and place + 1 < len(true) and _leads_in(true[place]):
            following = next((s for s in true[place:] if not _leads_in(s)), None)
            if not (following and _agree(step, following)):
                break
            place += 1
        if place == len(true):
            return Mistake("went on after the return", (step.start, step.end), _rest(trace, true))
        due = true[place]
        if not _agree(step, due):
            kind = _kind(step, due, true[:place], code, held)
            return Mistake(kind, (step.start, step.end), (due.start, due.end))
        for name, value in due.states.items():
            held[name].append(value)
        place += 1
    if place < len(true):
        due = true[place]
        kind = "a loop ended early" if due.opens else "stopped before the return"
        return Mistake(kind, _rest(reply, written), (due.start, due.end))
    return Mistake("right steps, another answer", _rest(reply, written), _rest(trace, true))


def wrong_value(written: str, true: str, following: str) -> str | None:
    """Find the value that a student put in the true one's place, if it is another value.

    Another spelling is no mistake, nor is a longer way of working it out.
    """
    line = written.partition("\n")[0]
    for end in range(1, len(line) + 1):
        rest = written[end:]
        is_whole = rest[:1] in _CLAUSE_ENDS or (following and rest.startswith(following[:2]))
        if is_whole and (differs := is_other_value(line[:end], true)) is not None:
            return line[:end] if differs else None
    return None


def _leads_in(step: TraceStep) -> bool:
    return step.form == "test" or step.head.startswith("for ")


def _rest(text: str, steps: Sequence[TraceStep]) -> _Span:
    return len(text) - len(text[steps[-1].end :].lstrip()), len(text)


def _same(written: str, true: str) -> bool:
    if (differs := is_other_value(written, true)) is not None:
        return not differs
    first, second = expression(written), expression(true)
    return ast.dump(first) == ast.dump(second) if first and second else written == true


def _is_same_line(step: TraceStep, due: TraceStep) -> bool:
    return (step.form, step.head) == (due.form, due.head)


def _agree(step: TraceStep, due: TraceStep) -> bool:
    if not _is_same_line(step, due):
        return False
    stated = step.states.keys() & due.states.keys()
    values = [(step.states[name], due.states[name]) for name in stated]
    values = values or list(zip(step.stages[-1:], due.stages[-1:], strict=False))
    # `return total` may leave the value to the answer.
    is_recited = len(due.stages) == 1 and not stated and step.stages[:1] == due.stages
    return is_recited or all(_same(*both) for both in values)


def _kind(
    step: TraceStep,
    due: TraceStep,
    before: Sequence[TraceStep],
    code: str,
    held: Mapping[str, list[str]],
) -> str:
    is_same_line = _is_same_line(step, due)
    if due.opens and not step.opens:
        return "a loop ended early"
    if step.opens and not (due.opens or due.goes_on) and any(each.opens for each in before):
        return "a loop ran on"
    if is_same_line and (step.form == "pass" or step.head.startswith("for ")):
        return "a loop's items"
    if is_same_line and step.form == "call":
        return "a call's arguments"
    owner, is_item, _ = due.head.partition("[")
    if is_item and not is_same_line and step.head.startswith(f"{owner}["):
        return "an index or a slice"
    formula = step.stages[0] if step.stages else ""
    is_recited = any(isinstance(node, ast.Name) for node in _nodes(due.stages[:1]))
    has_names = any(isinstance(node, ast.Name) for node in _nodes([formula]))
    if is_same_line and (not (is_recited and has_names) or _same(formula, due.stages[0])):
        return _operation(step, due, held)
    if not _is_in(step, code):
        return _MISREAD
    return "the wrong branch" if before and before[-1].form == "test" else "a step left out"


def _nodes(texts: Sequence[str]) -> list[ast.AST]:
    return [node for text in texts if (tree := expression(text)) for node in ast.walk(tree)]


def _is_in(step: TraceStep, code: str) -> bool:
    """Whether the code has the expression that a step begins with."""
    tree = expression(step.stages[0]) if step.stages else None
    try:
        nodes = list(ast.walk(ast.parse(code)))
    except (SyntaxError, ValueError, RecursionError):
        return False
    parts = [getattr(node, field, None) for node in nodes for field in ("value", "test", "elt")]
    parts += [ast.BinOp(n.target, n.op, n.value) for n in nodes if isinstance(n, ast.AugAssign)]
    known = {ast.unparse(part) for part in parts if isinstance(part, ast.expr)}
    return step.form == "pass" or (tree is not None and ast.unparse(tree) in known)


def _operation(step: TraceStep, due: TraceStep, held: Mapping[str, list[str]]) -> str:
    """Name what was worked out wrongly, between the last stage that is true and the next."""
    reached, wrong = 0, None
    for stage in step.stages:
        found = [n for n, true in enumerate(due.stages) if _same(stage, true)]
        if not found:
            wrong = stage
            break
        reached = found[0]
    if wrong is None and due.states.keys() - {due.head}:
        return "a change in place"
    texts = [*due.stages[reached : reached + 2], wrong]
    before, true, written = (expression(text or "") for text in (texts[0], texts[-2], texts[-1]))
    if before is None:
        return _MISREAD
    if true and written:
        before, true, written = _narrowed(before, true, written)
    match before:
        case ast.Name(id=name) if written:
            value = ast.unparse(written)
            is_stale = any(is_other_value(value, old) is False for old in held.get(name, ())[:-1])
            return "a stale variable" if is_stale else "a variable's value"
        case ast.Compare() | ast.BoolOp() | ast.UnaryOp(op=ast.Not()):
            return "a comparison"
        case _ if due.form == "test" and wrong in ("yes", "no"):
            return "a comparison"
        case ast.BinOp() | ast.UnaryOp() | ast.JoinedStr():
            return "arithmetic" if _is_number(true) else "joining strings or containers"
        case ast.Subscript():
            return "an index or a slice"
        case ast.Call():
            return "a method or a built-in"
        case ast.ListComp() | ast.SetComp() | ast.DictComp():
            return "collecting a comprehension"
    return "a value miscopied"


def _is_number(node: ast.expr | None) -> bool:
    """Whether there are only numbers in it."""
    parts = ast.walk(node) if node else ()
    displays = ast.List | ast.Tuple | ast.Set | ast.Dict
    return not any(isinstance(p, displays) or type(getattr(p, "value", 0)) is str for p in parts)


def _narrowed(before: ast.expr, true: ast.expr, written: ast.expr) -> tuple[ast.expr, ...]:
    """Go down to the part of an expression that was replaced with something untrue."""
    trees = before, true, written
    parts = [[n for n in ast.iter_child_nodes(t) if isinstance(n, ast.expr)] for t in trees]
    if len({*map(type, trees)}) == len({*map(len, parts)}) == 1:
        for old, right, own in zip(*parts, strict=True):
            if ast.dump(right) != ast.dump(own):
                return _narrowed(old, right, own)
    return trees
