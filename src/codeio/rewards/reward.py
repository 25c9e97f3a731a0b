"""Execution as a reward, for trl's `GRPOTrainer` and for verl, and the rows that it grades by."""

import atexit
import contextlib
import functools
import itertools
import json
import os
from collections import defaultdict, deque
from collections.abc import Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from codeio.config.load import checked
from codeio.config.sandbox import SandboxSettings
from codeio.core import codec, environment
from codeio.core.errors import CodeIOError
from codeio.core.records import DIRECTIONS, Direction, Question, Step
from codeio.core.thinking import ends_in_thinking, message_texts
from codeio.execution.grading import find_answer, grade, input_types, same
from codeio.execution.sandbox import Program, Sandbox
from codeio.rewards.purity import is_pure

_MOST_WORKERS = 8  # Each training process has a sandbox of its own.


def execution_reward(
    completions: Sequence[str | Sequence[Mapping[str, Any]]],
    *,
    code: Sequence[str],
    entry_point: Sequence[str],
    direction: Sequence[Direction],
    output: Sequence[str],
    input_types: Sequence[str | None] = (),
    sandbox: Mapping[str, Any] | None = None,
    trusted: bool = False,
    opens_thinking: bool = False,
    prompts: Sequence[object] = (),
    **_: object,
) -> list[float]:
    """Give 1.0 to each completion that has a right answer in the form asked for, or else 0.0.

        GRPOTrainer(model, reward_funcs=execution_reward, train_dataset=reward_dataset("."))

    A predicted input is run in the sandbox, so any input that gives the output is right, if it has
    the function's types and is within the limits on pairs. The lists are the columns of
    `reward_dataset`; `output` holds JSON text. Bind `sandbox` (that section's settings) or
    `trusted` (run even where nothing can be confined) with `functools.partial`, and
    `opens_thinking` if the chat template starts each reply inside `<think>`. A column of such a
    name cannot set them.
    """
    if unknown := set(direction) - set(DIRECTIONS):
        raise CodeIOError(f"direction must be input or output, not {unknown.pop()!r}.")
    if None in code:
        raise CodeIOError("A row has no code to grade by. `reward_dataset` leaves such rows out.")
    programs = [Program(*row, trusted is True) for row in zip(code, entry_point, strict=True)]
    for text in output:
        try:
            codec.decode(text)
        except (TypeError, ValueError):
            raise CodeIOError(f"output must hold JSON text, not {text!r:.60}.") from None
    opened = [
        opens_thinking is True or (isinstance(prompt, str) and ends_in_thinking(prompt))
        for prompt in prompts or [None] * len(completions)
    ]
    replies = map(reply_text, completions, opened)
    return graded(lasting_box(sandbox), programs, direction, output, replies, input_types)


def compute_score(
    data_source: str,
    solution_str: str,
    ground_truth: str,
    extra_info: Mapping[str, Any],
    **options: Any,
) -> float:
    """Give one reply's reward, as verl asks for it, on a row of `reward_dataset(format="verl")`.

        compute_score("codeio", reply, row["reward_model"]["ground_truth"], row["extra_info"])

    The options `sandbox`, `trusted` and `opens_thinking` are those of `execution_reward`.
    """
    return score({**extra_info, "output": ground_truth}, solution_str, options)


def score(row: Mapping[str, Any], reply: str, options: Mapping[str, Any]) -> float:
    """Give the reward for one reply to a row."""
    if missing := {"code", "entry_point", "direction", "output"} - row.keys():
        raise CodeIOError(f"The row has no {min(missing)}. Take rows from `reward_dataset`.")
    return execution_reward(
        [reply],
        code=[row["code"]],
        entry_point=[row["entry_point"]],
        direction=[row["direction"]],
        output=[row["output"]],
        input_types=[row.get("input_types")],
        sandbox=options.get("sandbox"),
        trusted=options.get("trusted", False),
        opens_thinking=options.get("opens_thinking", False),
    )[0]


def open_box(settings: SandboxSettings, root: Path | None = None) -> Sandbox:
    """Start a sandbox for rewards, in which the replies to a pure function share a fork."""
    return Sandbox(settings, workers(), root, may_share=is_pure)


