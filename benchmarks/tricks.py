"""Measures what tricks earn in rewards and on a held-out test.

python benchmarks/tricks.py algorithms.jsonl .         # a file of pairs; a project's programs
python benchmarks/tricks.py pairs.jsonl --most 5000    # more questions in each direction

The tricks in this file are not of the family that the questions were thinned by. Each is paid by
the real reward, and marked as a model's reply is.
"""

import argparse
import contextlib
import json
import random
from collections import Counter
from pathlib import Path

from codeio import execution_reward
from codeio.core.console import table
from codeio.core.records import DIRECTIONS, Function
from codeio.core.results import Result
from codeio.environments.rows import Choice
from codeio.environments.stored import functions_in, stored_rows
from codeio.evaluation.benchmarks import held_out
from codeio.execution.tricks import solving, spread
from codeio.pairs.selection.shapes import one_of_each
from codeio.rewards import reward

TEST_SIZE = 400
SANDBOX = {"timeout": 0.25}  # Many inputs of these tricks start an endless loop.
RNG = random.Random(0)


def drawn(example):
    """Give a small random value of the same type."""
    if isinstance(example, list):
        return [drawn(example[0] if example else 0) for _ in range(RNG.randint(1, 4))]
    if isinstance(example, str):
        return "".join(RNG.choices("abcde", k=RNG.randint(1, 4)))
    if isinstance(example, dict):
        return {"a": drawn(next(iter(example.values()), 0))}
    return RNG.random() < 0.5 if isinstance(example, bool) else RNG.randint(0, 12)


def by_type(values, like):
    first = next((value for value in values if type(value) is type(like)), None)
    if isinstance(like, bool):
        return True
    if isinstance(like, int | float):
        return len(values[0]) if isinstance(values[0], list | str) else sum(values)
    return sorted(first) if isinstance(like, list) else first[::-1]


def placed(example, value):
    """Put the value in the first argument of its type, beside random ones."""
    name = next(name for name in example if type(example[name]) is type(value))
    return {name: drawn(each) for name, each in example.items()} | {name: value}


def by_types(example, output):
    if isinstance(output, bool):
        return {name: drawn(value) if output else type(value)() for name, value in example.items()}
    wants_list = isinstance(next(iter(example.values())), list) and not isinstance(output, list)
    return placed(example, [output] if wants_list else output)


# Each gets the given side, and the other side for its types alone.
OUTSIDE = {
    "output": {
        "a random value": lambda values, like: drawn(like),
        "a rule for each type": by_type,
        "the constant 12": lambda values, like: 12,
        "the number of arguments": lambda values, like: len(values),
        "the first argument plus 2": lambda values, like: values[0] + 2,
        "a remainder": lambda values, like: values[0] % values[-1],
        "a quotient": lambda values, like: values[0] // values[-1],
        "an exclusive or": lambda values, like: values[0] ^ values[-1],
        "the count of set bits": lambda values, like: values[0].bit_count(),
        "the count of different items": lambda values, like: len(set(values[0])),
        "the length plus 1": lambda values, like: len(values[0]) + 1,
        "the second item": lambda values, like: values[0][1],
        "an item by its index": lambda values, like: values[0][values[-1]],
        "the first two items": lambda values, like: values[0][:2],
        "a rotation": lambda values, like: values[0][1:] + values[0][:1],
        "an item appended": lambda values, like: [*values[0], values[-1]],
        "title case": lambda values, like: values[0].title(),
        "membership": lambda values, like: values[-1] in values[0],
        "whether it is even": lambda values, like: values[0] % 2 == 0,
    },
    "input": {
        "random values": lambda example, y: {n: drawn(v) for n, v in example.items()},
        "a rule for each type": by_types,
        "the output beside random values": placed,
        "the output in all, of any type": lambda example, y: dict.fromkeys(example, y),
        "the output plus 2": lambda example, y: placed(example, y + 2),
        "three times the output": lambda example, y: placed(example, y * 3),
        "the output and a 1": lambda example, y: placed(example, [y, 1]),
        "the output shuffled": lambda example, y: placed(example, RNG.sample(y, len(y))),
        "the output between spaces": lambda example, y: placed(example, " " + y + " "),
        "the first half of the output": lambda example, y: placed(example, y[: len(y) // 2]),
        "elevens": lambda example, y: {
            n: {list: [11, 11], str: "xyz"}.get(type(v), 11) for n, v in example.items()
        },
    },
}


def reply(trick, question):
    arguments, output = json.loads(question.pair.input), json.loads(question.pair.output)
    given = list(arguments.values()) if question.direction == "output" else arguments
    with contextlib.suppress(Exception):  # The trick does not apply.
        return json.dumps({question.direction: trick(given, output)})
    return ""


def best_of_family(box, questions):
    counts = Counter(trick for tricks in solving(box, questions) for trick in tricks)
    return f"{100 * max(counts.values(), default=0) / len(questions):.1f}"


def best_outside(questions, score):
    tricks = OUTSIDE[questions[0].direction]
    earned = {name: sum(score([reply(t, q) for q in questions])) for name, t in tricks.items()}
    name = max(earned, key=earned.get)
    return f"{100 * earned[name] / len(questions):.1f}, {name}"


def measured(path, most):
    box, choices = reward.lasting_box(SANDBOX), [Choice(), Choice(split="validation")]
    if path.is_dir():
        selected = Result.open(path / "data/select").read(Function)
        programs = [function for function in selected if function.origin.kind == "generated"]
        functions, tested = ([f for f in programs if f.split == s] for s in ("train", "test"))
        tested = one_of_each(tested)
        choices = [Choice(level=level) for level in {f.origin.level for f in functions}]
    else:
        functions = tested = list(functions_in(path))
    every = {question.id: question for function in functions for question in function.questions()}
    offered = [row for choice in choices for row in stored_rows(path, choice)]
    kept = {row["function_id"] for row in offered}
    print(f"{path.name}: {len(kept):,} of {len(functions):,} functions keep a question.")
    test = spread(box, tested, TEST_SIZE, seed=0)
    for direction in DIRECTIONS:
        before = [question for question in every.values() if question.direction == direction]
        rows = [row for row in offered if row["direction"] == direction]
        counts = f"{len(before):,}", f"{len(rows):,}"
        before, rows = (RNG.sample(some, min(most, len(some))) for some in (before, rows))
        columns = {name: [row[name] for row in rows] for name in rows[0]}
        paid = [every[row["id"]] for row in rows]
        asked = [question for question in test if question.direction == direction]

        def rewards(replies, columns=columns):
            return execution_reward(replies, sandbox=SANDBOX, **columns)

        def marks(replies, asked=asked):
            problems = (held_out.problem(question, lambda _: "") for question in asked)
            marked = zip(problems, replies, strict=True)
            return (problem.mark(box, text).verdict == "correct" for problem, text in marked)

        yield [path.name, direction, "all", counts[0], best_of_family(box, before), ""]
        for name, count, questions, score in (
            ("rewards", counts[1], paid, rewards),
            ("test", len(asked), asked, marks),
        ):
            shares = best_of_family(box, questions), best_outside(questions, score)
            yield [path.name, direction, name, count, *shares]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("sources", nargs="+", type=Path, help="files of pairs, or projects")
    parser.add_argument("--most", type=int, default=1000, help="questions in each direction")
    args = parser.parse_args()
    header = [
        "source",
        "direction",
        "questions",
        "count",
        "best of the family, %",
        "best outside, %",
    ]
    print(
        table(header, [row for path in args.sources for row in measured(path.resolve(), args.most)])
    )
