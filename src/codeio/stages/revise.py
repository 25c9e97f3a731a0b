"""revise: a wrong answer gets its feedback and another turn, which is verified too."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from codeio.config.params import Params
from codeio.core.console import table
from codeio.core.errors import CodeIOError
from codeio.core.records import DIRECTIONS, Attempt, Function
from codeio.core.results import Result
from codeio.execution.grading import GRADER_VERSION, form_feedback
from codeio.execution.grading.grader import WRONG_OUTPUT
from codeio.models import BudgetSpentError, Request, backend_of
from codeio.reasoning.teaching.dialogue import (
    FAULTS,
    Dialogue,
    fault_of,
    is_revised,
    open_dialogue,
    request_for,
    unusable,
)
from codeio.reasoning.teaching.repeats import Repeats
from codeio.reasoning.teaching.worklist import Worklist, open_worklist
from codeio.stages.base import Job, Stage
from codeio.stages.verify import grader


def revise(job: Job) -> None:
    params, verified = job.params, job.inputs["verify"]
    job.counts.tallies.update(verified.counts.tallies)
    if not (params.revise.turns and verified.counts.kept):
        job.write(Attempt, verified.read(Attempt))
        return
    functions = job.inputs["select"].read(Function)
    with (
        open_worklist(job.scratch, functions, params.seed, None) as worklist,
        open_dialogue(params, job.root, job.journals, worklist, job.counts.tallies) as dialogue,
    ):
        wrong = 0
        for attempt in verified.read(Attempt):
            worklist.put(attempt)
            wrong += is_revised(attempt.turns[-1])
        for number in range(2, params.revise.turns + 2):
            try:
                wrong = _next_turn(job, dialogue, number, wrong)
            except BudgetSpentError as spent:
                raise CodeIOError(
                    f"{spent} Or keep what is paid for: set revise.turns to {number - 2}; or to "
                    f"{number - 1}, with generate.prompts at {worklist.place(spent.next_id)}."
                ) from None
        job.write(Attempt, worklist.outcomes())


def _next_turn(job: Job, dialogue: Dialogue, number: int, wrong: int) -> int:
    """Give turn `number` to the `wrong` attempts. Returns how many are wrong after it."""
    tallies, worklist = job.counts.tallies, dialogue.worklist
    for direction in DIRECTIONS:
        job.tally(f"right/{direction}/{number}", tallies[f"right/{direction}/{number - 1}"])
    label, still_wrong = f"revise, turn {number}", 0
    _keep_answered_feedback(dialogue, number - 1)
    with Repeats(dialogue.teacher, job.journals, f"revise-{job.key}") as repeats:
        repeats.check(label, _wrong_after(worklist, number - 1))
    for request, turn in dialogue.take_turn(_wrong_after(worklist, number - 1), label, wrong):
        if unusable(turn):
            continue  # The attempt ends with the turns that it has.
        attempt = worklist.attempt(request.id)
        worklist.put(replace(attempt, turns=(*attempt.turns, turn)))
        job.tally(f"verdict/{turn.verdict}")
        job.tally(f"right/{attempt.direction}/{number}", int(turn.verdict == "correct"))
        fault = fault_of(attempt.turns[-1], attempt.direction)
        job.tally(f"revised/{fault}")
        job.tally(f"mended/{fault}", int(turn.verdict == "correct"))
        still_wrong += is_revised(turn)
    return still_wrong


def _keep_answered_feedback(dialogue: Dialogue, turns: int) -> None:
    """Where the journal has a revision for an earlier grader's feedback, keep that feedback.

    That one could not read every answer that this one does, nor tell a quoted one from a wrong one.
    """
    worklist = dialogue.worklist
    for attempt in worklist.attempts():
        *earlier, last = attempt.turns
        if len(attempt.turns) != turns or not is_revised(last):
            continue
        question = worklist.question(attempt.id)
        for feedback in (last.feedback, *form_feedback(attempt.direction), WRONG_OUTPUT):
            told = (*earlier, replace(last, feedback=feedback))
            if dialogue.teacher.has_asked(request_for(question, attempt.prompt, told)):
                worklist.put(replace(attempt, turns=told))
                break


def _wrong_after(worklist: Worklist, turns: int) -> Iterator[Request]:
    for attempt in worklist.attempts():
        if len(attempt.turns) == turns and is_revised(attempt.turns[-1]):
            yield request_for(worklist.question(attempt.id), attempt.prompt, attempt.turns)


def _outside(params: Params, root: Path) -> object:
    if params.generate.prompts == 0 or params.revise.turns == 0:
        return None
    # codeio's own environment changes with every tool that is installed, and on a machine without
    # the journal that would buy these turns again. What it changes shows in `verify`'s result.
    grading = grader(params, root) if params.sandbox.python else GRADER_VERSION
    return [backend_of(params.teacher, root).identity(), grading]


def _summary(result: Result) -> str:
    tallies = result.counts.tallies
    if not result.counts.kept:
        return ""
    last = max(int(name.rpartition("/")[2]) for name in tallies if name.startswith("right/"))
    rows = []
    for direction in DIRECTIONS:
        if asked := tallies[f"asked/{direction}"]:
            right = [tallies[f"right/{direction}/{turn}"] for turn in range(last + 1)]
            cells = [
                f"{right[turn] / asked:.1%} (+{right[turn] - right[turn - 1]:,})"
                for turn in range(1, last + 1)
            ]
            rows.append([direction, asked, *cells])
    header = ["teacher", "prompts", *(f"right by turn {turn}" for turn in range(1, last + 1))]
    endings = ", ".join(
        f"{count:,} {name.removeprefix('finish/')}"
        for name, count in tallies.most_common()
        if name.startswith("finish/")
    )
    tables = table(header, rows)
    if faults := [fault for fault in FAULTS if tallies[f"revised/{fault}"]]:
        rows = [
            [fault, tallies[f"revised/{fault}"], tallies[f"mended/{fault}"]] for fault in faults
        ]
        tables += "\n\n" + table(["revision of", "replies", "then right"], rows)
    if rates := sorted(name for name in tallies if name.startswith("pass rate/")):
        rows = [[name.removeprefix("pass rate/"), tallies[name]] for name in rates]
        tables += "\n\n" + table(["pass rate", "prompts"], rows)
    return (
        f"{tables}\n\n{tallies['prompt_tokens']:,} prompt tokens and "
        f"{tallies['reply_tokens']:,} reply tokens. Replies ended in: {endings}."
    )


STAGE = Stage(
    name="revise",
    version=3,
    inputs=("select", "verify"),
    params=("teacher", "revise", "sandbox"),
    unit="attempts",
    record=Attempt,
    whole=revise,
    outside=_outside,
    summary=_summary,
)
