"""Finds out what a source's location is, and which files it has."""

import importlib.metadata
import importlib.util
import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

import pathspec

from codeio import environment, textfiles
from codeio.config.sources import Source
from codeio.errors import CodeIOError, Unusable
from codeio.sources import folders, formats, licences, remote
from codeio.sources.folders import Listing

_GIT_URL = re.compile(r"(?:git\+)?(?:https?|ssh|git|file)://|[\w.-]+@[\w.-]+:")
_PACKAGE = re.compile(r"([A-Za-z_][\w.-]*)(?:==(\S+))?")


@dataclass(frozen=True)
class Place:
    name: str  # What origins call it; the same on another machine.
    listing: Listing
    licence: str = ""
    is_file: bool = False
    fetch: Callable[[str], object] = lambda path: None  # Makes a listed file present.


def kind_of(source: Source, root: Path) -> str:
    if source.kind:
        return source.kind
    if remote.HUB_URL.match(source.location):
        return "hub"
    if _GIT_URL.match(source.location):
        return "git"
    if (path := local_path(source, root)).exists():
        is_bare = (path / "HEAD").is_file() and (path / "objects").is_dir()
        return "git" if source.revision or is_bare else "path"
    is_name = _PACKAGE.fullmatch(source.location) and not formats.by_name(Path(source.location))
    return "package" if is_name else "path"


def local_path(source: Source, root: Path) -> Path:
    return root / Path(source.location).expanduser()


def matcher(source: Source, patterns: tuple[str, ...]) -> Callable[[str], bool]:
    try:
        return pathspec.GitIgnoreSpec.from_lines(patterns).match_file
    except ValueError as error:
        raise CodeIOError(f"{source.location}: {error}") from error


def cache(root: Path) -> Path:
    return environment.home(root) / "work" / "sources"


def locate(source: Source, root: Path) -> Place:
    kind = kind_of(source, root)
    if kind == "git":
        name, folder = remote.checkout(source, root, cache(root))
        place = Place(name, Listing(folder, folders.walk(folder)))
    elif kind == "hub":
        found = remote.HubDataset(source, cache(root))
        listing = Listing(found.folder, found.paths)
        place = Place(found.name, listing, found.licence, fetch=found.fetch)
    elif source.revision:
        raise CodeIOError(f"{source.location}: only git and hub sources have a `revision`.")
    else:
        place = _package(source.location) if kind == "package" else _path(source, root)
    is_excluded = matcher(source, source.exclude)
    for paths in (place.listing.neighbours, [] if place.is_file else place.listing.paths):
        paths[:] = [path for path in paths if not is_excluded(path)]
    return place


def chosen(source: Source, place: Place) -> tuple[list[str], list[str]]:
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
    is_included = matcher(source, source.include or ("*",))
    code, tables = (
        list(filter(is_included, place.listing.of(forms)))
        for forms in (formats.CODE, formats.TABLES)
    )
    # A data set's scripts only load it, and a project's tables are only its data.
    is_data_set = place.name.startswith("hf://") or source.column is not None
    return ([], tables) if tables and (is_data_set or not code) else (code, [])


def _path(source: Source, root: Path) -> Place:
    path = local_path(source, root)
    if not path.exists():
        raise CodeIOError(f"{source.location}: there is no such file or folder.")
    given = Path(source.location).expanduser()
    name = given.name if given.is_absolute() else given.as_posix()
    if not path.is_dir() and not path.is_file():
        raise CodeIOError(f"{source.location} is not a regular file; save it to one first.")
    return _at(path, name)


def _at(path: Path, name: str, licence: str = "") -> Place:
    return Place(name, folders.list_path(path), licence, is_file=not path.is_dir())


def _package(location: str) -> Place:
    """By its import name or its distribution's. Nothing of it is imported."""
    match = _PACKAGE.fullmatch(location)
    name, version = match.groups() if match else ("?", None)
    distribution = _distribution(name)
    path = _module_path(name.replace("-", "_"))
    if path is None and distribution:
        files = (PurePosixPath(file) for file in distribution.files or [])
        tops = sorted({f.parts[0].removesuffix(".py") for f in files if f.suffix == ".py"})
        path = next(filter(None, (_module_path(top) for top in tops if top[0].isalpha())), None)
    if path is None:
        raise CodeIOError(f"{location}: there is no such file, folder or installed Python package.")
    if distribution is None:
        owners = importlib.metadata.packages_distributions().get(name.partition(".")[0], [])
        distribution = _distribution(owners[0]) if owners else None
    installed = distribution.version if distribution else None
    if version and version != installed:
        raise CodeIOError(f"{location}: the installed version is {installed or 'unknown'}.")
    if distribution is None:
        return _at(path, name)
    return _at(path, f"{name}=={installed}", licences.of_distribution(distribution))


def _distribution(name: str) -> importlib.metadata.Distribution | None:
    return next(iter(importlib.metadata.distributions(name=name)), None)


def _module_path(name: str) -> Path | None:
    top, *rest = name.split(".")
    try:
        spec = importlib.util.find_spec(top)  # A dotted name would import its parents.
    except (ImportError, ValueError):
        return None
    if spec is None:
        return None
    path = Path(next(iter(spec.submodule_search_locations or []), spec.origin or ""), *rest)
    for candidate in (path, path.with_name(f"{path.name}.py")):
        if candidate.is_absolute() and (candidate.is_dir() or candidate.match("*.py")):
            return candidate if candidate.exists() else None
    return None
