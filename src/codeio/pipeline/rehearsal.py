"""A run of every stage on a few files, with four prompts and two steps of each phase."""

from typing import Any

from codeio.config.load import layered
from codeio.config.params import Params
from codeio.pipeline.project import Project
from codeio.training.plan import split_batch
from codeio.training.processes import launch

_SMALL = {
    "rewrite.files": "never",
    "teacher.batch_api": False,
    "generate.share": 1,
    "select.validation": 0.25,
    "select.test": 0.25,
    "ground.use": "everywhere",
    "ground.retell": 0,
    "assemble.datasets": ["grounded"],
    "assemble.imported": None,
    "assemble.min_pass_rate": 0,
    "assemble.max_pass_rate": 1,
    "gate": {"min_functions": 1, "min_samples": 1, "max_imbalance": 0.5},
    "train.dataset": "grounded",
    "train.max_steps": 2,
    "train.checkpoints": 1,
    "train.save_steps": 1,
    "train.launched": False,
    "train.general.max_steps": 2,
    "train.further": {"max_steps": 2, "replies": 2, "max_tokens": 16},
    # After two steps the student has no right reply to learn from.
    "train.further.pairs": ["step", "trace"],
    "evaluate": {"validation_questions": 2, "test_questions": 2, "max_tokens": 16},
    "evaluate.benchmarks": [],
    "evaluate.models": [],
    "evaluate.promotion": None,
    "tracking.experiment": "codeio-rehearsal",
}
_FILES, _PROMPTS = 60, 4


def _overrides(params: Params) -> dict[str, Any]:
    """Give the overrides that make a run small, but for what a GPU holds at once."""
    sources = [
        source.model_dump() | {"cap": min(source.cap or _FILES, _FILES)}
        for source in params.ingest.sources
    ]
    train = params.train.model_copy(update={"launched": False})
    processes = launch.count_processes(train)
    micro_batch = split_batch(train, processes)[0]
    rows = 2 * processes * micro_batch
    return _SMALL | {
        "ingest.sources": sources,
        "generate.prompts": 0 if params.generate.prompts == 0 else _PROMPTS,
        "generate.replies": min(params.generate.replies, 2),
        "revise.turns": min(params.revise.turns, 1),
        "train.processes": processes,
        "train.batch_size": rows,
        "train.micro_batch_size": micro_batch,
        "train.further.batch_size": rows // 2 if train.further.method == "grpo" else rows,
    }


def rehearse(project: Project) -> str:
    overrides = layered(project.overrides, _overrides(project.params))
    with Project(project.root, overrides, outputs=project.outputs / "rehearsal" / "data") as trial:
        for stage in trial.stages():
            trial.run(stage)
    asked = "asked the teacher, " if trial.params.generate.prompts else ""
    method = trial.params.train.further.method
    further = f" and then by {method.upper()}" if method else ""
    return f"{asked}trained on two micro-batches a step{further}, saved, reloaded and evaluated"
