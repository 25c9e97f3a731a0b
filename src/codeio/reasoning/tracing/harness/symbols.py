"""Numbers and strings that stand for unknowns. Running code on them gives a formula for its result.

Each has a real value, which steers the run, and a term. Whatever the code learns about one is noted
as a condition, so the formula holds for every input that meets the conditions. They are no
subclasses of `int` and `str`, so that nothing can use their values unnoticed.
"""

from __future__ import annotations

import collections
import copy
import heapq
import itertools
import types
from typing import Any

from .terms import FUNCTIONS, OPERATORS, Term, const, make, negated

noted: list[Term] = []  # The conditions of the run in progress.
hashed: list[Any] = []
tables: dict[int, Any] = {}  # Its sets and dictionaries.
keys: set[Any] = set()  # The constants that those held, once an unknown was hashed.
_CONTAINERS = (list, dict, set, tuple, collections.deque)
# These only move values about, or look at them through their operators.
_STRUCTURAL = (
    *(list, tuple, set, frozenset, dict, sorted, reversed, enumerate, zip, map, filter, iter, next),
    *(min, max, sum, any, all, range, divmod, pow, bool, isinstance, len, copy.copy, copy.deepcopy),
)
_MOVING_MODULES = ("traced", "collections", "itertools", heapq.heappush.__module__)
_MIRRORED = {"==": "==", "!=": "!=", "<": ">", ">": "<", "<=": ">=", ">=": "<="}
_TESTS = ("isalpha", "isdigit", "isalnum", "isupper", "islower", "isspace", "isnumeric")


def note(term: Term, truth: bool) -> bool:
    if term[0] != "const":
        term = term if truth else negated(term)
        is_backwards = term[0] in _MIRRORED and term[1][0] == "const"
        noted.append((_MIRRORED[term[0]], term[2], term[1]) if is_backwards else term)
    return truth


def split(value: Any) -> tuple[Any, Term]:
    return (value.value, value.term) if isinstance(value, Symbol) else (value, const(value))


def fixed(value: Any) -> Any:
    """Give the real value, on the condition that the unknowns in it are what they are now."""
    if isinstance(value, Symbol):
        note(("is", value.term, const(value.value)), True)
        return value.value
    if type(value) in (list, tuple, set):
        return type(value)(map(fixed, value))
    return {fixed(k): fixed(v) for k, v in value.items()} if type(value) is dict else value


def _applied(name: str, function: Any, *operands: Any) -> Any:
    values, terms = zip(*map(split, operands))  # noqa: B905 (it may be Python 3.9)
    try:
        value, term = function(*values), make(name, *terms)
    except Exception:
        fixed(operands)  # The code may catch this, and other values may not raise it.
        raise
    if isinstance(value, bool):
        return note(term, value)
    if term[0] == "const":
        return value
    return Text([(value, term, name == "chr")]) if type(value) is str else Number(value, term)


class Symbol:
    value: Any
    term: Term
    __class__ = property(lambda self: type(self.value))

    def __hash__(self) -> int:
        for other in hashed:  # A set or a dictionary would not compare two that differ.
            if other.term != self.term and type(other) is type(self):
                self.__eq__(other)
        hashed.append(self)
        watched(None)
        return hash(self.value)

    def __deepcopy__(self, _: object) -> Symbol:
        return self

    def __format__(self, form: str) -> str:
        return format(fixed(self), form)

    def __repr__(self) -> str:
        return repr(fixed(self))

    def __str__(self) -> str:
        return str(fixed(self))


class Number(Symbol):
    def __init__(self, value: Any, term: Term) -> None:
        self.value, self.term = value, term

    def __bool__(self) -> bool:
        return note(("!=", self.term, const(0)), self.value != 0)

    def __index__(self) -> Any:
        return fixed(self).__index__()

    def __neg__(self) -> Any:
        return _applied("neg", lambda value: -value, self)

    def __invert__(self) -> Any:
        return _applied("~", lambda value: ~value, self)

    def __divmod__(self, other: Any) -> Any:
        return _operator("//")(self, other), _operator("%")(self, other)


