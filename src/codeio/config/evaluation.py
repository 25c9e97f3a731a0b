"""Settings for evaluation."""

from collections import Counter
from pkgutil import resolve_name
from typing import Literal, Self

from pydantic import Field, NonNegativeInt, PositiveInt, model_validator

from codeio.config.base import Section, Unkeyed
from codeio.config.kinds import BACKENDS, BENCHMARKS, LM_EVAL
from codeio.config.teacher import MOST_CONCURRENCY, InferenceSettings, ModelSettings
from codeio.core.records import KINDS, Kind

Amount = NonNegativeInt | dict[Kind, NonNegativeInt] | None
_VALIDATION_QUESTIONS: dict[Kind, int] = {"generated": 20, "real": 2}
_TEST_QUESTIONS: dict[Kind, int] = {"generated": 200, "real": 20}
Way = Literal["reasoning", "at_once"]


def is_reserved(name: str) -> bool:
    return name.lower() in ("base", "best", "guess") or name.lower().startswith("step-")


class ListedModel(ModelSettings):
    name: str = Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9_.-]*$", max_length=100)
    """What the model is called in tables and in MLflow."""
    max_tokens: PositiveInt = 1
    """Raises any lower token limit to this, as a model that thinks needs; scores record it."""
    stop_early: bool = False
    """As `evaluate.stop_early`. It is off, as a model that thinks may go over its ground again."""

    @model_validator(mode="after")
    def _name_is_free(self) -> Self:
        if is_reserved(self.name):
            raise ValueError(f"the name {self.name} is kept for a training run's own models")
        return self


class LeetCodeFields(Section):
    problem: str = "problem"
    """The field that the cases of one problem share. Dots reach into objects: `meta.id`."""
    expected: str = "expected"
    """The field with the true output, as a JSON value."""
    difficulty: str = "difficulty"
    """The field that scores are broken down by as difficulty, if the rows have it."""
    language: str = "language"
    """The field that scores are broken down by as source, if the rows have it."""


class BenchmarkSettings(Section):
    name: str = Field(min_length=1)
    """`paper`, another name in docs/benchmarks.md, or a task, tag or group of lm-eval."""
    data: str | None = Field(None, min_length=1)
    """A local file, or for most also a folder, in place of its data on the hub."""
    questions: PositiveInt | None = None
    """How many of its problems to ask, the same for every model; null is all."""
    max_tokens: PositiveInt | None = None
    """The longest reply; null is `evaluate.max_tokens`."""
    trusted: bool = False
    """Run its code and the answers even where the sandbox cannot confine them."""
    include: str | None = Field(None, min_length=1)
    """lm-eval only: a folder with task files of your own."""
    shots: NonNegativeInt | None = None
    """lm-eval only: worked examples in each prompt; null is the task's own number."""
    metric: str | None = Field(None, min_length=1)
    """lm-eval only: `METRIC` or `METRIC,FILTER`; null is the task's first of each."""
    fields: LeetCodeFields | None = None
    """LeetCode-O only: what its file calls each field."""

    @model_validator(mode="after")
    def _options_fit(self) -> Self:
        if self.name in ("codeio", "programs", "slices"):
            raise ValueError("the held-out functions are set by evaluate.test_questions")
        options = getattr(resolve_name(BENCHMARKS.get(self.name, LM_EVAL)), "OPTIONS", ())
        for option in ("include", "shots", "metric", "fields"):
            if getattr(self, option) is not None and option not in options:
                raise ValueError(f"{self.name} has no option {option}")
        return self


class PromotionSettings(Section):
    margin: float = Field(gt=0, lt=100)
    """The points by which the checkpoint may be worse, as in `codeio compare --margin`."""
    benchmarks: list[str] = Field(default=["codeio"], min_length=1)
    """Where it must pass: names in `evaluate.benchmarks`, `programs`, or `codeio` (real code)."""
    against: Literal["base", "holder"] = "base"
    """What it is compared with: its base model, or the model that holds the alias, if one does."""


