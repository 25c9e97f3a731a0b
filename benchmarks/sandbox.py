"""What an input check costs, beside a new interpreter for each and beside a bare fork.

    python benchmarks/sandbox.py FUNCTIONS.jsonl

Each check grades a response that predicts one of the file's own inputs. Every way runs on all
cores, and is charged the CPU time of this process and of everything that it starts. A reward is
such a check in which the inputs of a pure function share a fork.

A few functions compute for long or load a large library, and no sandbox can change that. So the
comparison is made twice: on all functions, and on the light ones alone.
"""

import argparse
import itertools
import os
import random
import subprocess
import sys
import time
from collections import Counter
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

import codeio.execution.sandbox
from codeio.config.sandbox import SandboxSettings
from codeio.core import codec, environment
from codeio.core.console import note, table
from codeio.environments.stored import functions_in
from codeio.execution.grading import grade, input_types
from codeio.execution.sandbox import Program, Sandbox
from codeio.execution.sandbox.preload import COMMON, LIBRARIES, modules_for
from codeio.rewards import reward
from codeio.rewards.purity import is_pure

NEW_INTERPRETER = """
import json, sys
import numpy
sys.path[0] = sys.argv[1]
from _server.confine import confine
confine()()
code, entry_point, arguments = json.load(sys.stdin)
names = {"__name__": "program"}
exec(code, names)
print(json.dumps(names[entry_point](**json.loads(arguments))))
"""
TIMER = """
import time
def seconds(code, entry_point, arguments):
    names = {"__name__": "program"}
    compiled = compile(code, "<code>", "exec")
    started = time.process_time()
    exec(compiled, names)
    names[entry_point](**arguments)
    return time.process_time() - started
"""
LIGHT_SECONDS = 0.005
BATCH = 512
BARE_FORKS = """
import os, sys
for name in sys.argv[2:]:
    __import__(name)
for _ in range(int(sys.argv[1])):
    if not (child := os.fork()):
        os._exit(0)
    os.waitpid(child, 0)
"""


class Check(NamedTuple):
    program: Program
    input: str
    output: str
    types: str


class Cost(NamedTuple):
    times: int
    wall_ms: float
    cpu_ms: float


def read_checks(path: Path) -> list[Check]:
    return [
        Check(Program.of(function), pair.input, pair.output, types)
        for function in functions_in(path)
        for types in [input_types(function)]
        for pair in function.pairs
    ]


def measure(times: int, work: Callable[..., object], *arguments: object) -> Cost:
    wall, cpu = time.perf_counter(), sum(os.times()[:4])
    work(*arguments)
    wall, cpu = time.perf_counter() - wall, sum(os.times()[:4]) - cpu
    return Cost(times, 1000 * wall / times, 1000 * cpu / times)


def in_sandbox(checks: list[Check], cores: int) -> None:
    def run(group: list[Check]) -> list[str]:
        return [
            grade(box, c.program, "input", c.output, f'So {{"input": {c.input}}}').verdict
            for c in group
        ]

    groups = [list(group) for _, group in itertools.groupby(checks, lambda check: check.program)]
    with Sandbox(SandboxSettings(), cores) as box, ThreadPoolExecutor(cores) as pool:
        note(f"Verdicts: {dict(Counter(itertools.chain(*pool.map(run, groups))))}")


def as_rewards(checks: list[Check]) -> None:
    """Batches, as a trainer hands them over. A function's inputs stand for a group of replies."""
    paid = 0.0
    with reward.open_box(SandboxSettings()) as box:
        for start in range(0, len(checks), BATCH):
            batch = checks[start : start + BATCH]
            programs, _, outputs, types = zip(*batch, strict=True)
            replies = [f'So {{"input": {check.input}}}' for check in batch]
            paid += sum(
                reward.graded(box, programs, ["input"] * len(batch), outputs, replies, types)
            )
    note(f"Rewards: {paid:.0f} of {len(checks)}")


