import json
import shutil
from dataclasses import replace

import pytest
from evaluation_support import PLAIN
from scripted_server import said, scripted
from support import make_function, make_result, run_stage
from tiny_model import make_tiny_model

from codeio import tracking
from codeio.cli import main
from codeio.config.params import Params
from codeio.config.training import TrackingSettings
from codeio.core.errors import CodeIOError
from codeio.core.records import Function
from codeio.evaluation import Evaluation, read_predictions, summary
from codeio.pairs.selection import training_record
from codeio.pipeline import keys
from codeio.report.metrics import metrics
from codeio.report.studies import study_table
from codeio.stages import select
from codeio.stages.evaluate import STAGE


def evaluate(root, trained, **settings):
    sizes = {"validation_questions": None, "test_questions": None, "max_tokens": 10}
    params = {"train": {"model": trained["base"]}, "evaluate": PLAIN | sizes | settings}
    return run_stage(root, STAGE, params, select=trained["select"], train=trained["train"])


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    return tmp_path_factory.mktemp("project")


@pytest.fixture(scope="module")
def training_run(root, trained):
    return tracking.run_for(root, TrackingSettings(), trained["train"].key, "train")


@pytest.fixture(scope="module")
def result(root, trained, training_run):
    return evaluate(root, trained)


def runs_of(root, result):
    experiment = tracking.experiment_id(root, TrackingSettings())
    runs = tracking.client(root).search_runs(
        [experiment], f"tags.`codeio.evaluation` = '{result.key}'"
    )
    return [run for run in runs if "codeio.model" in run.data.tags]


def test_each_model_is_scored_and_the_best_is_chosen_on_validation(result):
    evaluation = Evaluation.read(result.folder)
    steps = {model.name: model.step for model in evaluation.models}
    assert steps == {"guess": None, "base": 0, "step-1": 1, "step-2": 2}
    assert evaluation.best == "step-1"
    assert evaluation.score("step-1", split="validation").accuracy.value == 0.5
    assert evaluation.score("step-1").by_direction["output"].value == 0
    last = evaluation.score("step-2")
    assert (last.by_direction["output"].value, last.parsed_unaided, last.cut_off) == (1, 0.5, 0)
    assert (last.accuracy.n, last.accuracy.functions) == (16, 8)
    base = evaluation.score("base")
    assert (base.accuracy.value, base.parsed, base.cut_off) == (0, 0, 1)
    assert base.accuracy.high > 0.2
    assert base.conditions == last.conditions
    assert evaluation.score("guess").accuracy.value == 0


@pytest.mark.parametrize(
    ("tested", "chosen", "title"),
    [("best", "step-1", "the best on validation"), ("final", "step-2", "the last checkpoint")],
)
@pytest.mark.slow
def test_only_one_checkpoint_goes_on_from_validation(tmp_path, trained, tested, chosen, title):
    (tmp_path / "gsm8k.jsonl").write_text(json.dumps({"question": "Eight?", "answer": "#### 18"}))
    settings = {"benchmarks": [{"name": "paper/gsm8k", "data": "gsm8k.jsonl"}], "measured_pairs": 1}
    evaluate(tmp_path, trained, test_questions=0, measured_pairs=1)
    before = set((tmp_path / "work/journals/likelihoods").iterdir())
    found = evaluate(tmp_path, trained, tested=tested, **settings)
    evaluation = Evaluation.read(found.folder)
    assert evaluation.best == chosen
    for entries in (evaluation.scores, evaluation.measures):
        assert {e.model for e in entries if e.split == "test"} - {"guess"} == {"base", chosen}
        assert {e.model for e in entries if e.split == "validation"} >= {"step-1", "step-2"}
    assert len(set((tmp_path / "work/journals/likelihoods").iterdir()) - before) == 2
    replies = sum(len(p.read_bytes().splitlines()) for p in tmp_path.glob("work/journals/*.jsonl"))
    assert f"{chosen}, {title}, against the base" in summary(found.folder)
    assert f"| a | {chosen} |" in " ".join(study_table({"a": [found.folder]}).split())
    versions = tracking.client(tmp_path).search_model_versions("name = 'codeio-grounded'")
    assert max(versions, key=lambda v: int(v.version)).tags["codeio.weights"].endswith(chosen)

    everything = evaluate(tmp_path, trained, **settings)
    assert set(map(repr, evaluation.scores)) < set(
        map(repr, Evaluation.read(everything.folder).scores)
    )
    after = sum(len(p.read_bytes().splitlines()) for p in tmp_path.glob("work/journals/*.jsonl"))
    assert after - replies == 16 + 8 + 1  # One checkpoint's questions, opened answers and problem.


