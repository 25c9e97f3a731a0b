import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from corpus import digests, write_project
from support import succeed

from codeio import CodeIOError, Study
from codeio.core import parquet
from codeio.evaluation import Evaluation, Model, Prediction
from codeio.evaluation.evaluations import predictions_path
from codeio.evaluation.scores import summarise
from codeio.report.studies import study_rows, study_table


def evaluated(folder, right, tokens="64"):
    """An evaluation whose checkpoint has the first `right` of forty questions right."""
    predictions = [
        Prediction(
            f"q{n}", "codeio", "test", f"f{n}", f"q{n}", model="step-1", score=float(n < right)
        )
        for n in range(40)
    ]
    with parquet.writing(predictions_path(folder, "step-1"), Prediction) as add:
        for prediction in predictions:
            add(prediction)
    score = summarise(predictions, {"token limit": tokens})
    Evaluation((Model("step-1", "checkpoint", "m", 1),), (score,), "step-1").write(folder)
    return folder


def test_the_table_pairs_each_variant_with_the_first_and_gives_the_spread(tmp_path):
    variants = {
        "plain": [evaluated(tmp_path / "a", 8), evaluated(tmp_path / "b", 12)],
        "close": [evaluated(tmp_path / "c", 11)],
        "far": [evaluated(tmp_path / "d", 30, tokens="128")],
    }
    text = study_table(variants)
    lines = [[cell.strip() for cell in line.split("|")] for line in text.splitlines()[2:5]]
    plain, close, far = (line[3:-1] for line in lines)
    assert (plain[0][:5], plain[1]) == ("25.0 ", "sd 7.1 of 2")
    assert (close[1], close[3][:5], close[4]) == ("one seed", "+2.5 ", "within noise")
    assert (far[3][:6], far[4]) == ("+50.0 ", "better")
    assert "far and plain differ in token limit: 128 against 64." in text
    columns = ("model", "accuracy", "seed_sd", "difference", "verdict")
    assert [tuple(map(row.get, columns)) for row in study_rows(variants)] == [
        ("plain", 0.25, 0.070711, None, None),
        ("close", 0.275, None, 0.025, "within noise"),
        ("far", 0.75, None, 0.5, "better"),
    ]


def test_a_variant_with_questions_of_its_own_stands_under_its_own_base(tmp_path):
    def scored(name, prefix, **right):
        scores = []
        for model, count in right.items():
            ids = [f"{prefix}{n}" for n in range(40)]
            predictions = [
                Prediction(q, "codeio", "test", q, q, model=model, score=float(n < count))
                for n, q in enumerate(ids)
            ]
            with parquet.writing(predictions_path(tmp_path / name, model), Prediction) as add:
                for prediction in predictions:
                    add(prediction)
            scores.append(summarise(predictions, {}))
        models = Model("base", "base", "student"), Model("m", "checkpoint", "m", 1)
        Evaluation(models, tuple(scores), "m").write(tmp_path / name)
        return [tmp_path / name]

    variants = {
        "a": scored("a", "easy", base=20, m=30),
        "b": scored("b", "easy", base=20, m=24),
        "c": scored("c", "hard", base=4, m=8),
        "d": scored("d", "easy", base=20, m=20),
    }
    lines = study_table(variants).partition("its own base:")[2].strip().splitlines()[2:]
    rows = [[cell.split()[0] for cell in line.split("|")[1:-1:2]] for line in lines]
    assert [" ".join(row) for row in rows] == [
        *("student 50.0", "a +25.0", "b +10.0"),
        *("student 10.0", "c +10.0"),
        *("student 50.0", "d +0.0"),
    ]


def test_the_mean_of_benchmarks_weighs_each_alike_whatever_its_size(tmp_path):
    def scored(name, **right):
        sizes = {"small": 100, "large": 1000}
        predictions = {
            b: [
                Prediction(str(n), b, "test", str(n), str(n), model="m", score=float(n < right[b]))
                for n in range(sizes[b])
            ]
            for b in sizes
        }
        with parquet.writing(predictions_path(tmp_path / name, "m"), Prediction) as add:
            for prediction in (*predictions["small"], *predictions["large"]):
                add(prediction)
        scores = tuple(summarise(some, {}) for some in predictions.values())
        Evaluation((Model("m", "checkpoint", "m", 1),), scores, "m").write(tmp_path / name)
        return [tmp_path / name]

    runs = {"old": scored("old", small=20, large=600), "new": scored("new", small=40, large=602)}
    lines = study_table(runs).splitlines()[4:7]
    rows = [[cell.split()[0] for cell in line.split("|")[1:-1]] for line in lines]
    assert rows == [
        ["small", "20.0", "40.0", "*+20.0"],
        ["large", "60.0", "60.2", "+0.2"],
        ["Mean", "40.0", "50.1", "*+10.1"],
    ]


