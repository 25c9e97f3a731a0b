"""Judges whether one clause is a true telling of one event."""

import ast
import re

from .expressions import Source, alike, every, operands, operation, stated, told
from .grammar import bindings, forms, parsed, parts, split
from .layout import atoms
from .values import UNKNOWN, Thing, same

_OPAQUE = " (from the library)"


def judge_plain(run, text, event):
    """Judge a clause with what it says of changed objects. False also if it tells another event."""
    text = text.replace(_OPAQUE, "")
    if text.startswith("so "):  # What a call of the code's own has changed.
        return event.kind == "statement" and stated(run, bindings(text[3:]), event.after)
    if found := parts(r"(.*), so (.*): no passes", text):
        text = f"{found[0]}: no passes, so {found[1]}"
    stops = text.endswith(", so stop")
    text, *changes = split(text.removesuffix(", so stop"), ", so ")
    if stops and not (event.kind == "test" and _ends_loop(run, event)):
        return False
    verdict = _judge(run, text, event)
    if verdict is False:
        return False
    pairs = [pair for change in changes for pair in bindings(change)]
    verdicts = [verdict, *(stated(run, [pair], event.after or {}) for pair in pairs)]
    return False if False in verdicts else None if None in verdicts else True


def _judge(run, text, event):
    node = event.node
    if found := parts(r"(and |or |)(.*)\? (?:(.*), )?(yes|no)", text):
        return event.kind == "test" and _test(run, event, *found)
    if found := parts(r"(ready to |)return ?(.*)", text) if _starts(text, "return") else None:
        if event.kind != "return" or (event.is_overridden and not found[0]):
            return False
        source = node.value if isinstance(node, ast.Return) else node
        return _value(run, event, source, found[1])
    if found := parts(r"(yield|give|key|match)(?: (?![-+*/%&|^<>]*= )(.*))?", text):
        if event.kind != found[0]:
            return False
        if event.kind == "yield":
            node = node.value if isinstance(node, ast.Expr) else None
            if not isinstance(node, ast.Yield):
                return same(told(run, found[1], {}), event.value) if found[1] != "that" else None
            node = node.value
        return _value(run, event, node, found[1])
    if found := parts(r"for (.*?) in (.*): no passes", text):
        return event.kind == "end" and bool(event.source) and header(run, text[:-10], event)
    if found := parts(r"raise (.*)|(.*) raises (.*)", text):
        return event.kind == "raise" and _error(run, event, found[1], found[0] or found[2])
    if text == "that is caught":
        return event.kind == "caught"
    if found := parts(r"case (.*?) fits(?: with (.*))?", text):
        if event.kind != "case" or ast.unparse(node.pattern) != found[0]:
            return False
        return stated(run, bindings(found[1]), event.after) if found[1] else True
    if text.startswith("with "):
        return event.kind == "with" and _value(run, event, node, split(text[5:], ", ")[0])
    return event.kind == "statement" and _statement(run, text, event)


def _starts(text, word):
    return re.match(rf"(?:ready to )?{word}(?: |$)", text)


def _value(run, event, node, text):
    if not text:
        return node is None or (None if same(event.value, event.value) is None else False)
    return node is not None and Source(run, event, node).equation(forms(text), event.value)


def header(run, text, event):
    """Judge a loop's header against its first pass."""
    loop = event.owner
    if text.startswith("while "):
        return isinstance(loop, ast.While) and _is_same_code(text[6:-1], loop.test)
    target, items = parts(r"for (.*?) in (.*):", text)
    if not event.source or not _is_same_code(target, loop.target):
        return False
    source, items = Source(run, event.source, loop.iter), forms(items.replace(_OPAQUE, ""))
    items[-1] = split(items[-1], ", so ")[0]
    if type(value := source.value(loop.iter)) is range and len(items) == 1:
        return same(told(run, items[0], source.variables), value)
    return (len(items) == 1 and _is_same_code(items[0], loop.iter)) or source.equation(items)


def _is_same_code(text, node):
    return bool(form := parsed(text)) and ast.unparse(form) == ast.unparse(node)


def _test(run, event, joint, asked, working, answer):
    node, is_yes, first = event.node, answer == "yes", parsed(asked)
    if event.value is not UNKNOWN and event.value != is_yes:
        return False
    if joint != _joint(run, node):
        return False
    steps = forms(working) if working else []
    if not asked.endswith("(...)"):
        steps.insert(0, asked)
        if isinstance(node, ast.Compare) and first and not alike(first, node):
            return False
    source = Source(run, event, node)
    verdicts = [source.equation(steps), None if event.value is UNKNOWN else True]
    for value in (told(run, step, source.variables) for step in steps):
        if same(value, value):
            verdicts.append(_truth_is(value, is_yes))
    return every(verdicts)


