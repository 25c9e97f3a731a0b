"""Makes what DPO or GRPO learns from, once the checkpoint that it starts from is known."""

import heapq
import itertools
import json
import math
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from codeio.config.params import Params
from codeio.core import parquet
from codeio.core.console import note
from codeio.core.errors import CodeIOError, Unusable
from codeio.core.files import write_text
from codeio.core.ids import fraction
from codeio.core.records import Direction, Function, Preference, Question
from codeio.core.results import Counts
from codeio.execution.sandbox import Sandbox
from codeio.execution.tricks import spread
from codeio.models import Client, open_client
from codeio.training.data import examples, mistakes
from codeio.training.data.chat import Chat
from codeio.training.methods.curriculum import is_flat, level_of, why_flat
from codeio.training.plan import Assignment

T = TypeVar("T")

_SPARE = 2  # GRPO gets this many times the functions it needs, since few levels may be of use.
_QUESTIONS = 3  # The most that it gets of one function in one direction.


def choose(
    params: Params, root: Path, questions: Callable[[], Iterable[Question]], counts: Counts
) -> list[Question]:
    """Choose the questions that the phase may ask. Fails if it could not run."""
    further, seed = params.train.further, params.train.seed
    if further.method == "grpo" and further.step_reward and not params.ground.steps:
        raise CodeIOError("train.further.step_reward needs step questions: raise ground.steps.")
    room, usable = further.max_steps * further.batch_size, questions()
    if further.method == "grpo":
        if levels := _by_level(questions, room, seed):
            with Sandbox(params.sandbox, root=root) as box:
                return _needing_code(box, levels, {q.id for q in usable}, seed, counts)
    else:
        if further.pairs and "reply" not in further.pairs:
            usable = (q for q in usable if q.direction == "output")  # Only these have traces.
        if chosen := heapq.nsmallest(room, usable, key=lambda q: fraction(seed, "further", q.id)):
            return chosen
    raise CodeIOError(
        f"train.further.method is {further.method}, but no sample from assemble asks about a "
        "function of ingest.sources. Add `answers` to assemble.datasets."
    )


def _by_level(
    questions: Callable[[], Iterable[Question]], room: int, seed: int
) -> dict[tuple[Direction, int], list[Function]]:
    """Draw equally many functions for each level and direction, and never hold the others."""
    lots: dict[tuple[Direction, int], list[tuple[float, str, Function]]] = {}
    for function, own in itertools.groupby(questions(), key=lambda q: q.function):
        lot = fraction(seed, "further", function.id), function.id, function
        for direction in {question.direction for question in own}:
            best = lots.setdefault((direction, level_of(function)), [])
            (heapq.heappush if len(best) < room else heapq.heappushpop)(best, lot)
    each = math.ceil(_SPARE * room / (len({level for _, level in lots}) or 1))
    return {key: [f for _, _, f in heapq.nlargest(each, lots[key])] for key in sorted(lots)}


def _needing_code(
    box: Sandbox,
    levels: dict[tuple[Direction, int], list[Function]],
    kept: set[str],
    seed: int,
    counts: Counts,
) -> list[Question]:
    chosen, taken = [], Counter[object]()
    for (direction, _), functions in levels.items():
        hard = spread(box, functions, None, seed, [direction], counts, asks=lambda q: q.id in kept)
        for question in hard:
            if taken[direction, question.function.id] < _QUESTIONS:
                taken[direction, question.function.id] += 1
                chosen.append(question)
    if not chosen:
        raise CodeIOError(
            "GRPO has no question that needs its code: a trick, such as a constant or a copy of an "
            "argument, solves each one. Add sources, or raise execute.pairs."
        )
    return chosen


