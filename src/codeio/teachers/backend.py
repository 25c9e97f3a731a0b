"""What a back end has to do."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

from codeio.teachers.replies import Request


@dataclass(frozen=True, slots=True)
class Call:
    key: str  # It finds the reply in the journal, and seeds its sampling in process.
    label: str  # What it is asked for, such as "revise, turn 2".
    request: Request
    max_tokens: int


@dataclass(frozen=True, slots=True)
class Ended:
    """A call is over. Unless one of the two is set, its reply is in the journal."""

    call: Call
    too_long: bool = False
    failure: str = ""


# Journals raw replies, with the seconds that they took. A back end calls it as soon as it has them.
Keep = Callable[[Sequence[tuple[Call, Any]], float], None]


class Backend(Protocol):
    def submit(self, call: Call) -> None: ...

    def collect(self) -> list[Ended]:
        """Work or wait for a while. Raises CodeIOError if no more can be asked."""

    def close(self) -> None: ...
