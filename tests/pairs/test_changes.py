"""What happens when a project's files change."""

import json
import random
import sqlite3
from dataclasses import replace

import pytest
from support import make_function

from codeio import Project
from codeio.config.sandbox import SandboxSettings
from codeio.core.memo import MEMO, open_memo
from codeio.core.records import Function
from codeio.core.shares import thinned
from codeio.execution.sandbox import Sandbox
from codeio.execution.tricks import spread
from codeio.pairs.selection import training_record


def code(number):
    return f"def f{number}(n: int):\n    return n * {number + 2} + {number * 7}\n"


@pytest.fixture
def project(tmp_path):
    (tmp_path / "code").mkdir()
    for number in range(8):
        (tmp_path / "code" / f"m{number}.py").write_text(code(number))
    (tmp_path / "params.yaml").touch()
    settings = {"run.shards": 2, "run.workers": 1, "sandbox.hash_seeds": 2}
    settings |= {"ingest.sources": [{"location": "code", "trusted": True}], "select.test": 0.5}
    settings |= {"select.validation": 0, "train.validation_steps": None, "gate.min_functions": 1}

    def run():
        with Project(tmp_path, settings) as opened:
            results = {name: opened.run(name) for name in [*opened.upstream("select"), "select"]}
        return {f.entry_point: f for f in results["select"].read(Function)}, results

    return run


def test_an_edit_elsewhere_in_a_file_changes_nothing_of_a_function(project, tmp_path):
    before, _ = project()
    for number in range(8):
        text = f'# A header.\n"""Small tools."""\n{code(number)}{code(number + 50)}'
        (tmp_path / "code" / f"m{number}.py").write_text(text)
    after, _ = project()
    assert {f.split for f in before.values()} >= {"train", "test"}
    assert {name: after[name] for name in before} == before and len(after) == 16


def test_one_more_file_redoes_the_work_of_that_file_alone(project, tmp_path):
    before, results = project()
    # Mark what is remembered, so that anything made again would show.
    for path in results["execute"].folder.parent.glob(f"shards/*/{MEMO}"):
        keys = [key for (key,) in sqlite3.connect(path).execute("SELECT key FROM memo")]
        with open_memo(path.parent, path.parent) as memo:
            for key in keys:
                memo.put(key, json.loads(json.dumps(memo.get(key)).replace("What does", "Kept")))
    (tmp_path / "code" / "new.py").write_text(code(20))
    after, again = project()
    home = int(after["f20"].file_id, 16) % 2
    marked = {name for name, function in after.items() if function.query.startswith("Kept")}
    assert marked == {name for name, f in before.items() if int(f.file_id, 16) % 2 == home} != set()
    other = f"records/{1 - home:05}.parquet"
    assert (again["execute"].folder / other).samefile(results["execute"].folder / other)
    assert all(after[name].pairs == function.pairs for name, function in before.items())


def test_a_damaged_memo_is_made_again(tmp_path):
    (tmp_path / MEMO).write_bytes(b"not a database" * 100)
    with open_memo(tmp_path / "next", tmp_path) as memo:
        assert memo.recall("key", lambda: 7) == 7


def test_a_share_keeps_its_questions_when_the_corpus_grows():
    functions = [
        make_function(code(n), [({"n": k}, k * (n + 2) + n * 7) for k in range(20, 26)], f"f{n}")
        for n in range(30, 230)
    ]

    def asked(some):
        with Sandbox(SandboxSettings()) as box:
            return {q.id for q in spread(box, thinned(some, 0.25, 0), None, 0, ["output"])}

    assert asked(functions[:100]) < asked(functions)
    assert len(asked(functions)) == pytest.approx(0.25 * 200 * 6, rel=0.15)


def test_a_checkpoint_knows_its_functions_and_their_copies(tmp_path):
    def long(seed, name="f"):
        rng = random.Random(seed)
        steps = "".join(
            f"    n = n * {rng.randrange(99)} + {rng.randrange(99)}\n" for _ in range(40)
        )
        return make_function(f"def {name}(n):\n{steps}    return n\n", [], name)

    training_record.remember(
        tmp_path / "base" / training_record.TRAINED_ON, [long(1)], tmp_path / "none"
    )
    training_record.remember(
        tmp_path / "tuned" / training_record.TRAINED_ON, [long(2)], tmp_path / "base"
    )
    near = replace(long(2), id="near", code=long(2).code.replace("return n", "return -n"))
    trained = list(training_record.recall([tmp_path / "tuned", tmp_path / "none"]))
    assert training_record.known(trained, [long(1, "g"), near, long(3)]) == {
        long(1, "g").id,
        "near",
    }
