import os
import re
import signal
import socket
import subprocess
import sys
import urllib.request
from pathlib import Path

import psutil
import pytest
from support import codeio

from codeio import tracking
from codeio.config.training import TrackingSettings
from codeio.core.errors import CodeIOError

SETTINGS = TrackingSettings()


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    return tmp_path_factory.mktemp("projects") / "it's 100%25 mine?"


def test_a_key_has_one_run_and_its_parameters_are_logged_once(root):
    run = tracking.run_for(root, SETTINGS, "one", "first", {"kind": "test"})
    assert tracking.run_for(root, SETTINGS, "one", "again") == run
    assert tracking.run_for(root, SETTINGS, "two", "second") != run
    assert tracking.find_run(root, SETTINGS, "three") is None
    tracking.log_params(root, run, {"run": {"workers": 2}})
    tracking.log_params(root, run, {"run": {"workers": 8, "ray": None}})
    assert tracking.client(root).get_run(run).data.params == {"run.workers": "2", "run.ray": "null"}
    assert (root / "mlruns/mlflow.db").is_file()


def test_a_new_store_has_nothing_of_an_earlier_one(root, tmp_path):
    tracking.run_for(root, SETTINGS, "earlier", "earlier")
    assert [found.name for found in tracking.client(tmp_path).search_experiments()] == ["Default"]


def test_a_deleted_experiment_can_be_used_again(root):
    settings = TrackingSettings(experiment="deleted")
    tracking.client(root).delete_experiment(tracking.experiment_id(root, settings))
    assert tracking.run_for(root, settings, "one", "first")


def test_artifacts_follow_a_project_that_is_moved(root):
    run = tracking.run_for(root, SETTINGS, "moved", "moved")
    tracking.client(root).log_text(run, "before", "before.txt")
    moved = root.rename(root.with_name("elsewhere"))
    try:
        store = tracking.client(moved)
        store.log_text(tracking.run_for(moved, SETTINGS, "new", "new"), "after", "after.txt")
        assert [artifact.path for artifact in store.list_artifacts(run)] == ["before.txt"]
        assert not root.exists()
    finally:
        moved.rename(root)


def test_no_credential_becomes_a_parameter():
    values = {
        "teacher": {"base_url": "https://me:p@ss@example.org:8000/v1?key=secret"},
        "sources": [{"git": "https://token@example.org/a.git@v1"}, "plain"],
    }
    assert tracking.flatten(values) == {
        "teacher.base_url": "https://example.org:8000/v1",
        "sources": '[{"git": "https://example.org/a.git@v1"}, "plain"]',
    }


def test_the_users_own_store_is_used(root, tmp_path, monkeypatch):
    run = tracking.run_for(root, SETTINGS, "shared", "shared")
    monkeypatch.setenv("MLFLOW_TRACKING_URI", tracking.uri(root))
    assert tracking.find_run(tmp_path, SETTINGS, "shared") == run
    assert not (tmp_path / "mlruns/mlflow.db").exists()


def test_a_store_that_cannot_be_used_is_named(tmp_path, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", "nothing://me:secret@localhost/x")
    with pytest.raises(CodeIOError, match="nothing://localhost/x cannot be used") as raised:
        tracking.client(tmp_path)
    assert "secret" not in str(raised.value)


def test_the_ui_refuses_a_chosen_port_that_is_taken(tmp_path):
    (tmp_path / "params.yaml").touch()
    with socket.create_server(("127.0.0.1", 0)) as taken:
        done = codeio("ui", "--port", taken.getsockname()[1], cwd=tmp_path)
    assert done.returncode == 2 and "cannot be used" in done.stderr


def test_the_ui_takes_a_free_port_when_its_own_is_taken(monkeypatch):
    from codeio.commands import ui

    with socket.create_server(("127.0.0.1", 0)) as taken:
        monkeypatch.setattr(tracking, "UI_PORT", taken.getsockname()[1])
        assert ui._choose_port(None) not in (0, tracking.UI_PORT)


@pytest.mark.slow
def test_the_ui_serves_the_runs_on_loopback_and_leaves_nothing_behind(root):
    run = tracking.run_for(root, SETTINGS, "shown", "a run to show")
    tracking.client(root).log_text(run, "an artifact", "note.txt")
    Path(root, "params.yaml").touch()
    command = [sys.executable, "-m", "codeio", "ui", "--port", "0"]
    with subprocess.Popen(command, cwd=root, stdout=subprocess.PIPE, text=True) as ui:
        try:
            link = ui.stdout.readline().strip()
            assert link == tracking.link(root, SETTINGS)
            address = re.match(r"http://127.0.0.1:\d+", link)[0]
            get = urllib.request.build_opener(urllib.request.ProxyHandler({})).open
            assert b"a run to show" in get(f"{address}/api/2.0/mlflow/runs/get?run_id={run}").read()
            assert (
                get(f"{address}/get-artifact?path=note.txt&run_id={run}").read() == b"an artifact"
            )
            children = psutil.Process(ui.pid).children(recursive=True)
            sockets = [each for child in children for each in child.net_connections()]
            assert {each.laddr.ip for each in sockets} == {"127.0.0.1"}
        finally:
            os.kill(ui.pid, signal.SIGKILL)
    _, alive = psutil.wait_procs(children, timeout=5)
    assert all(child.status() == psutil.STATUS_ZOMBIE for child in alive)
