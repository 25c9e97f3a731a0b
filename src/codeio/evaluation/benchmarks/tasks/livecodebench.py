"""LiveCodeBench's execution task (Jain et al., 2024): the value that a call returns."""

import re

from codeio.evaluation.asking import Mark
from codeio.evaluation.benchmarks import cruxeval
from codeio.evaluation.benchmarks.assertions import extract
from codeio.evaluation.benchmarks.tasks.base import NO_ANSWER, Item, Task
from codeio.evaluation.benchmarks.tasks.data_files import Hub, Row
from codeio.evaluation.benchmarks.tasks.runner import Runner
from codeio.execution.grading.literals import parse

# An answer is a value, so the function is not run: it may lean on imports that it does not make.
_IMPORTS = "from math import inf\nfrom collections import Counter, OrderedDict, deque"


def _item(row: Row) -> Item:
    code, call, output = row.text("code"), row.text("input"), row.text("output")
    name = row.text("function_name")
    if not parse(f"{code}\nassert {call} == {output}"):
        raise row.error("`code`, `input` and `output` must be valid Python")

    def as_f(text: str) -> str:  # The reader of assertions knows the function as `f`.
        return re.sub(rf"\b{re.escape(name)}\(", "f(", text)

    def mark(runner: Runner, reply: str) -> Mark:
        if not (answer := extract(as_f(reply), "output")):
            return NO_ANSWER
        verdict = runner.verdict(f"{_IMPORTS}\nassert {output} == {answer}")
        return cruxeval.strictly(verdict, answer, "output")

    prompt = cruxeval.prompt(code, "output", f"{call} == ??")
    opening = f"[ANSWER]assert {call} =="
    problem = row.label("question_id") or code
    return Item(prompt, code, output, mark, opening, "", row.label("difficulty"), problem)


EXECUTION = Task(_item, "livecodebench 4", Hub(("livecodebench/execution-v2",)))
