"""Runs inside the sandbox, sent there as source: calls a function on many inputs."""

from __future__ import annotations

import json
import signal
import sys
from types import CodeType, ModuleType

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

_MOST_LINES = 5000  # Lines, unlike seconds, give the same result on every machine.
_LIGHT_LOAD_LINES = 300  # Code that loads within this is loaded anew for each input.
_SECONDS = 0.25  # For work inside one line.
_MOST_SECONDS = 3.0  # For all the inputs.
_LONGEST_VALUE = 100_000


class Overrun(BaseException):
    """Too many lines, or too much CPU time."""


def outputs(code: str, entry_point: str, inputs: list[str]) -> list[str]:
    """Give the output for each input as JSON text, or "" where there is none."""
    signal.signal(signal.SIGVTALRM, _stop)
    compiled = compile(code.lstrip("\ufeff"), "<code>", "exec", dont_inherit=True)
    names = _loaded(compiled)
    # No handler runs inside `sum(range(10**12))`. This signal has none, and ends the process.
    signal.setitimer(signal.ITIMER_PROF, _MOST_SECONDS)
    is_light = bool(_within(_LIGHT_LOAD_LINES, _loaded, compiled))
    found = []
    for given in inputs:
        function = (_loaded(compiled) if is_light else names)[entry_point]
        result = _within(_MOST_LINES, _call, function, json.loads(given))
        try:
            text = json.dumps(result[0]) if result else ""
        except (TypeError, ValueError, RecursionError, MemoryError):
            text = ""
        found.append(text if len(text) <= _LONGEST_VALUE else "")
    return found


def _loaded(code: CodeType) -> dict[str, Any]:
    module = sys.modules["foreign"] = ModuleType("foreign")
    exec(code, module.__dict__)
    return module.__dict__


def _call(function: Any, arguments: dict[str, Any]) -> list[Any]:
    code = getattr(function, "__code__", None)
    by_place = code.co_varnames[: code.co_posonlyargcount] if code else ()
    values = [arguments.pop(name) for name in by_place if name in arguments]
    return [function(*values, **arguments)]


def _stop(*_: object) -> None:
    raise Overrun


def _within(lines: int, function: Callable[..., Any], *arguments: Any) -> Any:
    """Give the function's result, or None if it fails or runs more lines than these."""

    def count(*_: object) -> Any:
        nonlocal lines
        lines -= 1
        if lines < 0:
            raise Overrun
        return count

    signal.setitimer(signal.ITIMER_VIRTUAL, _SECONDS, _SECONDS)
    sys.settrace(count)
    try:
        return function(*arguments)
    except BaseException:
        return None
    finally:
        sys.settrace(None)
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
