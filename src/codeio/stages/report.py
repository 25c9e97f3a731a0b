"""report: one HTML page on the whole run, and the metrics and plots for DVC."""

import json
import os
import re
import shutil
from collections.abc import Iterator, Sequence

from codeio.core.files import link_or_copy, write_json, write_text
from codeio.core.records import Function, Question
from codeio.core.results import METRICS_FILE, Provenance, Result
from codeio.evaluation.evaluations import Evaluation
from codeio.execution.sandbox import Sandbox
from codeio.reasoning.tracing import ground
from codeio.report import metrics
from codeio.report.diagnoses import Diagnosis, diagnose
from codeio.stages import table
from codeio.stages.base import Job, Stage
from codeio.stages.validate import DATA_DOCS

PAGE = "report.html"
DIAGNOSES = "diagnoses.json"  # Each model's figures, which also go to MLflow.


def report(job: Job) -> None:
    from codeio.report import page

    training = json.loads((job.inputs["train"].folder / "training.json").read_bytes())
    evaluation = Evaluation.read(job.inputs["evaluate"].folder)
    units = {stage.name: stage.unit for stage in map(table.stage, job.inputs) if stage.record}
    job.provenance = Provenance(inputs={name: given.digest for name, given in job.inputs.items()})
    diagnoses = _diagnoses(job)
    write_text(job.out / PAGE, page.render(job.inputs, units, training, job.params, diagnoses))
    write_json(job.out / METRICS_FILE, metrics.metrics(evaluation))
    metrics.write_csv(job.out / "loss.csv", ["step", "loss", "phase"], training["loss"])
    by_step = metrics.accuracy_by_step(evaluation)
    metrics.write_csv(job.out / "accuracy.csv", ["step", "accuracy"], by_step)
    by_lines = [row for diagnosis in diagnoses for row in _by_lines(diagnosis)]
    metrics.write_csv(job.out / "lines.csv", ["lines", "accuracy", "questions"], by_lines)
    kept = [
        {"stage": f"{number:02} {name}: {unit}", "kept": job.inputs[name].counts.kept}
        for number, (name, unit) in enumerate(units.items(), 1)  # Numbered, as DVC sorts them.
    ]
    metrics.write_csv(job.out / "yield.csv", ["stage", "kept"], kept)
    figures = {
        model.name: {name: value for each in diagnoses for name, value in each.metrics(model.name)}
        for model in evaluation.models
    }
    write_json(job.out / DIAGNOSES, figures)
    # Under one name in every run, for `dvc artifacts get`.
    if (checkpoint := job.inputs["train"].folder / "checkpoints" / evaluation.final).is_dir():
        shutil.copytree(checkpoint, job.out / "model", copy_function=link_or_copy)


def _by_lines(diagnosis: Diagnosis) -> Iterator[dict[str, object]]:
    for band, models in diagnosis.by_lines.items():
        right, asked = models[diagnosis.models[0]]
        padded = re.sub(r"\d+", lambda number: number[0].zfill(2), band)  # DVC sorts them as text.
        name = f"{diagnosis.benchmark}: {padded} lines"
        yield {"lines": name, "accuracy": round(right / asked, 6), "questions": asked}


def _diagnoses(job: Job) -> list[Diagnosis]:
    params = job.params

    def traces(function: Function, questions: Sequence[Question]) -> Iterator[str]:
        return (
            told.response for told in ground(box, function, questions, params.ground, params.seed)
        )

    with Sandbox(params.sandbox, root=job.root) as box:
        return diagnose(job.inputs["evaluate"].folder, job.inputs["select"].read(Function), traces)


def where_to_look(result: Result) -> str:
    outputs = os.path.relpath(result.folder.parent)
    return (
        "Where to look next:\n"
        f"- the report: {outputs}/report/{PAGE}\n"
        "- the models side by side in MLflow: `codeio ui`\n"
        f"- the data sets and their card: {outputs}/assemble\n"
        f"- Data Docs: {outputs}/validate/{DATA_DOCS}"
    )


STAGE = Stage(
    name="report",
    version=8,
    inputs=table.before("report"),
    params=("ground.max_tokens", "teacher.model", "teacher.prompt_price", "teacher.reply_price"),
    whole=report,
    summary=where_to_look,
)