def test_a_bad_variant_is_named_before_any_is_run(tmp_path):
    (tmp_path / "params.yaml").write_text("")
    (tmp_path / "s.yaml").write_text("variants:\n  fine:\n  last: {train.datset: answers}\n")
    with pytest.raises(CodeIOError, match=r"variant last.*Did you mean train\.dataset"):
        Study("s.yaml", tmp_path)


def test_a_variants_section_adds_to_the_common_one_and_to_the_overrides(tmp_path):
    (tmp_path / "params.yaml").write_text("")
    (tmp_path / "s.yaml").write_text(
        "common: {train: {max_steps: 7}}\nvariants: {bare: {train: {dataset: answers}}}"
    )
    overrides = ["train={batch_size: 6}", "train={lora_rank: 4}"]
    (project,) = Study("s.yaml", tmp_path, overrides).projects()
    train = project.params.train
    assert (train.max_steps, train.dataset) == (7, "answers")
    assert (train.batch_size, train.lora_rank) == (6, 4)


def test_a_variant_keeps_its_own_values_however_they_are_spelt(tmp_path):
    def study(text, *overrides):
        (tmp_path / "s.yaml").write_text(text)
        projects = Study("s.yaml", tmp_path, overrides).projects()
        return {p.outputs.parent.name: p.params.train.max_steps for p in projects}

    (tmp_path / "params.yaml").write_text("train: {seed: 3}")
    text = """
    common: {train: {learning_rate: 0.001}, train.max_steps: 24}
    variants:
      short: {train: {}}
      long: {train: {max_steps: 96}}
      24: {train.seed: 5}
    """
    assert study(text) == {"short-seed-3": 24, "long-seed-3": 96, "24-seed-5": 24}
    assert list(study(text, "train={max_steps: 7}").values()) == [7, 96, 7]
    with pytest.raises(CodeIOError, match=r"variant 24: train\.seed is set, and `seeds`"):
        study(f"{text}seeds: [0, 1]")
    with pytest.raises(CodeIOError, match="two have the same name"):
        study("variants: {24: {}, '24': {}}")


def test_a_pulled_study_is_not_done_again(tmp_path, capsys):
    (write_project(tmp_path) / "s.yaml").write_text("variants: {only: {}}")
    for _ in ("made here", "pulled"):
        shutil.rmtree(tmp_path / "work", ignore_errors=True)
        (variant,) = Study("s.yaml", tmp_path).projects()
        with variant:
            variant.run("ingest")
    assert capsys.readouterr().err.count("(reused)") == 1


def test_a_studys_file_given_to_another_flow_is_refused():
    command = [sys.executable, "-m", "flows", "training", "studies/ablations.yaml", "--set=no=1"]
    done = subprocess.run(command, capture_output=True, text=True, cwd=Path(__file__).parents[2])
    assert done.returncode == 2
    assert "only a study takes a file" in done.stderr


@pytest.mark.slow
def test_a_study_trains_each_variant_and_shares_the_rest(finished):
    before = digests(finished)
    (finished / "s.yaml").write_text("variants:\n  grounded:\n  bare: {train.dataset: answers}\n")
    done = succeed(sys.executable, "-m", "flows", "study", "s.yaml", cwd=finished)
    table = (finished / "data/studies/s/table.md").read_text()
    assert table.strip() in done.stdout
    assert "\ncodeio,test,bare,4,1," in (finished / "data/studies/s/table.csv").read_text()
    assert "up to date" in succeed("dvc", "status", "studies/s.dvc", cwd=finished).stdout
    assert "?? studies/s.dvc" in succeed("git", "status", "--short", cwd=finished).stdout
    assert "# bare-seed-0" in done.stdout
    assert all(word in table for word in ("guess", "base", "grounded", "bare", "one seed"))
    assert len(list(finished.glob("work/assemble/*/"))) == 1
    # A kept phase has a folder there too, so a training is known by its summary.
    assert len(list(finished.glob("work/train/*/out/training.json"))) == 2
    assert digests(finished) == before
