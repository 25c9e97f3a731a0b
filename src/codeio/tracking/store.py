"""The project's MLflow store: where it is, and runs that are found again by their work's key."""

import functools
import json
import logging
import os
import re
import sqlite3
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from codeio.config.training import TrackingSettings
from codeio.core import environment
from codeio.core.errors import CodeIOError
from codeio.core.files import locked, replacing, write_text
from codeio.core.ids import make_id

KEY_TAG = "codeio.key"
MODEL_TAG = "codeio.model"
UI_PORT = 5000
# Without it the UI opens on traces and judges instead of runs.
_TRAINING_LAYOUT = {"mlflow.experimentKind": "custom_model_development"}
_LONGEST_VALUE = 6000  # MLflow's limit for a parameter.
_URL = re.compile(r'://(?:[^\s/"]*@)?(?P<place>[^\s?#"]*)[^\s"]*')
_PATH_COLUMNS = (
    ("experiments", "artifact_location"),
    ("runs", "artifact_uri"),
    ("logged_models", "artifact_location"),
    ("model_versions", "source"),
    ("model_versions", "storage_location"),
)


def folder(root: Path) -> Path:
    return environment.home(root) / "mlruns"


def outside_uri() -> str | None:
    """The store that the user has chosen in place of the project's own."""
    return os.environ.get("MLFLOW_TRACKING_URI") or None


def uri(root: Path) -> str:
    path = str(folder(root) / "mlflow.db").replace("%", "%25").replace("?", "%3F")
    return outside_uri() or f"sqlite:///{path}"


def client(root: Path) -> Any:
    """An `MlflowClient` on the project's store and model registry."""
    os.environ.setdefault("MLFLOW_LOGGING_LEVEL", "ERROR")
    os.environ.setdefault("MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT", "true")
    os.environ.setdefault("MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR", "false")
    from mlflow import MlflowClient

    logging.getLogger("alembic").setLevel(logging.WARNING)
    logging.getLogger("mlflow.store.db.utils").setLevel(logging.CRITICAL)  # It raises as well.
    with locked(_lock(root)), store_errors(root):
        if not exists(root):
            _create(folder(root) / "mlflow.db")
        opened = MlflowClient(uri(root), os.environ.get("MLFLOW_REGISTRY_URI") or uri(root))
        if not outside_uri():
            _follow_move(root)
    return opened


@contextmanager
def store_errors(root: Path) -> Iterator[None]:
    """Turn a failure of the store into a message that names it."""
    from mlflow.exceptions import MlflowException
    from sqlalchemy.exc import SQLAlchemyError

    try:
        yield
    except (MlflowException, SQLAlchemyError, sqlite3.Error) as error:
        message = f"The MLflow store {uri(root)} cannot be used: {error}"
        raise CodeIOError(without_secrets(message)) from None


def exists(root: Path) -> bool:
    return bool(outside_uri()) or (folder(root) / "mlflow.db").is_file()


def experiment_id(root: Path, settings: TrackingSettings) -> str:
    """The experiment's id. It is created, or brought back from the bin, if need be."""
    store = client(root)
    with locked(_lock(root)), store_errors(root):
        found = store.get_experiment_by_name(settings.experiment)
        if found is None:
            artifacts = folder(root) / "artifacts" / make_id(settings.experiment)
            location = None if outside_uri() else artifacts.as_uri()
            return str(store.create_experiment(settings.experiment, location, _TRAINING_LAYOUT))
        if found.lifecycle_stage != "active":
            store.restore_experiment(found.experiment_id)
        return str(found.experiment_id)


def find_run(root: Path, settings: TrackingSettings, key: str) -> str | None:
    """The id of the run that holds the work with this key."""
    experiment = experiment_id(root, settings)
    with store_errors(root):
        return _find(client(root), experiment, key)


def run_for(
    root: Path,
    settings: TrackingSettings,
    key: str,
    name: str,
    tags: Mapping[str, str] | None = None,
) -> str:
    """The id of the run for the work with this key, which is created if there is none."""
    store, experiment = client(root), experiment_id(root, settings)
    with locked(_lock(root)), store_errors(root):
        if found := _find(store, experiment, key):
            return found
        run = store.create_run(experiment, run_name=name, tags={**(tags or {}), KEY_TAG: key})
        return str(run.info.run_id)


def log_params(root: Path, run_id: str, values: Mapping[str, object]) -> None:
    """Log nested values under dotted names. Those that the run has already stay as they are."""
    from mlflow.entities import Param

    store = client(root)
    with store_errors(root):
        logged = store.get_run(run_id).data.params
        new = [Param(name, text) for name, text in flatten(values).items() if name not in logged]
        store.log_batch(run_id, params=new)


def log_metrics(root: Path, run_id: str, values: Mapping[str, float], step: int = 0) -> None:
    """Log metrics with the run's starting time, so that MLflow ignores a repeated point."""
    from mlflow.entities import Metric

    store = client(root)
    with store_errors(root):
        time = store.get_run(run_id).info.start_time
        store.log_batch(run_id, [Metric(name, value, time, step) for name, value in values.items()])


