"""Puts one recorded statement or condition into words."""

import ast
import re
from dataclasses import dataclass

from codeio.reasoning.tracing.expressions import LABELS, SHORT, Event, Worked, computed
from codeio.reasoning.tracing.syntax import (
    COMPREHENSIONS,
    TracedCode,
    assigned_names,
    bound_names,
    targets_of,
)

OPAQUE = " (from the library)"
_LOGIC = re.compile(r" (?:[<>]=?|[=!]=|in|is|and|or) |\bnot ")
_EMPTY = ("[]", "''", "{}", "set()", "()")
_ADDS = ("append", "appendleft", "add", "extend", "insert")  # Whose effect needs no showing.


def bindings(names: list[str], texts: list[str | None]) -> str:
    pairs = zip(names, texts, strict=True)
    return ", ".join(f"{name} = {text}" for name, text in pairs if text and name != "_")


@dataclass
class Clause:
    code: TracedCode
    event: Event
    worked: Worked
    is_first: bool  # Whether its node is told for the first time.
    is_last: bool  # Whether it is the entry point's, and the output is stated next.

    def test(self, node: ast.expr) -> str:
        """Such as `n % 2 == 0? 3 % 2 == 0 -> 1 == 0, no`."""
        worked, answer = self.worked, "yes" if self.event["truth"] else "no"
        is_header = any(
            self._is_test_of(n, node) for n in self.code.ancestors(node) if type(n) is ast.While
        )
        is_bare = not worked.height(node) and worked.fact("callee", node) != "own"
        is_new = self.is_first and not is_header and not worked.is_terse
        forms = worked.forms(node, is_bare or is_new or self._shows_lookup(node))
        if self.code.text(node).endswith((" is None", " is not None")) and worked.height(node) == 1:
            forms = [worked.at(node, LABELS)]
        if (value := worked.value(node)) and value not in ("True", "False"):
            forms += [] if worked.is_bulky(value) else [value]
        if worked.fact("callee", node) == "own":
            forms = [f"{self.code.text(getattr(node, 'func', node))}(...)", *forms[-1:]]
            forms = forms if value not in ("True", "False") else forms[:1]
        asked, *steps = forms or [self.code.text(node)]
        working = f"{' -> '.join(steps)}, " if steps else ""
        answer = computed(answer) if worked.height(node) else answer
        return f"{self._joint(node)}{asked}? {working}{answer}{self._ending()}"

    def step(self, node: ast.AST) -> str:
        worked, text = self.worked, self.code.text
        match node:
            case ast.Assign() | ast.AnnAssign() if node.value:
                return self._assignment(node, node.value)
            case ast.AugAssign():
                return self._augmented(node)
            case ast.Return(value=None):
                return "return"
            case ast.Return() if node.value:
                around = self.code.ancestors(node)
                verb = (
                    "ready to return"
                    if any(getattr(n, "finalbody", 0) for n in around)
                    else "return"
                )
                if (
                    self.is_last
                    and isinstance(node.value, ast.Name)
                    and (worked.recites or worked.is_bulky(worked.value(node.value) or " "))
                ):
                    return f"{verb} {node.value.id}"  # The answer, which follows, has its value.
                return f"{verb} {self._equation(node.value)}{self._ending()}"
            case ast.Expr(value=ast.Yield(value=None)):
                return "yield"
            case ast.Expr(value=ast.YieldFrom() as whole):
                return f"yield {worked.value(whole) or 'that'}"
            case ast.Expr(value=ast.Yield(value=ast.expr() as given)):
                return f"yield {self._equation(given)}{self._ending()}"
            case ast.Expr(value=ast.Constant()):
                return ""
            case ast.Expr():
                return self._effect(node.value)
            case ast.Delete():
                return (
                    f"del {', '.join(worked.at(t, LABELS) for t in node.targets)}{self._ending()}"
                )
            case ast.Break() | ast.Continue():
                return text(node)
            case ast.With():
                return f"with {', '.join(worked.at(i.context_expr, 0) for i in node.items)}"
            case ast.ExceptHandler():
                return "that is caught"
            case ast.Match():
                return f"match {self._equation(node.subject)}"
            case ast.match_case():
                bound = bindings(bound_names(node.pattern), self.event["names"])
                return f"case {text(node.pattern)} fits{bound and ' with '}{bound}"
            case ast.Lambda():
                return f"return {self._equation(node.body)}{self._ending()}"
            case ast.expr():  # An item of a comprehension.
                is_key = getattr(self.code.parents[node], "key", None) is node
                return f"{'key' if is_key else 'give'} {self._equation(node)}{self._ending()}"
        return ""

    def loop(self, node: ast.For | ast.comprehension) -> str:
        worked, source = self.worked, node.iter
        items, value = self._equation(source), worked.value(source) or ""
        if value.startswith("range(") and worked.height(source) <= 2:
            recited = [self.code.text(source)] if worked.recites else []
            items = " = ".join(dict.fromkeys([*recited, value]))
        elif isinstance(source, ast.Name) and not (worked.states(source) or value in _EMPTY):
            items = source.id  # The passes show its items.
        return f"for {self.code.text(node.target)} in {items}{self._ending()}"

    def failure(self, node: ast.AST) -> str:
        error = self.event["error"]
        if isinstance(node, ast.Raise):
            return f"raise {error}"
        cause = self.worked.failing(node)
        what = self.worked.at(cause, self.worked.height(cause) - 1) if cause else "that step"
        return f"{what} raises {error}"

    def _assignment(self, node: ast.stmt, source: ast.expr) -> str:
        worked, targets = self.worked, targets_of(node)
        labels = " = ".join(worked.at(target, LABELS) for target in targets)
        stores = [n for t in targets for n in ast.walk(t) if worked.fact("plain", n) is not None]
        is_sliced = any(isinstance(getattr(n, "slice", None), ast.Slice) for n in stores)
        equation = self._equation(source)
        if is_sliced or not all(worked.fact("plain", store) for store in stores):
            return f"assign {equation} to {labels}{self._ending(False, *assigned_names(node))}"
        # A name that is bound anew no longer stands for the object that changed.
        ending = self._ending(len(stores) == 1, *assigned_names(node))
        is_starred = any(isinstance(n, ast.Starred) for t in targets for n in ast.walk(t))
        if isinstance(targets[0], ast.Tuple) and (is_starred or not worked.value(source)):
            bound = bindings(assigned_names(node), self.event["names"])
            ending += bound and f", so {bound}"
        return f"{labels} = {equation}{ending}"

    def _augmented(self, node: ast.AugAssign) -> str:
        worked = self.worked
        label, old, new = (
            worked.at(node.target, LABELS),
            worked.value(node.target),
            worked.value(node),
        )
        sign = self.code.text(ast.BinOp(ast.Name("a"), node.op, ast.Name("b"))).split()[1]
        amount = worked.value(node.value)
        forms = worked.forms(node.value, self._shows_lookup(node.value))
        if worked.fact("plain", node.target) is False or not (old and new and amount):
            return f"{label} {sign}= {self._equation(node.value)}{self._ending()}"
        # A list can be extended by a string or a tuple, but not added to one.
        is_built_up = forms and not (worked.recites and (new[0] != "[" or amount[0] == "["))
        if sign == "+" and new[0] in "['\"" and (worked.is_bulky(new) or is_built_up):
            result = "" if worked.is_bulky(new) else f", so {label} = {computed(new)}"
            return f"{label} += {self._equation(node.value)}{result}{self._ending(True, label)}"
        loose = isinstance(worked.taken(node.value), ast.BinOp | ast.BoolOp | ast.Compare)
        tighter = sign in "+-" and isinstance(getattr(node.value, "op", 0), ast.Mult | ast.Pow)
        sides = [f"({form})" if loose and not tighter else form for form in forms]
        if not (self.worked.is_terse and len(forms) == 1):
            sides.append(f"({amount})" if amount[0] == "-" else amount)
        old = f"({old})" if old[0] == "-" and sign == "**" else old
        stages = [f"{old} {sign} {side}" for side in sides]
        if worked.recites:
            stages[: len(sides) > 1] = [f"{label} {sign} {sides[0]}"]
        steps = "".join(f"{stage} = " for stage in stages)
        if amount == "1" and sign in "+-" and not forms and self.worked.is_terse:
            steps = ""
        return f"{label} = {steps}{computed(new)}{self._ending(True, label)}"

    def _effect(self, node: ast.expr) -> str:
        worked = self.worked
        if worked.fact("callee", node) == "own":
            return self._ending().removeprefix(", ")
        top = worked.height(node)
        stages = [LABELS, *range(top)] if worked.recites else range(0, top - 1, 2)
        forms = list(dict.fromkeys(worked.at(node, n) for n in (*stages, max(top - 1, 0))))
        result = worked.value(node)
        given = f" = {result}" if result not in ("None", "", None) else ""
        is_obvious = getattr(getattr(node, "func", None), "attr", "") in _ADDS
        return f"{' -> '.join(forms)}{given}{self._ending(is_obvious)}"

    def _equation(self, node: ast.expr) -> str:
        """Go from the formula to the value, as in `(0 + 6) // 2 = 6 // 2 = 3`."""
        worked, value = self.worked, self.worked.value(node)
        node = worked.taken(node)
        is_own = worked.fact("callee", node) == "own"
        is_item = isinstance(self.code.parents[node], COMPREHENSIONS)
        is_copy = isinstance(node, ast.Name | ast.Attribute | ast.Subscript | ast.Call)
        is_copy = is_copy and not (worked.height(node) or is_own or (is_item and value))
        is_copy = is_copy and not (self.worked.is_terse and isinstance(node, ast.Name))
        forms = worked.forms(node, is_copy or self._shows_lookup(node))
        is_display = isinstance(node, ast.Tuple | ast.List) and not worked.height(node)
        if is_display and worked.is_terse and value:
            forms = []
        if not value:
            return " = ".join(forms)
        if worked.height(node) and not any(value in form for form in forms[-1:]):
            value = computed(value)
        joint = " -> " if any(_LOGIC.search(form) for form in forms) else " = "
        return joint.join([*forms, value])

    def _shows_lookup(self, node: ast.expr) -> bool:
        return not self.worked.is_terse and self.worked.looks_up(node)

    def _ending(self, is_obvious: bool = False, *untold: str) -> str:
        """Mark an opaque result, and state the objects that have been changed in place."""
        longest = 4 * SHORT
        if is_obvious:
            longest = 0 if self.worked.is_terse else SHORT * (1 + self.worked.recites)
        changes = [
            f"{name} = {text}"
            for name, (text, is_news) in self.event.get("changed", {}).items()
            if text and is_news and len(text) <= longest and name not in untold
        ]
        mark = OPAQUE if "opaque" in self.event["values"].values() else ""
        return f"{mark}, so {', '.join(changes)}" if changes else mark

    def _joint(self, node: ast.AST) -> str:
        """Give the `and` or `or` that led to this part of a condition."""
        while isinstance(parent := self.code.parents[node], ast.BoolOp):
            if parent.values[0] is not node:
                return "and " if isinstance(parent.op, ast.And) else "or "
            node = parent
        return ""

    def _is_test_of(self, loop: ast.While, node: ast.AST) -> bool:
        return node is loop.test or loop.test in self.code.ancestors(node)
