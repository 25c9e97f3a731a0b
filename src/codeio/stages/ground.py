"""ground: tell each training question's reasoning from a recorded run, and have some retold."""

import heapq
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from codeio.config.base import keyed
from codeio.config.params import Params
from codeio.core import parquet
from codeio.core.ids import fraction
from codeio.core.lookup import Lookup
from codeio.core.prompts import Template
from codeio.core.records import Attempt, Drop, Function, Trace
from codeio.core.results import records_path
from codeio.execution.grading import GRADER_VERSION
from codeio.execution.sandbox import Sandbox, fingerprint
from codeio.models import Request, backend_of, open_client
from codeio.reasoning.datasets import ends_right
from codeio.reasoning.teaching.repeats import Repeats
from codeio.reasoning.teaching.retelling import fault_in, request_for
from codeio.reasoning.tracing import ground
from codeio.stages.base import Job, Stage


def _shard(job: Job, shard: int) -> Iterator[Trace | Drop]:
    settings = job.params.ground
    if settings.use == "never":
        return
    missed = None
    if settings.use == "wrong":
        missed = {a.id for a in job.inputs["revise"].read(Attempt, shard) if not ends_right(a)}
    with Sandbox(job.params.sandbox, root=job.root) as box:
        for function in job.inputs["select"].read(Function, shard):
            if function.split != "train":
                continue
            directions = settings.directions(function.origin.kind)
            questions = [q for q in function.questions() if q.direction in directions]
            questions = [q for q in questions if missed is None or q.id in missed]
            for told in ground(box, function, questions, settings, job.params.seed):
                id_, direction = told.question.id, told.question.direction
                if told.reason:
                    name = f"{function.origin.path}: {function.entry_point}"
                    yield Drop(id_, function.file_id, "prompt", name, told.reason, told.detail)
                    continue
                job.tally(direction)
                job.tally(f"{direction}/complete", told.complete)
                if told.input_from:
                    job.tally(f"input/by {told.input_from}")
                values = tuple(told.response[start:end] for start, end in told.computed)
                trace = Trace(id_, function.file_id, function.id, direction, told.response)
                yield replace(
                    trace,
                    complete=told.complete,
                    input_from=told.input_from,
                    computed=values,
                    steps=told.steps,
                )


def _retell(job: Job) -> None:
    """Put the teacher's retelling in the place of each chosen trace that it agrees with."""
    params, most = job.params, job.params.ground.retell
    if most == 0:
        return
    paths = [records_path(job.out, shard) for shard in range(params.run.shards)]

    def traces() -> Iterator[Trace]:
        return (trace for path in paths for trace in parquet.read(path, Trace) if trace.complete)

    ranks = (fraction(params.seed, "retell", trace.id) for trace in traces())
    cutoff = max(heapq.nsmallest(most, ranks), default=0) if most else 1
    ask, retell = Template(params.prompt.template, job.root), Template("retell", job.root)
    room = max(params.teacher.max_tokens, 2 * params.ground.max_tokens)
    questions = (q for f in job.inputs["select"].read(Function) for q in f.questions())
    with (
        Lookup(
            (t.id, t) for t in traces() if fraction(params.seed, "retell", t.id) <= cutoff
        ) as chosen,
        Lookup((q.id, ask.ask(q)) for q in questions if chosen.get(q.id)) as prompts,
        open_client(params.teacher, job.root, job.journals) as teacher,
    ):

        def requests() -> Iterator[Request]:
            for trace in traces():
                if prompt := prompts.get(trace.id):
                    yield request_for(retell, prompt, trace, room)

        def accepted() -> Iterator[tuple[str, str]]:
            for request, reply in teacher.ask(requests(), "retell", sum(1 for _ in requests())):
                trace, prompt = chosen.get(request.id), prompts.get(request.id)
                assert trace and prompt
                fault = fault_in(reply, trace, prompt)
                job.tally(f"retelling refused: {fault}" if fault else "retold")
                job.tally("prompt_tokens", reply.prompt_tokens)
                job.tally("reply_tokens", reply.reply_tokens)
                if not fault:
                    yield request.id, reply.text.strip()

        with Repeats(teacher, job.journals, f"ground-{job.key}") as repeats:
            repeats.check("retell", requests())
        with Lookup(accepted()) as retold:
            for path in paths:
                with parquet.writing(path, Trace) as add:
                    for trace in parquet.read(path, Trace):
                        text = retold.get(trace.id)
                        add(replace(trace, reasoning=text, retold=True) if text else trace)


def _outside(params: Params, root: Path) -> object:
    used: list[object] = [GRADER_VERSION, fingerprint(params.sandbox, root)]
    if params.ground.retell != 0:
        used += [Template(name, root).text for name in (params.prompt.template, "retell")]
        used += [keyed(params.teacher), backend_of(params.teacher, root).identity()]
    return used


STAGE = Stage(
    name="ground",
    version=5,
    inputs=("select", "revise"),
    params=("seed", "sandbox", "ground"),
    unit="traces",
    record=Trace,
    shard=_shard,
    whole=_retell,
    outside=_outside,
)