def test_only_missing_answers_are_opened(result):
    for prediction in read_predictions(result.folder, "step-2"):
        assert prediction.opened == (prediction.direction == "input")
        assert ('{"input": {"x":' in prediction.reply) == prediction.opened


def test_the_summary_gives_paired_verdicts(result):
    text = summary(result.folder)
    assert "16 questions on 8 functions" in text
    assert "step-1, the best on validation, against the base: +0.0 [" in text
    assert "against the guess: +0.0 [" in text.splitlines()[-1]


def test_mlflow_gets_runs_curves_and_an_alias_once(root, trained, result, training_run):
    store = tracking.client(root)
    for run in runs_of(root, result):
        store.update_run(run.info.run_id, status="RUNNING")  # As a kill would leave them.
    journals = {path: path.read_bytes() for path in (root / "work/journals").glob("*.jsonl")}
    assert evaluate(root, trained).files == result.files
    assert journals == {path: path.read_bytes() for path in journals} != {}

    runs = runs_of(root, result)
    assert len(runs) == 4
    last = next(run for run in runs if run.data.tags["codeio.model"] == "step-2")
    assert (last.data.metrics["accuracy"], last.data.metrics["accuracy_output"]) == (0.5, 1)
    assert {"step": "2", "data_version": "abc123"}.items() <= last.data.params.items()
    base = next(run for run in runs if run.data.tags["codeio.model"] == "base")
    assert "train.learning_rate" in last.data.params.keys() - base.data.params.keys()
    assert len(store.get_metric_history(last.info.run_id, "accuracy")) == 1
    table = store.load_table(last.info.experiment_id, "tables/codeio-test.json", [last.info.run_id])
    assert len(table) == 16
    curve = store.get_metric_history(training_run, "validation_accuracy")
    assert sorted((point.step, point.value) for point in curve) == [(0, 0), (1, 0.5), (2, 0)]
    best = store.get_model_version_by_alias("codeio-grounded", "best")
    assert best.run_id in [r.info.run_id for r in runs if r.data.tags["codeio.model"] == "step-1"]
    assert len(store.search_model_versions(f"run_id = '{best.run_id}'")) == 1


def test_compare_takes_folders_and_runs(root, result, monkeypatch, capsys):
    monkeypatch.chdir(root)
    runs = {run.data.tags["codeio.model"]: run.info for run in runs_of(root, result)}
    shutil.copytree(result.folder, root / "data/evaluate")
    for words in (
        ["base", "step-2"],
        [f"{result.folder}:base", "data/evaluate:step-2"],
        [runs["base"].run_id, runs["step-2"].run_name],
        [str(result.folder)],
    ):
        assert main(["compare", *words]) == 0
        printed = capsys.readouterr().out
        assert "+50.0 [" in printed
        assert "Conditions differ" not in printed
    assert main(["compare", "base", "it's not there"]) == 2
    assert "it's not there is not a folder" in capsys.readouterr().err


def test_compare_says_whether_a_model_is_no_worse_by_a_margin(result, capsys):
    def said(first, second, margin):
        names = (f"{result.folder}:{name}" for name in (first, second))
        assert main(["compare", *names, "--margin", margin]) == 0
        return capsys.readouterr().out.splitlines()[-1].split("|")[-2].strip()

    assert said("step-1", "step-2", "1") == "no worse"
    assert said("step-2", "step-1", "1") == said("base", "step-1", "5") == "inconclusive"
    assert said("base", "step-1", "40") == "no worse"
    assert main(["compare", str(result.folder), "--margin", "nan"]) == 2


