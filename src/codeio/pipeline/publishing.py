"""Linking results from `work/` into DVC's outputs, which DVC may then delete freely."""

from collections.abc import Iterable
from pathlib import Path

from codeio.files import link_or_copy, replacing_folder, write_text
from codeio.results import MANIFEST, METRICS_FILE, Result


def link_files(source: Path, names: Iterable[str], target: Path) -> None:
    for name in names:
        (target / name).parent.mkdir(parents=True, exist_ok=True)
        link_or_copy(source / name, target / name)


def mirror(result: Result, target: Path) -> None:
    present = Result.open(target)
    alike = present and (present.key, present.files) == (result.key, result.files)
    if present and alike and not present.damaged():
        return
    with replacing_folder(target) as partial:
        link_files(result.folder, [*result.files, MANIFEST], partial)


def publish(result: Result, target: Path) -> None:
    mirror(result, target)
    if METRICS_FILE in result.files:
        # Beside the outputs' folder, where git can keep it and `dvc metrics diff` finds it.
        metrics = (result.folder / METRICS_FILE).read_text(encoding="utf-8")
        write_text(target.parent.parent / METRICS_FILE, metrics)
