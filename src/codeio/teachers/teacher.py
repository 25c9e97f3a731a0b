"""One window of requests over any back end, with the journal and the budget."""

import hashlib
import json
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import Any

from codeio.config.teacher import ModelSettings, TeacherSettings
from codeio.console import Progress
from codeio.errors import CodeIOError
from codeio.ids import make_id
from codeio.teachers.backend import Backend, Call, Ended
from codeio.teachers.budget import BudgetSpentError, cost, money, overrun
from codeio.teachers.endpoint import endpoint_of
from codeio.teachers.identities import speaker
from codeio.teachers.journal import Entry, Journal, Totals
from codeio.teachers.replies import Reply, Request, usage

_BATCHES_SORTED = 8  # In process, this many batches are sorted by length together.
_TEMPLATE_TOKENS = 64  # The most that a chat template is expected to add to a message.
_LARGEST_SPARE = 2**26


def can_continue(settings: ModelSettings) -> bool:
    """Whether `Request.prefill` works. The OpenAI protocol has no way to ask for it."""
    return settings.backend != "openai"


def check(settings: ModelSettings, root: Path) -> None:
    """Raise CodeIOError if the model could not be asked. It costs at most one short request."""
    speaker(settings, root)
    if settings.backend == "vllm":
        from codeio.teachers.vllm import find_program

        find_program(settings, root)
    elif settings.backend == "openai":
        from codeio.teachers.served import probe

        probe(settings)


def journal_path(settings: ModelSettings, root: Path, journals: Path) -> Path:
    """A model's replies as a teacher are apart from its others, which no budget covers."""
    who = speaker(settings, root)
    role = "teacher" if isinstance(settings, TeacherSettings) else "model"
    name = re.sub(r"[^A-Za-z0-9]+", "-", who.rpartition("@")[0])[-60:]
    return journals / f"{role}-{name}-{make_id(who)}.jsonl"


@contextmanager
def open_teacher(settings: ModelSettings, root: Path, journals: Path) -> Iterator["Teacher"]:
    """Nothing is loaded or started until a request is not in the journal."""
    with (
        closing(Journal(journal_path(settings, root, journals))) as journal,
        closing(Teacher(settings, root, journal)) as teacher,
    ):
        yield teacher