def log_input(root: Path, run_id: str, name: str, digest: str, stage: str, context: str) -> None:
    """Name a stage's result as a data set that the run read."""
    from mlflow.entities import Dataset, DatasetInput, InputTag

    data = Dataset(name, digest, "local", json.dumps({"uri": f"data/{stage}"}))
    given = DatasetInput(data, [InputTag("mlflow.data.context", context)])
    with store_errors(root):
        client(root).log_inputs(run_id, [given])


def log_table(
    root: Path, run_id: str, name: str, columns: Sequence[str], rows: Sequence[Sequence[object]]
) -> None:
    """Log a table that the UI can show. MLflow's own `log_table` would add its rows twice."""
    store, tag = client(root), "mlflow.loggedArtifacts"
    entry = {"path": f"tables/{safe_name(name)}.json", "type": "table"}
    with store_errors(root):
        store.log_dict(run_id, {"columns": columns, "data": rows}, entry["path"])
        if entry not in (known := json.loads(store.get_run(run_id).data.tags.get(tag, "[]"))):
            store.set_tag(run_id, tag, json.dumps([*known, entry]))


def flatten(values: Mapping[str, object], prefix: str = "") -> dict[str, str]:
    flat: dict[str, str] = {}
    for name, value in values.items():
        if isinstance(value, Mapping):
            flat |= flatten(value, f"{prefix}{name}.")
        else:
            text = value if isinstance(value, str) else json.dumps(value)
            flat[safe_name(f"{prefix}{name}")] = without_secrets(text)[:_LONGEST_VALUE]
    return flat


def safe_name(name: str) -> str:
    """A name that MLflow accepts for a parameter or a metric."""
    return re.sub(r"[^\w.-]+", "_", name)[:250]


def without_secrets(text: str) -> str:
    """The text, less the user, password and query of each URL in it."""
    return _URL.sub(r"://\g<place>", text)


def port_file(root: Path) -> Path:
    """Holds the port that `codeio ui` is serving this store on."""
    return folder(root) / "ui-port"


def is_served(root: Path) -> bool:
    return uri(root).startswith(("http://", "https://"))


def ui_address(root: Path) -> str:
    if is_served(root):
        return without_secrets(uri(root)).rstrip("/")
    port = port_file(root).read_text() if port_file(root).exists() else UI_PORT
    return f"http://127.0.0.1:{port}"


def link(root: Path, settings: TrackingSettings, *run_ids: str) -> str:
    """Where the UI shows the experiment, one run, or several runs side by side."""
    address, experiment = ui_address(root), experiment_id(root, settings)
    if len(run_ids) > 1:
        runs = ",".join(f"%22{run_id}%22" for run_id in run_ids)
        return f"{address}/#/compare-runs?runs=%5B{runs}%5D&experiments=%5B%22{experiment}%22%5D"
    return "/".join([address, "#", "experiments", experiment, "runs", *run_ids])


def _find(store: Any, experiment: str, key: str) -> str | None:
    runs = store.search_runs([experiment], f"tags.`{KEY_TAG}` = '{key}'", max_results=1)
    return str(runs[0].info.run_id) if runs else None


def _lock(root: Path) -> Path:
    """Name the lock that keeps two processes from creating MLflow's tables or a run at once."""
    return folder(root) / "lock"


def _create(path: Path) -> None:
    """Write an empty store, whole or not at all."""
    with replacing(path) as partial, closing(sqlite3.connect(partial)) as database:
        _empty_store().backup(database)


@functools.cache
def _empty_store() -> sqlite3.Connection:
    """Have MLflow make its tables in memory. On a disk, each of hundreds of steps waits for it."""
    from mlflow import MlflowClient

    name = "file:codeio-empty-store?mode=memory&cache=shared"
    database = sqlite3.connect(name, uri=True, check_same_thread=False)
    MlflowClient(f"sqlite:///{name}&uri=true", f"sqlite:///{name}&uri=true")
    return database


def _follow_move(root: Path) -> None:
    """Rewrite the store's absolute paths after the project has been moved.

    MLflow's interface cannot change where a run, an experiment or a model version keeps its files.
    """
    marker, home = folder(root) / "home", environment.home(root)
    before = Path(marker.read_text(encoding="utf-8")) if marker.exists() else None
    if before == home:
        return
    if before is not None:
        with closing(sqlite3.connect(folder(root) / "mlflow.db", timeout=60)) as database, database:
            for old, new in ((before.as_uri(), home.as_uri()), (str(before), str(home))):
                for table, column in _PATH_COLUMNS:
                    database.execute(
                        f"UPDATE {table} SET {column} = :new || substr({column}, length(:old) + 1) "
                        f"WHERE substr({column}, 1, length(:old)) = :old",
                        {"old": f"{old}/", "new": f"{new}/"},
                    )
    write_text(marker, str(home))
