"""A data set for reasoning-gym. Importing this module registers it.

reasoning_gym.create_dataset("codeio_executed", level=2, size=1000, seed=0)
"""

import functools
import os
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from reasoning_gym.coaching import BaseCurriculum, ScalarAttributeDefinition
from reasoning_gym.dataset import ProceduralDataset
from reasoning_gym.factory import register_dataset

from codeio.config.load import checked
from codeio.core.ids import seeded
from codeio.core.records import Direction, Split
from codeio.environments import generated
from codeio.environments.rows import Choice, Row, true_answer
from codeio.environments.stored import stored_rows
from codeio.execution.grading import find_answer
from codeio.rewards import reward

NAME = "codeio_executed"  # `codeio` is reasoning-gym's own.
_GENERATED = 500  # As in its other data sets.
_BLOCKS_KEPT = 512  # A trainer reads in random order, and a block takes 0.3 MB.


@dataclass
class CodeIOConfig:
    """See docs/rewards.md. With no `source`, the questions are on generated programs."""

    source: str | os.PathLike[str] | None = None
    split: Split = "train"
    level: int | None = None
    direction: Direction | None = None
    sandbox: Mapping[str, Any] | None = None
    trusted: bool = False
    opens_thinking: bool = False
    seed: int | None = None
    size: int | None = None

    def choice(self) -> Choice:
        return checked(Choice, {name: getattr(self, name) for name in Choice.model_fields}, NAME)

    def validate(self) -> None:
        self.choice()


class CodeIODataset(ProceduralDataset):  # type: ignore[misc]
    """Each entry carries its own code, so that any instance can score it."""

    def __init__(self, config: CodeIOConfig) -> None:
        self._choice = config.choice()
        self._rows = list(stored_rows(config.source, self._choice)) if config.source else []
        size = (len(self._rows) or _GENERATED) if config.size is None else config.size
        super().__init__(config, config.seed, size)
        seeded(self.seed).shuffle(self._rows)

    def __getitem__(self, idx: int) -> dict[str, Any]:
        if self._rows:
            row = dict(self._rows[idx % len(self._rows)])
        else:
            number, place = divmod(idx, generated.BLOCK)
            row = dict(_block(self._choice.model_dump_json(), self.seed, number)[place])
        question = row.pop("prompt")[0]["content"]
        # To reasoning-gym, `difficulty` holds the settings of a curriculum.
        own = {"lines": row["difficulty"], "difficulty": {"level": row["level"]}}
        metadata = {"source_dataset": NAME, "source_index": idx} | row | own
        return {"question": question, "answer": true_answer(row), "metadata": metadata}

    def score_answer(self, answer: str | None, entry: dict[str, Any]) -> float:
        """Score a whole reply, or the text between its answer tags, where a bare value will do."""
        if not isinstance(answer, str):
            return 0.0
        row = entry["metadata"]
        if find_answer(answer, row["direction"]) is None:
            answer = f'{{"{row["direction"]}": {answer}}}'
        return reward.score(row, answer, vars(self.config))


class CodeIOCurriculum(BaseCurriculum):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__(CodeIOCurriculum.__name__, CodeIOConfig)
        levels = list(generated.LEVELS)
        self._define_attributes(
            ScalarAttributeDefinition(name="level", field_name="level", levels=levels)
        )


@functools.lru_cache(maxsize=_BLOCKS_KEPT)
def _block(choice: str, seed: int, number: int) -> list[Row]:
    return generated.block(Choice.model_validate_json(choice), seed, number)


register_dataset(NAME, CodeIODataset, CodeIOConfig, CodeIOCurriculum)
