"""Score the base model, each checkpoint and any listed model, beside the best guess."""

import functools
import heapq
import json
from collections.abc import Callable, Collection, Container, Iterable, Iterator
from dataclasses import replace
from pathlib import Path

from codeio import tracking
from codeio.config.base import keyed
from codeio.config.evaluation import BenchmarkSettings
from codeio.config.params import Params
from codeio.config.teacher import ModelSettings
from codeio.core import environment
from codeio.core.console import note
from codeio.core.ids import make_id
from codeio.core.prompts import Template
from codeio.core.records import KINDS, Function, Kind, Question, Sample
from codeio.core.results import Counts
from codeio.core.shares import thinned
from codeio.evaluation import benchmarks, candidates, mlflow_runs, summary
from codeio.evaluation.benchmarks import held_out
from codeio.evaluation.evaluations import Overlap
from codeio.evaluation.examiner import Examiner
from codeio.evaluation.likelihood import probes
from codeio.execution import sandbox
from codeio.execution.grading import GRADER_VERSION
from codeio.execution.sandbox import Sandbox
from codeio.execution.tricks import spread
from codeio.models import backend_of
from codeio.models.files import locate
from codeio.pairs.selection import shapes, training_record
from codeio.pairs.selection.leaks import Learnt, overlapping
from codeio.reasoning.datasets import prompt_for
from codeio.reasoning.datasets.imported.prompts import task_in
from codeio.reasoning.tracing import ground
from codeio.stages.base import Job, Stage
from codeio.tracking import provenance
from codeio.training.data import instructions


def _evaluate(job: Job) -> None:
    params, settings, known = job.params, job.params.evaluate, _trained_on(job)
    template = Template(params.prompt.template, job.root)
    prompt = functools.partial(prompt_for, template, settings=params.assemble)
    wording = f"{params.assemble.format} {make_id(template.text)}"
    as_test = functools.partial(held_out.benchmark, settings, prompt, wording)
    asked = candidates.listed(params)
    if trained := job.inputs.get("train"):
        folder, made = trained.folder, json.loads((trained.folder / "training.json").read_bytes())
        steps = {checkpoint["name"]: checkpoint["step"] for checkpoint in made["checkpoints"]}
        asked = candidates.of_training(params, job.root, folder, steps, job.scratch) | asked
    with Sandbox(params.sandbox, environment.cores(), job.root) as box:
        questions = [
            question
            for kind in KINDS
            for split in ("validation", "test")
            for question in _questions(job, box, split, kind, known)
        ]
        splits = {q.function.split for q in questions if q.function.origin.kind == "real"}
        measured = (f for f in _functions(job, splits, known) if f.origin.kind == "real")
        examiner = Examiner(settings, job.root, job.journals, job.out, job.counts, box)
        probing = _probes(job, box, measured, prompt)
        evaluation = examiner.examine(asked, questions, as_test, probing)
    evaluation = replace(evaluation, overlaps=tuple(_overlaps(job)))
    evaluation.write(job.out)
    models = {
        model.name: backend_of(how, job.root).identity()
        for model, how in asked.items()
        if model.kind == "other"
    }
    models |= trained.provenance.models if trained else {}
    job.provenance = provenance.of(params, job.root, job.inputs, models)
    store = job.root, params.tracking
    logger = mlflow_runs.Logger(*store, job.key, job.out, job.provenance, trained)
    link = tracking.link(*store, *logger.log())
    note(f"evaluate: with `codeio ui` running, the scores are at {link}")


def _functions(
    job: Job, splits: Collection[object], known: Container[str] = ()
) -> Iterator[Function]:
    functions = job.inputs["select"].read(Function) if splits else ()
    return (f for f in functions if f.split in splits and f.id not in known)


def _questions(
    job: Job, box: Sandbox, split: str, kind: Kind, known: Container[str]
) -> list[Question]:
    params, size = job.params, job.params.evaluate.questions(split, kind)
    if size == 0:
        return []
    functions: Iterable[Function] = (
        f for f in _functions(job, [split], known) if f.origin.kind == kind
    )
    if kind == "generated":  # Or one common shape would sway the score, and narrow its interval.
        functions = shapes.one_of_each(functions)
    sampled, left_out = thinned(functions, params.evaluate.share, params.seed), Counts()
    chosen = spread(box, sampled, size, params.seed, params.ground.directions(kind), left_out)
    job.counts.add(left_out)
    if left_out.dropped and not chosen:
        note(f"evaluate: no question on {kind} code in the {split} split needs the code")
    return chosen


def _probes(
    job: Job, box: Sandbox, functions: Iterable[Function], prompt: Callable[[Question], str]
) -> Iterator[probes.Probe]:
    """Give what the measures read of these functions."""
    params, settings, traces = job.params, job.params.evaluate, job.params.evaluate.measured_traces
    for function in functions if settings.measured_pairs or traces else ():
        asked = probes.questions(function, len(function.pairs), params.seed)
        yield from probes.of_answers(asked[: settings.measured_pairs], prompt)
        told = ground(box, function, asked, params.ground, params.seed) if traces else ()
        usable = (trace for trace in told if trace.complete and trace.computed)
        for trace in heapq.nsmallest(traces, usable, key=lambda trace: len(trace.response)):
            text = prompt(trace.question)
            yield probes.of_trace(trace.question, text, trace.response, trace.computed)


