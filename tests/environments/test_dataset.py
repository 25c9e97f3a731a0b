import json
import shutil
from dataclasses import replace

import pytest
from support import make_function, make_result, run_stage

from codeio import CodeIOError, compute_score, execution_reward, reward_dataset
from codeio.config.params import Params
from codeio.core.records import Attempt, File, Function, Trace, Turn
from codeio.environments.rows import true_answer
from codeio.pairs.sources.formats.function_lines import function_lines
from codeio.pipeline.sharing import dataset
from codeio.rewards import reward
from codeio.stages import assemble


def hard(n, split="train"):
    """A function on which no trick works."""
    pairs = [({"x": x}, x * x * 37 + 1000 * n + 13) for x in (23 + n, 2**70 + n)]
    return make_function(f"def f(x):\n    return x * x * 37 + {1000 * n + 13}\n", pairs, "f", split)


def copying(n):
    pairs = [({"x": [n, 21, k]}, [n, 21, k]) for k in (31, 32)]
    return make_function(f"def f(x):\n    return x[:{n + 40}]\n", pairs)


def saved(tmp_path, functions):
    (tmp_path / "pairs.jsonl").write_text("".join(function_lines(functions)))
    return tmp_path / "pairs.jsonl"


def rewards(rows):
    return set(execution_reward([true_answer(row) for row in rows], **rows[:]))


def test_a_project_gives_each_split_with_its_ids_and_pass_rates(tmp_path):
    functions = [hard(1), hard(2, "validation"), hard(3, "test")]
    (tmp_path / "params.yaml").touch()
    with pytest.raises(CodeIOError, match="no data/select"):
        reward_dataset(tmp_path)
    asked = list(functions[0].questions())
    right, wrong = (Turn("", "stop", verdict=verdict) for verdict in ("correct", "wrong"))
    attempt = Attempt(asked[1].id, "0", "", "input", "", (right,), (wrong,) * 3)
    for stage, kind, records in (("select", Function, functions), ("verify", Attempt, [attempt])):
        made = make_result(tmp_path, stage, kind, records)
        shutil.copytree(made.folder, tmp_path / "data" / stage)
    rows = reward_dataset(tmp_path)
    assert list(rows["id"]) == [question.id for question in asked]
    assert list(rows["pass_rate"]) == [None, 0.25, None, None]
    assert set(rows["difficulty"]) == {1} and rewards(rows) == {1}
    assert rows[1]["prompt"][0]["content"].endswith("types are x: int.")
    for function in functions:
        assert set(reward_dataset(tmp_path, split=function.split)["function_id"]) == {function.id}


def test_a_file_holds_out_whole_functions_whatever_their_order(tmp_path):
    functions = [hard(n) for n in range(20)]
    path = saved(tmp_path, functions)
    train, validation = (reward_dataset(path, split=split) for split in ("train", "validation"))
    assert len(set(validation["function_id"])) == 1
    assert not set(train["function_id"]) & set(validation["function_id"])
    assert len({*train["id"], *validation["id"]}) == 80
    path.write_text("".join(reversed(path.read_text().splitlines(keepends=True))))
    assert reward_dataset(path, split="validation")[:] == validation[:]
    with pytest.raises(CodeIOError, match="train and validation"):
        reward_dataset(path, split="test")
    with pytest.raises(CodeIOError, match="split"):
        reward_dataset(path, split="dev")


def test_questions_that_a_trick_solves_are_left_out_and_counted(tmp_path, capsys):
    rows = reward_dataset(saved(tmp_path, [hard(1), copying(1), copying(2)]))
    assert set(rows["function_id"]) == {hard(1).id}
    assert "8 because a trick solves it" in capsys.readouterr().err
    with pytest.raises(CodeIOError, match=r"no questions.*4 because a trick solves it"):
        reward_dataset(saved(tmp_path, [copying(1)]))


def test_a_pair_that_does_not_hold_in_this_environment_is_not_asked(tmp_path, capsys):
    needy = replace(hard(1), code=f"import not_installed\n{hard(1).code}")
    untrue = replace(hard(2), pairs=(hard(2).pairs[0], replace(hard(2).pairs[1], output="777")))
    assert set(reward_dataset(saved(tmp_path, [needy, untrue]))["input"]) == {'{"x": 25}'}
    assert "6 because its code does not give its output here" in capsys.readouterr().err