def _operator(sign: str, reflected: bool = False) -> Any:
    def method(self: Any, other: Any) -> Any:
        if not isinstance(other, str if type(self) is Text else (int, float)):
            return NotImplemented
        return _applied(sign, OPERATORS[sign][0], *((other, self) if reflected else (self, other)))

    return method


class Text(Symbol):
    """A string in pieces. Each is its real text, its term, and whether it is one character."""

    def __init__(self, pieces: list[tuple[str, Term, bool]]) -> None:
        self.pieces, self.value = pieces, "".join(piece[0] for piece in pieces)
        terms: list[Term] = []
        for _, term, _ in pieces:
            is_run = terms and terms[-1][0] == term[0] == "const"
            terms.append(make("+", terms.pop(), term) if is_run else term)
        self.term = terms[0]
        for term in terms[1:]:
            self.term = ("+", self.term, term)

    __hash__ = Symbol.__hash__

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, str):
            return False
        ours, theirs = self.pieces, _pieces(other)
        if not all(piece[2] for piece in ours + theirs):
            return bool(_operator("==")(self, other))
        pairs = zip(ours, theirs)  # noqa: B905
        return len(ours) == len(theirs) and all(
            note(make("==", a[1], b[1]), a[0] == b[0]) for a, b in pairs
        )

    def __ne__(self, other: object) -> bool:
        return not self == other

    def __bool__(self) -> bool:
        return any(piece[2] for piece in self.pieces) or self != ""

    def __len__(self) -> int:
        return len(self._characters())

    def __iter__(self) -> Any:
        return (_joined([piece]) for piece in self._characters())

    def __getitem__(self, index: Any) -> Any:
        pieces = self._characters()[index]
        return _joined(pieces if isinstance(index, slice) else [pieces])

    def __add__(self, other: Any) -> Any:
        return _joined(self.pieces + _pieces(other))

    def __radd__(self, other: Any) -> Any:
        return _joined(_pieces(other) + self.pieces)

    def __mul__(self, times: Any) -> Any:
        return _joined(self.pieces * times)

    __rmul__ = __mul__

    def __getattr__(self, name: str) -> Any:
        if name in _TESTS or name in ("startswith", "endswith"):
            return lambda *given: _applied(f".{name}", getattr(str, name), self, *given)
        if name in ("lower", "upper"):
            changed = [
                (getattr(t, name)(), make(f".{name}", term), one) for t, term, one in self.pieces
            ]
            return lambda: Text(changed)
        if name in ("strip", "lstrip", "rstrip", "replace", "title", "capitalize", "swapcase"):
            return lambda *given: _applied(f".{name}", getattr(str, name), self, *given)
        getattr(str, name)
        return lambda *given: getattr(fixed(self), name)(*fixed(given))

    def join(self, parts: Any) -> Any:
        return joined(self, parts)

    def split(self, separator: Any = None) -> list[Any]:
        parts: list[list[Any]] = [[]]
        for piece in self.pieces:
            text, term, _ = piece
            if term[0] == "const" and (text.isspace() if separator is None else text == separator):
                parts.append([])
                continue
            is_apart = (
                make(".isalnum", term)
                if separator is None
                else make("not in", const(separator), term)
            )
            if term[0] != "const" and not note(
                is_apart, text.isalnum() if separator is None else separator not in text
            ):
                return list(fixed(self).split(separator))
            parts[-1].append(piece)
        if separator is not None and len(separator) != 1:
            return list(fixed(self).split(separator))
        return [_joined(part) for part in parts if part or separator is not None]

    def _characters(self) -> list[tuple[str, Term, bool]]:
        return self.pieces if all(piece[2] for piece in self.pieces) else _pieces(fixed(self))


def _pieces(text: Any) -> list[tuple[str, Term, bool]]:
    if type(text) is Text:
        return list(text.pieces)
    return [(c, const(c), True) for c in str.__str__(text)]


def _joined(pieces: list[tuple[str, Term, bool]]) -> Any:
    is_plain = all(piece[1][0] == "const" for piece in pieces)
    return "".join(piece[0] for piece in pieces) if is_plain else Text(pieces)


