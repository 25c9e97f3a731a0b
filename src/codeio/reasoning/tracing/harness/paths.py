"""Finds the ways through a function on small cases, each with its conditions and its formula."""

from __future__ import annotations

import ast
import re
import zlib
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from .recorder import OutOfFuel
from .solver import meeting
from .symbols import (
    Number,
    Symbol,
    Text,
    begin,
    call,
    conditions_met,
    contains,
    joined,
    noted,
    watched,
)
from .terms import Term, const, filled, negated, unknowns, written

Arguments = dict[str, Any]
_MOST_BRANCHES = 24
_LETTERS = "abcdefghjmpqrstuvwxyz"


class Path(NamedTuple):
    arguments: Arguments  # With symbols in them.
    kinds: dict[str, str]  # Of each unknown: "int", "float", "character" or "text".
    conditions: list[Term]
    result: Any
    steps: int
    passes: int


class _Dice:
    """Seeded choices. The sandbox would take any use of `random` for the traced code's."""

    def __init__(self, seed: str) -> None:
        self._state = zlib.crc32(seed.encode(errors="replace"))

    def random(self) -> float:
        self._state = (self._state * 6364136223846793005 + 1442695040888963407) % 2**64
        return (self._state >> 11) / 2**53

    def choice(self, items: Any) -> Any:
        return items[int(self.random() * len(items))]


class Rewriter(ast.NodeTransformer):
    """Sends calls, `in`, tables and f-strings through `symbols`, and counts steps and passes."""

    def visit(self, node: Any) -> Any:
        self.generic_visit(node)
        if isinstance(node, (ast.For, ast.While, ast.FunctionDef)):
            counts = (len(node.body), not isinstance(node, ast.FunctionDef))
            node.body.insert(0, ast.Expr(self._hook("__tick__", *map(ast.Constant, counts))))
        elif isinstance(node, ast.comprehension):
            tick = self._hook("__tick__", ast.Constant(1), ast.Constant(True))
            node.ifs.insert(0, ast.UnaryOp(ast.Not(), tick))
        elif isinstance(node, ast.Call) and getattr(node.func, "id", "") not in ("super", "locals"):
            hook = ast.Name("__call__", ast.Load())
            return self._hook("__watched__", ast.Call(hook, [node.func, *node.args], node.keywords))
        elif isinstance(node, (ast.Set, ast.Dict, ast.SetComp, ast.DictComp)):
            return self._hook("__watched__", node)
        elif isinstance(node, ast.Compare) and [*map(type, node.ops)] in ([ast.In], [ast.NotIn]):
            test = self._hook("__contains__", node.left, node.comparators[0])
            return test if isinstance(node.ops[0], ast.In) else ast.UnaryOp(ast.Not(), test)
        elif isinstance(node, ast.JoinedStr):
            parts = [self._shown(part) for part in node.values]
            return self._hook("__joined__", ast.Constant(""), ast.List(parts, ast.Load()))
        return node

    def _shown(self, part: Any) -> Any:
        if not isinstance(part, ast.FormattedValue):
            return part
        if part.conversion < 0 and part.format_spec is None:
            return self._hook("__call__", ast.Name("str", ast.Load()), part.value)
        return ast.JoinedStr([part])

    def _hook(self, name: str, *arguments: Any) -> ast.expr:
        return ast.Call(ast.Name(name, ast.Load()), list(arguments), [])


