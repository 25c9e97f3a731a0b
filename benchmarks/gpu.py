"""Checks training and evaluation on a GPU, with random weights and no network."""

import argparse
import os
import shutil
import sys
import tempfile
import time
import traceback
from importlib.metadata import version
from pathlib import Path

import torch
import transformers
from gpu_checks import CHECKS, Trial
from gpu_models import SIZES, projected

from codeio.core.console import duration, note, table
from codeio.core.environment import stop_calls_home

# Dense bf16 TFLOP/s, by the first of these that is in the card's name.
PEAKS = {"H100 PCIe": 756, "H100 NVL": 835, "H200 NVL": 835, "H100": 989, "H200": 989, "A100": 312}


def shapes_and_checks(folder: Path) -> dict[str, list[str]]:
    """Give every check to a small shape, and the first to each larger one that fits."""
    if not torch.cuda.is_available():
        return {"tiny": CHECKS}
    room = 0.8 * torch.cuda.mem_get_info()[0]
    larger = (n for n in ("1.5b", "7b") if projected(SIZES[n], folder, SIZES[n].settings()) < room)
    return {"0.5b": CHECKS} | dict.fromkeys(larger, CHECKS[:1])


def attempt(trial: Trial, check: str) -> tuple[str, ...]:
    started = time.monotonic()
    try:
        holds, found = getattr(trial, check)()
    except Exception as error:  # One check's crash must not hide the others.
        traceback.print_exc()
        holds, found = False, f"{type(error).__name__}: {error}".partition("\n")[0]
    row = (trial.shape, check, "ok" if holds else "FAIL", found)
    note(f"{' | '.join(row)} ({duration(time.monotonic() - started)})")
    return row


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--shape", choices=SIZES, help="this shape alone")
    parser.add_argument("--checks", choices=CHECKS, nargs="+", default=CHECKS, help="with --shape")
    parser.add_argument("--peak", type=float, help="the card's dense bf16 TFLOP/s")
    given = parser.parse_args()
    stop_calls_home()
    # CUDA has not started yet. With several GPUs, the trainer would spread each batch over them.
    os.environ["CUDA_VISIBLE_DEVICES"] = os.environ.get("CUDA_VISIBLE_DEVICES", "0").split(",")[0]
    transformers.logging.disable_progress_bar()
    device = torch.cuda.get_device_name() if torch.cuda.is_available() else "the CPU"
    peak = given.peak or next((PEAKS[name] for name in PEAKS if name in device), None)
    started, rows, figures = time.monotonic(), [], []
    with tempfile.TemporaryDirectory(prefix="codeio-gpu-") as name:
        wanted = {given.shape: given.checks} if given.shape else shapes_and_checks(Path(name))
        for shape, checks in wanted.items():
            trial = Trial(shape, Path(name, shape), peak)
            rows += [attempt(trial, check) for check in checks]
            figures += trial.figures
            shutil.rmtree(trial.folder)
    print(table(("Shape", "Check", "", "Found"), rows, left=4), end="\n\n")
    columns = ("Tokens a second", "Of the card's peak", "Peak memory, GB", "Projected, GB")
    print(table(("Shape", "Run", *columns), figures, left=2), end="\n\n")
    libraries = ", ".join(f"{n} {version(n)}" for n in ("torch", "transformers", "trl", "peft"))
    print(f"On {device}, in {duration(time.monotonic() - started)}, with {libraries}.")
    return int(any(verdict != "ok" for _, _, verdict, _ in rows))


if __name__ == "__main__":
    sys.exit(main())
