"""Runs one phase with trl: the arguments that all its trainers share, and resuming."""

import signal
from importlib import import_module
from pathlib import Path
from typing import Any

import torch
from transformers import TrainingArguments

from codeio.core.environment import has_bf16
from codeio.training import student
from codeio.training.data.chat import Chat
from codeio.training.plan import FURTHER, GENERAL, Assignment, split_batch
from codeio.training.processes import sharding
from codeio.training.processes.states import StateSaver
from codeio.training.validation import Validation

# Stock GPU images have a transformers from before 5.23, which knows the second name only.
_RECOMPUTE = next(
    name
    for name in ("activation_checkpointing", "gradient_checkpointing")
    if hasattr(TrainingArguments, name)
)


def train_phase(work: Assignment, chat: Chat, processes: int) -> bool:
    """Train from the last saved state. Returns False if told to stop."""
    phase, keeper = work.phase, StateSaver(work)
    name = phase.name if phase.name in FURTHER else "sft"
    method = import_module(f"codeio.training.methods.{name}")
    # The arguments come before any model: they tell transformers whether it will be sharded.
    arguments = method.arguments(work, options(work, processes))
    if sharding.applies(work.settings):
        sharding.allow(arguments)
    with method.trainer(work, chat, arguments) as trainer:
        trainer.callback_handler.callbacks.insert(1, keeper)  # The others read its history.
        if every := work.settings.validation_steps:
            trainer.add_callback(Validation(trainer, phase, work.workspace, every))
        states = work.workspace.saved_states(phase.name)
        if states:
            _make_readable(states[-1], trainer, work, chat)
        trainer.train(resume_from_checkpoint=str(states[-1]) if states else None)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    return not keeper.asked_to_stop


def _make_readable(state: Path, trainer: Any, work: Assignment, chat: Chat) -> None:
    """Convert a state that was saved with sharding for a run without, or the other way round."""
    if trainer.is_world_process_zero() and sharding.is_sharded(state) != trainer.is_fsdp_enabled:
        if trainer.is_fsdp_enabled:
            model = student.load(work.settings, work.model, chat, state)
            sharding.to_sharded(state, model, trainer.get_decay_parameter_names(model))
        else:
            sharding.to_plain(state)
    trainer.accelerator.wait_for_everyone()


def options(work: Assignment, processes: int) -> dict[str, Any]:
    """Give the arguments that all trainers share."""
    settings, phase, on_gpu = work.settings, work.phase, torch.cuda.is_available()
    micro_batch, accumulation = split_batch(settings, processes, phase.name)
    recompute = settings.activation_checkpointing
    recompute = on_gpu if recompute is None else recompute
    shards = sharding.applies(settings)
    return {
        "output_dir": str(work.workspace.states / phase.name),
        "seed": settings.seed,
        "max_steps": phase.steps,
        "per_device_train_batch_size": micro_batch,
        "gradient_accumulation_steps": accumulation,
        "weight_decay": settings.weight_decay,
        # The driver has chosen and shuffled the rows already.
        "remove_unused_columns": False,
        "train_sampling_strategy": "sequential",
        "use_cpu": not on_gpu,
        "bf16": has_bf16(),
        _RECOMPUTE: recompute and not shards,  # FSDP has its own.
        "ddp_find_unused_parameters": False,
        "save_steps": settings.save_steps,
        "logging_steps": 1,
        "logging_nan_inf_filter": False,
        "report_to": "none",
        "disable_tqdm": True,
        **_rates(work),
        **(sharding.options(recompute) if shards else {}),
    }


def _rates(work: Assignment) -> dict[str, Any]:
    settings, name = work.settings, work.phase.name
    own = settings.general if name == GENERAL else settings
    rate, final = own.learning_rate, own.final_learning_rate
    if name in FURTHER:
        rate, final = settings.further.learning_rate, None
    options = {"learning_rate": rate, "warmup_steps": settings.warmup_steps}
    if settings.schedule_free:  # It does its own warm-up.
        return options | {"optim": settings.optimizer, "lr_scheduler_type": "constant"}
    options |= dict(zip(("adam_beta1", "adam_beta2"), settings.betas, strict=True))
    if final is None:
        return options | {"lr_scheduler_type": "constant_with_warmup"}
    cosine = {"lr_scheduler_type": "cosine_with_min_lr", "lr_scheduler_kwargs": {"min_lr": final}}
    return options | cosine
