"""A finished evaluation in its folder: `scores.json`, and every prediction in Parquet."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Literal, Self

from pydantic import TypeAdapter, ValidationError

from codeio.core import parquet
from codeio.core.errors import CodeIOError
from codeio.core.files import write_json
from codeio.core.records import Kind
from codeio.evaluation.likelihood.measures import Measure, Reading
from codeio.evaluation.predictions import Prediction
from codeio.evaluation.scores import Items, Score

SCORES = "scores.json"
PREDICTIONS = "predictions"  # A folder, with a file for each model.
READINGS = "readings"  # The same, for what the measures were made from.
HELD_OUT = "codeio"  # The benchmark made of the project's own held-out functions.
# Each kind of code is a benchmark of its own, so that no score blends two.
OWN_BENCHMARKS: dict[Kind, str] = {"real": HELD_OUT, "generated": "programs", "slice": "slices"}
OWN_TITLES = {
    HELD_OUT: "held-out real functions",
    "programs": "generated programs of unseen shapes",
    "slices": "slices of held-out functions",
}
BASE = "base"
GUESS = "guess"


@dataclass(frozen=True)
class Model:
    name: str
    kind: Literal["guess", "base", "checkpoint", "other"]
    origin: str  # Its name or path in the settings; for the guess, its rules.
    step: int | None = None  # 0 for the base of a training run.


@dataclass(frozen=True)
class Overlap:
    """The training data of one kind that shares a run of words with a benchmark."""

    benchmark: str
    of: int  # How many of that kind there are.
    functions: dict[str, str]  # The words, by the id of the function, sample or row.
    what: str = "Training functions"  # Empty if all that overlapped was left out before training.

    def __str__(self) -> str:
        if not self.what:
            return f"What overlaps {self.benchmark} was kept out of this run's training data."
        first = [f' {id} has "{words}".' for id, words in self.functions.items()][:1]
        share = f"{len(self.functions):,} of {self.of:,}"
        return f"{self.what} that overlap {self.benchmark}: {share}.{''.join(first)}"


@dataclass(frozen=True)
class Evaluation:
    models: tuple[Model, ...]
    scores: tuple[Score, ...]
    best: str | None  # The checkpoint that did best on validation, unless `tested` is `final`.
    measures: tuple[Measure, ...] = ()
    overlaps: tuple[Overlap, ...] = ()
    tested: str = "all"  # As `evaluate.tested` was.

    @classmethod
    def read(cls, folder: Path) -> Self:
        path = folder / SCORES
        try:
            return TypeAdapter(cls).validate_json(path.read_bytes())
        except OSError as error:
            raise CodeIOError(f"{path} cannot be read: {error.strerror}.") from error
        except ValidationError as error:
            fault = error.errors()[0]
            where = ".".join(map(str, fault["loc"])) or "the file"
            raise CodeIOError(f"{path} is not an evaluation: {where}: {fault['msg']}.") from error

    def write(self, folder: Path) -> None:
        write_json(folder / SCORES, asdict(self))

    def score(self, model: str, benchmark: str = HELD_OUT, split: str = "test") -> Score | None:
        wanted = (model, benchmark, split)
        return next((s for s in self.scores if (s.model, s.benchmark, s.split) == wanted), None)

    def measured(self, model: str, split: str) -> dict[str, Measure]:
        return {m.name: m for m in self.measures if (m.model, m.split) == (model, split)}

    @property
    def tests(self) -> list[tuple[str, str]]:
        """Each benchmark and split that was scored, in the order in which they were asked."""
        # The guess is scored first, but on only some of the outside benchmarks.
        asked = sorted(
            self.scores, key=lambda s: s.model == GUESS and s.benchmark not in OWN_TITLES
        )
        return list(dict.fromkeys((score.benchmark, score.split) for score in asked))

    @property
    def headline(self) -> tuple[str, str]:
        """The benchmark and split that stand for the evaluation where only one can."""
        return (HELD_OUT, "test") if (HELD_OUT, "test") in self.tests else self.headlines[0]

    @property
    def headlines(self) -> list[tuple[str, str]]:
        """For each kind of code, its test split or else its validation; or the first benchmark."""
        own = {
            name: split for name, split in sorted(self.tests, reverse=True) if name in OWN_TITLES
        }
        return [test for test in self.tests if test in own.items()] or self.tests[:1]

    @property
    def final(self) -> str:
        """The model that stands for it: the best checkpoint, else the last, else the last model."""
        checkpoints = [model for model in self.models if model.kind == "checkpoint"]
        return self.best or (checkpoints or self.models)[-1].name

    @property
    def chosen_as(self) -> str:
        """Why the best checkpoint stands for the run."""
        return "the last checkpoint" if self.tested == "final" else "the best on validation"


def read_predictions(
    folder: Path, model: str, benchmark: str = HELD_OUT, split: str = "test"
) -> list[Prediction]:
    """Read the predictions that a model's score was made from."""
    wanted = (model, benchmark, split, False)
    everything = parquet.read(predictions_path(folder, model), Prediction)
    return [p for p in everything if (p.model, p.benchmark, p.split, p.set_aside) == wanted]


def read_readings(folder: Path, model: str, measure: str, split: str) -> Items:
    readings = parquet.read(readings_path(folder, model), Reading)
    return {
        (r.function, r.item): r.value for r in readings if (r.measure, r.split) == (measure, split)
    }


def readings_path(folder: Path, model: str) -> Path:
    return folder / READINGS / f"{model}.parquet"


def predictions_path(folder: Path, model: str) -> Path:
    return folder / PREDICTIONS / f"{model}.parquet"
