"""Preferences from the student's own mistakes: whole replies, and first wrong steps."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

from codeio.config.training import FurtherSettings
from codeio.core.ids import make_id
from codeio.core.records import Message, Preference, Question, Step
from codeio.execution.grading import input_types
from codeio.execution.grading.mistakes import wrong_value
from codeio.execution.sandbox import Program, Sandbox
from codeio.models import Client, Reply, Request
from codeio.models.backends.local import LocalBackend
from codeio.models.likelihood import Continuation, likelihoods
from codeio.rewards import reward

_VALUE_TOKENS = 48


@dataclass(frozen=True)
class Told:
    """A question's trace, with the places of the values that had to be worked out."""

    question: Question
    trace: str
    computed: tuple[tuple[int, int], ...]
    steps: tuple[Step, ...] = ()


def wrong_replies(
    student: Client,
    box: Sandbox,
    prompts: Mapping[str, str],
    questions: Sequence[Question],
    further: FurtherSettings,
) -> Iterator[Preference]:
    """Set a right reply against a wrong one, for each question that gets both."""
    requests = [
        Request(q.id, (Message("user", prompts[q.id]),), max_tokens=further.max_tokens, draw=draw)
        for q in questions
        for draw in range(further.replies)
    ]
    asked = student.ask(requests, "dpo, replies", len(requests))
    replies = {(request.id, request.draw): reply for request, reply in asked}
    for question in questions:
        own = (replies[question.id, draw] for draw in range(further.replies))
        texts = [_with_thinking(reply) for reply in own if reply.finish == "stop"]
        right = [_is_right(box, question, text) for text in texts]
        if any(right) and not all(right):
            chosen, rejected = texts[right.index(True)], texts[right.index(False)]
            yield _preference("reply", question, prompts[question.id], chosen, rejected)


def against_traces(
    student: Client,
    box: Sandbox,
    prompts: Mapping[str, str],
    traces: Sequence[Told],
    further: FurtherSettings,
) -> Iterator[Preference]:
    """Set each trace against the student's own reply, unless that is right."""
    requests = [
        Request(
            t.question.id, (Message("user", prompts[t.question.id]),), max_tokens=further.max_tokens
        )
        for t in traces
    ]
    asked = student.ask(requests, "dpo, against traces", len(requests))
    texts = {request.id: _with_thinking(reply) for request, reply in asked}
    for told in traces:
        question, text = told.question, texts[told.question.id]
        if not _is_right(box, question, text):
            yield _preference("trace", question, prompts[question.id], told.trace, text)


def _with_thinking(reply: Reply) -> str:
    return f"<think>{reply.thinking}</think>{reply.text}" if reply.thinking else reply.text


def _is_right(box: Sandbox, question: Question, text: str) -> bool:
    rows = [Program.of(question.function)], [question.direction], [question.pair.output]
    return reward.graded(box, *rows, [text], [input_types(question.function)]) == [1]


def wrong_steps(
    student: Client, prompts: Mapping[str, str], traces: Sequence[Told]
) -> Iterator[Preference]:
    """Follow each trace to the first value that the student would not write, and let it write."""
    assert isinstance(student.backend, LocalBackend)
    asked = [(Message("user", prompts[told.question.id]),) for told in traces]
    texts = [Continuation(messages, "", t.trace) for messages, t in zip(asked, traces, strict=True)]
    found = likelihoods(student.backend.load(), texts)
    if not student.backend.batched:
        student.backend.unload()  # Its server needs the room.
    missed: dict[Request, tuple[Told, int, int]] = {}
    for told, messages, read in zip(traces, asked, found, strict=True):
        spans = (span for span in told.computed if read and not read.would_write(*span))
        if span := next(spans, None):
            # A space belongs to the token after it.
            begun = told.trace[: span[0]].rstrip(" ")
            missed[Request(told.question.id, messages, begun, _VALUE_TOKENS)] = told, *span
    written = dict(student.ask(missed, "dpo, steps", len(missed)))
    for request, (told, start, end) in missed.items():
        trace = told.trace
        if value := wrong_value(written[request].text.lstrip(" "), trace[start:end], trace[end:]):
            # With what follows it, so that 1 is no mere beginning of 12.
            chosen, rejected = trace[: end + 1], trace[:start] + value + trace[end : end + 1]
            yield _preference("step", told.question, prompts[told.question.id], chosen, rejected)


def _preference(
    kind: Literal["reply", "step", "trace"],
    question: Question,
    prompt: str,
    chosen: str,
    rejected: str,
) -> Preference:
    function = question.function
    return Preference(
        id=make_id(kind, question.id, chosen, rejected),
        file_id=function.file_id,
        function_id=function.id,
        question_id=question.id,
        origin=function.origin,
        direction=question.direction,
        kind=kind,
        prompt=prompt,
        chosen=chosen,
        rejected=rejected,
    )
