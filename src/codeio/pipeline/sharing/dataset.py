"""An exported data set, with what its rows are graded by, the held-out splits and a licence."""

import json
import re
import shutil
from collections import Counter
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import yaml

from codeio.config.params import Params
from codeio.core.console import table
from codeio.core.ids import file_digest
from codeio.core.lookup import Lookup
from codeio.core.prompts import Template, chat_token
from codeio.core.records import Function, Origin, Question, Sample
from codeio.core.results import Result
from codeio.pipeline.sharing import licensing
from codeio.reasoning.datasets import cards, prompt_for
from codeio.reasoning.datasets.responses import bare_answer
from codeio.rewards import reward

_TRAIN = "train.jsonl"
_ADDED = {
    **dict.fromkeys(("question_id", "kind"), "string"),
    "level": "int64",
    **dict.fromkeys(("code", "entry_point", "input", "output", "input_types"), "string"),
}
_GRADING = (
    "Any input that gives `output` is right, so grade a predicted input by running `entry_point` "
    "of `code` on it, in a sandbox, as `codeio.execution_reward` does. `input`, `output` and "
    "`input_types` are JSON text. These columns are null in a row that was imported, or that asks "
    "for neither an input nor an output. For reinforcement learning, "
    "`codeio.reward_dataset(folder)` gives the questions that cannot be answered without the code."
)
_HELD_OUT = (
    "No function of a held-out split is in `train`. Each of its pairs is asked in both directions, "
    "and `completion` is the bare recorded answer."
)


def write(
    folder: Path, name: str, params: Params, root: Path, results: Mapping[str, Result]
) -> None:
    """Copy the export into the folder, and add to its files and its card."""
    export = results["assemble"].folder / "exports" / name
    shutil.copytree(export, folder, dirs_exist_ok=True, copy_function=shutil.copyfile)
    _, head, text = (export / cards.CARD).read_text(encoding="utf-8").split("---\n", 2)
    metadata = yaml.safe_load(head)
    config, columns = metadata["configs"][0], metadata["dataset_info"][0]["features"]
    found = Counter(_write_train(export, folder, params, results))
    # `datasets` caches a folder by this metadata, whatever its files hold.
    config["description"] = f"SHA-256 {file_digest(folder / _TRAIN)}"
    columns += [{"name": column, "dtype": dtype} for column, dtype in _ADDED.items()]
    sizes = {"train": found.total()}
    for split in ("validation", "test"):
        path = folder / f"{split}.jsonl"
        held_out = Counter(_write_split(path, results["select"], params, root))
        if not held_out:
            path.unlink()  # `datasets` cannot open an empty split.
            continue
        found += held_out
        sizes[split] = held_out.total()
        config["data_files"].append({"split": split, "path": path.name})
        config["description"] += f" {file_digest(path)}"
    splits = ["## Splits", table(("Split", "Rows"), list(sizes.items()))]
    splits += [_HELD_OUT] * (len(sizes) > 1) + [_GRADING]
    licence = licensing.hub_licence(found)
    licensing.write_notices(folder, found, results["ingest"], root)
    text = text.replace("## Counts", "## Counts in `train`")
    opening, *sections = re.split(r"\n\n(?=## )", text.strip())
    kept = [section for section in sections if not section.startswith("## Sources")]
    sources = cards.sources_section(cards.sources(found.elements(), root), "Rows")
    parts = [opening, *splits, licensing.section(found), sources]
    cards.write(folder, {"license": licence, **metadata, "tags": ["codeio"]}, parts + kept)


def _write_train(
    export: Path, folder: Path, params: Params, results: Mapping[str, Result]
) -> Iterator[Origin]:
    """Add to each exported row what its question is graded by, and give the rows' origins."""
    samples = (s for s in results["assemble"].read(Sample) if s.dataset == export.name)
    predicts = export.name != "steps" and params.assemble.format != "code_as_response"
    functions = (f for f in results["select"].read(Function) if predicts and f.split == "train")
    with (
        Lookup((q.id, _added(q)) for f in functions for q in f.questions()) as added,
        (export / _TRAIN).open("rb") as lines,
        (folder / _TRAIN).open("w", encoding="ascii", newline="\n") as file,
    ):
        for sample, line in zip(samples, lines, strict=True):  # They were written together.
            more = added.get(sample.question_id) or dict.fromkeys(_ADDED)
            file.write(json.dumps(json.loads(line) | more) + "\n")
            yield sample.origin


def _added(question: Question) -> dict[str, Any]:
    row = reward.row(question, "") | {"question_id": question.id}
    return {column: row[column] for column in _ADDED}


def _write_split(path: Path, selected: Result, params: Params, root: Path) -> Iterator[Origin]:
    """Write the questions of the split that the file is named after, and give their origins."""
    template = Template(params.prompt.template, root)
    functions = (f for f in selected.read(Function) if f.split == path.stem)
    with path.open("w", encoding="ascii", newline="\n") as file:
        for question in (question for function in functions for question in function.questions()):
            prompt = prompt_for(template, question, params.assemble)
            if chat_token([prompt, bare_answer(question)]):
                continue
            file.write(json.dumps(_row(question, prompt)) + "\n")
            yield question.function.origin


def _row(question: Question, prompt: str) -> dict[str, Any]:
    function, pair = question.function, question.pair
    return {
        "prompt": [{"role": "user", "content": prompt}],
        "completion": [{"role": "assistant", "content": bare_answer(question)}],
        "id": question.id,
        "function_id": function.id,
        "direction": question.direction,
        "reasoning_from": "none",
        "correct": True,
        "difficulty": pair.difficulty,
        **{name: getattr(function.origin, name) for name in cards.ORIGIN_COLUMNS},
        **_added(question),
    }
