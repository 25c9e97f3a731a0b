import pytest
from tiny_model import make_tiny_model

from codeio import tracking


@pytest.fixture(scope="session")
def chat_model(tmp_path_factory):
    return make_tiny_model(tmp_path_factory.mktemp("chat-model"))


@pytest.fixture(scope="session")
def base_model(tmp_path_factory):
    return make_tiny_model(tmp_path_factory.mktemp("base-model"), chat=False)


@pytest.fixture(scope="session")
def store(tmp_path_factory):
    """One MLflow database for many tests."""
    tracking.client(root := tmp_path_factory.mktemp("store"))
    return tracking.uri(root)


@pytest.fixture(autouse=True)
def own_environment(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    for name in ("MLFLOW_TRACKING_URI", "MLFLOW_REGISTRY_URI", "CODEIO_HOME"):
        monkeypatch.delenv(name, raising=False)
