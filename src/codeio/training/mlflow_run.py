"""A training's MLflow run, and the loss as it comes in: shown as progress, and copied there."""

import json
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from codeio import tracking
from codeio.config.training import TrackingSettings
from codeio.core.console import Progress, note
from codeio.core.errors import CodeIOError
from codeio.core.results import Provenance, Result
from codeio.tracking import provenance
from codeio.training.plan import Assignment, Workspace, dataset_name

_VALIDATION = "validation_loss"
_POLL_SECONDS = 1.0

Rows = Sequence[Mapping[str, Any]]


@contextmanager
def tracked(
    settings: TrackingSettings, work: Assignment, key: str, made: Provenance, counts: dict[str, Any]
) -> Iterator[None]:
    """Log the training that the block does, with a status that says how it ended."""
    store = tracking.client(work.root)  # Before any import of MLflow, which it quietens.
    from mlflow.system_metrics.system_metrics_monitor import SystemMetricsMonitor

    root, plan, steps = work.root, work.plan, sum(phase.steps for phase in work.plan.phases)
    about = {"model": work.settings.model, "dataset": dataset_name(work.settings)}
    about["data_version"] = made.inputs["assemble"]
    counts["train"] = {"samples": plan.available, "dropped": plan.dropped}
    run_id = _run(root, settings, key, made, about, steps, counts)
    with tracking.store_errors(root):
        store.update_run(run_id, status="RUNNING")
        machine = SystemMetricsMonitor(run_id, resume_logging=True, tracking_uri=tracking.uri(root))
    machine.start()
    try:
        with Curve(root, run_id, work.workspace).following(steps):
            yield
    except BaseException as error:
        with suppress(CodeIOError), tracking.store_errors(root):
            store.set_terminated(run_id, "FAILED" if isinstance(error, Exception) else "KILLED")
        raise
    finally:
        machine.finish()
    with tracking.store_errors(root):
        store.set_terminated(run_id, "FINISHED")


def log_finished(
    root: Path, settings: TrackingSettings, trained: Result, counts: dict[str, Any]
) -> str:
    """Give a finished training's run, which is made from its result if this store lacks it."""
    store, run_id = tracking.client(root), tracking.find_run(root, settings, trained.key)
    with tracking.store_errors(root):
        if run_id and store.get_run(run_id).info.status == "FINISHED":
            return run_id
        about = json.loads((trained.folder / "training.json").read_bytes())
        steps = about["checkpoints"][-1]["step"]
        run_id = _run(root, settings, trained.key, trained.provenance, about, steps, counts)
        Curve(root, run_id, Workspace(trained.folder)).send(
            about["loss"], about.get(_VALIDATION, [])
        )
        store.set_terminated(run_id)
    return run_id


def _run(
    root: Path,
    settings: TrackingSettings,
    key: str,
    made: Provenance,
    about: Mapping[str, str],
    steps: int,
    counts: Mapping[str, Any],
) -> str:
    version, dataset = about["data_version"], about["dataset"]
    method = made.settings.get("train", {}).get("further", {}).get("method")
    words = ("train", dataset, method, f"{steps}-steps", Path(about["model"]).name, key[:6])
    tags = provenance.tags(made) | {"codeio.stage": "train", "codeio.data_version": version}
    run_id = tracking.run_for(root, settings, key, "-".join(filter(None, words)), tags)
    tracking.log_params(root, run_id, made.settings | {"data_version": version})
    tracking.log_input(root, run_id, dataset, version, "assemble", "training")
    metrics = {name: float(text) for name, text in tracking.flatten(counts, "counts.").items()}
    tracking.log_metrics(root, run_id, metrics)
    return run_id


class Curve:
    def __init__(self, root: Path, run_id: str, workspace: Workspace) -> None:
        self._root, self._run_id, self._workspace = root, run_id, workspace
        self._store = tracking.client(root)
        with tracking.store_errors(root):
            self._logged = {
                (name, point.step)
                for name in self._store.get_run(run_id).data.metrics
                if not name.startswith(("counts.", "system/"))
                for point in self._store.get_metric_history(run_id, name)
            }
        self._warned = False

    @contextmanager
    def following(self, steps: int) -> Iterator[None]:
        """Follow the history while the block runs, and then send what is left of it."""
        done = threading.Event()
        # In a thread, since a signal that lands inside a write leaves the database locked.
        thread = threading.Thread(target=self._follow, args=(steps, done), daemon=True)
        thread.start()
        try:
            yield
        finally:
            done.set()
            thread.join()
        self._send()

    def _follow(self, steps: int, done: threading.Event) -> None:
        last = self._workspace.latest_step()
        with Progress("train", steps, "steps") as progress:
            while not done.wait(_POLL_SECONDS):
                latest = self._workspace.latest_step()
                if latest is None or latest == last:
                    continue
                last, status = latest, f"loss {latest['loss']:.3f}"
                if "reward" in latest:
                    status = f"reward {latest['reward']:.2f}, {latest['flat_groups']:.0%} flat"
                    status += f", level {latest['level']:.1f}"
                progress.advance(latest["step"] - progress.done, status)
                self._try_to_send()

    def _try_to_send(self) -> None:
        try:
            self._send()
        except CodeIOError as error:
            if not self._warned:
                note(f"train: {error}\nTraining goes on, and its steps are sent later.")
            self._warned = True

    def _send(self) -> None:
        self.send(self._workspace.steps(), self._workspace.validation_losses())

    def send(self, steps: Rows, validations: Rows) -> None:
        from mlflow.entities import Metric

        points = {(n, row["step"]): row[n] for row in steps for n in row.keys() - {"step", "phase"}}
        points |= {(_VALIDATION, r["step"]): r["loss"] for r in validations}
        new = [key for key in points if key not in self._logged]
        now = int(time.time() * 1000)
        metrics = [Metric(name, points[name, step], now, step) for name, step in new]
        with tracking.store_errors(self._root):
            self._store.log_batch(self._run_id, metrics=metrics)
        self._logged.update(new)
