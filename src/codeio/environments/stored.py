"""Questions for rewards from a project, a published data set or a file of pairs."""

import os
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from codeio.config.load import PARAMS_FILE, checked, load_params
from codeio.config.sandbox import SandboxSettings
from codeio.core import codec, textfiles
from codeio.core.console import Progress, note
from codeio.core.errors import CodeIOError
from codeio.core.ids import make_id
from codeio.core.prompts import Template, chat_token
from codeio.core.records import KINDS, Attempt, Function, Kind, Origin, Pair, Question, Split
from codeio.core.results import Counts, Result
from codeio.environments.rows import Choice, Row, row_of
from codeio.execution.grading.compare import same_json
from codeio.execution.sandbox import Program, Sandbox
from codeio.execution.tricks import needing_code
from codeio.rewards import reward

_VALIDATION = 0.05  # Of a file's functions.
_UNTRUE = "its code does not give its output here, as when a package is missing"
_TRAIN_FILE = "train.jsonl"


@dataclass(frozen=True)
class _Source:
    functions: Iterable[Function]  # Of the split that is wanted.
    row: Callable[[Question], Row]
    sandbox: SandboxSettings | None = None
    asks: Callable[[Question], bool] = lambda _: True


def stored_rows(source: str | os.PathLike[str], choice: Choice) -> Iterator[Row]:
    """Give the rows of the questions that need their code, and say how many others there were."""
    path = Path(source).expanduser().resolve()
    found = _open(path, choice.split)
    settings = found.sandbox
    if settings is None or choice.sandbox is not None:
        settings = checked(SandboxSettings, dict(choice.sandbox or {}), "sandbox")
    functions = (
        replace(f, origin=replace(f.origin, trusted=f.origin.trusted or choice.trusted))
        for f in found.functions
        if choice.level in (None, f.origin.level)
    )
    counts = Counts()
    with (
        reward.open_box(settings, path if settings is found.sandbox else None) as box,
        Progress(path.name, unit="questions") as progress,
    ):
        confirmed = _confirmed(box, functions, choice, counts)
        for question in needing_code(box, confirmed, choice.directions, counts, found.asks):
            row = found.row(question)
            if chat_token([row["prompt"][0]["content"], row["input"], row["output"]]):
                counts.drop("question", "it holds a chat token")
                continue
            progress.advance()
            yield row
    reasons = counts.dropped.get("question", Counter())
    left_out = ", ".join(f"{number:,} because {reason}" for reason, number in reasons.items())
    if not progress.done:
        level = f" at level {choice.level}" if choice.level else ""
        cause = f" Left out: {left_out}." if left_out else ""
        raise CodeIOError(f"{path} has no questions in the split {choice.split}{level}.{cause}")
    if left_out:
        note(f"{path.name}: left out {left_out}.")


def _confirmed(
    box: Sandbox, functions: Iterable[Function], choice: Choice, counts: Counts
) -> Iterator[Function]:
    """Keep the pairs that hold in this environment. On any other, a right reply would earn 0."""
    for function in functions:
        outcomes = ((p, box.call(Program.of(function), p.input)) for p in function.pairs)
        true = tuple(p for p, o in outcomes if o.status == "ok" and same_json(p.output, o.value))
        if failed := len(function.pairs) - len(true):
            counts.drop("question", _UNTRUE, failed * len(choice.directions))
        if true:
            yield replace(function, pairs=true)


def _open(path: Path, split: Split) -> _Source:
    if path.is_file():
        return _file(path, split)
    if (path / PARAMS_FILE).is_file():
        return _project(path, split)
    published = [*path.glob(_TRAIN_FILE)] or sorted(path.glob(f"*/{_TRAIN_FILE}"))
    if len(published) > 1:
        names = ", ".join(file.parent.name for file in published)
        raise CodeIOError(f"{path} holds several data sets: {names}. Give the folder of one.")
    if not published:
        raise CodeIOError(f"{path} is not a project, a published data set or a file of pairs.")
    return _published(published[0].with_name(f"{split}.jsonl"))


def _project(path: Path, split: Split) -> _Source:
    params = load_params(path, {})
    template = Template(params.prompt.template, path)
    if (selected := Result.open(path / "data" / "select")) is None:
        raise CodeIOError(f"{path} has no data/select yet. `codeio run` makes it.")
    verified = Result.open(path / "data" / "verify")
    attempts = verified.read(Attempt) if verified else ()
    rates = {each.id: each.pass_rate for each in attempts if each.others}
    return _Source(
        (function for function in selected.read(Function) if function.split == split),
        lambda q: row_of(q, template.ask(q), pass_rate=rates.get(q.id)),
        params.sandbox,
    )


