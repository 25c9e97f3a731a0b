"""Questions on the project's own held-out functions, marked as rewards are."""

import functools
from collections.abc import Callable, Sequence

from codeio.config.evaluation import EvaluateSettings
from codeio.core.prompts import answer_opening
from codeio.core.records import Message, Question
from codeio.evaluation.asking import Mark, Problem
from codeio.evaluation.benchmarks.base import Benchmark, ProblemSet
from codeio.evaluation.evaluations import OWN_BENCHMARKS
from codeio.evaluation.predictions import Case
from codeio.execution.grading import GRADER_VERSION, grade, input_types
from codeio.execution.sandbox import Program, Sandbox

GRADER = f"codeio {GRADER_VERSION}, typed inputs"


def benchmark(
    settings: EvaluateSettings,
    prompt: Callable[[Question], str],
    prompt_name: str,
    questions: Sequence[Question],
) -> Benchmark:
    """Make a benchmark of questions on one kind of code."""
    kind = questions[0].function.origin.kind
    return ProblemSet(
        name=OWN_BENCHMARKS[kind],
        problems=[problem(question, prompt) for question in questions],
        prompt=prompt_name,
        grader=GRADER,
        max_tokens=settings.room(kind),
        open_answer=settings.open_answer,
    )


def problem(question: Question, prompt: Callable[[Question], str]) -> Problem:
    function, pair, direction = question.function, question.pair, question.direction
    case = Case(
        id=question.id,
        benchmark=OWN_BENCHMARKS[function.origin.kind],
        split=function.split or "",
        function=function.id,
        item=question.id,
        direction=direction,
        source=function.origin.source,
        difficulty=_band(pair.difficulty),
        expected=pair.output if direction == "output" else pair.input,
    )
    messages = (Message("user", prompt(question)),)
    return Problem(case, messages, functools.partial(_mark, question), answer_opening(question))


def _mark(question: Question, box: Sandbox, reply: str) -> Mark:
    function, pair = question.function, question.pair
    program, types = Program.of(function), input_types(function)
    graded = grade(box, program, question.direction, pair.output, reply, types=types)
    return Mark(graded.verdict, graded.answer, in_form=graded.in_form)


def _band(lines: int) -> str:
    return "1-9 lines" if lines < 10 else "10-99 lines" if lines < 100 else "100+ lines"
