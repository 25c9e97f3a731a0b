"""CRUXEval (Gu et al., 2024), marked by Python's equality and not by our grader.

A generation is a Python expression. By the official rule it is right if `assert <output> ==
<generation>` runs after the problem's code within three seconds. A predicted input must contain
`f(`, and a predicted output must not contain the call that was asked about. That rule passes
`0 or 1` for any output, so the strict score also needs one literal or one call.
"""

import functools
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from codeio.config.evaluation import BenchmarkSettings
from codeio.core.errors import CodeIOError
from codeio.core.ids import make_id
from codeio.core.records import Direction, Message, Verdict
from codeio.evaluation.asking import Mark, Problem
from codeio.evaluation.benchmarks import cruxeval_guess
from codeio.evaluation.benchmarks.assertions import extract, is_value
from codeio.evaluation.benchmarks.base import ProblemSet, subset
from codeio.evaluation.benchmarks.tasks.data_files import Hub, from_disk, from_hub
from codeio.evaluation.benchmarks.tasks.runner import Runner
from codeio.evaluation.predictions import Case
from codeio.execution.grading.literals import parse
from codeio.execution.sandbox import Sandbox

NAMES: dict[str, Direction] = {"cruxeval-i": "input", "cruxeval-o": "output"}
_HUB = Hub(("cruxeval-org/cruxeval",))
_GRADER = "cruxeval 5"
_REASON = "Reason step by step. End with the completed assertion between [ANSWER] and [/ANSWER]."
_ASKS = {
    "input": "Find arguments for which this assertion holds. Any will do.",
    "output": "Find the literal for which this assertion holds.",
}


@dataclass(frozen=True)
class Task:
    id: str
    code: str
    input: str
    output: str

    @property
    def program(self) -> str:
        return f"{self.code}\nassert f({self.input}) == {self.output}"


def read(path: Path | None, benchmark: str = "CRUXEval") -> list[Task]:
    """Read the problems in a file, or else those on the hub."""
    samples: dict[str, Task] = {}
    for row in from_disk(path) if path else from_hub(benchmark, _HUB):
        name = row.label("id") or f"sample_{len(samples)}"
        if name in samples:
            raise row.error(f"the id {name} is used twice")
        samples[name] = Task(name, *(row.need(part, str) for part in ("code", "input", "output")))
        # No answer to a damaged problem could be right, which would lower scores in silence.
        tree = parse(samples[name].program)
        if not tree or not any(getattr(node, "name", "") == "f" for node in tree.body):
            raise row.error(
                "`code`, `input` and `output` must be valid Python, and `code` must define f"
            )
    if not samples:
        raise CodeIOError(f"{path} holds no problems.")
    return list(samples.values())


def prompt(code: str, direction: Direction, assertion: str) -> str:
    return f"```python\n{code}\n```\n\n{_ASKS[direction]}\n\nassert {assertion}\n\n{_REASON}"


def check(
    box: Sandbox, sample: Task, direction: Direction, generation: str, trusted: bool = False
) -> Verdict:
    if direction == "input" and "f(" not in generation:
        return "wrong"
    if direction == "output" and f"f({sample.input})" in generation:
        return "wrong"
    program = f"{sample.code}\nassert {sample.output} == {generation}"
    return Runner(box, trusted).verdict(program)


def strictly(official: Verdict, answer: str, direction: Direction) -> Mark:
    """Mark an answer that has this verdict by the official rule."""
    passes = official == "correct"
    if passes and not is_value(answer, direction):
        return Mark("wrong", answer, not_a_value=True, official=1.0)
    return Mark(official, answer, official=float(passes))


def texts(settings: BenchmarkSettings, root: Path) -> Iterator[str]:
    for sample in _fetch(settings, root):
        yield sample.code  # Alone too, so that a very short function is matched whole.
        yield sample.program


def load(settings: BenchmarkSettings, root: Path, max_tokens: int, open_answer: bool) -> ProblemSet:
    direction, samples = NAMES[settings.name.removeprefix("paper/")], _fetch(settings, root)
    chosen = subset((sample.id for sample in samples), settings.questions)
    problems = [_problem(settings, direction, s) for s in samples if s.id in chosen]
    wording = f"{settings.name} {make_id(_ASKS[direction], _REASON)}"
    tasks = [(s.code, s.input, s.output) for s in samples if s.id in chosen]
    guess = functools.partial(cruxeval_guess.replies, tasks, direction, settings.trusted)
    return ProblemSet(
        settings.name, problems, wording, _GRADER, max_tokens, open_answer, guess=guess
    )


def _problem(settings: BenchmarkSettings, direction: Direction, sample: Task) -> Problem:
    # With its content, so that another file's problem of the same name is never paired with it.
    key = f"{sample.id} {make_id(sample.code, sample.input, sample.output)}"
    call = f"f({sample.input})"
    if direction == "input":
        expected, assertion, begun = call, f"f(??) == {sample.output}", "f("
    else:
        expected, assertion, begun = sample.output, f"{call} == ??", f"{call} =="
    case = Case(key, settings.name, "test", key, key, direction, expected=expected)
    messages = (Message("user", prompt(sample.code, direction, assertion)),)
    mark = functools.partial(_mark, sample, direction, settings.trusted)
    return Problem(case, messages, mark, f"[ANSWER]assert {begun}")


def _mark(sample: Task, direction: Direction, trusted: bool, box: Sandbox, reply: str) -> Mark:
    if answer := extract(reply, direction):
        return strictly(check(box, sample, direction, answer, trusted), answer, direction)
    return Mark("no_answer", official=0.0)


def _fetch(settings: BenchmarkSettings, root: Path) -> list[Task]:
    return read(root / settings.data if settings.data else None, settings.name)