def _published(path: Path) -> _Source:
    """Put the functions together again from the rows, some of which ask the same question."""
    if not path.is_file():
        raise CodeIOError(f"{path.parent} has no {path.name}.")
    functions: dict[str, Function] = {}
    pairs = defaultdict[str, dict[str, Pair]](dict)
    asked: dict[str, tuple[str, Row]] = {}
    for line, row in textfiles.json_rows(path):
        match row:
            case {
                "function_id": str(function_id),
                "prompt": [*messages],
                "direction": str(direction),
                "code": str(code),
                "entry_point": str(name),
                "input": str(given),
                "output": str(output),
            } if prompt := _first_question(messages):
                kind: Kind = row["kind"] if row.get("kind") in KINDS else "real"
                origin = Origin(path.name, f"line {line}", kind=kind, level=row.get("level") or 0)
                functions.setdefault(function_id, _function(function_id, origin, name, code))
                pair = Pair(make_id(function_id, given), given, output, row.get("difficulty") or 0)
                pairs[function_id][pair.id] = pair
                known = {"id": row.get("question_id") or row.get("id")}
                known |= {key: row.get(key) for key in ("pass_rate", "input_types")}
                known = {key: value for key, value in known.items() if value is not None}
                asked[make_id(pair.id, direction)] = prompt, known
            case dict() if row.get("code") is None:
                continue  # It asks for no prediction, or was imported.
            case _:
                raise CodeIOError(f"{path}, line {line}: this is no row of a published data set.")
    if not functions:
        raise CodeIOError(
            f"No row of {path} has code to grade by. `codeio publish` adds it to the rows that "
            "predict an input or an output of the project's functions; earlier releases did not."
        )
    return _Source(
        (replace(f, pairs=tuple(pairs[f.id].values())) for f in functions.values()),
        lambda q: row_of(q, asked[q.id][0], **asked[q.id][1]),
        asks=lambda q: q.id in asked,
    )


def _first_question(messages: list[Any]) -> str:
    """Later messages are the teacher's earlier replies, and the feedback on them."""
    for message in messages:
        match message:
            case {"role": "user", "content": str(text)}:
                return text
    return ""


def _file(path: Path, split: Split) -> _Source:
    """Hold out whole functions, chosen by a hash of their code."""
    if split == "test":
        raise CodeIOError(f"{path} is a file of pairs, whose splits are train and validation.")
    hashes = sorted({function.file_id for function in functions_in(path)})
    held_out = set(hashes[: round(_VALIDATION * len(hashes))])
    template = Template("full", path.parent)
    return _Source(
        (f for f in functions_in(path) if (f.file_id in held_out) == (split == "validation")),
        lambda q: row_of(q, template.ask(q)),
    )


def functions_in(path: Path) -> Iterator[Function]:
    """Read a file of pairs. Their ids are those that the project which wrote it gave them."""
    for line, row in textfiles.json_rows(path):
        place = f"{path}, line {line}"
        match row:
            case {"refcode": str(code), "funcname": str(name), "ios": [*pairs]}:
                id_ = str(row.get("id") or make_id(code, name))
                yield replace(
                    _function(id_, Origin(path.name, f"line {line}"), name, code),
                    whole_code=str(row.get("whole_code") or ""),
                    query=str(row.get("problem_description") or ""),
                    io_description=str(row.get("io_requirements") or ""),
                    pairs=tuple(dict.fromkeys(_pair(id_, pair, place) for pair in pairs)),
                )
            case _:
                raise CodeIOError(f"{place}: a function needs refcode, funcname, ios.")


def _function(id_: str, origin: Origin, entry_point: str, code: str) -> Function:
    return Function(id_, make_id(code), origin, "source", entry_point, code, "", "")


def _pair(function_id: str, pair: Any, place: str) -> Pair:
    match pair:
        case {"input": dict(arguments), "output": result}:
            given, lines = codec.encode(arguments), pair.get("difficulty")
            difficulty = lines if type(lines) is int else 0
            return Pair(make_id(function_id, given), given, codec.encode(result), difficulty)
    raise CodeIOError(f"{place}: a pair needs an object as its input, and an output.")
