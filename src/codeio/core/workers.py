"""Worker processes that start when needed, stay warm, and end when their driver does.

The standard pools import the user's main module again, and outlive a driver that is killed.
"""

import contextlib
import os
import queue
import socket
import subprocess
import sys
import threading
import traceback
from collections.abc import Callable
from multiprocessing.connection import Connection
from typing import TypeVar, cast

from codeio.core.environment import collect_garbage_less
from codeio.core.errors import CodeIOError

T = TypeVar("T")
_EXIT_SECONDS = 5


class WorkerDied(RuntimeError):
    """A worker process ended. Another try may work, if the kernel was short of memory."""


class _Worker:
    def __init__(self) -> None:
        ours, theirs = socket.socketpair()
        with theirs:
            self.process = subprocess.Popen(
                [sys.executable, "-P", "-c", f"from {__name__} import serve; serve()"],
                stdin=theirs.fileno(),
                env=os.environ | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"},
                start_new_session=True,  # Ctrl-C is for the driver, which then stops us.
            )
        self.connection = Connection(ours.detach())

    def finish(self) -> None:
        """Have an idle worker end the processes that it started, and exit."""
        with contextlib.suppress(OSError, subprocess.TimeoutExpired):
            self.connection.send(sys.exit)
            self.process.wait(_EXIT_SECONDS)

    def stop(self) -> None:
        self.process.kill()
        self.process.wait()


_idle: list[_Worker] = []
_living: set[_Worker] = set()
_lock = threading.Lock()


def call(work: Callable[[], T], name: str) -> T:
    """Run this in a process of its own. As many run at once as there are threads that call."""
    with _lock:
        worker = _idle.pop() if _idle else _Worker()
        _living.add(worker)
    try:
        worker.connection.send(work)
        failure, result = worker.connection.recv()
    except (EOFError, OSError):
        worker.stop()
        with _lock:
            if worker not in _living:
                raise CodeIOError(f"{name} was stopped.") from None
            _living.remove(worker)
        code = worker.process.returncode
        raise WorkerDied(f"The process for {name} ended with status {code}.") from None
    with _lock:
        if worker in _living:
            _idle.append(worker)
    if failure:
        raise failure
    return cast(T, result)


def stop_all() -> None:
    with _lock:
        for worker in _living.difference(_idle):
            worker.stop()
        for worker in _idle:
            worker.finish()
            worker.stop()
        _living.clear()
        _idle.clear()


def serve() -> None:
    collect_garbage_less()
    connection = Connection(os.dup(0))
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    waiting: queue.SimpleQueue[Callable[[], object]] = queue.SimpleQueue()

    def listen() -> None:
        try:
            while True:
                waiting.put(connection.recv())
        except (EOFError, OSError):
            os._exit(0)  # The driver is gone.
        except Exception:
            traceback.print_exc()
            os._exit(1)

    threading.Thread(target=listen, daemon=True).start()
    while True:
        try:
            connection.send((None, waiting.get()()))
        except (CodeIOError, OSError) as error:
            connection.send((error, None))
        except Exception:
            connection.send((RuntimeError(traceback.format_exc()), None))
