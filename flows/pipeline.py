"""From code to compared checkpoints. `overrides` sets parameters: {"train.max_steps": 8}."""

from typing import Any

from prefect import flow

from codeio import Project
from tasks.runners import shard_runner
from tasks.stages import run_shards, run_stage


def walk(project: Project, phase: str | None = None) -> None:
    """Each stage of a phase, or of all, in turn: its shards side by side, then the rest of it."""
    # The project is left first, which stops its workers, so a cancelled run does not wait for them.
    with shard_runner(project) as runner, project:
        for stage in project.stages(phase):
            run_shards(project, stage, runner)
            run_stage(project, stage)


@flow
def data(folder: str = ".", overrides: dict[str, Any] | None = None) -> None:
    """Functions, pairs, the teacher's reasoning, grounded reasoning, samples and the gate."""
    walk(Project(folder, overrides), "data")


@flow
def training(folder: str = ".", overrides: dict[str, Any] | None = None) -> None:
    """Fine-tune the student on the data that passed the gate."""
    walk(Project(folder, overrides), "training")


@flow
def evaluation(folder: str = ".", overrides: dict[str, Any] | None = None) -> None:
    """Score the base model and each checkpoint, and write the report."""
    walk(Project(folder, overrides), "evaluation")


@flow
def everything(folder: str = ".", overrides: dict[str, Any] | None = None) -> None:
    """Data, training and evaluation. Work that is already done is reused."""
    data(folder, overrides)
    training(folder, overrides)
    evaluation(folder, overrides)
