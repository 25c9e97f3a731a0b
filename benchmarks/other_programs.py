"""Scores students on short programs from a generator that shares nothing with the one they learnt.

python benchmarks/other_programs.py data/report/model

It has its own names, words and forms, and does not check that a statement matters. The programs
are two to four statements over small numbers, lists and words: straight, with an `if` or a loop.
"""

import argparse
import json
import random
import re
import tempfile
from pathlib import Path

from codeio import Project
from codeio.config.params import Params
from codeio.evaluation import summary

NAMES = {
    "N": ["amount", "offset", "width", "score", "depth", "rate"],
    "L": ["prices", "row", "weights", "marks"],
    "W": ["title", "tag", "code_word", "town"],
}
WORDS = ["plum", "oak", "river", "fog", "brick", "elm", "tiger", "moss", "cup", "lake"]
# A capital stands for a variable of that kind, and D for a digit.
VALUES = {
    "N": "N + D;N - N;N * D;N // D;N % D;N + len(W);L[0] + N;L[-1] * D;sum(L) - N;max(L);min(N, D)",
    "L": "L + [N];[N] + L;L[1:];L[::-1];sorted(L);[N, D]",
    "W": "W + W[0];W[1:];W[:2];W.upper();W[::-1];W + str(N);W[-1] + W",
}
TESTS = ["N > D", "N <= N", "N % 2 == 1", "N in L", "len(W) > 3", "L[0] < L[-1]"]
LOOPS = [
    ("N", "for item in L:\n        @ += item"),
    ("N", "for item in L:\n        @ = @ + item * D"),
    ("N", "for turn in range(3):\n        @ -= turn"),
    ("W", "for item in L:\n        @ += str(item)"),
    ("L", "for turn in range(2):\n        @.append(turn + N)"),
]


def program(rng: random.Random) -> dict[str, object]:
    names = {kind: rng.sample(pool, 1 + (kind == "N")) for kind, pool in NAMES.items()}

    def filled(form: str) -> str:
        choices = names | {"D": list("2345")}
        return re.sub(r"\b[NLWD]\b", lambda found: rng.choice(choices[found[0]]), form)

    def assignment(kind: str) -> str:
        return filled(f"{names[kind][0]} = {rng.choice(VALUES[kind].split(';'))}")

    kind, loop = rng.choice(LOOPS)
    result = names[kind][0]
    branch = f"if {filled(rng.choice(TESTS))}:\n        {assignment(kind)}"
    branch += rng.choice(["", f"\n    else:\n        {assignment(kind)}"])
    lines = [assignment(rng.choice("NN" + kind * 2)) for _ in range(rng.randint(0, 2))]
    lines += [rng.choice([assignment(kind), branch, filled(loop).replace("@", result)])]
    body = "\n    ".join([*lines, f"return {result}"])
    draw = {
        "N": lambda: rng.randint(1, 9),
        "L": lambda: [rng.randint(1, 9) for _ in range(rng.randint(2, 3))],
        "W": lambda: rng.choice(WORDS),
    }
    used = {name: k for k in names for name in names[k] if re.search(rf"\b{name}\b", body)}
    return {
        "refcode": f"def compute({', '.join(used)}):\n    {body}\n",
        "funcname": "compute",
        "ios": [{"input": {name: draw[k]() for name, k in used.items()}} for _ in range(4)],
    }


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("students", type=Path, nargs="+")
    parser.add_argument("--base", default=Params().train.model)
    parser.add_argument("--questions", type=int, default=200)
    arguments = parser.parse_args()
    students = {f"student-{n}": str(path.resolve()) for n, path in enumerate(arguments.students)}
    asking = {"temperature": 0, "concurrency": 128, "stop_early": True}
    params = {
        "ingest": {"sources": ["programs.jsonl"]},
        "select": {"test": ["programs.jsonl"], "validation": 0},
        "ground": {"inputs_for": []},
        "evaluate": {
            "student": False,
            "max_tokens": 160,
            "test_questions": arguments.questions,
            "models": [
                {"name": name, "model": model, **asking}
                for name, model in ({"untrained": arguments.base} | students).items()
            ],
        },
    }
    rng = random.Random(0)
    rows = [json.dumps(program(rng)) + "\n" for _ in range(3 * arguments.questions)]
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "programs.jsonl").write_text("".join(rows))
        Path(folder, "params.yaml").write_text(json.dumps(params))
        with Project(folder) as project:
            for stage in ("ingest", "unify", "execute", "rewrite", "select", "evaluate"):
                project.run(stage)
            print(summary(project.result("evaluate").folder))


if __name__ == "__main__":
    main()
