"""Whether a pair is true, and whether an answer is right."""

from codeio.execution.grading.answers import find_answer
from codeio.execution.grading.compare import same
from codeio.execution.grading.grader import GRADER_VERSION, Grade, form_feedback, grade
from codeio.execution.grading.markup import without_markup
from codeio.execution.grading.pairs import over_limit, reproduce
from codeio.execution.grading.signatures import input_types

__all__ = [
    "GRADER_VERSION",
    "Grade",
    "find_answer",
    "form_feedback",
    "grade",
    "input_types",
    "over_limit",
    "reproduce",
    "same",
    "without_markup",
]
