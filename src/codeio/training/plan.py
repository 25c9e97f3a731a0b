"""What the driver and the training processes agree on: the phases, and the files they share."""

import json
import math
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from codeio.config.sandbox import SandboxSettings
from codeio.config.training import TrainSettings
from codeio.core.errors import CodeIOError

STOPPED = 75  # A process's exit status after it has saved its state on SIGTERM.
GENERAL = "general"  # The instruction data, and the phase that learns it.
WHOLE = "whole"  # Marks a state that every process has finished writing.
FURTHER = ("dpo", "grpo")  # Phases that start from an exported checkpoint.


class Phase(BaseModel):
    name: str  # "codeio", "general", "mixed", or one of `FURTHER`
    steps_before: int
    steps: int
    samples: int  # Those that it sees; one seen twice counts twice.
    tokens: int
    checkpoints: dict[int, str]  # Names, by the step within this phase.
    key: str = ""  # Stands for all that decides its weights, if other runs may reuse them.

    @property
    def last_checkpoint(self) -> str:
        return self.checkpoints[self.steps]


class Plan(BaseModel):
    phases: list[Phase]
    # Usable samples, by data set. A phase's order numbers the rows of these, one after another.
    available: dict[str, int]
    dropped: dict[str, int]
    chat_template_added: bool
    first_samples: list[str] = []  # Ids of the first few that are seen, for the report.

    @property
    def checkpoints(self) -> list[str]:
        return [name for phase in self.phases for name in phase.checkpoints.values()]

    def before(self, phase: Phase) -> Phase | None:
        return [None, *self.phases][self.phases.index(phase)]

    def is_continued(self, phase: Phase) -> bool:
        """Say whether the next phase goes on from this one's weights as they were trained."""
        return any(self.before(p) == phase and p.name not in FURTHER for p in self.phases)


class Workspace:
    """The folder that a killed run resumes from."""

    def __init__(self, folder: Path) -> None:
        self.folder, self.plan, self.log = folder, folder / "plan.json", folder / "training.log"
        self.failure = folder / "failure.txt"  # A message left by a process that gave up.
        self.history = folder / "history.jsonl"  # A line for each step.
        self.answers = folder / "answers.json"  # Held-out ones, whose loss is measured.
        self.validations = folder / "validations.jsonl"  # A line for each such measurement.
        self.states = folder / "states"  # The trainer's own checkpoints, with the optimizer.
        self.weights = folder / "weights"  # As they were trained: adapters, or full precision.
        self.exports = folder / "checkpoints"
        self.preferences = folder / "preferences.parquet"  # The student's own, for DPO.
        self.examples = folder / "examples.jsonl"  # DPO's pairs in order, or GRPO's questions.
        self.rewards = folder / "rewards.jsonl"  # A line for each of GRPO's steps.

    def tokens(self, source: str) -> Path:
        return self.folder / f"{source}.arrow"

    def order(self, phase: str) -> Path:
        return self.folder / f"order-{phase}.npy"

    def saved_states(self, phase: str) -> list[Path]:
        """List the states that the phase can be resumed from, oldest first."""
        whole = (mark.parent for mark in (self.states / phase).glob(f"checkpoint-*/{WHOLE}"))
        return sorted(whole, key=lambda state: int(state.name.rpartition("-")[2]))

    def steps(self) -> list[dict[str, Any]]:
        return _by_step(self.history)

    def groups(self) -> list[dict[str, Any]]:
        return _by_step(self.rewards)

    def validation_losses(self) -> list[dict[str, Any]]:
        return _by_step(self.validations)

    def latest_step(self) -> dict[str, Any] | None:
        lines = _whole_lines(self.history)
        return json.loads(lines[-1]) if lines else None


def append(path: Path, row: dict[str, Any]) -> None:
    with path.open("a", encoding="utf-8") as file:
        file.write("\n" + json.dumps(row))  # It starts afresh in case a kill tore the line before.


def _by_step(path: Path) -> list[dict[str, Any]]:
    """Give the rows in order. A step that was done again after a kill counts once."""
    rows = map(json.loads, _whole_lines(path))
    return [row for _, row in sorted({row["step"]: row for row in rows}.items())]


def _whole_lines(path: Path) -> list[bytes]:
    lines = path.read_bytes().split(b"\n") if path.exists() else []
    return [line for line in lines if line.endswith(b"}")]


class Assignment(BaseModel):
    """All that a training process is told."""

    settings: TrainSettings
    model: Path  # The base, or for a further phase the checkpoint that it starts from.
    folder: Path
    plan: Plan
    phase: Phase
    root: Path = Path()  # The project, where the sandbox's relative paths start.
    sandbox: SandboxSettings = SandboxSettings()
    meeting_file: Path | None = None  # Several processes find each other through it, not a port.

    @property
    def workspace(self) -> Workspace:
        return Workspace(self.folder)

    @property
    def untrained(self) -> bool:
        last, workspace = self.phase.last_checkpoint, self.workspace
        return not ((workspace.weights / last).exists() or (workspace.exports / last).exists())

    def keeps_weights(self, checkpoint: str) -> bool:
        """Say whether these weights stay as they were trained, for a later phase to go on from."""
        wanted = self.plan.is_continued(self.phase) or self.settings.lora_rank is not None
        return wanted and checkpoint == self.phase.last_checkpoint


def dataset_name(settings: TrainSettings) -> str:
    return "baseline" if settings.schedule == "baseline" else "+".join(settings.weights)


def checkpoint_steps(steps: int, count: int) -> list[int]:
    count = min(count, steps)
    return [math.ceil(steps * number / count) for number in range(1, count + 1)]


def rows_in_step(settings: TrainSettings, phase: str = "") -> int:
    """Count the samples, pairs or replies that a step of this phase learns from."""
    further = settings.further
    sizes = {"dpo": further.batch_size, "grpo": further.batch_size * further.replies}
    return sizes.get(phase, settings.batch_size)


def split_batch(settings: TrainSettings, processes: int, phase: str = "") -> tuple[int, int]:
    """Find the micro-batch and the accumulation that give exactly a step's rows."""
    rows = rows_in_step(settings, phase)
    share, left_over = divmod(rows, processes)
    if left_over:
        name = "train.further.batch_size" if phase in FURTHER else "train.batch_size"
        raise CodeIOError(
            f"{name}{' times replies' if phase == 'grpo' else ''} ({rows}) cannot be shared evenly "
            f"among {processes} processes. Change it, or the number of processes."
        )
    sizes = range(min(share, settings.micro_batch_size), 0, -1)
    micro = next(size for size in sizes if share % size == 0)
    return micro, share // micro
