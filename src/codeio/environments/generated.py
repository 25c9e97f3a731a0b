"""Endless questions for rewards, on generated programs. A row depends on its seed and place."""

import itertools
from collections.abc import Iterator
from pathlib import Path

from codeio.config.sources import SelectSettings
from codeio.core.ids import make_id
from codeio.core.prompts import Template
from codeio.core.records import Function, Origin, Pair
from codeio.environments.rows import Choice, Row, row_of
from codeio.execution.sandbox import Program, Sandbox
from codeio.execution.tricks import spread
from codeio.pairs.programs.generation.source import generated
from codeio.pairs.selection.shapes import shape_of
from codeio.pairs.selection.splits import split_of
from codeio.rewards import reward

LEVELS = (1, 2, 3, 4, 5)
BLOCK = 200  # Questions that are chosen together, since the bound on tricks is a share of them.
_DRAWS_PER_BLOCK = 10**6


def block(choice: Choice, seed: int, number: int) -> list[Row]:
    """Give the rows of one block, which cost a few seconds."""
    box, template = reward.lasting_box(choice.sandbox), Template("brief", Path())
    functions = _functions(box, choice, seed, number * _DRAWS_PER_BLOCK)
    rows: list[Row] = []
    while missing := BLOCK - len(rows):
        questions = spread(
            box,
            itertools.islice(functions, BLOCK),
            missing,
            seed,
            choice.directions,
            last_chance=False,
        )
        rows += [row_of(question, template.ask(question)) for question in questions]
    return rows


def _functions(box: Sandbox, choice: Choice, seed: int, first: int) -> Iterator[Function]:
    """Give programs whose shapes a project with the default shares puts in the same split."""
    shares = SelectSettings()
    for number in itertools.count(first):
        level = choice.level or LEVELS[number % len(LEVELS)]
        made = generated(seed, level, number)
        if split_of(shape_of(made.code), shares) != choice.split:
            continue
        id_, program = make_id(made.code), Program(made.code, made.entry_point, True)
        outcomes = ((given, box.call(program, given)) for given in made.inputs)
        pairs = [Pair(make_id(id_, g), g, o.value, 0) for g, o in outcomes if o.status == "ok"]
        origin = Origin("programs", str(number), "CC0-1.0", True, kind="generated", level=level)
        yield Function(
            id_, id_, origin, "source", made.entry_point, made.code, "", "", pairs=tuple(pairs)
        )
