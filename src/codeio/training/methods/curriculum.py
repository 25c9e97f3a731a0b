"""Draws GRPO's questions from the levels and functions on which the student is sometimes right.

What it draws follows from the seed and the rewards so far. So all processes agree, and a resumed
phase needs only those rewards.
"""

import statistics
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from codeio.core.ids import seeded
from codeio.core.records import DIRECTIONS, Function

_LONG_CODE = 6  # The first level above those of short programs.
_LINES = (4, 16, 64)  # A run of more lines than each of these is a level higher.

_RETURNS = 0.75  # The most draws, on average, that go back to a function.
_REST = 2  # Steps until it may come back.
_MOST_TIMES = 3  # That one question is asked in a row.
_BALANCED = 0.25  # A group with less than this share on one side is often flat the next time.

_FADING = 0.98  # What a group still counts for after a step, as the student changes.
_HOPE = {"output": 1.0, "input": 0.5}  # Stands for the level below the lowest.
_HARDER = 0.7  # A level is expected to give mixed groups this often if the one below is solved.
_LEAST_HOPE = 0.1  # Any level is tried when the others fail.
_HOPE_GROUPS = 2  # The groups that an expectation counts for.
_SHARPNESS = 3  # A level with half the mixed groups gets an eighth of the draws.


def level_of(function: Function) -> int:
    """Give a short program's level. Other code lies above those, by the lines that it runs."""
    lines = statistics.median_low([pair.difficulty for pair in function.pairs] or [0])
    return function.origin.level or _LONG_CODE + sum(lines > most for most in _LINES)


def is_flat(rewards: Sequence[float]) -> bool:
    return min(rewards) == max(rewards)


def why_flat(steps: Sequence[Mapping[str, Any]], size: int) -> str:
    """Explain, from their history, why these steps had only flat groups."""
    mean, cut = (statistics.fmean(row[key] for row in steps) for key in ("reward", "cut_off"))
    if mean:
        cause = (
            f"The mean reward is {mean:.2f}, so the questions are too easy or the replies too "
            "alike: take harder ones, or raise train.further.temperature."
        )
    else:
        cause = (
            f"No reply was right, and {cut:.0%} were cut off at train.further.max_tokens. "
            "Train longer first, take easier questions, or raise that limit."
        )
    groups = len(steps) * size
    return f"In all {groups} groups every reply got the same reward, which teaches nothing. {cause}"


@dataclass
class _Level:
    """One direction of a level, with faded counts of the groups that were drawn from it."""

    questions: list[int]
    groups: float = 0
    mixed: float = 0
    solved: float = 0  # Those with any right reply.


class Uniform:
    """Goes through the questions in a random order. Each is known by its place in `rows`."""

    def __init__(self, rows: Sequence[Mapping[str, Any]], size: int, seed: int) -> None:
        self._size = size
        self._order = seeded(seed, "uniform").sample(range(len(rows)), len(rows))

    def draw(self, step: int) -> list[int]:
        places = range(step * self._size, (step + 1) * self._size)
        return [self._order[place % len(self._order)] for place in places]

    def record(self, step: int, asked: Sequence[int], rewards: Sequence[Sequence[float]]) -> None:
        pass


class Curriculum:
    """Goes back to functions whose last group was mixed, and takes new ones from likely levels."""

    def __init__(self, rows: Sequence[Mapping[str, Any]], size: int, seed: int) -> None:
        self._size, self._seed = size, seed
        self._level = [(row["direction"], row["level"]) for row in rows]
        self._function = [(row["direction"], row["function_id"]) for row in rows]
        self._levels = {key: _Level([]) for key in sorted(set(self._level))}
        self._siblings = defaultdict[object, list[int]](list)
        for question in seeded(seed, "order").sample(range(len(rows)), len(rows)):
            self._levels[self._level[question]].questions.append(question)
            self._siblings[self._function[question]].append(question)
        self._times, self._visits = Counter[int](), Counter[object]()
        self._waiting: dict[object, tuple[int, int]] = {}  # A function's next step and question.

    def draw(self, step: int) -> list[int]:
        """Give the step's questions. This changes nothing, until their rewards are recorded."""
        draws, weights = seeded(self._seed, "draw", step), {}
        for key, chance in self._chances().items():
            # A small level gives way once it has no new function left.
            rounds = min(self._visits[self._function[q]] for q in self._levels[key].questions)
            weights[key] = chance**_SHARPNESS / (1 + 2 * rounds)
        due = [question for first, question in self._waiting.values() if first <= step]
        drawn, taken = list[int](), Counter[object]()

        def use(question: int) -> tuple[int, ...]:
            function = self._function[question]
            is_waiting = function in self._waiting
            return taken[function], is_waiting, self._visits[function], self._times[question]

        for _ in range(self._size):
            if due and draws.random() < _RETURNS:
                drawn.append(due.pop(0))
            else:
                [key] = draws.choices(list(weights), list(weights.values()))
                drawn.append(min(self._levels[key].questions, key=use))
            taken[self._function[drawn[-1]]] += 1
        return drawn

    def record(self, step: int, asked: Sequence[int], rewards: Sequence[Sequence[float]]) -> None:
        for level in self._levels.values():
            level.groups *= _FADING
            level.mixed *= _FADING
            level.solved *= _FADING
        for question, group in zip(asked, rewards, strict=True):
            function, level = self._function[question], self._levels[self._level[question]]
            self._times[question] += 1
            self._visits[function] += 1
            if not self._waiting.pop(function, None):  # One that came back would flatter its level.
                level.groups += 1
                level.mixed += not is_flat(group)
                level.solved += max(group) > 0
            if (following := self._following(question, group)) is not None:
                self._waiting[function] = step + _REST, following

    def _following(self, question: int, group: Sequence[float]) -> int | None:
        """After a mixed group, ask the same again, or else the function's next question."""
        if is_flat(group):
            return None
        best = group.count(max(group)) / len(group)
        if min(best, 1 - best) >= _BALANCED and self._times[question] % _MOST_TIMES:
            return question
        return next(
            (q for q in self._siblings[self._function[question]] if not self._times[q]), None
        )

    def _chances(self) -> dict[tuple[str, int], float]:
        """Estimate each level's share of mixed groups, from its own and from the level below."""
        chances = {}
        for direction in DIRECTIONS:
            below = _HOPE[direction]
            for key, level in self._levels.items():
                if key[0] == direction:
                    hope = _HOPE_GROUPS * max(_HARDER * below, _LEAST_HOPE)
                    chances[key] = (level.mixed + hope) / (level.groups + _HOPE_GROUPS)
                    below = (level.solved + hope) / (level.groups + _HOPE_GROUPS)
        return chances
