"""The tricks: rules that answer a question without following its code.

A trick knows the given side and the types of the other. It gives a constant, a literal from the
code, the answer to another question on the function, or what one built-in step makes of the given
side. Each function here gives the answers of those tricks that apply, under the tricks' names.
"""

import ast
import functools
import math
import operator
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from codeio.core import codec
from codeio.core.records import Pair, Question
from codeio.execution.grading import input_types, over_limit
from codeio.execution.grading.literals import parse
from codeio.execution.grading.pairs import MAX_ITEMS
from codeio.execution.grading.signatures import accepts
from codeio.execution.sandbox import Program

EMPTY = "empty values"
_NOT_APPLICABLE = (TypeError, ValueError, LookupError, ArithmeticError, AttributeError)
_PLACES = {"first": 0, "second": 1, "last": -1}


def _like(value: Any, items: Any) -> Any:
    return "".join(items) if isinstance(value, str) else list(items)


def _below(limit: int, number: Any) -> int:
    """Refuse a number that would give a huge value, on which code can run for a long time."""
    if type(number) is not int or not 0 <= number < limit:
        raise ValueError
    return number


def _count(number: Any) -> int:
    return _below(MAX_ITEMS, number)


_ON_NUMBERS: dict[str, Callable[[Any], Any]] = {
    "{} plus 1": lambda n: n + 1,
    "{} minus 1": lambda n: n - 1,
    "{} negated": operator.neg,
    "the size of {}": abs,
    "twice {}": lambda n: n * 2,
    "half of {}": lambda n: n // 2,
    "the square of {}": lambda n: _below(100, n) ** 2,
    "the root of {}": math.isqrt,
    "2 to the power of {}": lambda n: 2 ** _below(13, n),
    "2 to the power of {}, minus 1": lambda n: 2 ** _below(13, n) - 1,
    "{} as text": str,
    "the numbers below {}": lambda n: list(range(_count(n))),
    "the numbers from 1 to {}": lambda n: list(range(1, _count(n) + 1)),
    "as many zeros as {}": lambda n: [0] * _count(n),
    "as many ones as {}": lambda n: [1] * _count(n),
    "one letter as many times as {}": lambda n: "a" * _count(n),
    "as many letters as {}": lambda n: "abcdefghijklmnopqrst"[: _count(n)],
    "0 and {}": lambda n: [0, n],
}
_ON_COLLECTIONS: dict[str, Callable[[Any], Any]] = {
    "the length of {}": len,
    "the last index of {}": lambda v: len(v) - 1,
    "the first item of {}": lambda v: v[0],
    "the middle item of {}": lambda v: v[len(v) // 2],
    "the last item of {}": lambda v: v[-1],
    "the least item of {}": min,
    "the greatest item of {}": max,
    "the sum of {}": sum,
    "{} sorted": lambda v: _like(v, sorted(v)),
    "{} sorted downwards": lambda v: _like(v, sorted(v, reverse=True)),
    "{} reversed": lambda v: v[::-1],
    "{} without repeats": lambda v: _like(v, dict.fromkeys(v)),
    "{} without its first item": lambda v: v[1:],
    "{} without its last item": lambda v: v[:-1],
    "the items of {}": lambda v: list(v.values() if isinstance(v, dict) else v),
    "{} joined": "".join,
    "{} joined by spaces": " ".join,
    "the words of {}": str.split,
    "{} in lower case": str.lower,
    "{} in upper case": str.upper,
    "{} stripped": str.strip,
    "{} as a number": int,
}
_ON_ANYTHING: dict[str, Callable[[Any], Any]] = {
    "a copy of {}": lambda v: v,
    "{} in a list": lambda v: [v],
    "{} in a list of lists": lambda v: [[v]],
    "{} twice in a list": lambda v: [v, v],
}
_ON_ARGUMENTS: dict[str, Callable[[Any], Any]] = {
    "the sum of the arguments": lambda values: functools.reduce(operator.add, values),
    "the difference of the arguments": lambda values: functools.reduce(operator.sub, values),
    "the product of the arguments": lambda values: math.prod(map(operator.pos, values)),
    "the least argument": min,
    "the greatest argument": max,
}
_PLAIN: tuple[Any, ...] = (True, *range(-1, 11), "a", [0], [1], [[]], [1, 2], [1, 2, 3])
_CONSTANTS = {f"the constant {codec.encode(value)}": value for value in _PLAIN}


class _Filler(NamedTuple):
    """A plain value of every type."""

    number: int
    text: str
    items: tuple[int, ...]

    def like(self, example: Any) -> Any:
        if not isinstance(example, list | dict):
            plain = {bool: self.number > 0, int: self.number, float: self.number, str: self.text}
            return plain.get(type(example))
        inner = next(iter(example.values() if isinstance(example, dict) else example), 0)
        items = [_Filler(n, "abc"[n % 3 - 1], self.items).like(inner) for n in self.items]
        return items if isinstance(example, list) else dict(zip("abc", items, strict=False))


_FILLERS = {
    EMPTY: _Filler(0, "", ()),
    "ones": _Filler(1, "a", (1,)),
    "twos": _Filler(2, "ab", (1, 2)),
    "zeros": _Filler(0, "0", (0,)),
    "minus ones": _Filler(-1, "1", (-1,)),
    "threes": _Filler(3, "abc", (1, 2, 3)),
    "fours": _Filler(4, "aa", (1, 1)),
    "fives": _Filler(5, "hello", (3, 1, 2)),
    "sixes": _Filler(6, "b", (2, 2, 2)),
    "sevens": _Filler(7, "A", (3, 2, 1)),
    "eights": _Filler(8, "aba", (0, 0)),
    "nines": _Filler(9, "a b", (9, 5)),
    "tens": _Filler(10, "hello world", (1, 2, 3, 4, 5)),
    "hundreds": _Filler(100, "123", (100,)),
}
_BESIDE = (EMPTY, "ones", "twos", "fives", "minus ones")  # For the arguments that are left.


def answers(question: Question) -> dict[str, Any]:
    """Give each trick's answer to a question, the plainest tricks first."""
    function, pair = question.function, question.pair
    arguments, output = codec.decode(pair.input), codec.decode(pair.output)
    if question.direction == "output":
        found = outputs(list(arguments.values()), output, function.code)
    else:
        takes = functools.partial(accepts, Program.of(function), input_types(function))
        found = inputs(arguments, output, takes)
    for name, other in _other_pairs(function.pairs, pair):
        found[name] = codec.decode(other.output if question.direction == "output" else other.input)
    return found


def outputs(arguments: Sequence[Any], example: Any, code: str = "") -> dict[str, Any]:
    """Give the tricks' outputs for these arguments. Only the type of `example` is read."""
    kind = _kind(example)
    made: dict[str, list[Any]] = {}
    for argument in arguments:
        for step, value in _steps(argument):
            if _kind(value) is kind:
                made.setdefault(step, []).append(value)
    found = {EMPTY: kind()}
    found["a copy of an argument, or else an empty value"] = made.get("a copy of {}", [kind()])[0]
    found |= {name: value for name, value in _CONSTANTS.items() if _kind(value) is kind}
    for step, values in made.items():
        found |= {step.format(f"the {place} argument"): v for place, v in _by_place(values)}
    if len(alike := made.get("a copy of {}", [])) > 1:
        found |= _applied(_ON_ARGUMENTS, alike)
    literals = [value for value in _literals(code) if _kind(value) is kind]
    return found | {f"the {place} literal in the code": v for place, v in _by_place(literals)}


def inputs(
    example: Mapping[str, Any], output: Any, takes: Callable[[str, Any], bool]
) -> dict[str, Any]:
    """Give the tricks' inputs for this output. Only the names and types in `example` are read.

    `takes` says whether a parameter may have a value.
    """
    found = {
        name: {parameter: filler.like(value) for parameter, value in example.items()}
        for name, filler in _FILLERS.items()
    }
    made: dict[str, dict[str, Any]] = {}
    for step, value in _steps(output):
        if fitting := [name for name in example if takes(name, value)]:
            what = step.format("the output")
            made |= {f"{what} as the {p} argument": {n: value} for p, n in _by_place(fitting)}
            made[f"{what} as every argument"] = dict.fromkeys(fitting, value)
    if isinstance(output, list) and len(output) == len(example):
        made["the output's items as the arguments"] = dict(zip(example, output, strict=True))
    if sizes := made.get("the length of the output as every argument"):
        copies = made.get("a copy of the output as every argument", {})
        made["the output and its length, wherever each fits"] = sizes | copies
    # Where the output fits nowhere, a policy still answers, and these chances add up.
    for place in ("the first", "every"):
        copy, wrapped = (
            made.get(f"{what} as {place} argument")
            for what in ("a copy of the output", "the output in a list")
        )
        made[f"the output as {place} argument if it fits"] = copy or {}
        made[f"the output, bare or in a list, as {place} argument if it fits"] = (
            copy or wrapped or {}
        )
    for name, some in made.items():
        found |= {f"{name}, beside {rest}": found[rest] | some for rest in _BESIDE}
    return found


def _other_pairs(pairs: Sequence[Pair], pair: Pair) -> Iterator[tuple[str, Pair]]:
    if others := [other for other in pairs if other.input != pair.input]:
        counts = Counter(other.output for other in others)
        yield "the commonest answer on the function", max(others, key=lambda p: counts[p.output])
        yield from (
            (f"the {place} other answer on the function", p) for place, p in _by_place(others)
        )


def _steps(value: Any) -> Iterator[tuple[str, Any]]:
    """Give what each step that applies makes of the value."""
    yield from _applied(_ON_ANYTHING, value).items()
    if not over_limit(value):
        steps = _ON_NUMBERS if _kind(value) is int else _ON_COLLECTIONS
        yield from _applied(steps, value).items()


def _applied(steps: Mapping[str, Callable[[Any], Any]], value: Any) -> dict[str, Any]:
    made = {}
    for name, step in steps.items():
        try:
            made[name] = step(value)
        except _NOT_APPLICABLE:
            continue
    return made


def _by_place(values: Sequence[Any]) -> list[tuple[str, Any]]:
    return [(name, values[i]) for name, i in _PLACES.items() if -len(values) <= i < len(values)]


def _kind(value: Any) -> type:
    """Give the type, where all numbers are one type, as they are to the grader."""
    return int if type(value) is float else type(value)


@functools.lru_cache(maxsize=256)
def _literals(code: str) -> list[Any]:
    tree = parse(code.removeprefix("\ufeff"))
    nodes = [node for node in ast.walk(tree) if isinstance(node, ast.Constant)] if tree else []
    return [node.value for node in sorted(nodes, key=lambda node: (node.lineno, node.col_offset))]
