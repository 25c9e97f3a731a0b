"""Which code leaves nothing behind outside its own module, so that its calls can share a fork.

This guards a function against its own earlier inputs. It is no defence against the code itself,
which shares a fork with no other and can return what it likes in any case. In doubt, it says no.
"""

import ast
import functools
import importlib
import sys
from collections.abc import Iterator
from types import ModuleType

from codeio.execution.grading.literals import parse

_STATELESS = {
    *("__future__", "abc", "bisect", "cmath", "collections", "collections.abc", "copy", "enum"),
    *("dataclasses", "fractions", "functools", "heapq", "itertools", "json", "math", "numpy"),
    *("numpy.linalg", "operator", "queue", "re", "statistics", "string", "typing"),
}
_BARRED = {
    # These turn an input into code, or into the name of anything in the process.
    *("eval", "exec", "getattr", "setattr", "delattr", "vars", "globals", "locals", "attrgetter"),
    *("methodcaller", "get_type_hints", "make_dataclass", "load", "gi_frame", "tb_frame"),
    # These change or show the state of the process.
    *("open", "input", "breakpoint", "help", "id", "hash", "register", "empty", "empty_like"),
    *("ndarray", "seterr", "seterrcall", "setbufsize", "set_printoptions"),
}
_HARMLESS = {"__init__", "__name__"}


@functools.lru_cache(maxsize=1024)
def is_pure(code: str) -> bool:
    if not (tree := parse(code.removeprefix("\ufeff"))):
        return False
    nodes = list(ast.walk(tree))
    names = {node.id for node in nodes if isinstance(node, ast.Name)}
    attributes = [  # Those of `self` are the code's own, and may be private.
        node
        for node in nodes
        if isinstance(node, ast.Attribute)
        and (getattr(node.value, "id", "") != "self" or node.attr.endswith("__"))
    ]
    members = {node.attr for node in attributes} | {n for n in names if n.startswith("__")}
    library: dict[str, object] = {}  # What each imported name stands for.
    for name, module, member in _imports(nodes, names):
        if module in _STATELESS:
            found = importlib.import_module(module)
            if not member or hasattr(found, member):  # After `import *`, most are not from it.
                library[name] = getattr(found, member) if member else found
                members.add(member)
        elif name in names or module not in sys.stdlib_module_names:
            return False
    if (names | members) & _BARRED or any(name.startswith("_") for name in members - _HARMLESS):
        return False
    reached = [*library.values(), *(_looked_up(node, library) for node in attributes)]
    if any(map(_holds_state, reached)):
        return False
    # What is neither called nor looked into may get another name, and cannot be followed.
    spent = {node.func for node in nodes if isinstance(node, ast.Call)}
    spent |= {node.value for node in nodes if isinstance(node, ast.Attribute)}
    changed = [node.value for node in attributes if not isinstance(node.ctx, ast.Load)]
    handed_on = [_looked_up(node, library) for node in nodes if node not in spent]
    return not any(_looked_up(node, library) is not None for node in changed) and not any(
        isinstance(value, ModuleType) or (changed and isinstance(value, type))
        for value in handed_on
    )


def _imports(nodes: list[ast.AST], names: set[str]) -> Iterator[tuple[str, str, str]]:
    """Give each name that an import binds, its module, and the member of that if it is one."""
    for node in nodes:
        if isinstance(node, ast.Import):
            for alias in node.names:
                top = alias.name.partition(".")[0]
                yield alias.asname or top, alias.name, ""
                yield from [] if alias.asname else [(top, top, "")]
        elif isinstance(node, ast.ImportFrom):
            for alias in node.names:
                bound = {alias.asname or alias.name: alias.name}
                for name, member in ({n: n for n in names} if alias.name == "*" else bound).items():
                    yield name, node.module or "", member


def _looked_up(node: ast.AST, library: dict[str, object]) -> object:
    """Give the library's object that `a` or `a.b.c` stands for, or None."""
    attributes = []
    while isinstance(node, ast.Attribute):
        attributes.append(node.attr)
        node = node.value
    value = library.get(node.id) if isinstance(node, ast.Name) else None
    for name in reversed(attributes):
        value = None if value is None else getattr(value, name, None)
    return value


def _holds_state(value: object) -> bool:
    if isinstance(value, ModuleType):
        return value.__name__ not in _STATELESS
    return isinstance(value, dict | list | set)