class Explorer:
    def __init__(self, code: str, run: Any, most_steps: int) -> None:
        tree = ast.parse(code)
        found = [node.value for node in ast.walk(tree) if isinstance(node, ast.Constant)]
        self._numbers = sorted({c for c in found if type(c) is int and abs(c) > 2})
        self._texts = [c for c in found if type(c) is str and 0 < len(c) < 12][:8]
        self._names = set(re.findall(r"\w+", code))
        self._code = compile(ast.fix_missing_locations(Rewriter().visit(tree)), "<code>", "exec")
        self._run, self._most_steps = run, most_steps
        self._known: dict[tuple[str, str], Path | None] = {}

    def around(self, example: Arguments, sizes: list[int], seed: str) -> Iterator[Path]:
        """Follow small cases in the form of the example."""
        rng = _Dice(seed)
        for size in sizes:
            case = {name: self._small(value, size, rng) for name, value in example.items()}
            lengths = [len(value) for value in case.values() if isinstance(value, (list, str))]
            for name, value in case.items():  # A number is often a length or an index.
                if type(value) is int and lengths and rng.random() < 0.4:
                    case[name] = rng.choice([0, lengths[0] - 1, lengths[0]])
            yield from self.of(case)

    def beside(self, paths: list[Path]) -> Iterator[Path]:
        """Follow the branches that these paths pass by, each with a case made to reach it."""
        queue, tries = list(paths), 0
        seen = {start for path in paths for start in _starts(path)}
        for path in queue:
            for form, *before, last in _starts(path):
                start = (form, *before, negated(last))
                if last[0] == "is" or start in seen or (tries := tries + 1) > _MOST_BRANCHES:
                    continue
                seen.add(start)
                conditions = [("==", *c[1:]) if c[0] == "is" else c for c in start[1:]]
                if (values := meeting(path.kinds, conditions)) is not None:
                    for other in self.of(concrete(path.arguments, values)):
                        seen.update(_starts(other))
                        queue.append(other)
                        yield other

    def of(self, case: Arguments) -> Iterator[Path]:
        """Follow one case, with its strings as characters, as words and whole."""
        for cut in ("characters", "words", "whole") if _holds_text(case) else ("whole",):
            if (key := (repr(case), cut)) not in self._known:
                self._known[key] = self._follow(case, cut)
            if path := self._known[key]:
                yield path

    def _small(self, value: Any, size: int, rng: _Dice) -> Any:
        if type(value) is int:
            if self._numbers and rng.random() < 0.2:  # Around a number that the code may test for.
                return rng.choice(self._numbers) + rng.choice([-1, 0, 1])
            return rng.choice([0, 1, 1, 2, 2, 3, 4, -1, size, size, 2**size - 1, 7 * size, value])
        if isinstance(value, str):
            if rng.random() < 0.25:
                return rng.choice([value, *self._texts])
            letters = [rng.choice(value or "a") for _ in range(3)]
            words = re.findall(r"\W*\w+|\W+", value)
            if len(words) > 1 and rng.random() < 0.5:
                return "".join(words[:size])
            return "".join(rng.choice(letters) for _ in range(size))
        if isinstance(value, dict) and rng.random() < 0.6:
            entries = list(value.items())[: size or 1]
            return {key: self._small(item, max(size - 1, 0), rng) for key, item in entries}
        if not isinstance(value, list) or not value:
            return rng.random() < 0.5 if isinstance(value, bool) else value
        if len({type(item) for item in value}) > 1:
            # A tree, or a row with a meaning in each place.
            cut = [
                None if isinstance(item, list) and rng.random() > size / 5 else item
                for item in value
            ]
            return [self._small(item, size - 1, rng) for item in cut]
        if rng.random() < 0.2:
            return value[:size]
        is_row = isinstance(value[0], list) and len(value[0]) != len(value) and rng.random() < 0.7
        width = (
            len(value[0]) if is_row else size if isinstance(value[0], list) else rng.choice([1, 2])
        )
        items: list[Any] = [self._small(rng.choice(value), width, rng) for _ in range(size)]
        if type(value[0]) is int and rng.random() < 0.3:  # All different, and in any order.
            items = [n for _, n in sorted((rng.random(), n + 1) for n in range(size))]
        return sorted(items) if type(value[0]) is int and rng.random() < 0.3 else items

    def _follow(self, case: Arguments, cut: str) -> Path | None:
        kinds: dict[str, str] = {}
        letters = (c + n for n in ("", "2", "3") for c in _LETTERS if c + n not in self._names)

        def unknown(name: str, kind: str) -> Term:
            kinds[name := name or next(letters)] = kind
            return "var", name

        def symbolic(value: Any, name: str = "") -> Any:
            if type(value) in (int, float):
                return Number(value, unknown(name, type(value).__name__))
            if isinstance(value, str) and value:
                parts = {
                    "characters": list(value),
                    "words": re.findall(r"[^\W_]+|[\W_]", value),
                }.get(cut, [value])
                kind = "character" if cut == "characters" else "text"
                name = name if len(parts) == 1 and kind == "text" else ""
                pieces = [
                    (p, const(p), True)
                    if cut == "words" and not p.isalnum()
                    else (p, unknown(name, kind), kind == "character")
                    for p in parts
                ]
                return Text(pieces)
            if isinstance(value, dict):
                return {key: symbolic(item) for key, item in value.items()}
            return [symbolic(item) for item in value] if isinstance(value, list) else value

        steps = passes = 0

        def tick(statements: int, is_pass: bool) -> None:
            nonlocal steps, passes
            steps, passes = steps + statements, passes + is_pass
            if steps > self._most_steps or len(noted) > 4 * self._most_steps:
                raise OutOfFuel

        hooks = {"__tick__": tick, "__call__": call, "__contains__": contains, "__joined__": joined}
        hooks["__watched__"] = watched
        begin()
        try:
            arguments = {name: symbolic(value, name) for name, value in case.items()}
            result = self._run(self._code, hooks, {n: _copied(v) for n, v in arguments.items()})
            conditions = conditions_met()
            if not kinds.keys() >= {*unknowns(("and", *conditions))}:
                return None  # A library's cache has kept a symbol of an earlier run.
            return Path(arguments, kinds, conditions, _copied(result), steps, passes)
        except (Exception, OutOfFuel):
            return None


