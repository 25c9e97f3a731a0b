"""Warm up, then fork for ever.

This process never reads a request: each fork reads its own. So it stays the same from call to
call, down to the addresses that it hands out, and holds nothing that a call could learn from.
"""

from __future__ import annotations

import fcntl
import json
import os
import resource
import signal
import struct
import sys
from collections.abc import Callable
from os import _exit, close, read

from . import call, confine, warm

_REPORT = struct.Struct("ii")  # How the last fork ended, and the id of the next.
_F_SETSIG = 10
_kept: list[object] = []


def main() -> None:
    settings = json.loads(sys.argv.pop())
    requests, reports, lifeline, output = _take_descriptors(settings["descriptors"])
    _die_with_driver(lifeline)
    folders = confine.python_folders()
    _forget_origin(folders)
    sizes = os.open("/proc/self/statm", os.O_RDONLY) if os.path.exists("/proc/self/statm") else None
    try:
        forbid_forks, obstacle = confine.confine(), ""
    except OSError as error:
        forbid_forks, obstacle = lambda: 0, str(error)
    for name in settings["modules"]:
        try:  # noqa: SIM105 (contextlib would stay in memory)
            __import__(name)
        except Exception:
            pass  # The call that needs it will say why.
    warm.rehearse()
    resident = _limit(settings["memory"], sizes)
    sys.stdout.flush()
    hello = json.dumps({"obstacle": obstacle, "folders": folders, "resident": resident}).encode()
    os.write(reports, struct.pack("i", len(hello)) + hello)
    warm.settle(settings["hash_seed"])
    _serve(requests, reports, lifeline, output, forbid_forks)


def _take_descriptors(given: list[int]) -> list[int]:
    """Move the pipes to the lowest numbers, which are the same in every run."""
    moved = [fcntl.fcntl(descriptor, fcntl.F_DUPFD, 16) for descriptor in (*given, 1)]
    for descriptor in given:
        close(descriptor)
    lowest = [os.dup(descriptor) for descriptor in moved]
    for descriptor in moved:
        close(descriptor)
    return lowest


def _die_with_driver(lifeline: int) -> None:
    """End the whole process group when the other end of this pipe closes, however that happens."""
    if sys.platform == "linux":
        fcntl.fcntl(lifeline, fcntl.F_SETOWN, -os.getpid())
        fcntl.fcntl(lifeline, _F_SETSIG, signal.SIGKILL)
        fcntl.fcntl(lifeline, fcntl.F_SETFL, os.O_ASYNC)
    else:
        import _thread

        _thread.start_new_thread(lambda: (read(lifeline, 1), os.killpg(0, signal.SIGKILL)), ())


def _forget_origin(folders: list[str]) -> None:
    inside = tuple(os.path.join(folder, "") for folder in folders)
    sys.path[:] = [entry for entry in sys.path if os.path.join(entry, "").startswith(inside)]
    for name in [name for name in sys.modules if name.split(".")[0] == __package__]:
        _kept.append(sys.modules.pop(name))
    os.environ.pop("LD_LIBRARY_PATH", None)


def _limit(memory: int, sizes: int | None) -> int:
    """Set the limits that forks inherit. Returns the bytes that this process holds."""
    mapped = resident = 0
    if sizes is not None:
        mapped, resident = (int(n) * resource.getpagesize() for n in read(sizes, 99).split()[:2])
        close(sizes)
    limits = {
        resource.RLIMIT_AS: mapped + memory,
        resource.RLIMIT_CORE: 0,
        resource.RLIMIT_NOFILE: 64,
    }
    for kind, value in limits.items():
        try:  # noqa: SIM105
            resource.setrlimit(kind, (value, value))
        except (OSError, ValueError):
            pass  # The limit is lower already, or this system has no such limit.
    return resident


def _serve(
    requests: int, reports: int, lifeline: int, output: int, forbid_forks: Callable[[], int]
) -> None:
    # libc's fork skips Python's handlers, which only put other threads in order and reseed.
    fork = confine.libc.fork if sys.platform == "linux" else os.fork
    status = 0
    while child := fork():
        try:
            os.write(reports, _REPORT.pack(status, child))
        except OSError:
            os.waitpid(child, 0)
            _exit(0)
        if child < 0:
            _exit(1)
        del status  # Freeing in the reverse order leaves the heap as it was.
        status = os.waitpid(child, 0)[1]
        del child
    try:
        close(reports)
        close(lifeline)
        if forbid_forks() == 0:
            while request := _receive(requests):
                stays = request[-1] == 1  # For another call. marshal ignores this last byte.
                if not stays:
                    close(requests)
                call.answer(request, output, stays)
                if not stays:
                    _exit(0)
    finally:
        _exit(1)


def _receive(requests: int) -> bytes:
    data = read(requests, 4)
    missing = int.from_bytes(data, "little")
    data = read(requests, missing)
    if len(data) == missing:
        return data
    with open(requests, "rb", closefd=False) as file:
        return data + file.read(missing - len(data))
