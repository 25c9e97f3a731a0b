"""A training process. `process_group` starts it, with its assignment on standard input."""

import gc
import os
import shutil
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from pathlib import Path

from codeio.core.environment import collect_garbage_less, give_memory_back
from codeio.core.errors import CodeIOError
from codeio.core.files import write_text
from codeio.training.plan import STOPPED, Assignment

# The others wait while the first process writes a state, which may be 100 GB to a slow disk.
_LONGEST_WAIT = timedelta(hours=2)


def main() -> int:
    collect_garbage_less()
    work = Assignment.model_validate_json(sys.stdin.readline())
    threading.Thread(target=_end_with_driver, daemon=True).start()
    try:
        return carry_out(work)
    except CodeIOError as error:
        write_text(work.workspace.failure, str(error))
        return 2


def _end_with_driver() -> None:
    os.read(sys.stdin.fileno(), 1)  # Returns when the driver's end closes, however it died.
    os._exit(1)


def carry_out(work: Assignment) -> int:
    """Train the phase, together with any other processes. One that is alone also exports it."""
    from codeio.training import student
    from codeio.training.data.chat import Chat
    from codeio.training.phases import train_phase

    chat = Chat(work.model)
    if work.meeting_file:
        with joined(work.meeting_file) as processes:
            return 0 if train_phase(work, chat, processes) else STOPPED
    if work.untrained and not train_phase(work, chat, 1):
        return STOPPED
    gc.collect()
    give_memory_back()
    for name in work.phase.checkpoints.values():
        weights, target = work.workspace.weights / name, work.workspace.exports / name
        if not target.exists():
            student.export(work.settings, work.model, chat, weights, target)
        if not work.keeps_weights(name):
            shutil.rmtree(weights, ignore_errors=True)
    return 0


@contextmanager
def joined(meeting_file: Path) -> Iterator[int]:
    """Join the processes that meet through this file. Gives their number."""
    import torch

    processes, on_gpu = int(os.environ["WORLD_SIZE"]), torch.cuda.is_available()
    if on_gpu:
        torch.cuda.set_device(int(os.environ["LOCAL_RANK"]))
    torch.distributed.init_process_group(
        "cuda:nccl,cpu:gloo" if on_gpu else "gloo",
        store=torch.distributed.FileStore(str(meeting_file), processes),
        rank=int(os.environ["RANK"]),
        world_size=processes,
        timeout=_LONGEST_WAIT,
    )
    yield processes
    torch.distributed.barrier()
    torch.distributed.destroy_process_group()


if __name__ == "__main__":
    sys.exit(main())