def joined(separator: Any, parts: Any) -> Any:
    between = itertools.chain.from_iterable((separator, part) for part in parts)
    return _joined([piece for part in list(between)[1:] for piece in _pieces(part)])


_ARITHMETIC = {"add": "+", "sub": "-", "mul": "*", "truediv": "/", "floordiv": "//", "mod": "%"}
_ARITHMETIC |= {"pow": "**", "and": "&", "or": "|", "xor": "^", "lshift": "<<", "rshift": ">>"}
for _name, _sign in _ARITHMETIC.items():
    setattr(Number, f"__{_name}__", _operator(_sign))
    setattr(Number, f"__r{_name}__", _operator(_sign, reflected=True))
for _name, _sign in {"lt": "<", "le": "<=", "gt": ">", "ge": ">=", "eq": "==", "ne": "!="}.items():
    for _kind in (Number,) if _name in ("eq", "ne") else (Number, Text):
        setattr(_kind, f"__{_name}__", _operator(_sign))


def watched(value: Any) -> Any:
    """Pass a value through. A constant's hash cannot be seen, so look at the keys of each table."""
    if isinstance(value, (set, frozenset, dict)):
        tables[id(value)] = value
    found = [key for table in tables.values() for key in table] if hashed else []
    for key in found:
        if type(key) in (tuple, frozenset):
            found += key
        elif type(key) in (int, float, bool, str):
            keys.add(key)
    return value


def begin() -> None:
    for record in (noted, hashed, tables, keys):
        record.clear()


def conditions_met() -> list[Term]:
    """Give the run's conditions, with whether each hashed unknown is a key that it may have met."""
    watched(None)
    for symbol in hashed:
        alike = sorted(key for key in keys if isinstance(key, str) == isinstance(symbol, str))
        contains(symbol, [symbol.value] if symbol.value in alike else alike)
    return list(dict.fromkeys(noted))


def contains(item: Any, container: Any) -> bool:
    if isinstance(container, (str, range)):
        if isinstance(item, Symbol) or isinstance(container, Symbol):
            return bool(_applied("in", OPERATORS["in"][0], item, container))
    elif isinstance(container, (set, frozenset, dict, list, tuple)):
        plain = [each for each in container if type(each) in (int, str)]
        if isinstance(item, Symbol) and len(plain) == len(container) > 1:
            return bool(_applied("in", OPERATORS["in"][0], item, tuple(sorted(plain, key=repr))))
        return any(each == item for each in container)
    return item in container


def call(function: Any, /, *given: Any, **named: Any) -> Any:
    """Call a function on what may be symbols. One that cannot take them gets their real values."""
    name, owner = getattr(function, "__name__", ""), getattr(function, "__self__", None)
    first = given[0] if given else None
    if isinstance(first, Symbol) and not named:
        is_length = function is len and all(piece[2] for piece in getattr(first, "pieces", ()))
        if function is type:
            return type(first.value)
        if function is type(first.value) and len(given) == 1:
            return first
        if FUNCTIONS.get(name) is function and not is_length:
            return _applied(name, function, *given)
        if function is pow and len(given) == 3 and given[1] >= 0:
            return first ** given[1] % given[2]
    if type(owner) is str and name == "join":
        return joined(owner, first)
    if isinstance(owner, dict) and name in ("get", "pop", "setdefault"):
        contains(first, owner)
    if function is map and len(given) == 2:
        return (call(first, item) for item in given[1])
    if function in (list, tuple) and type(first) is set and len(first) > 1:
        return function(fixed(first))  # Other values may come in another order.
    is_python = isinstance(function, (types.FunctionType, types.MethodType))
    is_python |= hasattr(function, "cache_info")
    moves = isinstance(owner, _CONTAINERS) or any(function is known for known in _STRUCTURAL)
    if is_python or moves or getattr(function, "__module__", None) in _MOVING_MODULES:
        return function(*given, **named)
    return function(*fixed(given), **fixed(named))
