"""The sandbox: a pool of warm processes that fork for each call."""

import atexit
import functools
import os
import queue
import re
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Self

from codeio.config.sandbox import SandboxSettings
from codeio.core import codec
from codeio.core.console import note
from codeio.core.environment import allow_open_files
from codeio.core.errors import CodeIOError
from codeio.execution.sandbox import interpreter
from codeio.execution.sandbox.outcome import Outcome, Program
from codeio.execution.sandbox.preload import modules_for
from codeio.execution.sandbox.server import RawOutcome, Server, ServerLost

_WARNED = "CODEIO_WARNED_UNCONFINED"  # In the environment, so that worker processes inherit it.
_ADDRESS = re.compile(r"(?<= at )0x[0-9a-fA-F]{6,}")
_LONGEST_DETAIL = 300
_Kind = tuple[int, frozenset[str]]  # A hash seed, and the modules that are loaded.


class Sandbox:
    """Runs foreign code, up to `workers` calls at a time, for any number of threads.

    Each call gets a fresh fork, unless `may_share` says yes to its code. Then it may get that of an
    earlier call of the same code, whose module is made anew.
    """

    def __init__(
        self,
        settings: SandboxSettings,
        workers: int = 1,
        root: Path | None = None,
        may_share: Callable[[str], bool] = lambda code: False,
    ) -> None:
        self.settings, self._may_share = settings, may_share
        self._python = interpreter.locate(settings, root)
        self._slots: queue.SimpleQueue[None] = queue.SimpleQueue()  # Quicker than a semaphore.
        for _ in range(workers):
            self._slots.put(None)
        self._lock = threading.Lock()
        self._idle: dict[Server, _Kind] = {}  # The one that was used longest ago comes first.
        self._busy: set[Server] = set()
        self._closed = False
        self._most_idle = 4 * (settings.hash_seeds + workers)
        self._most_resident = (settings.hash_seeds + workers) * 2**27
        self._compile = functools.lru_cache(maxsize=1024)(self._compile_once)
        allow_open_files(4 * (self._most_idle + 2 * workers) + 256)

    def call(
        self, program: Program, arguments: str, hash_seed: int = 0, timeout: float | None = None
    ) -> Outcome:
        """Call the entry point, with this JSON object as its keyword arguments."""
        values = codec.decode(arguments)
        if not isinstance(values, dict):
            return Outcome("error", detail="TypeError: the input is not an object of arguments")
        modules = modules_for(program.code)
        if "import " in arguments:  # A harness gets the code that it runs as an argument.
            modules = modules.union(*(modules_for(v) for v in values.values() if type(v) is str))
        self._slots.get()
        try:
            code = self._compile(program.code, program.trusted)
            if isinstance(code, RawOutcome):
                return _outcome(code)
            kind, shares = (hash_seed, modules), self._may_share(program.code)
            return _outcome(
                self._ask(kind, program.trusted, code, program.entry_point, values, timeout, shares)
            )
        finally:
            self._slots.put(None)

    def obstacle(self) -> str:
        """Why the kernel cannot confine code here, or "" if it can."""
        kind: _Kind = (0, frozenset())
        server = self._take(kind)
        self._give_back(server, kind)
        return server.obstacle

    def warn_if_unconfined(self) -> None:
        """Call this before starting worker processes, and they will not repeat the warning."""
        if obstacle := self.obstacle():
            with self._lock:
                _warn(obstacle)

    def close(self) -> None:
        with self._lock:
            self._closed = True
            idle, self._idle = self._idle, {}
            for server in self._busy:
                server.kill()
        for server in idle:
            server.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _compile_once(self, source: str, trusted: bool) -> bytes | str | RawOutcome:
        """Compile to bytecode, which is never loaded out here; or leave that to each call."""
        reply = self._ask((0, frozenset()), trusted, source, None, None, None)
        return (bytes.fromhex(reply.text) or source) if reply.kind == "ok" else reply

    def _ask(
        self,
        kind: _Kind,
        trusted: bool,
        code: str | bytes,
        entry_point: str | None,
        arguments: object,
        timeout: float | None,
        shares: bool = False,
    ) -> RawOutcome:
        timeout = timeout or self.settings.timeout
        for _ in range(3):  # A process that was killed from outside is not the call's fault.
            server = self._take(kind, code if shares else None)
            try:
                if server.obstacle:
                    self._admit(server.obstacle, trusted)
                reply = server.ask(code, entry_point, arguments, timeout, shares)
            except ServerLost:
                self._discard(server)
                continue
            except BaseException:
                self._discard(server)
                raise
            self._give_back(server, kind)
            if reply.kind == "error":
                return reply._replace(text=_without_places(reply.text, server.folders))
            return reply
        return RawOutcome("error", "", "The sandbox's process ended during the call")

    def _admit(self, obstacle: str, trusted: bool) -> None:
        if not trusted:
            raise CodeIOError(
                f"This machine cannot confine code ({obstacle}), and this code is not trusted. "
                "If you would run it yourself, set `trusted: true` on its entry in "
                "ingest.sources or evaluate.benchmarks, or pass --trusted to a command that "
                "takes a file."
            )
        with self._lock:
            _warn(obstacle)

    def _take(self, kind: _Kind, held: str | bytes | None = None) -> Server:
        with self._lock:
            if self._closed:
                raise RuntimeError("The sandbox is closed.")
            if fitting := [server for server in reversed(self._idle) if self._idle[server] == kind]:
                server = next((each for each in fitting if each.holds == held), fitting[0])
                del self._idle[server]
                self._busy.add(server)
                return server
            surplus = self._surplus(kind[1])
        for server in surplus:
            server.close()
        try:
            server = Server(self._python, self.settings, *kind)
        except CodeIOError:  # It may have been killed from outside, which must not end a long run.
            server = Server(self._python, self.settings, *kind)
        with self._lock:
            self._busy.add(server)
            if self._closed:
                server.kill()
        return server

    def _surplus(self, modules: frozenset[str]) -> list[Server]:
        """The idle processes to end. Those with these modules are about to have their turn."""
        others = [server for server, kind in self._idle.items() if kind[1] != modules]
        surplus = []
        while len(self._idle) >= self._most_idle or (
            others and sum(server.resident for server in self._idle) > self._most_resident
        ):
            surplus.append(others.pop(0) if others else next(iter(self._idle)))
            del self._idle[surplus[-1]]
        return surplus

    def _give_back(self, server: Server, kind: _Kind) -> None:
        with self._lock:
            self._busy.remove(server)
            if not self._closed:
                self._idle[server] = kind
                return
        server.close()

    def _discard(self, server: Server) -> None:
        with self._lock:
            self._busy.remove(server)
        server.kill()
        server.close()


