"""A pair that a file claims to be true, and what running its code says of it."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from codeio.core import codec
from codeio.core.errors import CodeIOError
from codeio.execution.grading.compare import same
from codeio.execution.grading.grader import quote
from codeio.execution.grading.verdict_files import Row, require
from codeio.execution.sandbox import Outcome, Program


class Claim(NamedTuple):
    program: Program
    input: str | None  # JSON text; None if the row has none.
    outputs: tuple[Any, ...]  # Each value that the row's output may stand for.

    def confirmed(self, outcome: Outcome) -> list[Any]:
        """Give those outputs that a call on its input has returned."""
        if outcome.status != "ok":
            return []
        return [output for output in self.outputs if same(output, codec.decode(outcome.value))]

    def fault(self, outcome: Outcome) -> str:
        if outcome.status != "ok":
            return outcome.detail
        return f"returns {quote(outcome.value)}, not {quote(codec.encode(self.outputs[0]))}"


def of_function(row: Any, where: str, trusted: bool) -> Iterator[Claim]:
    """Read the pairs of a function in the authors' format."""
    require(row, {"refcode": str, "funcname": str, "ios": list}, where)
    program = Program(row["refcode"], row["funcname"], trusted)
    for number, pair in enumerate(row["ios"]):
        require(pair, {"input": object, "output": object}, f"{where}, pair {number}")
        yield Claim(program, codec.encode(pair["input"]), (pair["output"],))


def of_question(row: Row, where: str, trusted: bool) -> Claim:
    """Read a row with one pair, whose sides are values or, as codeio writes them, JSON text."""
    require(row, {"code": str, "entry_point": str, "output": object}, where)
    program = Program(row["code"], row["entry_point"], trusted)
    given, output = row.get("input"), row["output"]
    as_text = _decoded(output)
    if not given and isinstance(row.get("prompt"), list) and as_text:
        return Claim(program, None, as_text)  # A row for rewards needs no input.
    if given is None and as_text:
        raise CodeIOError(
            f"{where}: 'output' may be a string or JSON text, and there is no 'input' to tell by."
        )
    arguments = given if given is None or _decoded(given) else codec.encode(given)
    return Claim(program, arguments, (output, *as_text))


def _decoded(value: Any) -> tuple[Any, ...]:
    """Give what this JSON text holds, alone in a tuple; or nothing, if it is no such text."""
    try:
        return (codec.decode(value),) if isinstance(value, str) else ()
    except ValueError:
        return ()
