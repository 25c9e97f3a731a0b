"""Works an expression out in steps, from the values that its nodes had in one event."""

import ast
import functools
from collections.abc import Mapping
from typing import Any

from codeio.reasoning.tracing.syntax import COMPREHENSIONS, TracedCode, operands

Event = dict[str, Any]
SHORT = 24  # A variable with a longer value goes by its name.
# These enclose a value that had to be computed, and are taken out of the finished text.
OPEN, CLOSE = "\x01", "\x02"
# The stages of arithmetic that one step may take, as room gets short. At 0 it is one as well, and
# each line is recited before its values are put in.
PACES = (0, 1, 2, 3)
LABELS = -1  # The stage of `Worked.at` at which only indices are filled in.
_DISPLAYS = (ast.Tuple, ast.List, ast.Set, ast.Dict, ast.Starred, ast.Slice, ast.NamedExpr)


def computed(text: str) -> str:
    return f"{OPEN}{text}{CLOSE}"


class Worked:
    """Writes an expression at each stage of its evaluation.

    At stage 0 variables, look-ups and the code's own calls stand as their values. Each further
    stage does the operations whose operands are values by then.
    """

    def __init__(
        self,
        code: TracedCode,
        event: Event,
        drawn: Mapping[ast.AST, list[str]],
        pace: int = 1,
    ) -> None:
        self.pace, self.recites, self.is_terse = max(pace, 1), pace == 0, pace > 1
        self._code, self._values = code, event.get("values", {})
        self._drawn = drawn  # What each generator expression has just given.
        self.height = functools.cache(self._height)

    def value(self, node: ast.AST) -> str | None:
        if isinstance(node, ast.Constant):
            return self._code.text(node)
        value: str | None = self._values.get(self._code.keys[node])
        return value

    def fact(self, name: str, node: ast.AST) -> Any:
        return self._values.get(f"{name} {self._code.keys.get(node)}")

    def is_bulky(self, value: str) -> bool:
        """Whether a variable with this value is better called by its name."""
        if self.recites:
            return len(value) > SHORT + SHORT // 2
        return len(value) > (
            SHORT // 2 if value[-1] in "])}" or (self.is_terse and value[-1] == "'") else SHORT
        )

    def states(self, container: ast.expr) -> bool:
        """Whether a short container or string is written out before it is read or changed."""
        value = self.recites and self.value(container)
        return bool(value and value[0] in "[({'" and len(value) <= SHORT)

    def reached(self, node: ast.expr) -> bool:
        return self._code.keys[node] in self._values

    def forms(self, node: ast.expr, labelled: bool) -> list[str]:
        """List the stages from the formula up to, but without, the value."""
        node = self.taken(node)
        top, stride = self.height(node), self.pace
        stages = [LABELS] if labelled or self.recites else []
        stages += range(0, top, stride)
        if top > stride and isinstance(node, ast.Compare):
            stages.append(top - 1)
        forms = [self.at(node, stage) for stage in stages or [0]]
        return [form for form in dict.fromkeys(forms) if form != self.value(node)]

    def taken(self, node: ast.expr) -> ast.expr:
        """Give the side of a conditional expression that was evaluated."""
        while isinstance(node, ast.IfExp) and any(map(self.reached, (node.body, node.orelse))):
            node = node.body if self.reached(node.body) else node.orelse
        return node

    def failing(self, statement: ast.AST) -> ast.expr | None:
        """Find the operation that raised an error: the one with its operands but no result."""
        found = []
        for node in ast.walk(statement):
            if isinstance(node, ast.Call | ast.BinOp | ast.Subscript | ast.Compare):
                parts = [p for p in operands(node) if not isinstance(p, ast.Constant | ast.Slice)]
                parts = parts[1:] if isinstance(node, ast.Call) else parts
                is_begun = self.fact("callee", node) if isinstance(node, ast.Call) else parts
                if is_begun and all(map(self.reached, parts)) and not self.reached(node):
                    found.append(node)
        return found[0] if len(found) == 1 else None

    def looks_up(self, node: ast.expr) -> bool:
        """Whether an index in it is a variable, so that its formula shows something new."""
        node = self.taken(node)
        if isinstance(node, (*COMPREHENSIONS, ast.Lambda)) or self.fact("callee", node) == "own":
            return False
        is_lookup = isinstance(node, ast.Subscript) and self.height(node) == 0
        return is_lookup or any(map(self.looks_up, operands(node)))

    def at(self, node: ast.expr, stage: int) -> str:
        node = self.taken(node)
        value, height = self.value(node), self.height(node)
        is_named = isinstance(node, ast.Name | ast.Attribute | ast.Subscript) and not height
        is_walrus = isinstance(node, ast.NamedExpr)
        if value and height <= stage and not is_walrus and not (is_named and self.is_bulky(value)):
            return value
        if value and self.fact("callee", node) == "own":  # Its arguments were told with the call.
            return value
        if isinstance(node, (*COMPREHENSIONS, ast.Lambda, ast.Name, ast.Constant, ast.IfExp)):
            return (stage > LABELS and self._items(node)) or self._code.text(node)
        if isinstance(node, ast.JoinedStr):
            return self._formatted(node, stage)
        pieces = self._code.pieces(node)
        text = "".join(p if isinstance(p, str) else self._part(node, *p, stage) for p in pieces)
        is_lone_generator = isinstance(node, ast.Call) and text.endswith("))")
        if is_lone_generator and [*map(type, operands(node))][1:] == [ast.GeneratorExp]:
            inner = self.at([*operands(node)][1], stage)
            return text.replace(f"({inner})", inner) if inner.startswith("(") else text
        return text

    def _part(self, node: ast.expr, part: ast.expr, bracketed: bool, stage: int) -> str:
        if isinstance(node, ast.BoolOp) and stage > LABELS and not self.reached(part):
            return "..."
        if isinstance(node, ast.Call) and part is node.func:
            return self._function(part, stage)
        if isinstance(node, ast.Subscript | ast.Attribute) and part is node.value:
            is_sliced = isinstance(getattr(node, "slice", None), ast.Slice)
            is_read = isinstance(node.ctx, ast.Load)
            is_stated = is_read and (is_sliced or self._states_owner(node))
            stage = stage if is_stated or self.height(part) else LABELS
        elif isinstance(node, ast.Subscript) and (not self.height(node) or stage == LABELS):
            stage = max(stage, self.height(part)) if self._is_plain_index(part) else stage
        elif isinstance(node, ast.NamedExpr) and part is node.target:
            return self._code.text(part)
        text = self.at(part, stage)
        if text == self.value(part):
            leads = isinstance(node, ast.BinOp) and part is node.left
            leads = leads and not isinstance(getattr(node, "op", None), ast.Pow)
            bracketed = text[0] == "-" and isinstance(node, ast.BinOp | ast.UnaryOp) and not leads
        return f"({text})" if bracketed else text

    def _function(self, node: ast.expr, stage: int) -> str:
        if isinstance(node, ast.IfExp | ast.BoolOp | ast.Lambda):
            return f"({self._code.text(node)})"
        if not isinstance(node, ast.Attribute):
            return self._code.text(node)
        owner = self.value(node.value) or " "
        is_named = isinstance(node.value, ast.Name | ast.Attribute | ast.Subscript)
        is_fixed = owner[0] in "'\"(-0123456789" or not is_named or self._states_owner(node)
        text = self.at(node.value, stage if is_fixed else LABELS)
        loose = ast.BinOp | ast.BoolOp | ast.Compare | ast.UnaryOp
        is_loose = isinstance(self.taken(node.value), loose) and text != owner
        return (
            f"({text}).{node.attr}"
            if is_loose or text[0] in "-0123456789"
            else f"{text}.{node.attr}"
        )

    def _items(self, node: ast.expr) -> str:
        """Write a generator expression as the items that a library's call just drew from it."""
        call = self._code.parents[node]
        is_used_up = self.fact("callee", call) == "plain" and self.value(call)
        if not (
            isinstance(node, ast.GeneratorExp) and is_used_up and all(self._drawn.get(node, []))
        ):
            return ""
        items = f"[{', '.join(self._drawn.get(node, []))}]"
        return f"iter({items})" if self._code.text(call).startswith("next(") else items

    def _formatted(self, node: ast.JoinedStr, stage: int) -> str:
        parts = []
        for part in node.values:
            if isinstance(part, ast.FormattedValue):
                conversion = f"!{chr(part.conversion)}" if part.conversion > 0 else ""
                form = f":{self._code.text(part.format_spec)[2:-1]}" if part.format_spec else ""
                parts.append(f"{{{self.at(part.value, stage)}{conversion}{form}}}")
            else:
                parts.append(self._code.text(part)[1:-1].replace("{", "{{").replace("}", "}}"))
        return f'f"{"".join(parts)}"'

    def _states_owner(self, node: ast.Subscript | ast.Attribute) -> bool:
        """Whether a container can be written out before its item or method, and stay true.

        A deque is written as a list, and a Counter as a dict, which cannot do all that they can.
        """
        if not self.states(node.value):
            return False
        owner, call = self.value(node.value) or "", self._code.parents[node]
        if isinstance(node, ast.Subscript):
            return owner[0] != "{" or f"{self.value(node.slice)}: " in owner
        kinds = {"[": (list,), "{": (dict, set)}.get(owner[0], ())
        # A call among the arguments may change it before the method runs.
        calls = [part for part in ast.walk(call) if isinstance(part, ast.Call)]
        is_alone = getattr(call, "func", None) is node and calls == [call]
        return is_alone and node.attr != "update" and any(hasattr(k, node.attr) for k in kinds)

    def _is_plain_index(self, node: ast.expr) -> bool:
        parts = operands(node) if isinstance(node, ast.Slice | ast.Tuple) else [node]
        return all(self.height(part) <= 2 for part in parts)

    def _height(self, node: ast.expr) -> int:
        node = self.taken(node)
        if isinstance(node, (*COMPREHENSIONS, ast.Lambda, ast.Name, ast.Constant)):
            return 0
        parts = list(operands(node))
        if isinstance(node, ast.Call):
            is_length = self._code.text(node.func) == "len" and not self.height(parts[-1])
            if self.fact("callee", node) == "own" or (is_length and not self.states(parts[-1])):
                return 0
            parts[:1] = [node.func.value] if isinstance(node.func, ast.Attribute) else []
        elif isinstance(node, ast.JoinedStr):
            parts = [part.value for part in parts if isinstance(part, ast.FormattedValue)]
        elif isinstance(node, ast.Subscript) and not isinstance(node.slice, ast.Slice):
            is_plain = self._is_plain_index(node.slice) and not self.height(node.value)
            if is_plain and not (isinstance(node.ctx, ast.Load) and self._states_owner(node)):
                return 0
        elif isinstance(node, ast.UnaryOp) and isinstance(node.operand, ast.Constant):
            return 0
        below = max(map(self.height, parts), default=0)
        is_free = isinstance(node, _DISPLAYS) or (isinstance(node, ast.Attribute) and not below)
        return below if is_free else below + 1
