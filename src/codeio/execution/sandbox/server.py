"""One warm process, seen from outside. The limits on time and output are kept here.

There are four pipes. A waiting fork reads one *request*. What it prints and its reply come on
*output*. When it has ended, the warm process says so on *reports*, and names the next fork. Nothing
is ever written to the *lifeline*: when it closes, the warm process and its fork are killed.

A fork that is asked to stay reads further requests, all for the same code, until an empty one.
"""

import contextlib
import ctypes
import json
import marshal
import os
import random
import select
import signal
import struct
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from codeio.config.sandbox import SandboxSettings
from codeio.core.errors import CodeIOError
from codeio.execution.sandbox import interpreter
from codeio.execution.sandbox.placement import Placement
from codeio.execution.sandbox.preload import COMMON

# Python starts without `site`, so that the watch is set before a .pth file can import anything:
# a module that had bound `os.urandom` or `time.time` by then would use it unseen.
_START = """\
import sys
if sys.version_info < (3, 9): sys.exit("Python 3.9 or later is needed")
sys.path.insert(0, sys.argv.pop(1))
from _server import watch
watch.install()
import site
site.main()
from _server.main import main
main()
"""
_REPORT = struct.Struct("ii")
_CHUNK = 16 * os.sysconf("SC_PAGE_SIZE")
_QUICK_MS = 20
_MOST_SHARED = 256  # Calls in one fork.
_START_SECONDS = 300
_WORST_LOAD = 30  # A call ends after this many times its limit, however busy the machine is.
_NO_RANDOM_ADDRESSES = 0x40000


class ServerLost(Exception):
    """The warm process or its fork was killed, which no confined call can bring about."""


class RawOutcome(NamedTuple):
    kind: str  # "ok", "error", "unplain" or "timeout"
    used: str
    text: str