def _starts(path: Path) -> list[tuple[Any, ...]]:
    """Give the path as far as each of its conditions, after the form of its arguments."""
    form = shown(path.arguments)
    return [(form, *path.conditions[: n + 1]) for n in range(len(path.conditions))]


def _holds_text(value: Any) -> bool:
    parts = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    return isinstance(value, str) or any(map(_holds_text, parts))


def _copied(value: Any) -> Any:
    if isinstance(value, dict):
        return watched({key: _copied(item) for key, item in value.items()})
    return [_copied(item) for item in value] if isinstance(value, (list, tuple)) else value


def shown(value: Any, known: dict[str, Any] | None = None) -> str:
    """Write a value with its unknowns by name, but for those that are known."""
    if isinstance(value, Symbol):
        return written(value.term if known is None else filled(value.term, known))
    if isinstance(value, dict):
        entries = (f"{shown(k, known)}: {shown(v, known)}" for k, v in value.items())
        return "{" + ", ".join(entries) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(shown(item, known) for item in value) + "]"
    return repr(value)


def concrete(value: Any, known: dict[str, Any] | None = None) -> Any:
    """Give a value without symbols: as it was in the run, or with these values for its unknowns."""
    if isinstance(value, Symbol):
        return value.value if known is None else filled(value.term, known)[1]
    if isinstance(value, dict):
        return {key: concrete(item, known) for key, item in value.items()}
    return [concrete(item, known) for item in value] if isinstance(value, list) else value


def distinct(paths: Iterable[Path]) -> list[Path]:
    """Keep one of each path, the simplest first."""

    def weight(path: Path) -> float:
        taken = sum(abs(c[2][1]) for c in path.conditions if c[0] == "is" and type(c[2][1]) is int)
        return float(path.steps + len(path.conditions) + 2 * len(path.kinds) + taken)

    kept = {(shown(p.arguments), repr(p.conditions), repr(p.kinds)): p for p in paths}
    return sorted(kept.values(), key=weight)
