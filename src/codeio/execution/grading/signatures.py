"""The types that a function was written for, to which a predicted input is held.

A type is written as an annotation, such as `list[int | None]`.
"""

import ast
import functools
from collections.abc import Mapping
from typing import Any

from codeio.core import codec
from codeio.core.records import Function
from codeio.execution.grading.literals import parse
from codeio.execution.grading.pairs import over_limit
from codeio.execution.sandbox import Program

_SCALARS = {"bool": (bool,), "int": (int,), "float": (int, float), "str": (str,)}
_DEEPEST = 4  # Below this, containers may hold anything.


def input_types(function: Function) -> str:
    """Give the type that each parameter has in the function's pairs, as a JSON object."""
    values: dict[str, list[Any]] = {}
    for pair in function.pairs:
        for name, value in codec.decode(pair.input).items():
            values.setdefault(name, []).append(value)
    # A parameter that is always None shows nothing of what else it may be.
    return codec.encode({n: kind for n, some in values.items() if (kind := _of(some)) != "None"})


def refusal(program: Program, types: str, arguments: Mapping[str, Any]) -> str:
    """Say why these arguments are no input for the program, or give "" if they are one."""
    for name, value in arguments.items():
        if not accepts(program, types, name, value):
            return f"`{name}` has a type that the function was not written for"
    return (limit := over_limit(arguments)) and f"it is too large, with {limit}"


def accepts(program: Program, types: str, name: str, value: Any) -> bool:
    """Whether the value has the parameter's type in `types`, or the one that the code declares."""
    seen, declared = _seen(types).get(name), _declared(program).get(name)
    if seen is None:
        return declared is None or _fits(declared, value, unknown=True)
    return _fits(seen, value, unknown=True) or (
        declared is not None and _fits(declared, value, unknown=False)
    )


def _of(values: list[Any], depth: int = 0) -> str:
    names = []
    for kind in (bool, int, float, str, list, dict):
        some: list[Any] = [value for value in values if type(value) is kind]
        if some:
            names.append(kind.__name__)
            if kind in (list, dict) and depth < _DEEPEST and any(some):
                items = [item for v in some for item in (v.values() if kind is dict else v)]
                names[-1] += f"[{'str, ' * (kind is dict)}{_of(items, depth + 1)}]"
    return " | ".join(names + ["None"] * (None in values))


@functools.lru_cache(maxsize=256)
def _seen(types: str) -> dict[str, ast.expr]:
    texts = codec.decode(types or "{}")
    return {name: ast.parse(text, mode="eval").body for name, text in texts.items()}


@functools.lru_cache(maxsize=256)
def _declared(program: Program) -> dict[str, ast.expr]:
    tree = parse(program.code.removeprefix("\ufeff"))
    for node in reversed(tree.body if tree else []):
        if isinstance(node, ast.FunctionDef) and node.name == program.entry_point:
            every = (*node.args.posonlyargs, *node.args.args, *node.args.kwonlyargs)
            return {each.arg: each.annotation for each in every if each.annotation}
    return {}


def _fits(kind: ast.expr, value: Any, unknown: bool) -> bool:
    """Whether the value has this type. `unknown` is the answer where the type does not say."""
    match kind:
        case ast.Constant(None):
            return value is None
        case ast.BinOp(left, ast.BitOr(), right):
            return _fits(left, value, unknown) or _fits(right, value, unknown)
        case ast.Name(name):
            parts = []
        case ast.Subscript(ast.Name(name), inner):
            parts = inner.elts if isinstance(inner, ast.Tuple) else [inner]
        case _:
            return unknown
    if name in _SCALARS:
        return type(value) in _SCALARS[name]
    if name in ("Optional", "Union") and parts:
        is_absent = name == "Optional" and value is None
        return is_absent or any(_fits(part, value, unknown) for part in parts)
    if name in ("list", "List") and isinstance(value, list | tuple):
        items = value
    elif name in ("dict", "Dict") and isinstance(value, dict):
        items = list(value.values())
    else:
        return unknown and name.lower() not in ("list", "dict")
    return all(_fits(parts[-1], item, unknown) if parts else unknown for item in items)
