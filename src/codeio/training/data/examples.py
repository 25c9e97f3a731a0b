"""What a further phase learns from: GRPO's questions, or DPO's pairs in the order of its steps."""

import json
from collections.abc import Iterable, Sequence
from typing import Any

from codeio.core.errors import Unusable
from codeio.core.files import replacing
from codeio.core.records import Message, Preference, Question, Step
from codeio.rewards import reward
from codeio.training.data.chat import Chat
from codeio.training.methods.curriculum import level_of
from codeio.training.plan import Workspace

Row = dict[str, Any]


def of_question(
    chat: Chat, question: Question, prompt: str, steps: Sequence[Step], max_length: int
) -> Row:
    prompt = reward.with_steps(prompt, steps)
    _tokens(chat, prompt, "", max_length)
    trusted, answers = question.function.origin.trusted, [step.answer for step in steps]
    ours = {"trusted": trusted, "steps": json.dumps(answers), "level": level_of(question.function)}
    return reward.row(question, prompt) | ours


def of_pair(chat: Chat, pair: Preference, max_length: int) -> Row:
    chosen, rejected = (
        _tokens(chat, pair.prompt, text, max_length) for text in (pair.chosen, pair.rejected)
    )
    if pair.kind == "step":  # Neither reply is over.
        chosen, rejected = chosen[:-1], rejected[:-1]
    # What the two have in common adds nothing to the margin.
    last = min(len(chosen), len(rejected)) - 1
    shared = next((n for n in range(last) if chosen[n] != rejected[n]), last)
    return {
        "prompt_ids": chosen[:shared],
        "chosen_ids": chosen[shared:],
        "rejected_ids": rejected[shared:],
    }


def _tokens(chat: Chat, prompt: str, reply: str, max_length: int) -> list[int]:
    [(ids, _)] = chat.encode([chat.render([Message("user", prompt), Message("assistant", reply)])])
    if len(ids) > max_length:
        raise Unusable("longer than train.max_length")
    return list(map(int, ids))


def write(workspace: Workspace, rows: Iterable[Row]) -> None:
    with replacing(workspace.examples) as partial, partial.open("w", encoding="ascii") as file:
        file.writelines(json.dumps(row) + "\n" for row in rows)


def read(workspace: Workspace) -> list[Row]:
    with workspace.examples.open("rb") as file:
        return list(map(json.loads, file))
