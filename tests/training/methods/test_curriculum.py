"""GRPO's draws, for a made-up student whose pass rate on each question is known."""

import random
import statistics
from dataclasses import replace

import pytest
from support import make_function

from codeio.training.methods.curriculum import Curriculum, Uniform, is_flat, level_of

ROWS = [
    {"direction": direction, "level": level, "function_id": f"{level}-{function}"}
    for direction in ("output", "input")
    for level in range(1, 6)
    for function in range(100)
    for _ in range(2)
]
HALF, ONE, NONE = [1, 0] * 4, [1] + [0] * 7, [0] * 8


def run(kind, rate, steps):
    """Give each step's rows, and whether their groups were flat."""
    draws, luck, history = kind(ROWS, 4, 0), random.Random(0), []
    for step in range(steps):
        asked = draws.draw(step)
        rewards = [[luck.random() < rate(ROWS[n], step) for _ in range(8)] for n in asked]
        draws.record(step, asked, rewards)
        history += [ROWS[n] | {"flat": is_flat(g)} for n, g in zip(asked, rewards, strict=True)]
    return history


def mean(name, groups):
    return statistics.fmean(group[name] for group in groups)


def test_few_groups_are_flat_from_the_first_steps():
    def rate(row, _):
        is_open = row["direction"] == "output" and row["level"] < 4
        return random.Random(row["function_id"]).betavariate(0.7, 0.7) * is_open

    ours, uniform = (mean("flat", run(kind, rate, 30)) for kind in (Curriculum, Uniform))
    assert ours < uniform / 2


def test_it_moves_up_as_the_student_learns():
    def rate(row, step):
        edge = 1 + step // 40
        return 1 if row["level"] < edge else 0.5 if row["level"] == edge else 0

    history = run(Curriculum, rate, 160)
    levels = [mean("level", history[end - 60 : end]) for end in (160, 320, 480, 640)]
    assert levels == pytest.approx([1, 2, 3, 4], abs=0.3)


def test_it_finds_the_only_level_that_the_student_can_do():
    history = run(Curriculum, lambda r, _: (r["direction"], r["level"]) == ("input", 5) and 0.5, 50)
    assert mean("flat", history[-40:]) < 0.25


@pytest.mark.parametrize(
    ("rewards", "same", "sibling"), [(HALF, 3, 3), (ONE, 1, 1), (NONE, 1, 0), ([1] * 8, 1, 0)]
)
def test_a_function_comes_back_while_its_groups_are_mixed(rewards, same, sibling):
    draws, asked = Curriculum(ROWS, 1, 0), []
    [first] = draws.draw(0)
    for step in range(40):
        asked += draws.draw(step)
        draws.record(step, asked[-1:], [rewards if asked[-1] // 2 == first // 2 else NONE])
    assert (asked.count(first), asked.count(first ^ 1)) == (same, sibling)


@pytest.mark.parametrize("kind", [Curriculum, Uniform])
def test_the_rewards_so_far_decide_what_is_drawn(kind):
    unbroken, resumed, luck = kind(ROWS, 4, 0), kind(ROWS, 4, 0), random.Random(0)
    for step in range(10):
        asked = unbroken.draw(step)
        assert len(set(asked)) == 4
        rewards = luck.choices([HALF, ONE, NONE], k=4)
        for draws in (unbroken, resumed):
            draws.record(step, asked, rewards)
    assert resumed.draw(10) == unbroken.draw(10) != kind(ROWS, 4, 1).draw(10)


@pytest.mark.parametrize("kind", [Curriculum, Uniform])
def test_fewer_questions_than_a_step_has_room_for_are_repeated(kind):
    assert sorted(kind(ROWS[1:3], 4, 0).draw(0)) == [0, 0, 1, 1]


def test_longer_code_lies_above_the_short_programs():
    function = make_function("def f(x):\n    return x\n", [({"x": 1}, 1)])
    runs = [replace(function.pairs[0], difficulty=lines) for lines in (0, 4, 5, 17, 65, 10**6)]
    assert [level_of(replace(function, pairs=(run,))) for run in runs] == [6, 6, 7, 8, 9, 9]
    assert level_of(replace(function, origin=replace(function.origin, level=3))) == 3
