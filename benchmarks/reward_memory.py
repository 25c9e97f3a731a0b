"""Whether memory stays flat over a long run of rewards.

    python benchmarks/reward_memory.py

Each group of replies predicts an input of a generated program. The programs repeat, but each gets
a new last line, so that every cache is filled and none is hit twice.
"""

import argparse
import itertools
from collections.abc import Iterator

import psutil

from codeio import execution_reward
from codeio.core.console import table
from codeio.environments import generated
from codeio.environments.rows import Choice, Row, true_answer

GROUP, BATCH = 16, 500


def replies() -> Iterator[tuple[Row, str]]:
    rows = generated.block(Choice(direction="input"), seed=0, number=0)
    for number, row in enumerate(itertools.cycle(rows)):
        new = row | {"code": f"{row['code']}\nnumber = {number}\n"}
        others = [true_answer(rows[number % 7]), '{"input": {}}', "No idea."]
        for reply in [true_answer(row)] * (GROUP - len(others)) + others:
            yield new, reply


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rewards", type=int, default=100_000)
    total = parser.parse_args().rewards
    stream, ours, lines, paid = replies(), psutil.Process(), [], 0.0
    for done in range(BATCH, total + 1, BATCH):
        rows, texts = zip(*itertools.islice(stream, BATCH), strict=True)
        paid += sum(execution_reward(texts, **{key: [r[key] for r in rows] for key in rows[0]}))
        if done % (total // 10) < BATCH:
            warm = ours.children()
            sizes = [sum(p.memory_info().rss for p in some) / 1e6 for some in ([ours], warm)]
            counts = len(ours.children(recursive=True)), ours.num_fds()
            lines.append((done, int(paid), *(f"{size:.1f}" for size in sizes), *counts))
    heads = ("rewards", "paid", "caller, MB", "warm processes, MB", "processes", "open files")
    print(table(heads, lines))


if __name__ == "__main__":
    main()
