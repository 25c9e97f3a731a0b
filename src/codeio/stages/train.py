"""Train the student on a data set that has passed the gate, and keep its checkpoints."""

import functools
import heapq
import itertools
import json
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict
from pathlib import Path

from codeio.config.base import keyed
from codeio.config.params import Params
from codeio.core import parquet
from codeio.core.errors import CodeIOError
from codeio.core.files import link_or_copy, write_json
from codeio.core.ids import make_id
from codeio.core.prompts import Template
from codeio.core.records import Function, Preference, Question, Sample
from codeio.evaluation.likelihood import probes
from codeio.execution.grading import GRADER_VERSION
from codeio.execution.sandbox import Sandbox, fingerprint
from codeio.models import backend_of
from codeio.models.files import locate, model_identity
from codeio.pairs.selection import training_record
from codeio.pairs.selection.leaks import Learnt
from codeio.reasoning.datasets import preferences, prompt_for
from codeio.reasoning.datasets.imported.prompts import task_in
from codeio.reasoning.tracing import ground
from codeio.stages.base import Job, Stage
from codeio.tracking import provenance
from codeio.training import driver, further, mlflow_run, phase_cache
from codeio.training.data import instructions, mistakes
from codeio.training.data.tokens import Conversation
from codeio.training.further import Further
from codeio.training.methods import rollouts
from codeio.training.plan import GENERAL, Assignment, Workspace
from codeio.training.processes import launch, machines

# Few enough to read again and again while training runs.
_VALIDATION_FUNCTIONS, _VALIDATION_PAIRS = 16, 2


def _train(job: Job) -> None:
    from codeio.training.data.prepare import prepare

    params, settings, workspace = job.params, job.params.train, Workspace(job.scratch)
    with machines.leading(job.scratch):
        launch.check(settings)  # A bad setting fails before any download.
        rollouts.check(settings.further)
        last = _further(job) if settings.further.method else None
        answers = _held_out_answers(job) if settings.validation_steps else []
        write_json(workspace.answers, answers)
        model = locate(settings.model, job.root, settings.revision)
        identity = model_identity(settings.model, job.root, settings.revision)
        start = make_id(STAGE.version, identity, answers)
        plan = prepare(settings, model, workspace, _sources(job), start)
        phase_cache.refer(job.folder, plan)
        work = Assignment(
            settings=settings,
            model=model,
            folder=workspace.folder,
            plan=plan,
            phase=plan.phases[0],
            root=job.root,
            sandbox=params.sandbox,
        )
        version = job.inputs["assemble"].digest
        counts = json.loads((job.inputs["validate"].folder / "counts.json").read_bytes())
        models = {"student": identity}
        if counts.get("generate", {}).get("kept"):
            models["teacher"] = backend_of(params.teacher, job.root).identity()
        job.provenance = made = provenance.of(params, job.root, job.inputs, models)
        with mlflow_run.tracked(params.tracking, work, job.key, made, counts):
            also_seen = driver.train_phases(work, job.folder.parent, last)
            driver.write_result(work, job.out, job.counts, version)
            _remember(job, model, plan.checkpoints, also_seen)
            if settings.further.method == "dpo":
                own = list(parquet.read(workspace.preferences, Preference))
                preferences.export(job.out / "preferences", own, settings.model)
            elif last:
                last.write_groups(work, job.out / "groups.jsonl")


def _sources(job: Job) -> dict[str, Iterable[Conversation]]:
    settings = job.params.train
    sources: dict[str, Iterable[Conversation]] = {}
    # The user's file comes first, so that a bad line in it is found soon.
    if settings.general.data:
        gate = job.inputs["validate"].folder
        sources[GENERAL] = instructions.kept(settings.general.data, job.root, gate)
    if settings.schedule != "baseline":
        sources |= {name: _samples(job, name) for name in settings.weights}
    return sources


def _samples(job: Job, dataset: str) -> Iterator[Sample]:
    samples = job.inputs["assemble"].read(Sample)
    return (sample for sample in samples if sample.dataset == dataset and sample.split == "train")


