"""One turn with the teacher over many questions, each reply graded as it comes."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, as_completed, wait
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from codeio.config.params import Params
from codeio.core import environment
from codeio.core.ids import make_id
from codeio.core.prompts import Template
from codeio.core.records import Direction, Message, Question, Turn
from codeio.execution.grading import form_feedback, grade
from codeio.execution.grading.grader import QUOTED_OUTPUT
from codeio.execution.sandbox import Program, Sandbox
from codeio.models.client import Client, open_client
from codeio.models.replies import Reply, Request, why_unusable
from codeio.reasoning.teaching.worklist import Worklist

FAULTS = ("substance", "form")
_MOST_GRADERS = 16
_BACKLOG = 256  # Replies that may wait to be graded, so that slow code does not stall the teacher.
# Without it a small model answers first and explains after; told to go step by step, it rambles.
_EXAMPLE = """\
Here is how to reason about code, shown on another function:
```python
def example(word, n):
    return word[1:] * (n + 1)
```
What is example(word='sun', n=1)?
Step 1: word is 'sun' and n is 1, so the code is 'sun'[1:] * (1 + 1).
Step 2: 'sun'[1:] leaves out the first letter, which gives 'un'.
Step 3: 1 + 1 is 2.
Step 4: 'un' * 2 repeats it twice, which gives 'unun'.
{"output": "unun"}

Now do the same, step by step. """


def prompt_of(template: Template, question: Question) -> str:
    """Give the teacher's prompt. For a short program's output, a worked example comes first."""
    if question.function.origin.level > 0 and question.direction == "output":
        return _EXAMPLE + template.ask(question)
    return template.ask(question, to_teacher=True)


def request_for(question: Question, prompt: str, turns: Sequence[Turn] = ()) -> Request:
    """Make a request of the conversation so far. As in a chat, earlier thinking is left out."""
    messages = [Message("user", prompt)]
    for turn in turns:
        messages += [Message("assistant", turn.reply), Message("user", turn.feedback)]
    # The second name holds when the question gets another id because its code was cut otherwise.
    # Journals may hold the third in its place, which two functions of one name can share.
    function = question.function
    call = function.origin.path, function.entry_point, question.pair.input, question.direction
    names = (question.id,), (*call, question.pair.output), call
    topics = tuple(make_id(*name, len(turns)) for name in names)
    return Request(question.id, tuple(messages), topics=topics)


def further_requests(question: Question, prompt: str, replies: int) -> Iterator[Request]:
    """Make the requests for every reply to a prompt but the first."""
    first = request_for(question, prompt)
    return (replace(first, draw=draw) for draw in range(1, replies))


def turn_of(reply: Reply) -> Turn:
    return Turn(reply.text, reply.finish, reply.thinking, reply.prompt_tokens, reply.reply_tokens)


def unusable(turn: Turn) -> str:
    return why_unusable(turn.reply, turn.finish)


def is_revised(turn: Turn) -> bool:
    """Whether another turn follows. None follows one that was cut off: it could be no sample."""
    return turn.verdict != "correct" and turn.finish != "length"


def fault_of(turn: Turn, direction: Direction) -> str:
    """Say what a revision has to mend: `form` for an unread or quoted answer, or `substance`."""
    is_unread = turn.verdict != "wrong" and turn.feedback in form_feedback(direction)
    return "form" if is_unread or turn.feedback == QUOTED_OUTPUT else "substance"


def graded(box: Sandbox, question: Question, turn: Turn) -> Turn:
    function, pair = question.function, question.pair
    program = Program.of(function)
    result = grade(
        box, program, question.direction, pair.output, turn.reply, turn.finish == "length"
    )
    restates = result.verdict == "correct" and not result.in_form
    in_form = f'{{"{question.direction}": {result.answer}}}' if restates else ""
    return replace(turn, verdict=result.verdict, feedback=result.feedback, in_form=in_form)


@contextmanager
def open_dialogue(
    params: Params, root: Path, journals: Path, worklist: Worklist, tallies: Counter[str]
) -> Iterator["Dialogue"]:
    """Open the teacher and a grader. Tokens and endings are counted in `tallies`."""
    workers = min(environment.cores(), _MOST_GRADERS)
    with (
        open_client(params.teacher, root, journals) as teacher,
        Sandbox(params.sandbox, workers=workers, root=root) as box,
    ):
        pool = ThreadPoolExecutor(workers)
        try:
            yield Dialogue(teacher, box, pool, worklist, tallies)
        finally:
            pool.shutdown(cancel_futures=True)


@dataclass(frozen=True)
class Dialogue:
    teacher: Client
    box: Sandbox
    pool: ThreadPoolExecutor
    worklist: Worklist
    tallies: Counter[str]

    def take_turn(
        self, requests: Iterable[Request], label: str, total: int, graded_from: int = 0
    ) -> Iterator[tuple[Request, Turn]]:
        """Give each request with its turn, graded if it is usable and from that place on."""
        verdicts: Counter[bool] = Counter()
        grading: dict[Future[Turn], Request] = {}

        def share_right() -> str:
            return f"{verdicts[True] / verdicts.total():.0%} right" if verdicts else ""

        def finish(futures: Iterable[Future[Turn]]) -> Iterator[tuple[Request, Turn]]:
            for future in futures:
                turn = future.result()
                verdicts[turn.verdict == "correct"] += 1
                yield grading.pop(future), turn

        for request, turn in self._turns(requests, label, total, share_right):
            if unusable(turn) or self.worklist.place(request.id) < graded_from:
                yield request, turn
                continue
            question = self.worklist.question(request.id)
            grading[self.pool.submit(graded, self.box, question, turn)] = request
            patience = None if len(grading) >= _BACKLOG else 0
            yield from finish(wait(grading, patience, FIRST_COMPLETED).done)
        yield from finish(as_completed(grading))

    def _turns(
        self, requests: Iterable[Request], label: str, total: int, status: Callable[[], str]
    ) -> Iterator[tuple[Request, Turn]]:
        for request, reply in self.teacher.ask(requests, label, total, status):
            self.tallies[f"finish/{reply.finish}"] += 1
            self.tallies["with_thinking"] += bool(reply.thinking)
            self._count_tokens(request, reply)
            yield request, turn_of(reply)

    def _count_tokens(self, request: Request, reply: Reply) -> None:
        # Two pairs with one output make the same prompt, which is paid for once.
        texts = [message.content for message in request.messages]
        if self.worklist.is_new(make_id(texts, request.prefill, request.draw)):
            self.tallies["prompt_tokens"] += reply.prompt_tokens
            self.tallies["reply_tokens"] += reply.reply_tokens