class EvaluateSettings(InferenceSettings):
    validation_questions: Amount = Field(default=_VALIDATION_QUESTIONS)
    """Held-out questions that choose the best checkpoint, counted as `test_questions` are."""
    test_questions: Amount = Field(default=_TEST_QUESTIONS)
    """Held-out questions that give the scores: a number for each kind of code (`real`, `generated`,
    `slice`), or the same for every kind; null is all. Each kind is scored apart."""
    tested: Literal["all", "best", "final"] = "all"
    """The checkpoints that go on from validation to the test split and the benchmarks: `all`, the
    `best` on validation, or the `final` one, which then stands for the run."""
    share: float = Field(1.0, gt=0, le=1)
    """The share of held-out pairs to choose from. With null counts, growth pushes out no question
    but some that a trick solves."""
    max_tokens: PositiveInt | None = None
    """The longest reply; null is 500, and 160 on generated programs, whose traces are short."""
    open_answer: bool = True
    """Begin the answer for a model that gave none, and let it finish. Scores record this."""
    ways: list[Way] = Field(default=["reasoning", "at_once"], min_length=1)
    """How each question is put: `reasoning` lets the model write what it will, and `at_once` begins
    its answer for it. With both, each model is scored by its better way."""
    measured_pairs: int = Field(0, ge=0, le=20)
    """Pairs of every held-out function for `swap`, `likelihood` and `answer_loss`; 0 is none."""
    measured_traces: NonNegativeInt = 0
    """Traces of every held-out function for `step_accuracy` and `trace_loss`; 0 is none."""
    concurrency: Unkeyed[int] = Field(128, ge=1, le=MOST_CONCURRENCY)
    """As the teacher's. On a CPU, long questions come in smaller batches."""
    student: bool = True
    """Score the student's base model and checkpoints. False needs no training."""
    base: bool = True
    """Score the base model too. One that was never taught to end a reply runs to every limit."""
    promotion: PromotionSettings | None = None
    """What a checkpoint must pass to take the registry's `best` alias; null asks nothing."""
    models: list[ListedModel] = Field(default_factory=list)
    """More models to score: on the hub, in a folder or on a server."""
    benchmarks: list[BenchmarkSettings] = Field(default_factory=list)
    """Outside benchmarks. `select.benchmarks` says which are kept out of the training data."""

    def questions(self, split: str, kind: Kind) -> int | None:
        amount = self.test_questions if split == "test" else self.validation_questions
        return amount.get(kind, 0) if isinstance(amount, dict) else amount

    def room(self, kind: Kind = "real") -> int:
        """Give the token limit of a reply on this kind of code."""
        return self.max_tokens or (160 if kind == "generated" else 500)

    @property
    def asks_held_out(self) -> bool:
        return any(self.questions(s, kind) != 0 for s in ("validation", "test") for kind in KINDS)

    def inference(self, model: str, revision: str | None = None) -> ModelSettings:
        """How the base model or a checkpoint is asked."""
        return ModelSettings.model_validate(
            self.model_dump(include=set(InferenceSettings.model_fields))
            | {"model": model, "revision": revision}
            | {"temperature": 0, "max_tokens": 1}  # Each benchmark has its limit.
        )

    @model_validator(mode="after")
    def _usable(self) -> Self:
        if not resolve_name(BACKENDS[self.backend]).has_weights:
            raise ValueError(f"the {self.backend} back end cannot load a checkpoint")
        if len(set(self.ways)) < len(self.ways):
            raise ValueError("ways lists a way more than once")
        if self.promotion and self.promotion.against == "base" and not self.base:
            raise ValueError("promotion is against the base, which `base: false` leaves unscored")
        if not (self.student or self.models):
            raise ValueError("student is false and there are no models, so nothing to score")
        for what, entries in (("models", self.models), ("benchmarks", self.benchmarks)):
            for name, times in Counter(entry.name.lower() for entry in entries).items():
                if times > 1:
                    raise ValueError(f"{what} lists {name} more than once")
        if not (self.asks_held_out or self.benchmarks):
            raise ValueError("there are no questions and no benchmarks, so nothing to score")
        return self
