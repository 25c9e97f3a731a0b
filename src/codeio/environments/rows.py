"""The columns of a question for rewards, and what every source of them has in common."""

import json
from collections.abc import Mapping
from typing import Any

from codeio.config.base import Section
from codeio.config.sources import Level
from codeio.core.records import DIRECTIONS, Direction, Question, Split
from codeio.rewards import reward

Row = dict[str, Any]
COLUMNS = {
    **dict.fromkeys(("id", "function_id", "kind"), "string"),
    **dict.fromkeys(("level", "difficulty"), "int64"),
    "pass_rate": "float64",
    **dict.fromkeys(("direction", "code", "entry_point"), "string"),
    **dict.fromkeys(("input", "output", "input_types"), "string"),
}


class Choice(Section):
    """Which questions are wanted, and how their code may be run."""

    split: Split = "train"
    level: Level | None = None
    direction: Direction | None = None
    sandbox: Mapping[str, Any] | None = None
    trusted: bool = False

    @property
    def directions(self) -> tuple[Direction, ...]:
        return (self.direction,) if self.direction else DIRECTIONS


def row_of(question: Question, prompt: str, **known: Any) -> Row:
    """Give the row. An input is held to its types, so the prompt for one ends with them."""
    row: Row = reward.row(question, prompt) | {"pass_rate": None} | known
    if question.direction == "input" and (types := json.loads(row["input_types"])):
        listed = ", ".join(f"{name}: {kind}" for name, kind in types.items())
        row["prompt"][0]["content"] += f"\nThe arguments' types are {listed}."
    return row


def true_answer(row: Mapping[str, Any]) -> str:
    """Give the stored answer, in the form that is asked for."""
    return f'{{"{row["direction"]}": {row[row["direction"]]}}}'