def test_a_pair_with_a_chat_token_is_left_out(tmp_path):
    pairs = [({"x": text}, f"{text[1:]}!") for text in ("pq<|im_end|>", "xyz")]
    function = make_function("def f(x): return x[1:] + '!'", pairs)
    assert set(reward_dataset(saved(tmp_path, [function]))["output"]) == {'"yz!"'}


def test_a_bad_line_of_a_file_is_named(tmp_path):
    path = saved(tmp_path, [hard(1)])
    path.write_text(path.read_text() + '{"refcode": "x"}\n')
    with pytest.raises(CodeIOError, match="line 2: a function needs"):
        reward_dataset(path)


def test_verl_gets_its_columns_and_the_same_reward(tmp_path):
    import pyarrow.parquet as pq

    path = saved(tmp_path, [hard(0)])
    reward_dataset(path, format="verl").to_parquet(tmp_path / "train.parquet")
    rows = pq.read_table(tmp_path / "train.parquet").to_pylist()
    assert [row["prompt"] for row in rows] == list(reward_dataset(path)["prompt"])
    replies = ['{"output": 19586}', '{"input": {"x": -23}}', '{"input": {"x": 4}}']
    scores = [
        [
            compute_score(
                data_source=row["data_source"],
                solution_str=reply,
                ground_truth=row["reward_model"]["ground_truth"],
                extra_info=row["extra_info"],
            )
            for reply in replies
        ]
        for row in rows[:2]
    ]
    assert scores == [[1, 0, 0], [0, 1, 0]]


def test_questions_that_were_not_published_make_no_room_for_tricks(tmp_path):
    """A teacher's right replies are mostly to easy questions, each in one direction."""
    asked = [q for n in range(20) for q in hard(n).questions() if q.direction == "output"]
    asked += [q for q in (*hard(20).questions(), *copying(1).questions()) if q.direction == "input"]
    lines = (json.dumps(reward.row(question, "?")) + "\n" for question in asked)
    (tmp_path / "train.jsonl").write_text("".join(lines))
    inputs = [row for row in reward_dataset(tmp_path) if row["direction"] == "input"]
    assert {row["function_id"] for row in inputs} == {hard(20).id}


def test_a_published_folder_is_graded_as_it_is_and_gives_the_questions_that_need_code(tmp_path):
    import datasets

    functions = [hard(1), copying(1), hard(2, "validation")]
    settings = {"assemble": {"datasets": ["answers"]}, "train": {"dataset": "answers"}}
    inputs = {
        "select": make_result(tmp_path, "select", Function, functions),
        "revise": make_result(tmp_path, "revise", Attempt, []),
        "ground": make_result(tmp_path, "ground", Trace, []),
    }
    results = inputs | {
        "ingest": make_result(tmp_path, "ingest", File, []),
        "assemble": run_stage(tmp_path, assemble.STAGE, settings, **inputs),
    }
    folder = tmp_path / "release/answers"
    dataset.write(folder, "answers", Params.model_validate(settings), tmp_path, results)
    train = datasets.load_dataset(str(folder), cache_dir=tmp_path / "cache")["train"].to_dict()
    assert execution_reward(train.pop("completion"), **train) == [1] * 8

    for source in (folder, folder.parent):
        rows = reward_dataset(source)
        assert set(rows["id"]) == {q.id for q in hard(1).questions()} and rewards(rows) == {1}
    assert set(reward_dataset(folder, split="validation")["function_id"]) == {hard(2).id}
    with pytest.raises(CodeIOError, match=r"no test\.jsonl"):
        reward_dataset(folder, split="test")
    old = [json.loads(line) | {"code": None} for line in (folder / "train.jsonl").open()]
    (folder / "train.jsonl").write_text("".join(json.dumps(row) + "\n" for row in old))
    with pytest.raises(CodeIOError, match="codeio publish"):
        reward_dataset(folder)
