from collections import Counter
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from pydantic import ValidationError
from support import make_function, make_result
from training_support import make_sample, summary, training_job

from codeio import tracking
from codeio.config.training import TrainSettings
from codeio.core.environment import has_bf16
from codeio.core.records import Function
from codeio.models import prefixes
from codeio.stages.train import STAGE
from codeio.training.data import ordering


def test_groups_are_of_one_function_and_a_pass_has_every_sample_once():
    functions = np.repeat(np.arange(6), [4, 4, 5, 2, 4, 1])
    settings = TrainSettings(group_size=2, batch_size=2)
    order = ordering.order(np.arange(20), SimpleNamespace(functions=functions), 10, settings)
    assert sorted(order) == list(range(20))
    steps = functions[order].reshape(10, 2)
    assert (steps[:, 0] == steps[:, 1]).sum() == 9
    assert list(steps[:9, 0]) != sorted(steps[:9, 0])


def test_weights_are_shares_of_the_samples_whatever_the_sets_sizes():
    settings = TrainSettings(dataset={"grounded": 3, "answers": 1, "codeio": 0})
    pool = ordering.pools(settings, {"grounded": np.arange(10), "answers": np.arange(10, 40)})
    times = Counter(pool["codeio"].tolist())
    assert [times[row] for row in range(10)] == [3] * 10
    assert sum(times[row] for row in range(10, 40)) == 10


@pytest.mark.parametrize("dataset", [{}, {"answers": 0}, {"answers": -1}, {"answer": 1}])
def test_weights_that_choose_nothing_are_refused(dataset):
    with pytest.raises(ValidationError, match="dataset"):
        TrainSettings(dataset=dataset)


@pytest.mark.usefixtures("in_this_process")
@pytest.mark.parametrize("most_tokens", [2048, 1], ids=["whole", "in parts"])
def test_shared_code_gives_the_losses_of_separate_samples(
    tmp_path, student, capsys, monkeypatch, most_tokens
):
    monkeypatch.setattr(prefixes, "_MOST_ROW_TOKENS", most_tokens)
    samples = [
        replace(
            make_sample(f"{code * 9} Twice {n}?", "So, " * n + str(2 * n), dataset=dataset),
            function_id=code,
        )
        for code in ("one ", "two ")
        for dataset, numbers in (("grounded", (1, 2)), ("answers", (0, 3)))
        for n in numbers
    ]
    held_out = make_function("def f(x): ...", [({"x": 1}, 2), ({"x": 2}, 4)], split="validation")

    def trained(micro_batch_size):
        root = tmp_path / str(micro_batch_size)
        job = training_job(
            root,
            student,
            samples,
            dataset={"grounded": 1, "answers": 1},
            batch_size=4,
            group_size=4,
            micro_batch_size=micro_batch_size,
            learning_rate=0.03,
            final_learning_rate=0,
            validation_steps=3,
            checkpoints=1,
        )
        job.inputs["select"] = make_result(root, "select", Function, [held_out])
        STAGE.whole(job)
        return job

    apart, together = trained(1), trained(4)
    assert "Samples share their code: True" in capsys.readouterr().out
    for curve, steps in (("loss", [1, 2, 3, 4]), ("validation_loss", [0, 3, 4])):
        one, other = ({p["step"]: p["loss"] for p in summary(j)[curve]} for j in (apart, together))
        assert list(one) == steps
        assert other == pytest.approx(one, abs=5e-4 if has_bf16() else 1e-4)
        assert abs(one[4] - one[steps[0]]) > 0.01
    assert summary(together)["dataset"] == "answers+grounded"
    store = tracking.client(together.root)
    run = tracking.find_run(together.root, together.params.tracking, together.key)
    assert len(store.get_metric_history(run, "validation_loss")) == 3
    assert store.get_run(run).data.metrics["learning_rate"] < 0.01
