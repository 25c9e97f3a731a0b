"""What every benchmark offers, and what they share."""

import importlib.metadata
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Protocol

from codeio.core.errors import CodeIOError
from codeio.core.ids import make_id
from codeio.evaluation.asking import EvaluatedModel, Problem
from codeio.evaluation.predictions import Prediction
from codeio.execution.sandbox import Sandbox


class Benchmark(Protocol):
    @property
    def name(self) -> str: ...

    @property
    def generates(self) -> bool:
        """Whether it asks for text. If not, it loads the model's weights itself."""

    def conditions(self, evaluated: EvaluatedModel) -> dict[str, str]:
        """What its scores depend on, beside the model's weights."""

    def predict(self, evaluated: EvaluatedModel) -> Iterable[Prediction]: ...


@dataclass(frozen=True)
class ProblemSet:
    """A benchmark whose questions are each asked once and marked on their own."""

    name: str
    problems: Sequence[Problem]
    prompt: str
    grader: str
    max_tokens: int
    open_answer: bool
    generates: bool = True
    # Gives the name of the best trick, and its reply to each problem.
    guess: Callable[[Sandbox], tuple[str, list[str]]] | None = None

    def conditions(self, evaluated: EvaluatedModel) -> dict[str, str]:
        opens = str(self._opens(evaluated)).lower()
        own = {"prompt": self.prompt, "grader": self.grader, "open_answer": opens}
        own["ways"] = " and ".join(sorted(evaluated.ways))
        return own | evaluated.conditions(self.max_tokens)

    def predict(self, evaluated: EvaluatedModel) -> Iterable[Prediction]:
        return evaluated.solve(self.problems, self.max_tokens, self._opens(evaluated))

    def _opens(self, evaluated: EvaluatedModel) -> bool:
        return self.open_answer and evaluated.client.backend.can_continue


def subset(ids: Iterable[str], size: int | None) -> set[str]:
    """The same few for every model. A larger subset holds each smaller one."""
    return set(sorted(set(ids), key=make_id)[:size])


def installed(benchmark: str, package: str) -> str:
    """Give the name and version of a package that a benchmark needs."""
    try:
        return f"{package} {importlib.metadata.version(package)}"
    except importlib.metadata.PackageNotFoundError:
        raise CodeIOError(
            f"The benchmark {benchmark} needs {package}, which is not installed: "
            "pip install 'codeio[benchmarks]'. docs/benchmarks.md lists codeio's own benchmarks."
        ) from None


def out_of_reach(benchmark: str, dataset: str, error: Exception) -> CodeIOError:
    cause = str(error).strip().partition("\n")[0]
    return CodeIOError(
        f"{benchmark}: {dataset} cannot be fetched from the hub ({cause}). "
        "Give a local copy as this benchmark's `data` in evaluate.benchmarks."
    )