@pytest.mark.slow
def test_the_alias_moves_only_to_a_checkpoint_that_passes_the_margin(tmp_path, trained, capsys):
    def holder(tested, **promotion):
        evaluate(tmp_path, trained, tested=tested, promotion=promotion)
        store = tracking.client(tmp_path)
        version = store.get_registered_model("codeio-grounded").aliases.get("best")
        tags = version and store.get_model_version("codeio-grounded", version).tags
        return tags and tags["codeio.weights"][-6:]

    with pytest.raises(CodeIOError, match="names gsm8k, which is not tested"):
        holder("best", margin=5, benchmarks=["gsm8k"])
    assert holder("best", margin=5) is None  # As good as the base, but on too few functions.
    assert "step-1 does not take the alias `best`: on codeio it may be" in capsys.readouterr().err
    assert holder("best", margin=5, against="holder") == "step-1"
    assert holder("final", margin=5, against="holder") == "step-2"
    assert holder("best", margin=40, against="holder") == "step-2"
    assert (
        holder("best", margin=40) == "step-2"
    )  # No worse than its base, but the holder is better.


def test_other_conditions_are_not_compared_in_silence(root, trained, result, capsys):
    other = evaluate(root, trained, open_answer=False, validation_questions=0, test_questions=4)
    assert Evaluation.read(other.folder).best is None
    assert main(["compare", str(result.folder), f"{other.folder}:step-1"]) == 0
    printed = capsys.readouterr().out
    assert "open_answer: true against false" in printed
    assert "12 questions put to only one" in printed


def test_a_model_retrained_into_the_same_path_is_asked_again(root, trained):
    def reply(checkpoint):
        source = trained["train"].folder / "checkpoints" / checkpoint
        shutil.copytree(source, root / "mine", dirs_exist_ok=True)
        settings = {"validation_questions": 0, "test_questions": 1, "max_tokens": 10}
        params = {"evaluate": settings | {"models": [{"name": "mine", "model": "mine"}]}}
        found = run_stage(root, STAGE, params, select=trained["select"])
        return read_predictions(found.folder, "mine")[0].answer

    assert (reply("step-1"), reply("step-2")) == ("17", "18")


def test_a_base_model_is_scored_with_the_template_that_training_gave_it(root, trained, tmp_path):
    folder = shutil.copytree(trained["train"].folder, tmp_path / "train")
    shutil.copy(folder / "checkpoints/step-1/chat_template.jinja", folder)
    plain = {"base": str(make_tiny_model(tmp_path / "plain", chat=False))}
    inputs = trained | plain | {"train": replace(trained["train"], folder=folder)}
    found = evaluate(root, inputs, validation_questions=0, test_questions=2, open_answer=False)
    evaluation = Evaluation.read(found.folder)
    assert evaluation.score("base").conditions == evaluation.score("step-1").conditions


def test_evaluate_needs_no_training_and_no_corpus(root, trained, monkeypatch, capsys):
    monkeypatch.chdir(root)
    problem = {"code": "def f(x):\n    return x", "input": "1", "output": "1"}
    (root / "crux.jsonl").write_text(json.dumps(problem))
    benchmarks = [{"name": "cruxeval-o", "data": "crux.jsonl", "max_tokens": 4}]
    settings = {"validation_questions": 0, "test_questions": 0, "benchmarks": benchmarks}
    (root / "params.yaml").write_text(json.dumps({"evaluate": settings}))
    assert main(["evaluate", trained["base"]]) == 0
    assert "cruxeval-o: 1 problem " in capsys.readouterr().out
    (found,) = read_predictions(root / "data/untrained/evaluate", "1-base", "cruxeval-o")
    assert "assert f(1) == ??" in found.prompt
    assert "[ANSWER]assert f(1) ==" in found.reply


