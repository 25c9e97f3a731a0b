"""Starts training processes, waits for them, and sees that none is left behind.

They are children of the command itself. A launcher in between would kill them a few seconds after
SIGTERM, before a large model is saved, and would listen on every network interface.
"""

import os
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass

from codeio.core import environment
from codeio.core.console import note
from codeio.training.plan import STOPPED, Assignment

POLL_SECONDS = 0.2
# By default glibc gives each large tensor back to the kernel, and faults the next one in again.
# It still does so with the largest, such as logits, which would leave great holes in its heap.
_KEEP_MEMORY = {"MALLOC_MMAP_THRESHOLD_": str(2**25), "MALLOC_TRIM_THRESHOLD_": str(2**34)}
# In bf16, oneDNN and PyTorch each keep 1,024 kernels, one for each shape. Few lengths come again.
_FEW_KERNELS = {"ONEDNN_PRIMITIVE_CACHE_CAPACITY": "32", "LRU_CACHE_CAPACITY": "32"}

Process = subprocess.Popen[bytes]


@dataclass(frozen=True)
class Place:
    """Where a process stands among the others. The names are those of torchrun's variables."""

    rank: int = 0
    world_size: int = 1
    local_rank: int = 0
    local_world_size: int = 1


def run(work: Assignment, places: Sequence[Place], given_up: Callable[[], bool]) -> int:
    """Run a process for each place, and give the first failure's status, or else 0."""
    running: list[Process] = []
    environment.give_memory_back()  # This process only waits from here on.
    try:
        with _unwinding_on_sigterm():
            for place in places:
                running.append(_start(work, place))
            return _wait(running, given_up)
    except BaseException:  # Ctrl-C, or whatever the caller's handler of SIGTERM raises.
        note("train: saving the state after this step. Interrupt again to stop at once.")
        for process in running:
            process.terminate()
        _wait(running, given_up)
        raise
    finally:
        for process in running:
            process.kill()
            process.wait()
            if process.stdin:
                with suppress(BrokenPipeError):
                    process.stdin.close()


def gpus() -> int:
    import torch

    return int(torch.cuda.device_count())


def _start(work: Assignment, place: Place) -> Process:
    with work.workspace.log.open("ab") as log:
        process = subprocess.Popen(
            [sys.executable, "-P", "-m", "codeio.training.processes.worker"],
            stdin=subprocess.PIPE,
            stdout=log,
            stderr=log,
            env=_environment(place, work.settings.sharded),
            start_new_session=True,  # Ctrl-C reaches the driver alone, which asks for a save.
        )
    assert process.stdin
    with suppress(BrokenPipeError):  # It has failed already, and its log says why.
        process.stdin.write(work.model_dump_json().encode() + b"\n")
        process.stdin.flush()
    return process


def _wait(running: list[Process], given_up: Callable[[], bool]) -> int:
    """Give the first failure's status, since the others would wait for that process for ever."""
    while True:
        statuses = [process.poll() for process in running]
        if failed := [status for status in statuses if status and status != STOPPED]:
            return failed[0]
        if None not in statuses:
            return STOPPED if STOPPED in statuses else 0
        if given_up():
            return 1
        time.sleep(POLL_SECONDS)


def _environment(place: Place, sharded: bool) -> dict[str, str]:
    visible = gpus()
    defaults = {"OMP_NUM_THREADS": str(max(1, environment.cores() // place.local_world_size))}
    if not visible:
        defaults |= _KEEP_MEMORY | _FEW_KERNELS
    if place.world_size == place.local_world_size:
        loopback = "lo0" if sys.platform == "darwin" else "lo"
        defaults |= {"GLOO_SOCKET_IFNAME": loopback, "NCCL_SOCKET_IFNAME": "lo"}
    group = {name.upper(): str(number) for name, number in asdict(place).items()}
    # A scheduler may have set these for a group of its own.
    variables = defaults | {name: text for name, text in os.environ.items() if name not in group}
    variables |= {"HF_HUB_OFFLINE": "1", "HF_HUB_DISABLE_PROGRESS_BARS": "1"}
    variables |= {"PYTHONUNBUFFERED": "1", "PYTHONHASHSEED": "0"}
    if place.world_size > 1:
        variables |= group
        variables["MASTER_ADDR"] = "127.0.0.1"  # accelerate wants it set, though it goes unused.
        variables["ACCELERATE_USE_FSDP"] = str(sharded).lower()
    elif visible > 1:
        variables["CUDA_VISIBLE_DEVICES"] = variables.get("CUDA_VISIBLE_DEVICES", "0").split(",")[0]
    return variables


@contextmanager
def _unwinding_on_sigterm() -> Iterator[None]:
    """Turn SIGTERM into an exception, so that the state is saved before the driver ends."""
    in_main = threading.current_thread() is threading.main_thread()
    if not in_main or signal.getsignal(signal.SIGTERM) != signal.SIG_DFL:
        yield
        return
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(128 + signal.SIGTERM))
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
