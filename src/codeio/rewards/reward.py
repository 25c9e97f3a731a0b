"""Execution as a reward, for trl's `GRPOTrainer` and for verl, and the data set for it."""

import atexit
import functools
import itertools
import json
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, Literal

from codeio.config.load import checked, load_params
from codeio.config.sandbox import SandboxSettings
from codeio.core import codec, environment, textfiles
from codeio.core.errors import CodeIOError
from codeio.core.ids import file_digest, make_id
from codeio.core.prompts import Template, chat_token
from codeio.core.records import DIRECTIONS, Direction, Function, Origin, Pair, Question, Step
from codeio.core.results import Result
from codeio.core.thinking import ends_in_thinking, message_texts
from codeio.execution.grading import find_answer, grade, same
from codeio.execution.sandbox import Program, Sandbox

_MOST_WORKERS = 8  # Each training process has a sandbox of its own.


def execution_reward(
    completions: Sequence[str | Sequence[Mapping[str, Any]]],
    *,
    code: Sequence[str],
    entry_point: Sequence[str],
    direction: Sequence[Direction],
    output: Sequence[str],
    sandbox: Mapping[str, Any] | None = None,
    trusted: bool = False,
    opens_thinking: bool = False,
    prompts: Sequence[object] = (),
    **_: object,
) -> list[float]:
    """Give 1.0 to each completion that has a right answer in the form asked for, or else 0.0.

        GRPOTrainer(model, reward_funcs=execution_reward, train_dataset=reward_dataset("."))

    A predicted input is run in the sandbox, so any input that gives the output is right. The
    lists are the columns of `reward_dataset`; `output` holds JSON text. Bind `sandbox`
    (that section's settings) or `trusted` (run even where nothing can be confined) with
    `functools.partial`, and `opens_thinking` if the chat template starts each reply inside
    `<think>`. A column of such a name cannot set them.
    """
    if unknown := set(direction) - set(DIRECTIONS):
        raise CodeIOError(f"direction must be input or output, not {unknown.pop()!r}.")
    settings = checked(SandboxSettings, sandbox or {}, "sandbox")
    programs = [Program(*row, trusted is True) for row in zip(code, entry_point, strict=True)]
    for text in output:
        try:
            codec.decode(text)
        except (TypeError, ValueError):
            raise CodeIOError(f"output must hold JSON text, not {text!r:.60}.") from None
    opened = [
        opens_thinking is True or (isinstance(prompt, str) and ends_in_thinking(prompt))
        for prompt in prompts or [None] * len(completions)
    ]
    with Sandbox(settings, workers()) as box:
        return graded(box, programs, direction, output, map(reply_text, completions, opened))


def compute_score(
    data_source: str, solution_str: str, ground_truth: str, extra_info: Mapping[str, Any], **_: Any
) -> float:
    """Give one reply's reward, as verl asks for it, on a row of `reward_dataset(format="verl")`.

    compute_score("codeio", reply, row["reward_model"]["ground_truth"], row["extra_info"])
    """
    program = Program(extra_info["code"], extra_info["entry_point"], False)
    return graded(
        _lasting_box(), [program], [extra_info["direction"]], [ground_truth], [solution_str]
    )[0]


@functools.cache
def _lasting_box() -> Sandbox:
    box = Sandbox(SandboxSettings(), workers())
    atexit.register(box.close)
    return box


def workers() -> int:
    return min(environment.cores(), _MOST_WORKERS)


def graded(
    box: Sandbox,
    programs: Iterable[Program],
    directions: Iterable[Direction],
    outputs: Iterable[str],
    replies: Iterable[str],
) -> list[float]:
    """Pay only for the form asked for: that teaches it, and a last sentence may be cut short."""
    rows = list(zip(programs, directions, outputs, replies, strict=True))
    with ThreadPoolExecutor(workers()) as pool:
        grades = pool.map(lambda row: grade(box, *row), rows)
        return [float(each.verdict == "correct" and each.in_form) for each in grades]


def with_steps(prompt: str, steps: Sequence[Step]) -> str:
    """Add questions about the run's steps to a question about its output."""
    if not steps:
        return prompt
    questions = "".join(f"{number}. {step.question}\n" for number, step in enumerate(steps, 1))
    form = '{"steps": [...], "output": ...}'
    return f"{prompt}\nAbout the same run:\n{questions}Give their answers in order, as in {form}."


def share_of_steps(reply: str, answers: str) -> float:
    """Give the share of step questions that a reply has right. `answers` lists their JSON texts."""
    true = list(map(codec.decode, json.loads(answers)))
    given = (find_answer(reply, "output") or {}).get("steps")
    return sum(map(same, true, given)) / len(true) if true and isinstance(given, list) else 0.0