def in_new_interpreters(checks: list[Check], cores: int) -> None:
    """Each confines itself just before the call, because the code is foreign."""
    command = [
        sys.executable,
        "-c",
        NEW_INTERPRETER,
        str(Path(codeio.execution.sandbox.__file__).parent),
    ]

    def run(check: Check) -> bool:
        request = codec.encode([check.program.code, check.program.entry_point, check.input])
        try:
            ended = subprocess.run(
                command, input=request.encode(), capture_output=True, timeout=5, env={}
            )
        except subprocess.TimeoutExpired:
            return False
        return ended.returncode == 0

    with ThreadPoolExecutor(cores) as pool:
        note(f"New interpreters that gave a result: {sum(pool.map(run, checks))} of {len(checks)}")


def empty_forks(times: int, cores: int, *modules: str) -> None:
    command = [sys.executable, "-c", BARE_FORKS, str(times // cores), *modules]
    for process in [subprocess.Popen(command) for _ in range(cores)]:
        process.wait()


def light(checks: list[Check]) -> list[Check]:
    """Those of functions that need no library but numpy, and little time on each input."""
    large = set(LIBRARIES) - {"numpy"}
    heavy = set()
    with Sandbox(SandboxSettings()) as box:
        for program, given, *_ in checks:
            if any(name.partition(".")[0] in large for name in modules_for(program.code)):
                heavy.add(program)
            if program not in heavy:
                call = {"code": program.code, "entry_point": program.entry_point}
                arguments = codec.encode({**call, "arguments": codec.decode(given)})
                timed = box.call(Program(TIMER, "seconds"), arguments)
                if timed.status != "ok" or float(timed.value) > LIGHT_SECONDS:
                    heavy.add(program)
    return [check for check in checks if check.program not in heavy]


def compare(label: str, checks: list[Check], times: int, sampled: int, rounds: int) -> None:
    cores = environment.cores()
    codes = {check.program.code for check in checks}
    label = f"{len(codes)} functions ({label}), {sum(map(is_pure, codes))} pure, {cores} cores"
    checks = list(itertools.islice(itertools.cycle(checks), times))
    draw = random.Random(0)
    measured: list[tuple[Cost, ...]] = []
    for _ in range(rounds):  # The ways take turns, because a shared machine's speed drifts.
        sample = draw.sample(checks, min(sampled, times))
        measured.append(
            (
                measure(times, empty_forks, times, cores),
                measure(times, in_sandbox, checks, cores),
                measure(times, as_rewards, checks),
                measure(times, empty_forks, times, cores, *COMMON),
                measure(len(sample), in_new_interpreters, sample, cores),
            )
        )
    bare, ours, shared, warm, new = (mean_of(costs) for costs in zip(*measured, strict=True))
    costs = {
        "reward, with start-up": shared,
        "a fork for each, with start-up": ours,
        "new interpreter with numpy": new,
        "empty fork, common modules loaded": warm,
        "empty fork, nothing loaded": bare,
    }
    rows = [(way, c.times, f"{c.wall_ms:.2f}", f"{c.cpu_ms:.2f}") for way, c in costs.items()]
    print(table((label, "times", "ms each", "CPU ms each"), rows))
    for clock, i in (("wall", 1), ("CPU", 2)):
        print(
            f"By {clock} time, a reward is {new[i] / shared[i]:.0f} times as fast as a new "
            f"interpreter, and a fork for each {new[i] / ours[i]:.0f} times.",
            flush=True,
        )


def mean_of(costs: Sequence[Cost]) -> Cost:
    times, wall, cpu = zip(*costs, strict=True)
    return Cost(sum(times), fmean(wall), fmean(cpu))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("functions", type=Path, help="JSON Lines in the authors' format")
    parser.add_argument("--checks", type=int, default=10_000, help="the pairs repeat to fill it")
    parser.add_argument("--sample", type=int, default=40, help="checks in new interpreters")
    parser.add_argument("--rounds", type=int, default=5, help="how often each way is measured")
    parser.add_argument("--only", choices=("light", "all"))
    arguments = parser.parse_args()
    checks = read_checks(arguments.functions)
    sizes = arguments.checks, arguments.sample, arguments.rounds
    if arguments.only != "all":
        compare("light", light(checks), *sizes)
    if arguments.only != "light":
        compare("all", checks, *sizes)


if __name__ == "__main__":
    main()
