"""The questions as a `datasets.Dataset`, for trl and for verl."""

import hashlib
import itertools
import json
import os
from collections.abc import Mapping
from typing import Any, Literal

from codeio.config.load import checked
from codeio.core.errors import CodeIOError
from codeio.core.records import Split
from codeio.environments.rows import COLUMNS, Choice, Row
from codeio.environments.stored import stored_rows


def reward_dataset(
    source: str | os.PathLike[str] = ".",
    *,
    format: Literal["trl", "verl"] = "trl",
    split: Split = "train",
    sandbox: Mapping[str, Any] | None = None,
    trusted: bool = False,
) -> Any:
    """Make a `datasets.Dataset` of questions that need their code, with what the reward reads.

        reward_dataset("pairs.jsonl", split="validation")

    `source` is a project that has run `select`, a folder from `codeio publish`, or a file of
    functions such as `codeio pairs` writes. Tricks are tried by running the code, for which
    `sandbox` and `trusted` are as in `execution_reward`.
    """
    if format not in ("trl", "verl"):
        raise CodeIOError(f"format must be trl or verl, not {format!r}.")
    given = {"split": split, "sandbox": sandbox, "trusted": trusted}
    rows = stored_rows(source, checked(Choice, given, "reward_dataset"))
    try:
        import datasets
        import pyarrow as pa
    except ModuleNotFoundError as error:
        raise CodeIOError("reward_dataset needs `pip install datasets`.") from error
    if format == "verl":
        rows = map(_for_verl, itertools.count(), rows)
    tables, digest = [], hashlib.sha256()
    while chunk := list(itertools.islice(rows, 1024)):
        tables.append(pa.Table.from_pylist(chunk, _schema(format)))
        digest.update(json.dumps(chunk).encode())
    # Left to itself, `datasets` would pickle the whole table to name it.
    return datasets.Dataset(pa.concat_tables(tables), fingerprint=digest.hexdigest()[:16])


def _schema(format: str) -> Any:
    """State the types, since the first rows may hold nothing but nulls in a column."""
    import pyarrow as pa

    prompt = "prompt", pa.list_(pa.struct([("role", "string"), ("content", "string")]))
    if format == "trl":
        return pa.schema([prompt, *COLUMNS.items()])
    truth = "reward_model", pa.struct([("style", "string"), ("ground_truth", "string")])
    extra = "extra_info", pa.struct([("index", "int64"), *COLUMNS.items()])
    return pa.schema([("data_source", "string"), prompt, ("ability", "string"), truth, extra])


def _for_verl(index: int, row: Row) -> Row:
    return {
        "data_source": "codeio",
        "prompt": row.pop("prompt"),
        "ability": "code",
        "reward_model": {"style": "rule", "ground_truth": row["output"]},
        "extra_info": {"index": index, **row},
    }