@dataclass(frozen=True)
class Further:
    params: Params
    journals: Path
    counts: Counts
    asked: Sequence[Question]
    prompts: dict[str, str]  # By the question's id.
    traces: Callable[[], list[mistakes.Told]]  # Of the output questions.
    given: Iterable[Preference]  # Pairs that are not the student's own.

    def prepare(self, work: Assignment) -> set[str]:
        """Write the phase's examples. Gives the ids of their functions."""
        settings, further, chat = work.settings, work.settings.further, Chat(work.model)
        if work.phase.name == "grpo":
            steps = {t.question.id: t.steps for t in self.traces()} if further.step_reward else {}

            def row(q: Question) -> examples.Row:
                own = steps.get(q.id, ())
                return examples.of_question(chat, q, self.prompts[q.id], own, settings.max_length)

            rows = self._usable("question", self.asked, row)
            if not work.workspace.examples.exists():  # A resumed phase must get the same ones.
                examples.write(work.workspace, rows)
            return {question.function.id for question in self.asked}
        own = self._own_pairs(work)
        self.counts.tallies.update(f"{pair.kind} pairs from the student" for pair in own)
        pairs = heapq.nsmallest(
            further.max_steps * further.batch_size,
            itertools.chain(own, self.given),
            key=lambda pair: fraction(settings.seed, "pairs", pair.id),
        )
        if not pairs:
            raise CodeIOError(
                f"DPO has no pairs: assemble made none, and none of {len(self.asked):,} questions "
                "got both a right and a wrong reply, or a wrong step. Train longer first, add "
                "`trace` to train.further.pairs, or raise its replies, max_tokens or max_steps."
            )
        rows = self._usable("pair", pairs, lambda p: examples.of_pair(chat, p, settings.max_length))
        examples.write(work.workspace, rows)
        return {pair.function_id for pair in pairs}

    def write_groups(self, work: Assignment, path: Path) -> None:
        """Write what GRPO asked and what each reply earned, and count the flat groups."""
        rows = {row["id"]: row for row in examples.read(work.workspace)}
        named = ("id", "function_id", "direction", "level")
        groups = [
            {"step": done["step"], **{name: rows[asked][name] for name in named}, "rewards": earned}
            for done in work.workspace.groups()
            for asked, earned in zip(done["questions"], done["rewards"], strict=True)
        ]
        write_text(path, "".join(json.dumps(group) + "\n" for group in groups))
        flat = sum(is_flat(group["rewards"]) for group in groups)
        self.counts.tallies.update({"groups": len(groups), "flat groups": flat})
        if flat == len(groups):
            steps = [row for row in work.workspace.steps() if "flat_groups" in row]
            note(f"train: {why_flat(steps, work.settings.further.batch_size)}")

    def _own_pairs(self, work: Assignment) -> list[Preference]:
        further, path = work.settings.further, work.workspace.preferences
        if not path.exists():  # A resumed phase must get the same ones.
            pairs = list[Preference]()
            if "reply" in further.pairs:
                with (
                    self._student(work, further.temperature) as student,
                    Sandbox(work.sandbox, root=work.root) as box,
                ):
                    pairs += mistakes.wrong_replies(student, box, self.prompts, self.asked, further)
            told = self.traces() if {"step", "trace"} & set(further.pairs) else []
            if "trace" in further.pairs:
                with (
                    self._student(work, further.temperature) as student,
                    Sandbox(work.sandbox, root=work.root) as box,
                ):
                    pairs += mistakes.against_traces(student, box, self.prompts, told, further)
            if "step" in further.pairs:
                with self._student(work, 0) as student:
                    pairs += mistakes.wrong_steps(student, self.prompts, told)
            with parquet.writing(path, Preference) as add:
                for pair in pairs:
                    add(pair)
        return list(parquet.read(path, Preference))

    def _student(self, work: Assignment, temperature: float) -> AbstractContextManager[Client]:
        how = self.params.evaluate.inference(str(work.model))
        how = how.model_copy(update={"temperature": temperature, "top_p": 1.0, "stop_early": False})
        return open_client(how, work.root, self.journals)

    def _usable(
        self, what: str, items: Iterable[T], row: Callable[[T], examples.Row]
    ) -> list[examples.Row]:
        rows = []
        for item in items:
            try:
                rows.append(row(item))
            except Unusable as fault:
                self.counts.drop(what, fault.reason)
        if not rows:
            reasons = ", ".join(self.counts.dropped[what])
            raise CodeIOError(f"Every {what} of train.further was dropped: {reasons}.")
        return rows
