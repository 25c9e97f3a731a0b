"""Give each function its input/output pairs, by running it in the sandbox."""

import functools
import itertools
from collections.abc import Iterator

from codeio.core.records import Drop, File, Function
from codeio.execution.sandbox import fingerprint, lasting_sandbox
from codeio.execution.sandbox.preload import modules_for
from codeio.pairs.inputs.original_check import confirmed_pairs
from codeio.stages.base import Job, Stage, remembered

_WINDOW = 512  # Files.


def execute(job: Job, shard: int) -> Iterator[Function | Drop]:
    params, files = job.params, _files(job, shard)
    box = lasting_sandbox(params.sandbox, job.root)
    with job.memo() as memo:
        while window := list(itertools.islice(files, _WINDOW)):
            found: dict[str, list[Function | Drop]] = {file.id: [] for file, _ in window}
            # Files with the same libraries run together, while their processes are warm.
            for file, functions in sorted(window, key=lambda both: _libraries(both[1])):
                work = functools.partial(
                    confirmed_pairs, box, file, functions, params.execute, params.seed
                )
                found[file.id] = remembered(memo, Function, [file, *functions], work)
            for record in itertools.chain(*found.values()):
                pairs = record.pairs if isinstance(record, Function) else ()
                job.tally("pairs", len(pairs))
                job.tally("pairs confirmed", sum(pair.confirmed for pair in pairs))
                yield record


def _files(job: Job, shard: int) -> Iterator[tuple[File, list[Function]]]:
    """Each file that gave functions, with them. Both stages keep one order."""
    files = job.inputs["ingest"].read(File, shard)
    functions = job.inputs["unify"].read(Function, shard)
    for file_id, own in itertools.groupby(functions, lambda function: function.file_id):
        yield next(file for file in files if file.id == file_id), list(own)


def _libraries(functions: list[Function]) -> list[str]:
    return sorted(set[str]().union(*(modules_for(function.code) for function in functions)))


STAGE = Stage(
    name="execute",
    version=5,
    inputs=("ingest", "unify"),
    params=("execute", "sandbox", "seed"),
    unit="functions",
    record=Function,
    shard=execute,
    is_local=True,
    outside=lambda params, root: fingerprint(params.sandbox, root),
)
