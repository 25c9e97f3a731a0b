"""Each example in docs/extending.md, as one new file and one line in a copy of the package."""

import json
import os
import re
import shutil
import sys
import zipfile
from pathlib import Path

import pytest
from corpus import FUNCTIONS, write_project
from support import succeed

import codeio

PAGE = (Path(__file__).parents[2] / "docs/extending.md").read_text(encoding="utf-8")
EXAMPLE = re.compile(r"line `(.+?)` to `(\w+)`.*?```python\n# src/codeio/(\S+)\n(.*?)```", re.S)


@pytest.fixture
def extended(tmp_path):
    """Adds the example for a table, and gives a way to run commands in a project with it."""

    def add(table):
        package = shutil.copytree(Path(codeio.__file__).parent, tmp_path / "src/codeio")
        [(line, _, path, code)] = [found for found in EXAMPLE.findall(PAGE) if found[1] == table]
        (package / path).write_text(code)
        kinds = package / "config/kinds.py"
        kinds.write_text(kinds.read_text().replace(f"{table} = {{", f"{table} = {{{line}"))
        options = {"cwd": write_project(tmp_path), "env": os.environ | {"PYTHONPATH": "src"}}
        return lambda *words: succeed(sys.executable, "-m", "codeio", *words, **options)

    return add


def settings(**values):
    return [word for k, v in values.items() for word in ("--set", f"{k}={json.dumps(v)}")]


def test_a_back_end(extended, tmp_path):
    run = extended("BACKENDS")
    teacher = {"backend": "program", "model": "cat"}
    stages = ("ingest", "unify", "execute", "rewrite", "select", "generate")
    done = run("run", *stages, *settings(teacher=teacher, generate={"prompts": 3}))
    assert "generate 3 attempts" in done.stderr
    [journal] = tmp_path.glob("work/journals/teacher-program-cat-*.jsonl")
    assert journal.read_text().count("Reason, then end with") == 3


def test_a_source_kind(extended, tmp_path):
    run = extended("SOURCE_KINDS")
    with zipfile.ZipFile(tmp_path / "code.zip", "w") as archive:
        archive.writestr("inner/digits.py", FUNCTIONS["digits"])
    done = run("run", "ingest", *settings(ingest={"sources": ["zip:code.zip"]}))
    assert "ingest   1 file" in done.stderr


@pytest.mark.slow
def test_a_benchmark(extended, student):
    run = extended("BENCHMARKS")
    only = {"validation_questions": 0, "test_questions": 0, "benchmarks": [{"name": "squares"}]}
    done = run("evaluate", student, *settings(evaluate=only))
    assert "squares: 10 problems" in done.stdout
