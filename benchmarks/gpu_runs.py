"""The GPU check's training runs, codeio's and plain trl's, each watched from outside."""

import gc
import io
import os
import signal
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, redirect_stdout
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from unittest.mock import patch

import torch
from accelerate.state import AcceleratorState
from gpu_models import STEPS
from torch.nn.modules.module import register_module_forward_hook
from torch.optim.optimizer import register_optimizer_step_post_hook
from trl import SFTConfig, SFTTrainer

from codeio.core.environment import has_bf16
from codeio.training import student
from codeio.training.data.chat import Chat
from codeio.training.methods import sft
from codeio.training.phases import train_phase
from codeio.training.plan import Assignment, split_batch
from codeio.training.processes import worker


@dataclass
class Run:
    losses: list[float] = field(default_factory=list)
    step_ends: list[float] = field(default_factory=list)
    computed_in: Any = None
    peak: int = 0


@contextmanager
def watched(stop_after: int | None = None) -> Iterator[Run]:
    """Watch whichever trainer runs in the block, through torch's global hooks."""
    run, on_gpu = Run(), torch.cuda.is_available()

    def after_step(*_: object) -> None:
        if on_gpu:
            torch.cuda.synchronize()
        run.step_ends.append(time.perf_counter())
        if len(run.step_ends) == stop_after:
            signal.raise_signal(signal.SIGTERM)

    def after_layer(layer: Any, _: object, output: Any) -> None:
        if isinstance(layer, torch.nn.Linear):
            run.computed_in = output.dtype
            layer_hook.remove()

    gc.collect()
    if on_gpu:
        torch.cuda.empty_cache()
        torch.cuda.reset_peak_memory_stats()
    with (
        register_optimizer_step_post_hook(after_step),
        register_module_forward_hook(after_layer) as layer_hook,
        redirect_stdout(io.StringIO()),  # The trainers print each step.
    ):
        yield run
    run.peak = torch.cuda.max_memory_allocated() if on_gpu else 0


@contextmanager
def group_of_one(folder: Path) -> Iterator[None]:
    """Be a group of one process, so that NCCL and FSDP run as they do among several."""
    place = {"RANK": "0", "LOCAL_RANK": "0", "WORLD_SIZE": "1", "MASTER_ADDR": "127.0.0.1"}
    place |= dict.fromkeys(("GLOO_SOCKET_IFNAME", "NCCL_SOCKET_IFNAME"), "lo")
    with patch.dict(os.environ, place), tempfile.TemporaryDirectory(dir=folder) as meeting:
        try:
            with worker.joined(Path(meeting, "store")):
                yield
        finally:
            if torch.distributed.is_initialized():
                torch.distributed.destroy_process_group()
            AcceleratorState._reset_state(reset_partial_state=True)


def train(work: Assignment, stop_after: int | None = None) -> Run:
    group = group_of_one(work.folder) if work.settings.sharded else nullcontext()
    with watched(stop_after) as run, group:
        train_phase(work, Chat(work.model), 1)
    run.losses = [row["loss"] for row in work.workspace.steps()]
    return run


def exported(work: Assignment) -> Path:
    worker.carry_out(work)
    return work.workspace.exports / work.phase.last_checkpoint


def train_plainly(work: Assignment) -> Run:
    """Train trl's own trainer, at its defaults, on the same rows from the same weights."""
    settings, chat = work.settings, Chat(work.model)
    micro_batch, accumulation = split_batch(settings, 1)
    arguments = SFTConfig(
        output_dir=str(work.folder),
        max_steps=STEPS,
        per_device_train_batch_size=micro_batch,
        gradient_accumulation_steps=accumulation,
        learning_rate=settings.learning_rate,
        lr_scheduler_type="constant",
        dataset_kwargs={"skip_prepare_dataset": True},
        remove_unused_columns=False,
        train_sampling_strategy="sequential",
        use_cpu=not torch.cuda.is_available(),
        bf16=has_bf16(),
        save_strategy="no",
        logging_steps=1,
        report_to="none",
        disable_tqdm=True,
    )
    with watched() as run:
        trainer = SFTTrainer(
            model=student.load(settings, work.model, chat, None),
            args=arguments,
            train_dataset=sft.dataset(work),
            processing_class=chat.tokenizer,
        )
        trainer.train()
    run.losses = [row["loss"] for row in trainer.state.log_history if "loss" in row]
    return run