class Teacher:
    def __init__(self, settings: ModelSettings, root: Path, journal: Journal) -> None:
        self._settings, self._root, self._journal = settings, root, journal
        self._in_process = settings.backend == "transformers"
        # A server's window holds as many again as are in flight, ready to take their places.
        self._window = settings.concurrency * (_BATCHES_SORTED if self._in_process else 2)
        self._stack = ExitStack()
        self._backend: Backend | None = None
        self._waiting: dict[str, list[Request]] = {}
        self._held: Counter[str] = Counter()  # The most tokens that waiting calls can use.
        self._failures = self._failures_in_a_row = 0
        self._last_failure = ""
        self._progress = Progress("")

    def close(self) -> None:
        self._stack.close()
        self._backend = None
        self._waiting.clear()
        self._held.clear()

    @property
    def totals(self) -> Totals:
        """Of every reply in the journal, whichever run asked for it."""
        return self._journal.totals

    def recall(self, request: Request) -> Reply | None:
        """The reply to this request, if it has been paid for."""
        return self._journal.get(self._call(request, "").key)

    def ask(
        self,
        requests: Iterable[Request],
        label: str = "ask",
        total: int | None = None,
        status: Callable[[], str] | None = None,
    ) -> Iterator[tuple[Request, Reply]]:
        """Each request once with its reply, in any order. `status` adds to the progress line."""
        if self._waiting:
            self.close()  # An earlier call was left unfinished.
        with Progress(label, total, "replies") as self._progress:
            for request, reply in self._answers(requests, label):
                yield request, reply
                parts = (self._spending(), status() if status else "")
                self._progress.advance(1, ", ".join(filter(None, parts)))
        if self._failures > self._settings.max_failures:
            raise self._too_many_failures()

    def _answers(self, requests: Iterable[Request], label: str) -> Iterator[tuple[Request, Reply]]:
        for number, request in enumerate(requests):
            # Batches are cut from fixed stretches of the input, journalled requests included, so
            # that a resumed run makes the same batches, and so the same replies.
            if self._in_process and number % self._window == 0:
                yield from self._drain()
            call = self._call(request, label)
            if call.key in self._waiting:
                self._waiting[call.key].append(request)
            elif reply := self._journal.get(call.key):
                yield request, reply
            else:
                while (spent := self._overrun(call)) or len(self._waiting) >= self._window:
                    if not self._waiting:
                        raise BudgetSpentError(spent, request.id)
                    yield from self._collect()
                self._started().submit(call)
                self._waiting[call.key] = [request]
                self._held.update(_most_tokens(call))
        yield from self._drain()

    def _call(self, request: Request, label: str) -> Call:
        settings = self._settings
        if request.prefill and not can_continue(settings):
            raise CodeIOError(
                f"The server of {settings.model} cannot be asked to continue a reply that has "
                "been started for it; only the transformers and vllm back ends can."
            )
        max_tokens = request.max_tokens or settings.max_tokens
        asked = [
            [(message.role, message.content) for message in request.messages],
            [request.prefill, 0, max_tokens],  # Without the 0, keys and so seeds would change.
            [settings.temperature, settings.top_p, settings.extra_body],
        ]
        key = hashlib.sha256(json.dumps(asked, sort_keys=True).encode()).hexdigest()[:32]
        return Call(key, label, request, max_tokens)

    def _overrun(self, call: Call) -> str:
        most = self._held + _most_tokens(call)
        return overrun(self._settings, self._journal.totals, most["prompt"], most["reply"])

    def _drain(self) -> Iterator[tuple[Request, Reply]]:
        while self._waiting:
            yield from self._collect()

    def _collect(self) -> Iterator[tuple[Request, Reply]]:
        for ended in self._started().collect():
            self._held.subtract(_most_tokens(ended.call))
            reply = self._reply(ended)
            for request in self._waiting.pop(ended.call.key):
                yield request, reply

    def _reply(self, ended: Ended) -> Reply:
        if ended.too_long:  # Not journalled: it cost nothing, and a longer context may come.
            return Reply("", "too_long")
        if ended.failure:
            self._failures += 1
            self._failures_in_a_row += 1
            self._last_failure = ended.failure
            # Go on past a few bad prompts, to buy the rest; stop if nothing works.
            hopeless = self._failures_in_a_row >= max(8, self._settings.concurrency)
            if hopeless and self._failures > self._settings.max_failures:
                raise self._too_many_failures()
            return Reply("", "failed")
        self._failures_in_a_row = 0
        reply = self._journal.get(ended.call.key)
        if reply is None:
            raise CodeIOError(f"{self._journal.path} was changed during the run. Run again.")
        return reply

    def _too_many_failures(self) -> CodeIOError:
        section = "teacher." if isinstance(self._settings, TeacherSettings) else "its "
        return CodeIOError(
            f"{self._failures:,} of the requests to {self._settings.model} failed, the last with: "
            f"{self._last_failure}\nAll replies are kept. Run again to ask for the rest, or set "
            f"{section}max_failures to {self._failures} or more to go on without these."
        )

    def _keep(self, replies: Sequence[tuple[Call, Any]], seconds: float) -> None:
        self._journal.add(
            [
                Entry(call.key, call.label, *usage(raw, call.request), round(seconds, 3), raw)
                for call, raw in replies
            ]
        )
        if self._journal.full:
            raise CodeIOError(self._journal.full)

    def _show(self, status: str) -> None:
        """A sign of life, since a batch on a CPU can take a minute."""
        self._progress.advance(0, status)

    def _spending(self) -> str:
        totals = self._journal.totals
        paid = cost(self._settings, totals.prompt_tokens, totals.reply_tokens)
        tokens = f"{totals.prompt_tokens + totals.reply_tokens:,} tokens"
        return f"{tokens} costing {money(paid)}" if paid else tokens

    def _started(self) -> Backend:
        if self._backend is None:
            in_flight = self._settings.concurrency * (8 * self._settings.max_tokens + 2048)
            self._journal.set_aside(min(in_flight, _LARGEST_SPARE))
            self._backend = self._stack.enter_context(closing(self._start()))
        return self._backend

    def _start(self) -> Backend:
        if self._in_process:
            from codeio.teachers.in_process import InProcess

            return InProcess(self._settings, self._root, self._keep, self._show)
        from codeio.teachers.served import Served
        from codeio.teachers.vllm import serving

        if self._settings.backend == "openai":
            return Served(self._settings, endpoint_of(self._settings), self._keep)
        log = self._journal.path.with_suffix(".log")
        endpoint = self._stack.enter_context(serving(self._settings, self._root, log))
        return Served(self._settings, endpoint, self._keep)


def _most_tokens(call: Call) -> Counter[str]:
    """No token is shorter than a byte."""
    prompt = call.request.size + _TEMPLATE_TOKENS * len(call.request.messages)
    return Counter(prompt=prompt, reply=call.max_tokens)
