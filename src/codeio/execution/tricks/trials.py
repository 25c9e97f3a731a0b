"""Finds which tricks solve which questions. An input is tried by running it."""

import functools
import json
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from codeio.core import codec
from codeio.core.records import Function, Question
from codeio.execution.grading import input_types, same
from codeio.execution.grading.signatures import refusal
from codeio.execution.sandbox import Program, Sandbox
from codeio.execution.tricks import family

# It stands for the tricks where they could not be tried, so that few such questions are kept.
UNTRIED = "any trick, for all that is known"
Answers = Mapping[str, Any]  # Under the tricks' names.


def solving(box: Sandbox, questions: Sequence[Question]) -> list[list[str]]:
    """Name the tricks that solve each question. A function's inputs share one sandbox call."""
    solved: dict[int, list[str]] = {}
    by_function: dict[Function, dict[int, tuple[Any, Answers]]] = {}
    for number, question in enumerate(questions):
        true, answers = codec.decode(question.pair.output), family.answers(question)
        if question.direction == "input":
            by_function.setdefault(question.function, {})[number] = true, answers
        else:
            solved[number] = [name for name, value in answers.items() if same(true, value)]
    for function, cases in by_function.items():
        program = Program.of(function)
        refuses = functools.partial(refusal, program, input_types(function))
        solved |= zip(cases, right_inputs(box, program, [*cases.values()], refuses), strict=True)
    return [solved[number] for number in range(len(questions))]


def right_inputs(
    box: Sandbox,
    program: Program,
    cases: Sequence[tuple[Any, Answers]],
    refuses: Callable[[Any], object] = lambda _: False,
) -> list[list[str]]:
    """For each true output and the tricks' inputs for it, name those that give that output."""
    texts = [_by_text(answers) for _, answers in cases]
    inputs = list(dict.fromkeys(text for some in texts for text in some))
    request = {"code": program.code, "entry_point": program.entry_point, "inputs": inputs}
    outcome = box.call(Program(_harness(), "outputs", program.trusted), json.dumps(request))
    try:
        found = zip(inputs, codec.decode(outcome.value), strict=True)
        results = {given: codec.decode(text) for given, text in found if text}
    except (TypeError, ValueError):
        return [[UNTRIED] for _ in cases]
    return [
        [
            name
            for text, names in some.items()
            if text in results and same(true, results[text]) and not refuses(codec.decode(text))
            for name in names
        ]
        for (true, _), some in zip(cases, texts, strict=True)
    ]


def best(solved: Iterable[Sequence[str]]) -> str:
    """Name the trick that solves most, given those that solve each question."""
    counts = Counter(trick for tricks in solved for trick in tricks if trick != UNTRIED)
    return max(counts, key=counts.__getitem__, default=family.EMPTY)


def _by_text(answers: Answers) -> dict[str, list[str]]:
    """Give the names of the tricks under the input that they have in common."""
    names: dict[str, list[str]] = {}
    for name, arguments in answers.items():
        try:
            names.setdefault(json.dumps(arguments), []).append(name)
        except (TypeError, ValueError):  # Such as a number of thousands of digits.
            continue
    return names


@functools.cache
def _harness() -> str:
    return Path(__file__).with_name("harness.py").read_text(encoding="utf-8")