def test_a_benchmark_added_later_changes_no_training_data_and_its_overlap_is_told(
    tmp_path, trained
):
    words = "Ann has some red apples and she gives two of them to her friend Bob"
    (tmp_path / "gsm8k.jsonl").write_text(json.dumps({"question": words, "answer": "#### 18"}))
    entries = [{"name": "paper/gsm8k", "data": "gsm8k.jsonl", "max_tokens": 10}]

    def stamp(kept_out, listed):
        params = {"select": {"benchmarks": kept_out}, "evaluate": {"benchmarks": listed}}
        return keys.stamp(select.STAGE, Params.model_validate(params), tmp_path)

    assert stamp([], entries) == stamp([], [])
    assert stamp(None, entries) != stamp(None, [])
    assert stamp(["paper"], entries) != stamp(["paper"], [])
    leak, own, held_out = (
        replace(
            make_function(f"def f(x):\n    return {n}\n", [({"x": 1}, n)], split=split), query=query
        )
        for n, (split, query) in enumerate([("train", words), ("train", "Hm?"), ("test", words)])
    )
    selected = make_result(tmp_path, "select", Function, [leak, own, held_out])
    settings = {"validation_questions": 0, "test_questions": 0, "benchmarks": entries}
    params = {
        "select": {"benchmarks": []},
        "train": {"model": trained["base"]},
        "evaluate": PLAIN | settings,
    }
    found = run_stage(tmp_path, STAGE, params, select=selected, train=trained["train"])
    evaluation = Evaluation.read(found.folder)
    assert [evaluation.score(f"step-{n}", "paper/gsm8k").accuracy.value for n in (1, 2)] == [0, 1]
    assert f"overlap paper/gsm8k: 1 of 2. {leak.id} has" in summary(found.folder)
    assert metrics(evaluation)["paper/gsm8k_overlap"] == 1


def test_a_served_model_gets_no_opened_answers_and_its_score_says_so(root, trained):
    with scripted(lambda seen: said("I cannot tell.")) as server:
        listed = server.settings(name="remote", max_tokens=500)
        found = evaluate(root, trained, validation_questions=0, test_questions=2, models=[listed])
    assert [(s.body["temperature"], s.body["max_tokens"]) for s in server.seen] == [(0, 500)] * 2
    warning = summary(found.folder).splitlines()[-1]
    assert warning.startswith("Conditions differ between base and remote")
    assert "open_answer: true against false" in warning
    assert "max_tokens: 10 against 500" in warning


def test_what_a_model_was_trained_on_is_not_asked(tmp_path, trained, capsys):
    shutil.copytree(trained["base"], tmp_path / "tuned")
    seen = [f for f in trained["select"].read(Function) if f.split == "validation"]
    training_record.remember(tmp_path / "tuned" / training_record.TRAINED_ON, seen[:1], tmp_path)
    models = [{"name": "tuned", "model": "tuned"}]
    result = evaluate(tmp_path, trained, student=False, models=models, test_questions=2)
    # The two functions in validation are copies of each other.
    assert result.counts.dropped["function"] == {"a model was trained on it": 2}
    assert {score.split for score in Evaluation.read(result.folder).scores} == {"test"}
    assert "left out, as a model trained on them: 2" in capsys.readouterr().err
    (tmp_path / "tuned" / training_record.TRAINED_ON).unlink()
    (tmp_path / "tuned" / "README.md").write_text("`base`, fine-tuned with codeio.")
    with pytest.raises(CodeIOError, match="may have seen this project's held-out functions"):
        evaluate(tmp_path, trained, student=False, models=models, test_questions=2)


def test_the_first_program_of_a_shape_stands_for_it(tmp_path, trained):
    def program(number, sign):
        code = f"def f(n):\n    return n * {number} {sign} 1000\n"
        pairs = [({"n": n}, n * number + int(f"{sign}1000")) for n in (37, 41)]
        made = make_function(code, pairs, split="test")
        path = f"seed-0/level-1/{number}"
        return replace(made, origin=replace(made.origin, path=path, kind="generated", level=1))

    programs = [*(program(number, "+") for number in (12, 9, 10, 11)), program(13, "-")]
    models = [{"name": "plain", "model": trained["base"]}]
    settings = PLAIN | {"student": False, "models": models, "max_tokens": 2}
    selected = make_result(tmp_path, "select", Function, programs)
    result = run_stage(tmp_path, STAGE, {"evaluate": settings}, select=selected)
    asked = read_predictions(result.folder, "plain", "programs", "test")
    assert {prediction.function for prediction in asked} == {programs[1].id, programs[4].id}