def lasting_box(settings: Mapping[str, Any] | None) -> Sandbox:
    """Give this process's sandbox with these settings, which stays warm from batch to batch."""
    return _lasting_box(checked(SandboxSettings, dict(settings or {}), "sandbox"), os.getpid())


@functools.cache
def _lasting_box(settings: SandboxSettings, process: int) -> Sandbox:
    """A worker that was forked gets its own, or it would read its parent's replies."""
    box = open_box(settings)
    atexit.register(box.close)
    return box


@functools.cache
def workers() -> int:
    return min(environment.cores(), _MOST_WORKERS)


def graded(
    box: Sandbox,
    programs: Iterable[Program],
    directions: Iterable[Direction],
    outputs: Iterable[str],
    replies: Iterable[str],
    types: Sequence[str | None] = (),
) -> list[float]:
    """Pay only for the form asked for: that teaches it, and a last sentence may be cut short.

    `types` is the column `input_types`. Without it, an input is held to the code's annotations.
    """
    rows = list(zip(programs, directions, outputs, replies, strict=True))
    allowed = [each or "" for _, each in zip(rows, types or [""] * len(rows), strict=True)]
    rewards = [0.0] * len(rows)
    by_program = defaultdict[Program, deque[int]](deque)
    for place, (program, *_) in enumerate(rows):
        by_program[program].append(place)
    untouched = iter(by_program.values())

    def work() -> None:
        # A thread keeps to one function, for its fork's sake, and at last helps with what is left.
        for places in itertools.chain(untouched, by_program.values()):
            for place in _taken(places):
                result = grade(box, *rows[place], types=allowed[place])
                rewards[place] = float(result.verdict == "correct" and result.in_form)

    with ThreadPoolExecutor(workers()) as pool:
        helpers = [pool.submit(work) for _ in range(min(workers(), len(rows)) - 1)]
        try:
            work()
        finally:  # After an error or Ctrl-C, nobody goes on.
            for places in by_program.values():
                places.clear()
    for helper in helpers:
        helper.result()
    return rewards


def _taken(places: deque[int]) -> Iterator[int]:
    with contextlib.suppress(IndexError):
        while True:
            yield places.popleft()


def with_steps(prompt: str, steps: Sequence[Step]) -> str:
    """Add questions about the run's steps to a question about its output."""
    if not steps:
        return prompt
    questions = "".join(f"{number}. {step.question}\n" for number, step in enumerate(steps, 1))
    form = '{"steps": [...], "output": ...}'
    return f"{prompt}\nAbout the same run:\n{questions}Give their answers in order, as in {form}."


def share_of_steps(reply: str, answers: str) -> float:
    """Give the share of step questions that a reply has right. `answers` lists their JSON texts."""
    true = list(map(codec.decode, json.loads(answers)))
    given = (find_answer(reply, "output") or {}).get("steps")
    return sum(map(same, true, given)) / len(true) if true and isinstance(given, list) else 0.0


def reply_text(completion: str | Sequence[Mapping[str, Any]], opened: bool) -> str:
    if isinstance(completion, str):
        text, thinking = completion, ""
    else:
        replies = [turn for turn in completion if turn.get("role") == "assistant"]
        text, thinking = message_texts(replies[-1] if replies else {})
    return f"<think>{text}" if opened and not thinking else text


def row(question: Question, prompt: str) -> dict[str, Any]:
    """Give a question as a row of plain values, which holds all that its reward needs."""
    function, pair = question.function, question.pair
    return {
        "id": question.id,
        "function_id": function.id,
        "kind": function.origin.kind,
        "level": function.origin.level,
        "difficulty": pair.difficulty or None,  # Pairs from elsewhere have no count of lines.
        "prompt": [{"role": "user", "content": _storable(prompt)}],
        "direction": question.direction,
        "code": _storable(function.graded_code),
        "entry_point": function.entry_point,
        "input": _storable(pair.input),
        "output": _storable(pair.output),
        "input_types": input_types(function),
    }


def _storable(text: str) -> str:
    """Arrow refuses a lone surrogate, so it is kept as its escape."""
    return text.encode(errors="backslashreplace").decode()