def reward_dataset(
    source: str | os.PathLike[str] = ".", *, format: Literal["trl", "verl"] = "trl"
) -> Any:
    """Make a `datasets.Dataset` of prompts in both directions, with the columns the reward reads.

        reward_dataset("pairs.jsonl").shuffle(seed=0)

    `source` is a project that has run `select`, whose training split and prompt template are
    used, or a file of functions such as `codeio pairs` writes, which gets the `full` template.
    """
    import datasets

    if format not in ("trl", "verl"):
        raise CodeIOError(f"format must be trl or verl, not {format!r}.")
    path = Path(source).expanduser().resolve()
    if path.is_dir():
        template = Template(load_params(path, {}).prompt.template, path)
        selected = Result.open(path / "data" / "select")
        if selected is None:
            raise CodeIOError(f"{path} has no data/select yet. `codeio run` makes it.")
        functions: Iterator[Function] = (f for f in selected.read(Function) if f.split == "train")
        version = selected.digest
    elif path.is_file():
        template, functions = Template("full", path.parent), _functions(path)
        version = file_digest(path)
    else:
        raise CodeIOError(f"{path} is neither a project nor a file.")
    asked = ((q, template.ask(q)) for function in functions for q in function.questions())
    rows = (row(q, prompt) for q, prompt in asked if not chat_token([prompt, q.pair.output]))
    table = _table(map(_for_verl, itertools.count(), rows) if format == "verl" else rows)
    if table is None:
        raise CodeIOError(f"{path} holds no pairs to train on.")
    # Left to itself, `datasets` would pickle the whole table to name it.
    return datasets.Dataset(table, fingerprint=make_id(version, template.text, format))


def reply_text(completion: str | Sequence[Mapping[str, Any]], opened: bool) -> str:
    if isinstance(completion, str):
        text, thinking = completion, ""
    else:
        replies = [turn for turn in completion if turn.get("role") == "assistant"]
        text, thinking = message_texts(replies[-1] if replies else {})
    return f"<think>{text}" if opened and not thinking else text


def row(question: Question, prompt: str) -> dict[str, Any]:
    def storable(text: str) -> str:  # Arrow refuses a lone surrogate, so it is kept as its escape.
        return text.encode(errors="backslashreplace").decode()

    return {
        "id": question.id,
        "function_id": question.function.id,
        "kind": question.function.origin.kind,
        "level": question.function.origin.level,
        "difficulty": question.pair.difficulty,
        "prompt": [{"role": "user", "content": storable(prompt)}],
        "code": storable(question.function.graded_code),
        "entry_point": question.function.entry_point,
        "direction": question.direction,
        "output": storable(question.pair.output),
    }


def _for_verl(index: int, ours: dict[str, Any]) -> dict[str, Any]:
    return {
        "data_source": "codeio",
        "prompt": ours.pop("prompt"),
        "ability": "code",
        "reward_model": {"style": "rule", "ground_truth": ours.pop("output")},
        "extra_info": {"index": index, **ours},
    }


def _table(rows: Iterator[dict[str, Any]]) -> Any:
    import pyarrow as pa

    chunks = iter(lambda: list(itertools.islice(rows, 1024)), [])
    tables = [pa.Table.from_pylist(chunk) for chunk in chunks]
    return pa.concat_tables(tables) if tables else None


def _functions(path: Path) -> Iterator[Function]:
    for line, row in textfiles.json_rows(path):
        match row:
            case {"refcode": str(code), "funcname": str(name), "ios": [*pairs]}:
                yield Function(
                    id=make_id(code, name),
                    file_id=make_id(code),
                    origin=Origin(path.name, f"line {line}"),
                    unified_by="source",
                    entry_point=name,
                    code=code,
                    whole_code=str(row.get("whole_code") or ""),
                    query=str(row.get("problem_description") or ""),
                    io_description=str(row.get("io_requirements") or ""),
                    pairs=tuple(_pair(pair, f"{path}, line {line}") for pair in pairs),
                )
            case _:
                raise CodeIOError(f"{path}, line {line}: a function needs refcode, funcname, ios.")


def _pair(pair: Any, place: str) -> Pair:
    match pair:
        case {"input": dict(arguments), "output": result}:
            texts = codec.encode(arguments), codec.encode(result)
            return Pair(make_id(*texts), *texts, difficulty=0)
    raise CodeIOError(f"{place}: a pair needs an object as its input, and an output.")
