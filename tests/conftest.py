import gc
import json
import os
import shutil
import signal
import sys
import threading
from http.server import ThreadingHTTPServer
from pathlib import Path

import pytest
from corpus import write_project
from support import codeio, succeed
from tiny_model import make_tiny_model

from codeio.config.sources import IngestSettings
from codeio.core.environment import collect_garbage_less
from codeio.core.records import Drop, File
from codeio.models.backends.http import connection
from codeio.pairs.sources.reader import read_sources
from codeio.training.plan import Assignment
from codeio.training.processes import launch, worker

# A run that is started in the background ignores Ctrl-C, and so would the commands under test.
signal.signal(signal.SIGINT, signal.default_int_handler)
collect_garbage_less()

# These start first, so that neither worker is left alone with one at the end.
LONGEST = (
    "flow_run",
    "training/methods/test_further.py",
    "release/test_release.py",
    "training/processes/test_processes.py",
    "training/test_phases.py",
    "evaluation/test_stage.py",
    "training/test_stage.py",
    "pipeline/test_paper.py",
    "pipeline/test_journals.py",
    "training/test_gpu_benchmark.py",
    "rewards/test_reward.py",
    "commands/test_publish.py",
)


def pytest_collection_modifyitems(items):
    """One worker takes all of a file, or all that shares `flow_run`, which is then made once."""

    def group(item):
        file = item.nodeid.partition("::")[0].removeprefix("tests/")
        return "flow_run" if "flow_run" in item.fixturenames else file

    for item in items:
        item.add_marker(pytest.mark.xdist_group(group(item)))
    items.sort(key=lambda item: (*LONGEST, group(item)).index(group(item)))


@pytest.fixture(scope="module", autouse=True)
def short_collections():
    """Keep the libraries that are loaded by now out of each collection that training asks for."""
    gc.collect()
    gc.freeze()


@pytest.fixture(scope="session", autouse=True)
def private_settings(tmp_path_factory):
    """No test reads or writes the user's own Prefect, DVC, MLflow or git set-up."""
    home = tmp_path_factory.mktemp("settings")
    with pytest.MonkeyPatch.context() as patch:
        for name in ("CODEIO_HOME", "MLFLOW_TRACKING_URI", "PREFECT_API_URL", "RAY_ADDRESS"):
            patch.delenv(name, raising=False)
        patch.delenv("OPENAI_API_KEY", raising=False)
        patch.setattr(connection, "_FIRST_WAIT", 0.002)
        for name in ("PREFECT_HOME", "DVC_GLOBAL_CONFIG_DIR", "DVC_SITE_CACHE_DIR"):
            patch.setenv(name, str(home / name.lower()))
        (home / "gitconfig").write_text("[user]\nname = tests\nemail = tests@example.invalid\n")
        patch.setenv("GIT_CONFIG_GLOBAL", str(home / "gitconfig"))
        patch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
        yield


@pytest.fixture(scope="session")
def student(tmp_path_factory):
    return make_tiny_model(tmp_path_factory.mktemp("models") / "tiny")


@pytest.fixture(scope="session")
def tiny(tmp_path_factory, student):
    return shutil.copytree(student, tmp_path_factory.mktemp("tiny"), dirs_exist_ok=True)


@pytest.fixture(scope="session")
def teacher(tmp_path_factory, student):
    """The same model with many more ways to end a turn, so that its replies are not cut off."""
    folder = shutil.copytree(student, tmp_path_factory.mktemp("models") / "brief")
    ends = {"eos_token_id": list(range(100, 49_000, 12))}
    (folder / "generation_config.json").write_text(json.dumps(ends))
    return folder


@pytest.fixture(scope="session")
def new_project(tmp_path_factory, student, teacher):
    """Makes a committed project on the tiny corpus, as `codeio init` lays it down."""

    def make():
        folder = tmp_path_factory.mktemp("projects") / "my project"
        assert codeio("init", folder).returncode == 0
        write_project(folder, student, teacher)
        succeed("git", "add", "--all", cwd=folder)
        succeed("git", "commit", "--message", "Start", cwd=folder)
        return folder

    return make


@pytest.fixture(scope="session")
def flow_run(new_project):
    """A project that the Prefect flow has taken through every stage, and what that printed."""
    folder = new_project()
    return folder, succeed(sys.executable, "-m", "flows", cwd=folder)


@pytest.fixture
def finished(flow_run, tmp_path):
    """A copy of that project, to change."""
    return Path(shutil.copytree(flow_run[0], tmp_path / "copy"))


@pytest.fixture
def in_this_process(monkeypatch):
    """Saves a training process's imports where the process is not what is tested."""

    def run(work):
        worker.carry_out(Assignment.model_validate_json(work.model_dump_json()))

    monkeypatch.setattr(launch, "_run", run)
    handler = signal.getsignal(signal.SIGTERM)
    yield
    signal.signal(signal.SIGTERM, handler)


@pytest.fixture
def serve():
    """Start a server on loopback with this handler, and give its address."""
    servers = []

    def serve(handler):
        servers.append(server := ThreadingHTTPServer(("127.0.0.1", 0), handler))
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        return f"http://127.0.0.1:{server.server_port}"

    yield serve
    for server in servers:
        server.shutdown()
        server.server_close()


@pytest.fixture
def save(tmp_path):
    """Write files under the project's folder."""

    def save(files):
        for name, content in files.items():
            path = tmp_path / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content.encode() if isinstance(content, str) else content)

    return save


@pytest.fixture
def read(tmp_path):
    """The files and the drops of these sources."""

    def read(*sources, **settings):
        records = list(read_sources(IngestSettings(sources=sources, **settings), tmp_path))
        return tuple([r for r in records if isinstance(r, kind)] for kind in (File, Drop))

    return read
