"""Finds which tricks solve which questions. An input is tried by running it."""

import functools
import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from codeio.core import codec
from codeio.core.records import Function, Question
from codeio.execution.grading import input_types, same
from codeio.execution.grading.signatures import refusal
from codeio.execution.sandbox import Program, Sandbox
from codeio.execution.tricks import family

_MOST_CALLS = 24  # For one function, however many of its inputs end the process.


def solving(box: Sandbox, questions: Sequence[Question]) -> list[list[str]]:
    """Name the tricks that solve each question. A function's inputs share one sandbox call."""
    answers = [family.answers(question) for question in questions]
    solved: list[list[str]] = []
    by_function: dict[Function, list[int]] = {}
    for number, question in enumerate(questions):
        if question.direction == "input":
            by_function.setdefault(question.function, []).append(number)
            solved.append([])
        else:
            true = codec.decode(question.pair.output)
            solved.append([name for name, value in answers[number].items() if same(true, value)])
    for function, numbers in by_function.items():
        texts = {n: _by_text(answers[n]) for n in numbers}
        inputs = list(dict.fromkeys(text for some in texts.values() for text in some))
        program, types = Program.of(function), input_types(function)
        results = _results(box, program, inputs)
        for number, some in texts.items():
            true = codec.decode(questions[number].pair.output)
            for text, names in some.items():
                is_right = text in results and same(true, results[text])
                if is_right and not refusal(program, types, codec.decode(text)):
                    solved[number] += names
    return solved


def _by_text(answers: dict[str, Any]) -> dict[str, list[str]]:
    """Give the names of the tricks under the input that they have in common."""
    names: dict[str, list[str]] = {}
    for name, arguments in answers.items():
        try:
            names.setdefault(json.dumps(arguments), []).append(name)
        except ValueError:  # A number of thousands of digits, far over the limits.
            continue
    return names


def _results(box: Sandbox, program: Program, inputs: list[str]) -> dict[str, Any]:
    """Give the output of each input that has one. A batch that ends the process is halved."""
    harness = Program(_harness(), "outputs", program.trusted)
    results, batches = {}, [inputs]
    for _ in range(_MOST_CALLS):
        if not batches:
            break
        batch = batches.pop(0)
        request = {"code": program.code, "entry_point": program.entry_point, "inputs": batch}
        outcome = box.call(harness, json.dumps(request))
        try:
            found = zip(batch, codec.decode(outcome.value), strict=True)
            results |= {given: codec.decode(text) for given, text in found if text}
        except (TypeError, ValueError):
            half = len(batch) // 2
            batches += [batch[:half], batch[half:]] if half else []
    return results


@functools.cache
def _harness() -> str:
    return Path(__file__).with_name("harness.py").read_text(encoding="utf-8")
