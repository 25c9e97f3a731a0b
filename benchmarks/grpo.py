"""GRPO's flat groups and its gain on the test, with a curriculum and with uniform draws.

Run it in a project that has finished a default run. Finished work is reused, so each variant of
studies/grpo.yaml can have a process of its own, and a last call with none prints the tables.
"""

import argparse
import json
import statistics
from collections import defaultdict

from codeio import Study
from codeio.core.console import table
from codeio.core.environment import stop_calls_home
from codeio.evaluation.intervals import estimate
from codeio.training.methods.curriculum import is_flat

COLUMNS = ("Draws", "Groups", "Questions", "Flat, %", "Of short outputs, %", "Level, by thirds")


def flat(groups):
    """Give the share of flat groups, with an interval that is resampled by function."""
    by_function = defaultdict(list)
    for group in groups:
        by_function[group["function_id"]].append(float(is_flat(group["rewards"])))
    return estimate(by_function.values()).percent() if groups else "-"


def figures(path):
    groups = list(map(json.loads, path.read_text().splitlines()))
    short = [group for group in groups if group["direction"] == "output" and group["level"] <= 5]
    thirds = (groups[n * len(groups) // 3 : (n + 1) * len(groups) // 3] for n in range(3))
    levels = (statistics.fmean(group["level"] for group in third) for third in thirds if third)
    questions = len({group["id"] for group in groups})
    return len(groups), questions, flat(groups), flat(short), ", ".join(f"{n:.1f}" for n in levels)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("variant", nargs="?", choices=("supervised", "uniform", "curriculum"))
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE")
    given = parser.parse_args()
    stop_calls_home()
    study, rows = Study("studies/grpo.yaml", overrides=given.set), []
    for project in study.projects():
        further = project.params.train.further
        name = further.draws if further.method else "supervised"
        if given.variant in (None, name):
            for stage in project.stages():
                if stage != "report":
                    project.run(stage)
            if further.method:
                rows.append((name, *figures(project.result("train").folder / "groups.jsonl")))
    print(table(COLUMNS, rows))
    if not given.variant:
        print(f"\n{study.write_table()}")


if __name__ == "__main__":
    main()
