"""The best answer that can be given without following the code, which a model has to beat.

It is the trick that solves most of the very questions that are scored, so no other would do better.
"""

from collections.abc import Sequence

from codeio.core import codec
from codeio.core.records import Question
from codeio.evaluation.asking import Problem, mark_all, prediction
from codeio.evaluation.benchmarks import held_out
from codeio.evaluation.evaluations import GUESS
from codeio.evaluation.predictions import Prediction
from codeio.execution.sandbox import Sandbox
from codeio.execution.tricks import best, family, solving


def guess(box: Sandbox, questions: Sequence[Question]) -> tuple[dict[str, str], list[Prediction]]:
    """Give the best trick for each split and direction, and what those tricks predict."""
    parts = [f"{question.function.split} {question.direction}" for question in questions]
    solved = list(zip(parts, solving(box, questions), strict=True))
    rules = {p: best(tricks for its, tricks in solved if its == p) for p in dict.fromkeys(parts)}
    texts = [_reply(question, rules[part]) for question, part in zip(questions, parts, strict=True)]
    problems = [held_out.problem(question, lambda _: "") for question in questions]
    return rules, predictions(box, problems, texts)


def predictions(
    box: Sandbox, problems: Sequence[Problem], texts: Sequence[str]
) -> list[Prediction]:
    marked = zip(problems, texts, mark_all(box, problems, texts), strict=True)
    return [prediction(problem, GUESS, text, mark) for problem, text, mark in marked]


def _reply(question: Question, trick: str) -> str:
    answers = family.answers(question)
    return codec.encode({question.direction: answers[trick]}) if trick in answers else ""