def _outcome(reply: RawOutcome) -> Outcome:
    kind, used, text = reply
    nondeterminism = used and f"uses {used}"
    if kind == "timeout":
        return Outcome("timeout", detail=text)
    if kind == "ok":
        try:
            return Outcome("ok", codec.adopt(text), nondeterminism=nondeterminism)
        except ValueError as error:
            text = str(error)
    if kind != "error":
        text = f"The result cannot be stored as JSON: {text}"
    if len(text) > _LONGEST_DETAIL:
        text = text[:_LONGEST_DETAIL] + "..."
    detail = text.encode(errors="backslashreplace").decode()
    return Outcome("error", detail=detail, nondeterminism=nondeterminism)


def _without_places(text: str, folders: list[str]) -> str:
    for folder in sorted(folders, key=len, reverse=True):
        text = text.replace(f"{folder}/", "")
    return _ADDRESS.sub("0x...", text)


def _warn(obstacle: str) -> None:
    if not os.environ.get(_WARNED):
        os.environ[_WARNED] = "1"
        note(
            f"Warning: this machine cannot confine code ({obstacle}). "
            "Trusted code runs with your rights, under the limits alone."
        )


_lasting: dict[tuple[SandboxSettings, Path], Sandbox] = {}


def lasting_sandbox(settings: SandboxSettings, root: Path) -> Sandbox:
    """A worker's sandbox, which stays warm from shard to shard and ends with its process."""
    if (settings, root) not in _lasting:
        _close_lasting()
        _lasting[settings, root] = Sandbox(settings, root=root)
    return _lasting[settings, root]


@atexit.register
def _close_lasting() -> None:
    while _lasting:
        _lasting.popitem()[1].close()
