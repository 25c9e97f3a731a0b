"""Stopping, resuming and sharing the work, with real processes."""

import json
import shutil
import signal
import subprocess
import sys
import time
from dataclasses import replace
from pathlib import Path

import psutil
import pytest
from training_support import distance, last_weights, summary, train, training_job, weights
from transformers import AutoModelForCausalLM, AutoTokenizer, BloomConfig, BloomForCausalLM

from codeio import tracking
from codeio.core.environment import has_bf16
from codeio.core.errors import CodeIOError
from codeio.stages.train import STAGE
from codeio.training.plan import Workspace

pytestmark = pytest.mark.slow

SETTINGS = {"max_steps": 120, "batch_size": 2, "learning_rate": 1e-3, "save_steps": 25}
DRIVER = """
import json, sys
from training_support import train
train(sys.argv[1], sys.argv[2], **json.loads(sys.argv[3]))
"""


@pytest.fixture(autouse=True)
def shared_store(own_environment, store, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", store)


def interrupt(job, model, settings, after_step, how):
    """Run the stage in a driver of its own, and send that a signal once it has got so far."""
    command = [sys.executable, "-c", DRIVER, job.root, model, json.dumps(settings)]
    with subprocess.Popen(command, cwd=Path(__file__).parents[2]) as driver:
        try:
            while len(Workspace(job.scratch).steps()) < after_step:
                assert driver.poll() is None
                time.sleep(0.01)
            workers = psutil.Process(driver.pid).children(recursive=True)
            addresses = {each.laddr.ip for child in workers for each in child.net_connections()}
        finally:
            driver.send_signal(how)
    _, alive = psutil.wait_procs(workers, timeout=2)
    assert workers and all(child.status() == psutil.STATUS_ZOMBIE for child in alive)
    assert addresses <= {"127.0.0.1", "::1"}
    return len(Workspace(job.scratch).steps())


def states(job):
    return sorted(int(mark.parent.name.split("-")[1]) for mark in job.scratch.rglob("whole"))


@pytest.fixture(scope="module")
def unbroken(tmp_path_factory, chat_model, store):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("OMP_NUM_THREADS", "1")
        patch.setenv("MLFLOW_TRACKING_URI", store)
        return train(tmp_path_factory.mktemp("unbroken"), chat_model, **SETTINGS)


def test_a_killed_run_ends_with_the_weights_of_an_unbroken_one(tmp_path, chat_model, unbroken):
    settings = {**SETTINGS, "keep_states": 2}
    job = training_job(tmp_path, chat_model, **settings)
    interrupt(job, chat_model, settings, 63, signal.SIGKILL)
    assert len(states(job)) == 2 and states(job)[0] >= 50
    run = tracking.find_run(tmp_path, job.params.tracking, job.key)
    STAGE.whole(job)

    assert distance(last_weights(job), weights(chat_model)) > 0.01
    assert distance(last_weights(job), last_weights(unbroken)) == 0
    assert summary(job) == summary(unbroken)
    assert Workspace(job.scratch).history.read_text().count('"step": 1,') == 1
    assert tracking.find_run(tmp_path, job.params.tracking, job.key) == run
    points = tracking.client(tmp_path).get_metric_history(run, "loss")
    assert sorted(point.step for point in points) == list(range(1, 121))


@pytest.mark.usefixtures("in_this_process")
def test_two_sharded_processes_save_on_sigterm_and_one_goes_on(tmp_path, chat_model, unbroken):
    settings = {**SETTINGS, "processes": 2, "sharded": True, "save_steps": 1000}
    job = training_job(tmp_path, chat_model, **settings)
    reached = interrupt(job, chat_model, settings, 20, signal.SIGTERM)
    assert states(job) == [reached] and reached < 120
    run = tracking.find_run(tmp_path, job.params.tracking, job.key)
    assert tracking.client(tmp_path).get_run(run).info.status == "KILLED"
    STAGE.whole(replace(job, params=unbroken.params))

    # In bf16, sharding alone moves a weight by 0.005. Losing Adam's momentum moves one by 0.15.
    in_weights, in_loss = (0.03, 2e-3) if has_bf16() else (1e-4, 1e-4)
    assert distance(last_weights(job), last_weights(unbroken)) < in_weights
    losses = [[row["loss"] for row in summary(each)["loss"]] for each in (job, unbroken)]
    assert losses[0] == pytest.approx(losses[1], abs=in_loss)


@pytest.mark.usefixtures("in_this_process")
def test_packing_leaves_the_losses_as_they_were(tmp_path, chat_model, unbroken):
    settings = {**SETTINGS, "max_steps": 12, "packing": True, "micro_batch_size": 2}
    packed = summary(train(tmp_path, chat_model, **settings))["loss"]
    expected = [row["loss"] for row in summary(unbroken)["loss"][:12]]
    rounding = 1e-3 if has_bf16() else 1e-5
    assert [row["loss"] for row in packed] == pytest.approx(expected, abs=rounding)


@pytest.mark.usefixtures("in_this_process")
def test_packing_is_refused_where_samples_would_see_each_other(tmp_path, chat_model):
    tokenizer = AutoTokenizer.from_pretrained(chat_model)
    config = BloomConfig(vocab_size=len(tokenizer), hidden_size=16, n_layer=1, n_head=2)
    BloomForCausalLM(config).save_pretrained(tmp_path / "bloom")  # It takes no positions.
    tokenizer.save_pretrained(tmp_path / "bloom")
    with pytest.raises(CodeIOError, match="sees the one before it"):
        train(tmp_path, tmp_path / "bloom", packing=True, micro_batch_size=2)


def test_a_loss_that_is_not_finite_stops_the_run(tmp_path, chat_model):
    job = training_job(tmp_path, chat_model, learning_rate=1e30, max_steps=40)
    with pytest.raises(CodeIOError, match=r"stopped at step \d+: .*nan"):
        STAGE.whole(job)
    run = tracking.find_run(tmp_path, job.params.tracking, job.key)
    assert tracking.client(tmp_path).get_run(run).info.status == "FAILED"
    assert not list(job.out.iterdir())


@pytest.mark.usefixtures("in_this_process")
def test_damaged_weights_are_named(tmp_path, chat_model):
    shutil.copytree(chat_model, tmp_path / "model")
    (tmp_path / "model/model.safetensors").write_bytes(b"half a download")
    with pytest.raises(CodeIOError, match=r"train\.model: .* cannot be loaded"):
        train(tmp_path, tmp_path / "model")


@pytest.mark.usefixtures("in_this_process")
@pytest.mark.parametrize("lora_rank", [None, 4])
def test_a_base_model_stops_at_the_end_of_its_templates_turns(
    tmp_path, base_model, chat_model, lora_rank
):
    folder, tokenizer = tmp_path / "base", AutoTokenizer.from_pretrained(base_model)
    tokenizer.chat_template = AutoTokenizer.from_pretrained(chat_model).chat_template
    tokenizer.save_pretrained(folder)
    model = AutoModelForCausalLM.from_pretrained(base_model, tie_word_embeddings=False)
    model.model.embed_tokens.weight.data[:, 0] = 1  # So it always writes its end of text.
    model.lm_head.weight.data[tokenizer.eos_token_id, 0] = 3
    model.save_pretrained(folder)
    (tmp_path / "general.jsonl").write_text('{"prompt": "Well?", "completion": "Hi."}\n')
    general = {"data": "general.jsonl", "max_steps": 2}
    job = train(tmp_path, folder, general=general, learning_rate=1e-5, lora_rank=lora_rank)

    end, last = tokenizer.convert_tokens_to_ids("<|im_end|>"), job.out / "checkpoints/step-6"
    asked = tokenizer("Hi.", return_tensors="pt")
    written = AutoModelForCausalLM.from_pretrained(last).generate(**asked, max_new_tokens=3)
    assert written[0, asked["input_ids"].shape[1] :].tolist() == [end]
    assert AutoTokenizer.from_pretrained(last).eos_token_id == end
    assert json.loads((last / "generation_config.json").read_text())["eos_token_id"][0] == end
