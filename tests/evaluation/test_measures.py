import json
import math
import re

import pytest
from evaluation_support import PLAIN
from support import make_function, make_result, run_stage

from codeio import tracking
from codeio.cli import main
from codeio.config.teacher import ModelSettings
from codeio.config.training import TrackingSettings
from codeio.core.records import Function, Message
from codeio.evaluation import Evaluation, Model, Prediction, summary
from codeio.evaluation.comparison import choices
from codeio.evaluation.intervals import estimate
from codeio.evaluation.likelihood import measures, probes
from codeio.evaluation.scores import summarise
from codeio.models import Request, open_client
from codeio.models.likelihood import Likelihood
from codeio.report.metrics import metrics
from codeio.stages.evaluate import STAGE


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    return tmp_path_factory.mktemp("project")


@pytest.fixture(scope="module")
def result(root, trained):
    """The checkpoints always answer 17 and 18, whatever the input."""
    functions = [
        make_function(
            f"def f(x):\n    y = x + {n}\n    return y * 1\n",
            [({"x": value - n}, value) for value in (17, 18, 30)],
            split=split,
        )
        for split, numbers in (("validation", [2]), ("test", range(3, 15)))
        for n in numbers
    ]
    settings = {"validation_questions": 2, "test_questions": 4, "max_tokens": 8}
    settings |= {"measured_pairs": 3, "measured_traces": 1, "ways": ["at_once", "reasoning"]}
    params = {
        "train": {"model": trained["base"], "learning_rate": 0.25},
        "evaluate": PLAIN | settings,
    }
    select = make_result(root, "select", Function, functions)
    return run_stage(root, STAGE, params, select=select, train=trained["train"])


def test_a_model_that_ignores_the_input_gets_half_on_swap(result):
    measured = Evaluation.read(result.folder).measured("step-1", "test")
    assert measured["swap"].estimate.value == 0.5
    assert (measured["swap"].estimate.n, measured["swap"].estimate.functions) == (36, 12)


def test_each_function_gives_a_trace_whose_computed_values_are_scored(result):
    steps = Evaluation.read(result.folder).measured("step-1", "test")["step_accuracy"].estimate
    assert steps.functions == 12
    assert 0 < steps.value < 1  # It writes 17 after every space, and some values are 17.


def test_swap_likelihood_and_loss_follow_from_the_log_probabilities():
    function = make_function("def f(x): ...", [({"x": n}, n) for n in (1, 2, 3)])
    tried = list(probes.of_answers(probes.questions(function, 3, 0), lambda q: q.pair.input))
    # It prefers the true answer for 1, the wrong one of 2 and 3, and has no view on the rest.
    totals = {("1", "1"): -1.0, ("2", "3"): -2.0}
    found = [
        Likelihood((totals.get((p.question.pair.output, p.output), -3.0), 0), (True, True), (2, 3))
        for p in tried
    ]
    values = {
        m.name: m.estimate.value for m in measures.summarise("m", measures.readings(tried, found))
    }
    expected = {"swap": 2 / 3, "likelihood": (math.exp(-1) + 2 * math.exp(-3)) / 3}
    assert values == pytest.approx(expected | {"answer_loss": 7 / 6}, abs=1e-5)


def test_a_step_is_right_only_if_each_of_its_tokens_is_the_likeliest():
    (question,) = probes.questions(make_function("def f(x): ...", [({"x": 1}, 2)]), 1, 0)
    probe = probes.of_trace(question, "prompt", "a = 12, b = 34", ((4, 6), (12, 14)))
    ends = (4, 5, 6, 12, 13, 14)
    found = Likelihood((-1.0,) * 6, (False, True, True, False, True, False), ends)
    readings = [(r.measure, r.value) for r in measures.readings([probe], [found])]
    assert readings == [("trace_loss", 1), ("step_accuracy", 1), ("step_accuracy", 0)]


def test_a_losss_interval_has_no_upper_bound_of_one():
    found = estimate([[3.0], [4.0], [5.0]] * 5, losses=True)
    assert 3 < found.low < found.value == 4 < found.high < 5


def test_the_measures_reach_the_summary_mlflow_compare_and_metrics(root, result, capsys):
    evaluation = Evaluation.read(result.folder)
    text = summary(result.folder)
    assert re.match(r"On held-out real functions, step-\d does not beat the base", text)
    assert re.search(r"step-1 against the base: .*better on [^;]*answer_loss", text)
    assert {"swap", "base_swap", "base_answer_loss_low", "likelihood"} <= metrics(evaluation).keys()
    ids = [
        tracking.find_run(root, TrackingSettings(), f"{result.key}/{m}") for m in ("base", "step-1")
    ]
    data = tracking.client(root).get_run(ids[1]).data
    assert (data.metrics["swap"], data.params["train.learning_rate"]) == (0.5, "0.25")
    assert {"validation_answer_loss_high", "accuracy_at_once"} <= data.metrics.keys()
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(root)
        assert main(["compare", *ids]) == 0
    rows = [line for line in capsys.readouterr().out.splitlines() if line.endswith("better |")]
    assert any("| -" in row for row in rows)  # A lower loss is the better one.
    assert json.loads((result.folder / "scores.json").read_text())["measures"]


def test_the_base_gets_its_better_way_and_a_checkpoint_that_of_validation():
    right = {("validation", "reasoning"), ("test", "at_once")}
    predictions = [
        Prediction("q", "codeio", split, "f", split, way=way, score=float((split, way) in right))
        for split in ("validation", "test")
        for way in ("at_once", "reasoning")
    ]

    def on_test(kind):
        kept = choices.one_way(Model("m", kind, ""), predictions, [], ["at_once", "reasoning"])
        score = summarise([p for p in kept if p.split == "test"], {})
        return score.way, score.accuracy.value, score.accuracy.n

    assert (on_test("base"), on_test("checkpoint")) == (("at_once", 1, 1), ("reasoning", 0, 1))


def test_an_opened_answer_ends_where_it_closes(trained, tmp_path):
    def reply(stop):
        model = str(trained["train"].folder / "checkpoints/step-1")
        settings = ModelSettings(model=model, temperature=0, max_tokens=9, stop_early=stop)
        with open_client(settings, tmp_path, tmp_path) as client:
            ((_, found),) = client.ask([Request("q", (Message("user", "Go"),), '{"output":')])
        return found.text, found.finish, found.reply_tokens

    assert (reply(False), reply(True)) == ((" 17}", "stop", 5), (" 17}", "stop", 4))
