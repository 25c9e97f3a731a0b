"""Chooses questions so that no trick solves more than a small share of those in one direction."""

import heapq
import itertools
import math
import sys
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence

from codeio.core import codec
from codeio.core.ids import make_id
from codeio.core.records import DIRECTIONS, Direction, Function, Question
from codeio.core.results import Counts
from codeio.execution.grading import over_limit
from codeio.execution.sandbox import Sandbox
from codeio.execution.tricks.trials import solving

SOLVED = "a trick solves it"
TOO_LARGE = "its input is over the limits"

# What one trick may solve: well under 5%, since a policy may use one for each type of output.
# Each but the first is a last chance, for a function that would otherwise have no question.
_SHARES = (0.005, 0.01, 0.02, 0.04)
_FEWEST = 20  # Among fewer questions, even one is over 5%.
_BLOCK = 512  # Functions that are held at once.

Asks = Callable[[Question], bool]  # Whether it may be asked. No other counts towards a share.


class _Quota:
    """How many questions are kept in one direction, and how many of them each trick solves."""

    def __init__(self) -> None:
        self.kept, self._solved = 0, Counter[str]()

    def take(self, tricks: Sequence[str], share: float) -> bool:
        most = max(share * (self.kept + 1), self.kept + 1 >= _FEWEST)
        if any(self._solved[trick] + 1 > most for trick in tricks):
            return False
        self.kept += 1
        self._solved.update(tricks)
        return True


class _Candidates:
    """A function's questions. Tricks are tried on a direction when it is first wanted."""

    def __init__(self, box: Sandbox, function: Function, seed: int, asks: Asks) -> None:
        self._box, self._function, self._seed, self._asks = box, function, seed, asks
        self._left: dict[Direction, list[tuple[Question, list[str]]]] = {}
        self.taken: list[Question] = []
        self.too_large = 0

    def take(self, direction: Direction, quota: _Quota, share: float) -> bool:
        if direction not in self._left:
            self._left[direction] = self._tried(direction)
        left = self._left[direction]
        for place, (question, tricks) in enumerate(left):
            if quota.take(tricks, share):
                self.taken.append(question)
                del left[place]
                return True
        return False

    @property
    def solved(self) -> int:
        """How many of those tried, and not taken, a trick solves."""
        return sum(bool(tricks) for left in self._left.values() for _, tricks in left)

    def _tried(self, direction: Direction) -> list[tuple[Question, list[str]]]:
        pairs = sorted(self._function.pairs, key=lambda pair: make_id(self._seed, pair.id))
        questions = [*filter(self._asks, (Question(self._function, p, direction) for p in pairs))]
        if direction == "input":  # From the other end, so that few pairs are asked both ways.
            fitting = [q for q in questions[::-1] if not over_limit(codec.decode(q.pair.input))]
            questions, self.too_large = fitting, len(questions) - len(fitting)
        return list(zip(questions, solving(self._box, questions), strict=True))


def needing_code(
    box: Sandbox,
    functions: Iterable[Function],
    directions: Sequence[Direction] = DIRECTIONS,
    counts: Counts | None = None,
    asks: Asks = lambda _: True,
) -> Iterator[Question]:
    """Stream the functions' questions in their order, less most of those that a trick solves.

    The shares hold within each split, kind of code and level. What is left out goes to `counts`.
    """
    quotas = defaultdict[object, dict[Direction, _Quota]](lambda: {d: _Quota() for d in directions})
    stream = iter(functions)
    while block := list(itertools.islice(stream, _BLOCK)):
        every = [_Candidates(box, function, 0, asks) for function in block]
        groups = defaultdict[object, list[_Candidates]](list)
        for function, candidates in zip(block, every, strict=True):
            groups[function.split, function.origin.kind, function.origin.level].append(candidates)
        taken = set[Question]()
        for key, group in groups.items():
            taken.update(_taken(group, quotas[key], _SHARES))
        _count(every, counts)
        questions = (question for function in block for question in function.questions())
        yield from (question for question in questions if question in taken)


def spread(
    box: Sandbox,
    functions: Iterable[Function],
    size: int | None,
    seed: int,
    directions: Sequence[Direction] = DIRECTIONS,
    counts: Counts | None = None,
    last_chance: bool = True,
    asks: Asks = lambda _: True,
) -> list[Question]:
    """Choose up to `size` questions that need the code, evenly over functions and directions.

    Where functions are without end, none needs a `last_chance`, and tricks earn less.
    """
    usable = (function for function in functions if function.pairs)
    most = sys.maxsize if size is None else _BLOCK + 4 * size
    ordered = heapq.nsmallest(most, usable, key=lambda function: make_id(seed, function.id))
    every = [_Candidates(box, function, seed, asks) for function in ordered]
    quotas = {direction: _Quota() for direction in directions}
    shares = _SHARES if last_chance else _SHARES[:1]
    even = _taken(every, quotas, shares, (size or math.inf) / len(directions))
    # A direction that runs out leaves its places to the other.
    chosen = list(itertools.islice(itertools.chain(even, _taken(every, quotas, shares)), size))
    _count(every, counts)
    return chosen


def _taken(
    every: Sequence[_Candidates],
    quotas: dict[Direction, _Quota],
    shares: Sequence[float],
    most: float = math.inf,
) -> Iterator[Question]:
    """Take a question from each function in turn, up to `most` in a direction, while any fits."""
    goes_on = True
    while goes_on:
        goes_on = False
        for share, candidates in itertools.product(shares, every):
            if share != shares[0] and candidates.taken:
                continue
            for direction, quota in sorted(quotas.items(), key=lambda both: both[1].kept):
                if quota.kept < most and candidates.take(direction, quota, share):
                    goes_on = True
                    yield candidates.taken[-1]
                    break


def _count(every: Sequence[_Candidates], counts: Counts | None) -> None:
    solved, too_large = sum(c.solved for c in every), sum(c.too_large for c in every)
    for reason, number in ((SOLVED, solved), (TOO_LARGE, too_large)):
        if counts is not None and number:
            counts.drop("question", reason, number)