class Server:
    def __init__(
        self, python: str, settings: SandboxSettings, hash_seed: int, modules: frozenset[str]
    ) -> None:
        self._output_mb = settings.output_mb
        self._child = 0
        self.holds: str | bytes | None = None  # The code that its fork has run, and stays for.
        self._shared = 0
        self._tokens = random.Random()  # No call can keep a token, so none can guess from them.
        requests, self._requests = os.pipe()
        lifeline, self._lifeline = os.pipe()
        self._reports, reports = os.pipe()
        self._output, output = os.pipe()
        theirs = [requests, reports, lifeline]
        start = {
            "descriptors": theirs,
            "hash_seed": hash_seed,
            "modules": [*COMMON, *sorted(modules)],
            "memory": settings.memory_mb * 2**20,
        }
        folder = str(Path(__file__).parent)
        try:
            with _fixed_addresses(hash_seed == 0):
                self._process = subprocess.Popen(
                    [python, *interpreter.FLAGS, "-S", "-c", _START, folder, json.dumps(start)],
                    env=interpreter.environment(hash_seed),
                    cwd="/",
                    stdin=subprocess.DEVNULL,
                    stdout=output,
                    stderr=output,
                    pass_fds=theirs,
                    start_new_session=True,
                )
        except OSError as error:
            _close(self._requests, self._lifeline, self._reports, self._output)
            raise CodeIOError(f"sandbox.python: {python} cannot be started: {error}") from error
        finally:
            _close(*theirs, output)
        self._placement = Placement(self._process.pid)
        os.set_blocking(self._output, False)
        self._ended, self._poll = select.poll(), select.poll()
        self._ended.register(self._reports, select.POLLIN)
        self._poll.register(self._reports, select.POLLIN)
        self._poll.register(self._output, select.POLLIN)
        try:
            hello = self._greet(python)
        except BaseException:
            self.kill()
            self.close()
            raise
        self.obstacle: str = hello["obstacle"]  # Why it is not confined, if it is not.
        self.folders: list[str] = hello["folders"]
        self.resident: int = hello["resident"]

    def _greet(self, python: str) -> Any:
        said = b""
        while ready := dict(self._poll.poll(_START_SECONDS * 1000)):
            said = (said + self._drain())[-1000:]
            if self._reports in ready:
                with contextlib.suppress(ServerLost):
                    (size,) = struct.unpack("i", self._read_report(4))
                    hello = json.loads(self._read_report(size))
                    self._next_child()
                    return hello
                said += self._drain()  # It may have failed after its greeting.
                break
        silent = f"it said nothing (status {self._process.poll()})"
        cause = (said.decode(errors="replace").strip().splitlines() or [silent])[-1]
        raise CodeIOError(f"sandbox.python: the sandbox did not start under {python}: {cause}")

    def ask(
        self,
        code: str | bytes,
        entry_point: str | None,
        arguments: Any,
        timeout: float,
        shares: bool,
    ) -> RawOutcome:
        """Have a fork call the entry point or, if there is none, compile the code.

        If it `shares`, the fork may be that of the call before, which had the same code.
        """
        if self.holds is not None and (
            not shares or code != self.holds or self._shared >= _MOST_SHARED
        ):
            self._send(bytes(4))
            if os.WIFSIGNALED(self._next_child()):  # While it waited, so another took the request.
                raise ServerLost
        token = self._tokens.randbytes(16).hex().encode()
        request = marshal.dumps((token.decode(), code, entry_point, arguments), 2) + bytes([shares])
        self._placement.gather(self._child)
        self._send(len(request).to_bytes(4, "little") + request)
        output = bytearray()
        if stopped := self._follow(output, timeout, token if shares else None):
            with contextlib.suppress(ProcessLookupError):
                os.kill(self._child, signal.SIGKILL)
        elif shares and (reply := _reply(output, token)):
            self.holds = code
            self._shared += 1
            return reply
        status = self._next_child()
        output += self._drain()
        if stopped := stopped or self._too_much(output):
            return stopped
        if status == 0 and (reply := _reply(output, token)):
            return reply
        if os.WIFSIGNALED(status):
            if (number := os.WTERMSIG(status)) in (signal.SIGKILL, signal.SIGTERM):
                raise ServerLost  # By the system, which was short of memory, say.
            name = next((s.name for s in signal.Signals if s == number), f"signal {number}")
            return RawOutcome("error", "", f"The interpreter was ended by {name}")
        return RawOutcome("error", "", f"The code exited with status {os.WEXITSTATUS(status)}")

    def _send(self, data: bytes) -> None:
        try:
            while data:
                data = data[os.write(self._requests, data) :]
        except BrokenPipeError:
            raise ServerLost from None

    def _follow(self, output: bytearray, timeout: float, end: bytes | None) -> RawOutcome | None:
        """Collect output until the fork ends or has written `end` twice, or say why to stop it."""
        started = time.monotonic()
        deadline = started + timeout
        if end is None:
            if self._ended.poll(_QUICK_MS):  # Most do at once. Waking for output costs a switch.
                return None
        elif self._poll.poll(_QUICK_MS):
            output += self._drain()
            if _reply(output, end):
                return None
        self._placement.release(self._child)
        ran_before, waited_before = _schedule(self._child) if self._shared else (0, 0)
        while True:
            ready = dict(self._poll.poll(max(0.0, deadline - time.monotonic()) * 1000))
            if self._reports in ready:
                return None
            if ready:
                output += self._drain()
                if stopped := self._too_much(output):
                    return stopped
                if end and output.endswith(end) and _reply(output, end):
                    return None
            if (now := time.monotonic()) >= deadline:
                ran, waited = _schedule(self._child)
                left = timeout - max(ran - ran_before, now - started - waited + waited_before)
                if left <= 0 or now - started > _WORST_LOAD * timeout:
                    return RawOutcome("timeout", "", f"No result within {timeout:g} s")
                deadline = now + max(left, 0.01)

    def _too_much(self, output: bytearray) -> RawOutcome | None:
        if len(output) <= self._output_mb * 2**20:
            return None
        return RawOutcome("error", "", f"The code printed or returned over {self._output_mb} MB")

    def _drain(self) -> bytes:
        """Empty the pipe. A read takes all that it holds, which is sixteen pages at most."""
        try:
            return os.read(self._output, _CHUNK)
        except BlockingIOError:
            return b""

    def _read_report(self, size: int) -> bytes:
        data = b""
        while len(data) < size:
            if not (more := os.read(self._reports, size - len(data))):
                raise ServerLost
            data += more
        return data

    def _next_child(self) -> int:
        """Wait for the fork to end, and return its status."""
        status, child = _REPORT.unpack(self._read_report(_REPORT.size))
        if child <= 0:
            raise ServerLost
        self._child, self.holds, self._shared = child, None, 0
        return int(status)

    def kill(self) -> None:
        """End it now. A thread that is waiting for it gets `ServerLost`."""
        if self._process.returncode is None:
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.killpg(self._process.pid, signal.SIGKILL)

    def close(self) -> None:
        # With these closed, it collects its last fork and exits.
        _close(self._reports, self._requests, self._output)
        try:
            self._process.wait(1)
        except subprocess.TimeoutExpired:  # A fork of this process may hold the pipes open.
            self.kill()
            self._process.wait()
        _close(self._lifeline)


def _reply(output: bytearray, token: bytes) -> RawOutcome | None:
    if len(parts := output.split(token)) == 3:
        with contextlib.suppress(UnicodeError, TypeError):
            return RawOutcome(*parts[1].decode(errors="surrogatepass").split("\n", 2))
    return None


def _close(*descriptors: int) -> None:
    for descriptor in descriptors:
        os.close(descriptor)


def _schedule(process: int) -> tuple[float, float]:
    """The seconds for which its threads ran and waited for a core. Only Linux tells."""
    ran = waited = 0.0
    with contextlib.suppress(OSError, ValueError):
        for thread in Path(f"/proc/{process}/task").iterdir():
            running, waiting, _ = (thread / "schedstat").read_text().split()
            ran, waited = ran + int(running) / 1e9, waited + int(waiting) / 1e9
    return ran, waited


@contextlib.contextmanager
def _fixed_addresses(wanted: bool) -> Iterator[None]:
    """Have what this thread starts laid out alike in every run, where the kernel agrees."""
    if not wanted or sys.platform != "linux":
        yield
        return
    personality = ctypes.CDLL(None).personality
    before = personality(0xFFFFFFFF)
    personality(before | _NO_RANDOM_ADDRESSES)
    try:
        yield
    finally:
        personality(before)