def _truth_is(value, truth):
    try:
        return bool(value) == truth
    except Exception:
        return None


def _joint(run, node):
    while isinstance(parent := run.layout.parents[node], ast.BoolOp):
        if parent.values[0] is not node:
            return "and " if isinstance(parent.op, ast.And) else "or "
        node = parent
    return ""


def _ends_loop(run, event):
    """Whether this part of a `while` condition was false, with no `or` left to try."""
    node = event.node
    if not isinstance(event.owner, ast.While) or event.value is True:
        return False
    while isinstance(parent := run.layout.parents[node], ast.BoolOp):
        if isinstance(parent.op, ast.Or) and parent.values[-1] is not node:
            return False
        node = parent
    return event.node in atoms(event.owner.test)


def _error(run, event, cause, error):
    name, _, message = error.partition(": ")
    if re.match(r"\w*", name)[0] != type(event.value).__name__:
        return False
    if message and message not in str(event.value):
        return False
    variables = event.source.before if event.source else {}
    value = told(run, cause, variables) if cause and cause != "that step" else UNKNOWN
    return value is UNKNOWN or (None if type(value) is Thing else False)


def _statement(run, text, event):
    node = event.node
    if text in ("break", "continue"):
        return type(node).__name__.lower() == text
    if text.startswith("del "):
        labels = split(text[4:], ", ")
        return isinstance(node, ast.Delete) and _labels(run, event, labels, node.targets)
    if isinstance(node, ast.Expr):
        first = parsed(forms(text)[0])
        if first and not (type(node.value) is ast.IfExp or _is_call_of(first, node.value)):
            return False
        return Source(run, event, node.value).equation(forms(text))
    if not isinstance(node, ast.Assign | ast.AnnAssign | ast.AugAssign):
        return False
    targets = getattr(node, "targets", None) or [node.target]
    source, is_stored = node.value, True
    if found := parts(r"assign (.*) to (.*)", text):
        labels, steps, is_stored = forms(found[1]), forms(found[0]), False
    elif found := parts(r"([^=]*) ([-+*/%&|^<>@]+)= (.*)", text):
        sign = parsed(f"a {found[1]} b")
        if not isinstance(node, ast.AugAssign) or type(getattr(sign, "op", 0)) is not type(node.op):
            return False
        labels, steps, is_stored = found[:1], forms(found[2]), False
    else:
        labels, steps = forms(text)[: len(targets)], forms(text)[len(targets) :]
        if isinstance(node, ast.AugAssign):
            source = ast.BinOp(node.target, node.op, node.value)
    if not steps or _labels(run, event, labels, targets) is False:
        return False
    actual = UNKNOWN
    is_plain = all(isinstance(n, ast.Name) for n in getattr(targets[0], "elts", ()))
    if is_stored and is_plain and len(targets) == 1:
        actual = told(run, labels[0], event.after)
    if is_stored and isinstance(targets[0], ast.Tuple | ast.List):
        # Unpacking takes any iterable, so compare item by item.
        given = told(run, steps[-1], event.before)
        is_listed = type(given) in (list, tuple, str) and type(actual) in (list, tuple)
        unpacked = same(list(given), list(actual)) if is_listed and "_" not in labels[0] else None
        return every([unpacked, Source(run, event, source).equation(steps)])
    return Source(run, event, source).equation(steps, actual)


def _is_call_of(form, node):
    return operation(form)[:3] == operation(node)[:3]


def _labels(run, event, labels, targets):
    """Judge whether these are the places that the statement stores to."""
    if len(labels) != len(targets):
        return False
    return every(_label(run, event, parsed(a), b) for a, b in zip(labels, targets, strict=True))


def _label(run, event, form, target):
    if form is None or type(form) is not type(target):
        return None if form is None else False
    if isinstance(target, ast.Name):
        return form.id == target.id
    if isinstance(target, ast.Subscript):
        index = Source(run, event, ast.Subscript(ast.Dict([], []), target.slice, ast.Load()))
        is_alone = len(getattr(event.node, "targets", [0])) == 1 and target in operands(event.node)
        verdict = index.agrees(form.slice, target.slice) if is_alone else None
        return every([verdict, _label(run, event, form.value, target.value)])
    if getattr(form, "attr", "") != getattr(target, "attr", ""):
        return False
    pairs = zip(operands(form), operands(target), strict=False)
    return every(_label(run, event, *pair) for pair in pairs)
