"""What stands for a source's content in the key of `ingest`."""

import contextlib
import json
import os
from pathlib import Path

from codeio.config.sources import Source
from codeio.files import write_json
from codeio.ids import file_digest, make_id
from codeio.sources import formats, locations, remote

_HASHED_EACH_TIME = 2**24  # Bytes. The digest of a larger source is kept until a file changes.


def fingerprint(source: Source, root: Path) -> object:
    """It never uses the network."""
    kind = locations.kind_of(source, root)
    if kind in ("git", "hub"):
        return remote.git_revision(source, root) if kind == "git" else source.revision
    place = locations.locate(source, root)
    listing = place.listing
    code, tables = locations.chosen(source, place)
    lenders = [*listing.of(formats.CODE), *listing.neighbours, *listing.licence_files()]
    read = sorted({*code, *lenders}) if code else tables
    present = [path for path in read if (listing.folder / path).is_file()]
    names = [*read, *(place.listing.data_files() if code else [])]
    return [place.name, place.licence, make_id(names), _digest(listing.folder, present, root)]


def _digest(folder: Path, paths: list[str], root: Path) -> str:
    stats = [
        (s.st_size, s.st_mtime_ns, s.st_ctime_ns) for s in (os.stat(folder / p) for p in paths)
    ]
    stamp = make_id(paths, stats)
    memo = locations.cache(root) / f"{make_id(str(folder), paths[:1])}.json"
    is_large = sum(stat[0] for stat in stats) > _HASHED_EACH_TIME
    if is_large:
        with contextlib.suppress(OSError, ValueError, KeyError):
            return str(json.loads(memo.read_bytes())[stamp])
    readable = (path for path in paths if os.access(folder / path, os.R_OK))
    digest = make_id([(path, file_digest(folder / path)) for path in readable])
    if is_large:
        write_json(memo, {stamp: digest})
    return digest