def _functions(job: Job, split: str) -> Iterator[Function]:
    return (function for function in job.inputs["select"].read(Function) if function.split == split)


def _held_out_answers(job: Job) -> list[object]:
    params = job.params
    template = Template(params.prompt.template, job.root)
    functions = _functions(job, "validation")
    answers: list[object] = [
        asdict(probes.answer(prompt_for(template, question, params.assemble), question.pair))
        for function in heapq.nsmallest(_VALIDATION_FUNCTIONS, functions, key=lambda f: f.id)
        for question in probes.questions(function, _VALIDATION_PAIRS, params.seed)
    ]
    if not answers:
        raise CodeIOError("train.validation_steps is set, but no function is in validation.")
    return answers


def _further(job: Job) -> Further:
    """Give the further phase the questions that assemble kept."""
    params, assembled = job.params, job.inputs["assemble"]
    kept = {sample.question_id for sample in assembled.read(Sample) if sample.split == "train"}
    any_will_do = set(params.assemble.datasets) == {"imported"}  # Those are of other questions.

    def questions() -> Iterator[Question]:
        every = (q for function in _functions(job, "train") for q in function.questions())
        return (q for q in every if any_will_do or q.id in kept)

    asked = further.choose(params, job.root, questions, job.counts)
    template = Template(params.prompt.template, job.root)
    prompts = {q.id: prompt_for(template, q, params.assemble) for q in asked}
    traces, given = functools.partial(_traces, job, asked), assembled.read(Preference)
    return Further(params, job.journals, job.counts, asked, prompts, traces, given)


def _traces(job: Job, asked: Sequence[Question]) -> list[mistakes.Told]:
    """Tell the runs of the output questions, and keep those that show every step."""
    params = job.params
    outputs = sorted((q for q in asked if q.direction == "output"), key=lambda q: q.function.id)
    with Sandbox(params.sandbox, root=job.root) as box:
        return [
            mistakes.Told(told.question, told.response, told.computed, told.steps)
            for function, own in itertools.groupby(outputs, key=lambda q: q.function)
            for told in ground(box, function, list(own), params.ground, params.seed)
            if told.complete
        ]


def _remember(job: Job, base: Path, checkpoints: Iterable[str], also_seen: set[str]) -> None:
    """Note in each checkpoint which functions it was trained on."""
    settings, path = job.params.train, job.scratch / training_record.TRAINED_ON
    if training_record.is_lost(base):
        return  # A part of the record would pass for the whole.
    datasets = () if settings.schedule == "baseline" else settings.weights
    ids = also_seen | {sample.function_id for name in datasets for sample in _samples(job, name)}
    functions = (f for f in job.inputs["select"].read(Function) if f.id in ids)
    imported = _imported_code(job) if "imported" in datasets else ()
    training_record.remember(path, itertools.chain(functions, imported), base)
    for name in checkpoints:
        link_or_copy(path, job.out / "checkpoints" / name / path.name)


def _imported_code(job: Job) -> Iterator[Learnt]:
    given: set[str] = set()
    for sample in _samples(job, "imported"):
        if sample.function_id not in given and (task := task_in(sample)).code:
            given.add(sample.function_id)
            yield Learnt(sample.function_id, (), task.code, task.entry_point)


def _outside(params: Params, root: Path) -> object:
    settings, data = params.train, params.train.general.data
    used: list[object] = [model_identity(settings.model, root, settings.revision)]
    used.append(data and instructions.identity(data, root))
    if settings.validation_steps or settings.further.method:  # These put questions of their own.
        used += [params.seed, params.assemble.format, Template(params.prompt.template, root).text]
    if settings.further.method:
        used += [keyed(params.ground), keyed(params.sandbox), fingerprint(params.sandbox, root)]
        used.append(GRADER_VERSION)
    if settings.further.method == "dpo" and settings.further.pairs:
        how = params.evaluate.inference(settings.model, settings.revision)
        used += [how.backend, backend_of(how, root).identity()]
    return used


STAGE = Stage(
    name="train",
    version=5,
    inputs=("select", "assemble", "validate"),
    params=("train",),
    unit="checkpoints",
    whole=_train,
    outside=_outside,
)
