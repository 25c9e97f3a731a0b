"""Takes each model through the tests and the measures, and stores what it answered."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from codeio.config.evaluation import EvaluateSettings
from codeio.config.teacher import ModelSettings
from codeio.core import parquet
from codeio.core.errors import CodeIOError
from codeio.core.records import Question
from codeio.core.results import Counts
from codeio.evaluation import benchmarks, guess
from codeio.evaluation.asking import EvaluatedModel
from codeio.evaluation.benchmarks import held_out
from codeio.evaluation.benchmarks.base import Benchmark, ProblemSet
from codeio.evaluation.candidates import Candidates
from codeio.evaluation.comparison import choices, promotion
from codeio.evaluation.evaluations import (
    GUESS,
    OWN_BENCHMARKS,
    Evaluation,
    Model,
    predictions_path,
    readings_path,
)
from codeio.evaluation.likelihood import measures, probes
from codeio.evaluation.predictions import Prediction
from codeio.evaluation.scores import Score, grouped, summarise
from codeio.execution.sandbox import Sandbox
from codeio.models import backend_of, open_client
from codeio.models.backends.local import LocalBackend

Marked = tuple[Sequence[Prediction], Mapping[str, str]]  # With the conditions they were made in.
ByKind = Mapping[str, Sequence[Question]]  # Under their benchmark's name.


@dataclass(frozen=True)
class Examiner:
    settings: EvaluateSettings
    root: Path
    journals: Path
    out: Path
    counts: Counts
    box: Sandbox

    def examine(
        self,
        asked: Candidates,
        questions: Sequence[Question],
        as_test: Callable[[Sequence[Question]], Benchmark],
        probing: Iterable[probes.Probe],
    ) -> Evaluation:
        """Score on the held-out `questions` and the benchmarks."""
        settings = self.settings
        by_kind = _by_kind(questions)
        tests = [*map(as_test, by_kind.values())]
        outside = benchmarks.listed(settings.benchmarks, self.root)
        tests += [benchmarks.load(benchmark, settings, self.root) for benchmark in outside]
        self._check(asked, tests)
        if settings.promotion and settings.student:  # A wrong name fails before any model is asked.
            held = [*_by_kind(q for q in questions if q.function.split == "test")]
            promotion.required(settings.promotion, held + [benchmark.name for benchmark in outside])
        models, scores, measured = [], [], []
        model, guessed = self._guess(by_kind, tests)
        if guessed:
            models.append(model)
            scores += self._store_and_score(model, guessed)
        probed = list(probing)
        validating = [question for question in questions if question.function.split == "validation"]
        validation = [*map(as_test, _by_kind(validating).values())]
        only = self._only_tested(asked, validation)
        for model, how in asked.items():
            goes_on = model.kind != "checkpoint" or only in (None, model.name)
            if its_tests := tests if goes_on else validation:
                models.append(model)
                splits = ("validation", "test") if goes_on else ("validation",)
                with self._opened(model, how) as evaluated:
                    measured += self._measure(evaluated, probed, splits)
                    scores += self._store_and_score(model, _predict(evaluated, its_tests))
        best = only or choices.best(models, scores)
        if settings.tested == "best" and not validation:
            best = None  # The last checkpoint was tested, but nothing has shown it to be the best.
        return Evaluation(tuple(models), tuple(scores), best, tuple(measured), (), settings.tested)

    def _guess(self, asked: ByKind, tests: Sequence[Benchmark]) -> tuple[Model, list[Marked]]:
        """Guess with the best trick for each kind of code, and for each benchmark that has one."""
        described, marked = [], list[Marked]()
        for name, questions in asked.items():
            rules, guessed = guess.guess(self.box, questions)
            described += [f"{name} {part}: {rule}" for part, rule in rules.items()]
            marked.append((guessed, {"grader": held_out.GRADER}))
        for test in tests:
            if isinstance(test, ProblemSet) and test.guess:
                rule, replies = test.guess(self.box)
                described.append(f"{test.name}: {rule}")
                guessed = guess.predictions(self.box, test.problems, replies)
                marked.append((guessed, {"grader": test.grader}))
        return Model(GUESS, "guess", "; ".join(described)), marked

    def _check(self, asked: Candidates, tests: Sequence[Benchmark]) -> None:
        if not tests:
            raise CodeIOError(
                "evaluate: no question is held out that needs the code, so there is nothing to "
                "score. Hold out more functions, with select.test."
            )
        weighed = [test.name for test in tests if not test.generates]
        served = [m.name for m, how in asked.items() if not backend_of(how, self.root).has_weights]
        if weighed and served:
            raise CodeIOError(
                f"{weighed[0]} compares likelihoods, which needs weights, and {served[0]} is on a "
                "server. Use a version of the task that generates text."
            )

    @contextmanager
    def _opened(self, model: Model, how: ModelSettings) -> Iterator[EvaluatedModel]:
        ways = self.settings.ways
        with open_client(how, self.root, self.journals) as client:
            yield EvaluatedModel(model.name, how, self.root, self.journals, client, self.box, ways)

    def _only_tested(self, asked: Candidates, validation: Sequence[Benchmark]) -> str | None:
        """Name the one checkpoint that goes on from validation; None if all do."""
        checkpoints = [model for model in asked if model.kind == "checkpoint"]
        if self.settings.tested == "all" or not checkpoints:
            return None
        if self.settings.tested == "final" or not validation or len(checkpoints) == 1:
            return checkpoints[-1].name
        scores = []
        for model in checkpoints:
            # The journal keeps these replies for the scores that are stored.
            with self._opened(model, asked[model]) as evaluated:
                for every_way, conditions in _predict(evaluated, validation):
                    predictions = choices.one_way(model, every_way, (), self.settings.ways)
                    scores.append(summarise(predictions, conditions))
        return choices.best(checkpoints, scores)

    def _measure(
        self, evaluated: EvaluatedModel, probed: Sequence[probes.Probe], splits: Sequence[str]
    ) -> list[measures.Measure]:
        backend, name = evaluated.client.backend, evaluated.name
        if not (probed and isinstance(backend, LocalBackend)):
            return []  # A server gives no likelihoods.
        read: list[measures.Reading] = []
        for split in splits:  # One at a time, so that a split that is added later costs no more.
            if part := [probe for probe in probed if probe.question.function.split == split]:
                found = probes.read(part, backend, self.journals / "likelihoods", name)
                read += measures.readings(part, found)
        if not backend.batched:
            backend.unload()  # Its server needs the room.
        with parquet.writing(readings_path(self.out, name), measures.Reading) as add:
            for each in read:
                add(each)
        return measures.summarise(name, read)

    def _store_and_score(self, model: Model, marked: Iterable[Marked]) -> list[Score]:
        scores, tallies = list[Score](), self.counts.tallies
        with parquet.writing(predictions_path(self.out, model.name), Prediction) as add:
            for every_way, conditions in marked:
                predictions = choices.one_way(model, every_way, scores, self.settings.ways)
                for prediction in predictions:
                    add(prediction)
                    if prediction.finish in ("failed", "refused", "interrupted", "too_long"):
                        tallies[f"{model.name}: replies {prediction.finish.replace('_', ' ')}"] += 1
                    if prediction.repeated:
                        tallies[f"{model.name}: replies stopped for repeating"] += 1
                self.counts.kept += len(predictions)
                splits = grouped(predictions, lambda prediction: prediction.split)
                scores += [summarise(part, conditions) for part in splits.values()]
        return scores


def _by_kind(questions: Iterable[Question]) -> ByKind:
    found: dict[str, list[Question]] = {}
    for question in questions:
        found.setdefault(OWN_BENCHMARKS[question.function.origin.kind], []).append(question)
    return found


def _predict(evaluated: EvaluatedModel, tests: Sequence[Benchmark]) -> Iterator[Marked]:
    for test in sorted(tests, key=lambda test: not test.generates):
        if not test.generates:
            evaluated.client.close()  # To make room for the weights that the test loads.
        yield list(test.predict(evaluated)), test.conditions(evaluated)