def _exposed(params: Params, root: Path) -> list[BenchmarkSettings]:
    """Give the scored benchmarks that the student's training data was free to overlap."""
    listed = benchmarks.listed(params.evaluate.benchmarks, root) if params.evaluate.student else []
    return [benchmark for benchmark in listed if benchmark not in benchmarks.kept_out(params, root)]


def _learnt(job: Job) -> Iterator[tuple[str, Iterable[Learnt]]]:
    """Give each kind of data that the student was trained on, after its name."""
    settings = job.params.train
    datasets = set() if settings.schedule == "baseline" else set(settings.weights)
    if datasets - {"imported"} or settings.further.method:
        yield "Training functions", map(Learnt.of, _functions(job, ["train"]))
    if "imported" in datasets:
        samples = (s for s in job.inputs["assemble"].read(Sample) if s.dataset == "imported")
        tasks = ((sample.id, task_in(sample)) for sample in samples)
        yield "Imported samples", (Learnt(id_, t.texts, t.code, t.entry_point) for id_, t in tasks)
    if data := settings.general.data:
        rows = enumerate(instructions.kept(data, job.root, job.inputs["validate"].folder), 1)
        chats = ((f"Row {n}", row) for n, row in rows if isinstance(row, tuple))
        yield "Rows of train.general.data", (Learnt(n, [m.content for m in c]) for n, c in chats)


def _overlaps(job: Job) -> Iterator[Overlap]:
    if job.params.evaluate.student:
        yield from (Overlap(b.name, 0, {}, "") for b in benchmarks.kept_out(job.params, job.root))
    exposed = _exposed(job.params, job.root)
    texts = {benchmark.name: list(benchmarks.texts([benchmark], job.root)) for benchmark in exposed}
    for what, learnt in _learnt(job) if texts else ():
        total, found = overlapping(learnt, texts)
        yield from (Overlap(name, total, shared, what) for name, shared in found.items())
    yield from _earlier_overlaps(job)


def _earlier_overlaps(job: Job) -> Iterator[Overlap]:
    """Look for the benchmarks' functions in the records of models from other runs."""
    for model, folder in _folders(job.params, job.root).items():
        seen = list(training_record.recall([folder]))
        for benchmark in (
            benchmarks.listed(job.params.evaluate.benchmarks, job.root) if seen else ()
        ):
            found = training_record.quoted(seen, list(benchmarks.texts([benchmark], job.root)))
            yield Overlap(
                benchmark.name, len(seen), found, f"Functions learnt by {Path(model).name}"
            )


def _models(params: Params) -> list[ModelSettings]:
    settings = params.evaluate
    base = settings.inference(params.train.model, params.train.revision)
    return [base] * settings.student + [*settings.models]


def _folders(params: Params, root: Path, fetch: bool = True) -> dict[str, Path]:
    """Say where the base model and the listed ones lie, by their names, if they are checkpoints."""
    folders = {}
    for how in _models(params):
        folder = root / Path(how.model).expanduser()
        if fetch and not folder.exists() and backend_of(how, root).has_weights:
            folder = locate(how.model, root, how.revision, weights=False)
        folders[how.model] = folder
    return folders


def _trained_on(job: Job) -> set[str]:
    """The held-out functions that one of the models has seen. No model is asked about them."""
    if "select" not in job.inputs:
        return set()
    folders = _folders(job.params, job.root).values()
    if job.params.evaluate.asks_held_out:
        training_record.require(folders)
    seen = list(training_record.recall(folders))
    if known := training_record.known(seen, _functions(job, ["validation", "test"])):
        job.counts.drop("function", "a model was trained on it", len(known))
        note(f"evaluate: held-out functions left out, as a model trained on them: {len(known):,}")
    return known


def _outside(params: Params, root: Path) -> object:
    settings = params.evaluate
    return {
        "template": Template(params.prompt.template, root).text,
        "grader": GRADER_VERSION,
        "sandbox": sandbox.fingerprint(params.sandbox, root),
        "models": [backend_of(model, root).identity() for model in _models(params)],
        "benchmarks": benchmarks.fingerprint(settings.benchmarks, root),
        "overlap": [benchmark.name for benchmark in _exposed(params, root)],
        "trained_on": training_record.fingerprint(_folders(params, root, fetch=False).values()),
        "ground": keyed(params.ground) if settings.measured_traces else None,
    }


def _knows_all_weights(params: Params, root: Path) -> bool:
    return all(backend_of(model, root).knows_weights() for model in params.evaluate.models)


def _needs(params: Params, stage: str) -> bool:
    settings = params.evaluate
    if stage in ("assemble", "validate"):  # Only to count what overlaps a benchmark.
        return settings.student and params.select.benchmarks is not None
    return settings.student or (stage == "select" and settings.asks_held_out)


STAGE = Stage(
    name="evaluate",
    version=9,
    inputs=("select", "assemble", "validate", "train"),
    needs=_needs,
    params=("seed", "evaluate", "sandbox", "ground.inputs_for", "assemble.format", "train.model"),
    unit="predictions",
    whole=_evaluate,
    outside=_outside,
    is_reusable=_knows_all_weights,
    summary=lambda result: summary(result.folder),
)
