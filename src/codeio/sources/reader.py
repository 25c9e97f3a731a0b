"""From a source's settings to its files, and the fingerprint that stands for them."""

import contextlib
import json
import os
from collections import Counter
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

from codeio import environment, textfiles
from codeio.config.sources import IngestSettings, Source
from codeio.errors import CodeIOError
from codeio.files import write_json
from codeio.ids import file_digest, make_id
from codeio.records import Drop, File, Origin
from codeio.sources import folders, formats, locations, remote, rows
from codeio.sources.entries import Entry, Unusable
from codeio.sources.locations import Place

_HASHED_EACH_TIME = 2**24  # Bytes. The digest of a larger source is kept until a file changes.


def _cache(root: Path) -> Path:
    return environment.home(root) / "work" / "sources"


def read_sources(settings: IngestSettings, root: Path) -> Iterator[File | Drop]:
    """A file's id is made of its clean text alone, so a second route to it adds nothing."""
    seen: set[str] = set()
    for source in settings.sources:
        for record in _read_source(source, root, settings.max_file_bytes):
            if isinstance(record, File) and record.id in seen:
                yield _drop(record.origin, Unusable("duplicate", f"of file {record.id}"))
            else:
                seen.add(record.id)
                yield record


def _drop(origin: Origin, error: Unusable) -> Drop:
    name = make_id(origin.source, origin.path)
    where = origin.path if origin.source in origin.path else f"{origin.source}: {origin.path}"
    return Drop(name, name, "file", where, error.reason, error.detail)


def _read_source(source: Source, root: Path, max_bytes: int) -> Iterator[File | Drop]:
    place = locations.locate(source, root, _cache(root))
    kept, reasons, first = 0, Counter[str](), ""
    for path, code in _entries(source, place, max_bytes):
        if isinstance(code, Unusable):
            reasons[code.reason] += 1
            first = first or ": ".join(filter(None, [path, code.reason, code.detail]))
            yield _drop(Origin(place.name, path), code)
            continue
        stated = (place.licence, code.licence) if code.licence[:4] == "see " else (code.licence,)
        licence = next(filter(None, [source.licence, *stated, place.licence]), "")
        origin = Origin(place.name, path, licence, source.trusted)
        name = make_id(code.kind, code.text)
        yield File(name, origin, code.kind, code.text, code.module, code.imports, code.users)
        kept += 1
        if kept == source.cap:
            return
    if not kept:
        raise CodeIOError(f"{source.location} gave no code. {_why(source, reasons, first)}")


def _why(source: Source, reasons: Counter[str], first: str) -> str:
    if reasons.total() > 1:
        counts = ", ".join(f"{reason} ({count:,})" for reason, count in reasons.most_common())
        return f"Dropped: {counts}. The first: {first}"
    if first:
        return first
    if source.include or source.exclude:
        return "Nothing in it passes `include` and `exclude`."
    return "It holds no Python file, notebook or row."


def _chosen(source: Source, place: Place) -> tuple[list[str], list[str]]:
    """The code files and the tables that the source takes in."""
    if place.is_file:
        path = place.listing.folder / place.listing.paths[0]
        try:
            is_code = formats.detect(path) in formats.CODE
        except textfiles.READ_ERRORS as error:
            raise CodeIOError(f"{source.location}: {formats.unreadable(error).detail}") from error
        except Unusable as error:
            raise CodeIOError(f"{source.location} is {error.reason}: {error.detail}.") from error
        return ([path.name], []) if is_code else ([], [path.name])
    is_included = locations.matcher(source, source.include or ("*",))
    code, tables = (
        list(filter(is_included, place.listing.of(forms)))
        for forms in (formats.CODE, formats.TABLES)
    )
    # A data set's scripts only load it, and a project's tables are only its data.
    is_data_set = place.name.startswith("hf://") or source.column is not None
    return ([], tables) if tables and (is_data_set or not code) else (code, [])


def _entries(source: Source, place: Place, max_bytes: int) -> Iterator[Entry]:
    code, tables = _chosen(source, place)
    if code:
        for path in place.listing.of(formats.CODE):
            place.fetch(path)
        if not place.is_file:
            yield from _tables_left_out(source, place)
        yield from folders.read(place.listing, code, source.cap, max_bytes)
    is_included = locations.matcher(source, (place.is_file and source.include) or ("*",))
    is_excluded = locations.matcher(source, source.exclude)
    for path in tables:
        place.fetch(path)
        try:
            if not (file := place.listing.folder / path).is_file():
                raise Unusable("unreadable", "not a regular file")
            yield from rows.read(
                file,
                path,
                source.column,
                max_bytes,
                lambda inner: is_included(inner) and not is_excluded(inner),
            )
        except textfiles.READ_ERRORS as error:
            yield path, formats.unreadable(error)
        except Unusable as error:
            yield path, error


def _tables_left_out(source: Source, place: Place) -> Iterator[Entry]:
    for path in filter(locations.matcher(source, source.include or ("*",)), _data_files(place)):
        yield path, Unusable("a table among code", "to read its rows, name it as a source")


def _data_files(place: Place) -> list[str]:
    tables = place.listing.of(formats.TABLES)
    return [path for path in tables if {".jsonl", ".parquet"} & {*PurePosixPath(path).suffixes}]


def fingerprint(source: Source, root: Path) -> object:
    """Stands for the source's content. It never uses the network."""
    kind = locations.kind_of(source, root)
    if kind in ("git", "hub"):
        return remote.git_revision(source, root) if kind == "git" else source.revision
    place = locations.locate(source, root, _cache(root))
    listing = place.listing
    code, tables = _chosen(source, place)
    lenders = [*listing.of(formats.CODE), *listing.neighbours, *listing.licence_files()]
    read = sorted({*code, *lenders}) if code else tables
    present = [path for path in read if (listing.folder / path).is_file()]
    names = [*read, *(_data_files(place) if code else [])]
    return [place.name, place.licence, make_id(names), _digest(listing.folder, present, root)]


def _digest(folder: Path, paths: list[str], root: Path) -> str:
    stats = [
        (s.st_size, s.st_mtime_ns, s.st_ctime_ns) for s in (os.stat(folder / p) for p in paths)
    ]
    stamp = make_id(paths, stats)
    memo = _cache(root) / f"{make_id(str(folder), paths[:1])}.json"
    is_large = sum(stat[0] for stat in stats) > _HASHED_EACH_TIME
    if is_large:
        with contextlib.suppress(OSError, ValueError, KeyError):
            return str(json.loads(memo.read_bytes())[stamp])
    readable = (path for path in paths if os.access(folder / path, os.R_OK))
    digest = make_id([(path, file_digest(folder / path)) for path in readable])
    if is_large:
        write_json(memo, {stamp: digest})
    return digest
