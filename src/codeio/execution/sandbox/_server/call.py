"""What a fork does with a request."""

from __future__ import annotations

import gc
import json
import sys
from marshal import dumps, loads
from os import write
from types import CodeType, ModuleType

from .watch import PROGRAM, used

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_LONGEST_DETAIL = 2000


def _refuse(value: object) -> None:
    raise TypeError(f"a value of type {type(value).__name__} is not plain data")


# Made beforehand: it is quicker, and code that changes the json module does not change it.
_encoder: Any = json.encoder
_encode = _encoder.c_make_encoder(
    None, _refuse, _encoder.encode_basestring, None, ": ", ", ", False, False, True
)
_allow_digits = getattr(sys, "set_int_max_str_digits", lambda _: None)
_module = sys.modules["program"] = ModuleType("program")
_blank = dict(vars(_module))


def answer(request: bytes, output: int, stays: bool) -> None:
    """Compile some source, or call a function in it, and write what came of that."""
    token, code, entry_point, arguments = loads(request)
    try:
        kind, text = _compile(code) if entry_point is None else _call(code, entry_point, arguments)
    except BaseException as error:
        kind, text = "error", f"{type(error).__name__}: {_message(error)}".removesuffix(": ")
    if stays:  # What the call made must not count against the next one's memory or time.
        del arguments
        vars(_module).clear()
        vars(_module).update(_blank)
        gc.collect()
    # The token sets the reply apart from whatever the code printed.
    reply = f"{token}{kind}\n{used[0] if used else ''}\n{text}{token}"
    data = reply.encode("utf-8", "surrogatepass")
    while data:
        data = data[write(output, data) :]


def _call(code: bytes | str, entry_point: str, arguments: dict[str, Any]) -> tuple[str, str]:
    names = _module.__dict__
    exec(loads(code) if isinstance(code, bytes) else _compiled(code), names)
    if entry_point not in names:
        raise NameError(f"the code does not define {entry_point!r}")
    positional = _take_positional(names[entry_point], arguments)
    result = names[entry_point](*positional, **arguments)
    _allow_digits(100_000)
    try:
        return "ok", "".join(_encode(result, 0))
    except (TypeError, ValueError) as error:
        return "unplain", _message(error)
    except RecursionError:
        return "unplain", "the value holds itself, or is nested too deep"


def _take_positional(function: Any, arguments: dict[str, Any]) -> list[Any]:
    """Take those values out of the arguments that the function accepts by position only."""
    inner = function
    while "__wrapped__" in getattr(inner, "__dict__", ()):
        inner = inner.__wrapped__
    code = getattr(inner, "__code__", None)
    if code is None or not code.co_posonlyargcount:
        return []
    import inspect  # Slow, and seldom needed.

    values = []
    for name, parameter in inspect.signature(function).parameters.items():
        if parameter.kind == parameter.POSITIONAL_ONLY:
            values.append(arguments.pop(name, parameter.default))
            if values[-1] is parameter.empty:
                raise TypeError(f"the argument {name!r} is missing")
    return values


def _compiled(source: str) -> CodeType:
    return compile(source.removeprefix("\ufeff"), PROGRAM, "exec", dont_inherit=True)


def _compile(source: str) -> tuple[str, str]:
    code = _compiled(source)
    return "ok", dumps(code).hex() if _survives_marshal(code) else ""


def _survives_marshal(code: CodeType) -> bool:
    """A set of numbers in the source can come back from marshal in another order."""
    for constant in code.co_consts:
        if isinstance(constant, CodeType) and not _survives_marshal(constant):
            return False
        if isinstance(constant, frozenset) and not all(isinstance(c, str) for c in constant):
            return False
    return True


def _message(error: BaseException) -> str:
    try:
        return str(error)[:_LONGEST_DETAIL]
    except BaseException:
        return ""
