"""Schedule-free weights, and phases that a later run takes over."""

import json

import pytest
import schedulefree
import torch
from training_support import (
    distance,
    doubling,
    last_weights,
    summary,
    train,
    training_job,
    weights,
    write_instructions,
)
from transformers import AutoModelForCausalLM, AutoTokenizer

from codeio.config.training import TrainSettings
from codeio.core.errors import CodeIOError
from codeio.evaluation import candidates
from codeio.models import files
from codeio.stages.train import STAGE
from codeio.training import student
from codeio.training.data import tokens
from codeio.training.data.chat import Chat
from codeio.training.plan import Workspace
from codeio.training.processes import launch, states

FULL = {"lora_rank": None, "learning_rate": 0.05}


@pytest.fixture(autouse=True)
def shared_store(own_environment, in_this_process, store, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", store)


@pytest.mark.parametrize(
    ("name", "kind"),
    [("adamw", schedulefree.AdamWScheduleFree), ("sgd", schedulefree.SGDScheduleFree)],
)
def test_each_schedule_free_checkpoint_holds_the_mean_of_the_iterates(
    tmp_path, chat_model, monkeypatch, name, kind
):
    iterates = []

    def step(self, closure=None, plain=kind.step):
        plain(self, closure)
        embeddings = self.param_groups[0]["params"][0]
        iterates.append((self.state[embeddings]["z"].clone(), embeddings.detach().clone()))

    monkeypatch.setattr(kind, "step", step)
    settings = {"optimizer": f"schedule_free_{name}", "max_steps": 6, "save_steps": 2}
    job = train(tmp_path, chat_model, **FULL, **settings)
    for steps in (3, 6):
        kept = weights(job.out / f"checkpoints/step-{steps}")["model.embed_tokens.weight"]
        mean = torch.stack([z for z, _ in iterates[:steps]]).mean(0)
        assert (kept - mean).abs().max() < 1e-6 < 1e-4 < (kept - iterates[steps - 1][1]).abs().max()


def test_a_schedule_free_run_resumes_from_its_averaged_weights(tmp_path, chat_model, monkeypatch):
    settings = {**FULL, "optimizer": "schedule_free_adamw", "warmup_steps": 3, "save_steps": 2}
    unbroken = train(tmp_path / "unbroken", chat_model, **settings)
    job = training_job(tmp_path, chat_model, **settings)

    def append(path, row, write=states.append):
        write(path, row)
        if row["step"] == 3:
            raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(states, "append", append)
        STAGE.whole(job)
    STAGE.whole(job)
    assert distance(last_weights(job), last_weights(unbroken)) == 0


def test_a_model_that_waits_for_its_weights_keeps_its_embeddings_tied(chat_model, monkeypatch):
    monkeypatch.setattr(torch.distributed, "is_initialized", lambda: True)
    monkeypatch.setattr(torch.distributed, "get_rank", lambda: 1)
    settings = TrainSettings(lora_rank=None, sharded=True)
    model = student.load(settings, chat_model, Chat(chat_model), None)
    assert model.lm_head.weight is model.get_input_embeddings().weight
    assert model.lm_head.weight.is_meta


def test_the_rate_rises_over_the_warm_up_and_weights_decay(tmp_path, chat_model):
    settings = {"learning_rate": 0.01, "warmup_steps": 2, "lora_rank": None}
    job = train(tmp_path, chat_model, weight_decay=20, **settings)
    name = "model.layers.0.mlp.up_proj.weight"
    before, after = weights(chat_model)[name], last_weights(job)[name]
    assert (before * after).sum() / before.square().sum() == pytest.approx(0.9 * 0.8**2, abs=0.1)
    rates = [row["learning_rate"] for row in Workspace(job.scratch).steps()]
    assert rates == pytest.approx([0, 0.005, 0.01, 0.01])


def test_with_betas_of_zero_every_step_has_the_size_of_the_rate(tmp_path, chat_model):
    job = train(tmp_path, chat_model, betas=(0, 0), lora_rank=None, learning_rate=0.01, max_steps=2)
    name = "model.layers.0.mlp.up_proj.weight"
    moved = (last_weights(job)[name] - weights(chat_model)[name]).abs()
    assert ((moved < 1e-3) | (moved > 0.019)).float().mean() > 0.95 and moved.max() > 0.019


@pytest.mark.parametrize("lora_rank", [None, 4])
def test_only_the_last_layers_learn(tmp_path, chat_model, lora_rank):
    job = train(tmp_path, chat_model, layers=1, lora_rank=lora_rank)
    before, after = weights(chat_model), last_weights(job)
    changed = {name for name in before if not torch.equal(before[name], after[name])}
    assert "model.layers.1.mlp.up_proj.weight" in changed
    assert all(name.startswith(("model.layers.1.", "model.norm.")) for name in changed)


def test_no_student_but_a_laptops_has_frozen_layers_unasked():
    assert TrainSettings().trained_layers == 14
    assert TrainSettings(model="HuggingFaceTB/SmolLM2-135M-Instruct").trained_layers == 24
    assert TrainSettings(model="Qwen/Qwen2.5-Coder-7B").trained_layers is None


def test_a_revision_pins_the_student_in_training_and_as_the_base(tmp_path, chat_model, monkeypatch):
    monkeypatch.setattr(files, "_commit", lambda name, revision: revision)
    monkeypatch.setattr(files, "_snapshot", lambda name, revision, *_: {"v1": chat_model}[revision])
    job = train(tmp_path, "a/b", revision="v1", max_steps=1)
    assert "a/b@v1" in STAGE.outside(job.params, tmp_path)
    assert job.provenance.models == {"student": "a/b@v1"}
    [base] = candidates.of_training(job.params, tmp_path, job.out, {}, tmp_path).values()
    assert base.revision == "v1"


def test_a_last_step_that_spoils_the_weights_leaves_no_checkpoint(tmp_path, chat_model):
    job = training_job(tmp_path, chat_model, max_steps=1, learning_rate=1e30)
    with pytest.raises(CodeIOError, match=r"diverged.* step-1 computes NaN"):
        STAGE.whole(job)
    assert not list(job.out.iterdir()) and not list(Workspace(job.scratch).exports.glob("*"))


@pytest.mark.parametrize("lora_rank", [None, 4])
def test_updates_too_small_for_bf16_reach_its_checkpoints(tmp_path, chat_model, lora_rank):
    model = AutoModelForCausalLM.from_pretrained(chat_model, dtype="bfloat16")
    general = {"data": write_instructions(tmp_path / "general.jsonl"), "max_steps": 1}
    moved = {}
    for dtype in (torch.bfloat16, torch.float32):
        base = tmp_path / str(dtype)
        model.to(dtype).save_pretrained(base)
        AutoTokenizer.from_pretrained(chat_model).save_pretrained(base)
        rate = 1e-4 if lora_rank else 1e-5
        job = train(base / "run", base, lora_rank=lora_rank, learning_rate=rate, general=general)
        before = {name: w.float() for name, w in weights(base).items() if "proj" in name}
        for step in (2, 4):  # The second is kept as it was trained, for the next phase.
            after = weights(job.out / f"checkpoints/step-{step}")
            moves = [(after[name] - w)[w.abs() > 2**-6] for name, w in before.items()]
            moved[dtype, step] = torch.cat(moves)
    for step in (2, 4):
        kept, true = moved[torch.bfloat16, step], moved[torch.float32, step]
        assert true.abs().median() < 2**-14  # Half of the least spacing there.
        assert (kept @ true) / (true @ true) == pytest.approx(1, abs=0.2)


@pytest.mark.slow
@pytest.mark.parametrize("lora_rank", [None, 4])
def test_a_change_to_the_second_phase_does_not_train_the_first_again(
    tmp_path, chat_model, monkeypatch, lora_rank
):
    trained = []
    monkeypatch.setattr(
        launch, "train", lambda work, plain=launch.train: (trained.append(work.phase), plain(work))
    )

    def run(root, rows, **settings):
        trained.clear()
        general = {"data": write_instructions(tmp_path / f"{rows}.jsonl", rows), "max_steps": 2}
        job = train(root, chat_model, lora_rank=lora_rank, general=general, **settings)
        return job, [phase.name for phase in trained]

    assert run(tmp_path, 8)[1] == ["codeio", "general"]
    job, phases = run(tmp_path, 5)
    assert phases == ["general"]
    fresh, _ = run(tmp_path / "elsewhere", 5)
    assert summary(job) == summary(fresh)
    assert distance(last_weights(job), last_weights(fresh)) == 0

    assert run(tmp_path, 5, learning_rate=0.002)[1] == ["codeio", "general"]
    (job.out / "checkpoints/step-2/model.safetensors").write_bytes(b"damaged, with its links")
    assert run(tmp_path, 6)[1] == ["codeio", "general"]


def test_weights_that_are_only_exported_are_kept_in_the_models_precision(
    tmp_path, chat_model, monkeypatch
):
    AutoModelForCausalLM.from_pretrained(chat_model, dtype="bfloat16").save_pretrained(tmp_path)
    AutoTokenizer.from_pretrained(chat_model).save_pretrained(tmp_path)
    kept = {}

    def export(settings, base, chat, source, target, plain=student.export):
        kept[source.name] = {tensor.dtype for tensor in weights(source).values()}
        plain(settings, base, chat, source, target)

    monkeypatch.setattr(student, "export", export)
    general = {"data": write_instructions(tmp_path / "general.jsonl"), "max_steps": 1}
    job = train(tmp_path / "project", tmp_path, general=general, **FULL)
    half, full = {torch.bfloat16}, {torch.float32}
    assert kept == {"step-2": half, "step-4": full, "step-5": half}
    assert [path.name for path in Workspace(job.scratch).weights.iterdir()] == ["step-4"]
    assert (
        json.loads((job.out / "checkpoints/step-5/config.json").read_text())["dtype"] == "bfloat16"
    )


@pytest.mark.slow
def test_workers_tokenise_as_one_process_does(tmp_path, chat_model, monkeypatch):
    chat, samples = Chat(chat_model), doubling(60)
    monkeypatch.setattr(tokens, "_BATCH", 4)
    dropped = tokens.write(tmp_path / "here", chat, samples, 49)
    monkeypatch.setattr(tokens, "_BATCHES_HERE", 2)
    assert tokens.write(tmp_path / "shared", chat, samples, 49) == dropped
    assert 0 < dropped.total() < 60
    assert (tmp_path / "shared").read_bytes() == (tmp_path / "here").read_bytes()
