"""Records in Parquet files, with a schema taken from their class and a format version.

pyarrow is imported late, since the light install has none.
"""

import dataclasses
import functools
import types
import typing
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Literal, TypeVar

from codeio.core.errors import CodeIOError
from codeio.core.files import replacing

FORMAT_VERSION = 1
_VERSION_KEY = b"codeio.format"
_ROWS_PER_GROUP = 256
_SCALARS = {str: "string", int: "int64", float: "float64", bool: "bool"}

R = TypeVar("R")
_fields: Callable[[Any], dict[str, Any]] = functools.cache(typing.get_type_hints)


def _arrow_type(hint: Any) -> Any:
    import pyarrow as pa

    origin, arguments = typing.get_origin(hint), typing.get_args(hint)
    if origin is Literal:
        return pa.string()
    if origin in (typing.Union, types.UnionType):
        return _arrow_type(arguments[0])
    if origin is tuple:
        return pa.list_(_arrow_type(arguments[0]))
    if isinstance(hint, type) and dataclasses.is_dataclass(hint):
        return pa.struct([(name, _arrow_type(field)) for name, field in _fields(hint).items()])
    return pa.type_for_alias(_SCALARS[hint])


def schema(kind: type) -> Any:
    import pyarrow as pa

    return pa.schema(_arrow_type(kind), metadata={_VERSION_KEY: str(FORMAT_VERSION)})


def misfits(stored: Any, kind: Any) -> list[str]:
    """Name the columns that differ from the class. A file may be older than a field's default."""
    found, hints = {field.name: field.type for field in stored}, _fields(kind)
    required = (f.name for f in dataclasses.fields(kind) if f.default is dataclasses.MISSING)
    wrong = [name for name in found if name not in hints or not _fits(found[name], hints[name])]
    return wrong + [name for name in required if name not in found]


def _fits(stored: Any, hint: Any) -> bool:
    import pyarrow as pa

    if typing.get_origin(hint) is tuple and pa.types.is_list(stored):
        return _fits(stored.value_type, typing.get_args(hint)[0])
    if dataclasses.is_dataclass(hint) and pa.types.is_struct(stored):
        return not misfits(stored, hint)
    return bool(stored == _arrow_type(hint))


def to_row(value: Any) -> Any:
    if isinstance(value, str):
        # UTF-8 cannot hold a lone surrogate, so it is kept as its escape.
        return value if value.isascii() else value.encode(errors="backslashreplace").decode()
    if isinstance(value, tuple):
        return [to_row(item) for item in value]
    if dataclasses.is_dataclass(value):
        return {name: to_row(getattr(value, name)) for name in value.__dataclass_fields__}
    return value


@functools.cache
def _builder(hint: Any) -> Callable[[Any], Any]:
    if typing.get_origin(hint) is tuple:
        build = _builder(typing.get_args(hint)[0])
        return lambda items: tuple(map(build, items))
    if isinstance(hint, type) and dataclasses.is_dataclass(hint):
        builders = {name: _builder(field) for name, field in _fields(hint).items()}
        return lambda row: hint(**{name: builders[name](value) for name, value in row.items()})
    return lambda value: value


def from_row(row: Any, kind: type[R]) -> R:
    return typing.cast(R, _builder(typing.cast(Any, kind))(row))


@contextmanager
def writing(path: Path, kind: type[R]) -> Iterator[Callable[[R], None]]:
    """Give a function that adds a record. The file appears when the block ends well."""
    import pyarrow as pa
    import pyarrow.parquet as pq

    rows: list[Any] = []
    with (
        replacing(path) as partial,
        pq.ParquetWriter(partial, schema(kind), compression="zstd") as writer,
    ):

        def flush() -> None:
            if rows:
                writer.write_table(pa.Table.from_pylist(rows, writer.schema))
                rows.clear()

        def add(record: R) -> None:
            rows.append(to_row(record))
            if len(rows) >= _ROWS_PER_GROUP:
                flush()

        yield add
        flush()


@contextmanager
def _opened(path: Path) -> Iterator[Any]:
    import pyarrow as pa
    import pyarrow.parquet as pq

    try:
        with pq.ParquetFile(path) as file:
            version = int((file.schema_arrow.metadata or {}).get(_VERSION_KEY, FORMAT_VERSION))
            if version > FORMAT_VERSION:
                raise CodeIOError(f"{path} is in format {version}, which needs a newer codeio.")
            yield file
    except (pa.ArrowException, OSError) as error:
        raise CodeIOError(f"{path} cannot be read: {error}") from error


def read(path: Path, kind: type[R]) -> Iterator[R]:
    build = _builder(typing.cast(Any, kind))
    with _opened(path) as file:
        for group in range(file.num_row_groups):
            yield from map(build, file.read_row_group(group, use_threads=False).to_pylist())


def find(path: Path, kind: type[R], id_: str) -> R | None:
    """The record with this id. Only the ids are read from a file that lacks it."""
    with _opened(path) as file:
        if id_ not in file.read(["id"])["id"].to_pylist():
            return None
    return next(record for record in read(path, kind) if typing.cast(Any, record).id == id_)
