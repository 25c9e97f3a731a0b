"""What goes into the sandbox, and what comes out."""

from dataclasses import dataclass
from typing import Literal, Self

from codeio.records import Function


@dataclass(frozen=True, slots=True)
class Program:
    code: str
    entry_point: str
    trusted: bool = False  # Whether it may run where the kernel cannot confine it.

    @classmethod
    def of(cls, function: Function) -> Self:
        return cls(function.code, function.entry_point, function.origin.trusted)


@dataclass(frozen=True, slots=True)
class Outcome:
    status: Literal["ok", "error", "timeout"]
    value: str = ""  # JSON text, if the status is "ok".
    detail: str = ""  # What went wrong otherwise, with no addresses or paths in it.
    nondeterminism: str = ""  # Why it may not come out the same again, such as "uses time.time".
