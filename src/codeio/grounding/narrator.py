"""Tells a block of executed statements: the branches taken, and what followed from them."""

import ast
import itertools

from codeio.grounding.actions import actions, skipped
from codeio.grounding.calls import follow, tell_call
from codeio.grounding.folding import Detail
from codeio.grounding.loops import tell_loop
from codeio.grounding.prose import Prose
from codeio.grounding.reasons import is_condition, reasons
from codeio.grounding.scope import Scope, Telling
from codeio.grounding.source import Source, called_name
from codeio.grounding.working import SHORT, Json, Working


def narrate(source: Source, call: Json, detail: Detail, prose: Prose) -> None:
    tell_call(Telling(source, detail, prose, _steps), call, "the function", depth=0)


def _steps(scope: Scope, steps: list[Json]) -> None:
    telling, prose, detail = scope.telling, scope.telling.prose, scope.telling.detail
    branch = None
    nodes = [*map(telling.node, steps)]
    for step, node, following in itertools.zip_longest(steps, nodes, nodes[1:]):
        if telling.source.parents.get(node) is not branch and not prose.reasoning:
            prose.end()
        branch = telling.source.parents.get(node)
        first = step["at"] not in telling.told
        telling.told.add(step["at"])
        formulas = first and detail.formulas
        working = Working(
            telling.source, step, scope.known, detail.width, first, formulas, prose.recent
        )
        if follow(scope, working):
            continue
        if "raised" in step:
            cause = getattr(node, "value", getattr(node, "test", getattr(node, "iter", None)))
            if cause is None or telling.source.keys[cause] in step["values"]:
                what = "^that step"
            else:
                what = working.worked(cause, True)
            prose.sentence(f"{what} raises {step['raised']}")
        elif isinstance(node, ast.For | ast.While):
            tell_loop(scope, node, working)
            if not isinstance(following, ast.Return):
                prose.end()
            elif not prose.reasoned and any(isinstance(n, ast.Return) for n in ast.walk(node)):
                prose.because(["^the loop ends without returning"] if step.get("count") else [])
        elif isinstance(node, ast.If):
            _branch(telling, node, working, following)
        elif isinstance(node, ast.Return):
            _return(scope, node.value, working)
        elif isinstance(node, ast.Break | ast.Continue):
            prose.say("^the loop stops" if isinstance(node, ast.Break) else "^move on")
        else:
            _choices(prose, getattr(node, "value", None), working)
            for action in actions(working, node, detail.brief and not first):
                prose.say(action)


def _branch(telling: Telling, node: ast.If, working: Working, following: ast.AST | None) -> None:
    prose, last = telling.prose, node.body[-1]
    if working.truth(node.test) or node.orelse:
        prose.because(reasons(working, node.test))
        return
    # A person passes over the checks of the input, and the filling in of defaults.
    fills_in = isinstance(last, ast.Assign) and len(node.body) == 1
    if isinstance(last, ast.Raise) or (
        fills_in and any(telling.source.text(node.test) == f"{n} is None" for n in working.known)
    ):
        return
    leaves = isinstance(last, ast.Return | ast.Break | ast.Continue)
    decides = isinstance(following, ast.If | ast.Return)
    if leaves and telling.detail.brief and not (prose.level or decides or prose.reasoning):
        return
    if leaves and telling.detail.brief and isinstance(following, ast.If) and not working.first:
        return
    why = reasons(working, node.test)
    repeats = telling.passed_over.get(working.step["at"]) == why
    if repeats and not (leaves or prose.reasoning or (prose.blank and following is None)):
        return
    telling.passed_over[working.step["at"]] = why
    prose.because(why)
    if not leaves:
        prose.sentence(skipped(working, node.body[0]))
    elif not (prose.level or decides):
        prose.sentence("^there is no early return")


def _choices(prose: Prose, node: ast.expr | None, working: Working) -> None:
    """Give the reasons for a value that a condition decided."""
    while isinstance(node, ast.IfExp):
        prose.because(reasons(working, node.test))
        node = node.body if working.truth(node.test) else node.orelse


def _return(scope: Scope, node: ast.expr | None, working: Working) -> None:
    prose = scope.telling.prose
    if node is None:
        prose.say(f"^{scope.subject} returns")
        return
    _choices(prose, node, working)
    value, node = working.value(node), working.taken(node)
    if scope.chained and called_name(node) == scope.telling.name(scope.call):
        prose.say(f"^go on to {working.worked(node, True)}")
        return
    if is_condition(node) and (why := reasons(working, node)):
        prose.because(why)
        result = value
    elif isinstance(node, ast.Name) and value and len(value) > SHORT:
        result = node.id if scope.known.get(node.id) == value else f"{node.id} = {value}"
    else:
        result = working.equation(node)
    clause = f"{scope.subject} returns {result or working.source.text(node)}"
    if prose.level or prose.reasoned:
        prose.say(f"^{clause}")
    else:
        prose.sentence(f"^so {clause}")
