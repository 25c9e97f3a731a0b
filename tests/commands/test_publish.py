"""`codeio publish`, on a finished tiny project and a hub on loopback."""

import base64
import json
import os
import re
import shlex
import shutil
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
import yaml
from corpus import write_project
from support import codeio

from codeio import Project, execution_reward, reward_dataset
from codeio.cli import main
from codeio.evaluation import Evaluation
from codeio.reasoning.datasets.cards import shared_name
from codeio.training.processes import launch, worker

pytestmark = pytest.mark.slow


class Hub(BaseHTTPRequestHandler):
    """The four requests by which the hub's client commits small files."""

    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        repositories, here = self.server.repositories, f"http://127.0.0.1:{self.server.server_port}"
        status, reply = 200, {}
        if self.headers["Authorization"] != "Bearer right":
            status, reply = 401, {"error": "Invalid credentials"}
        elif self.path == "/api/repos/create":
            asked = json.loads(body)
            name = f"{asked['type']}s/{asked['organization']}/{asked['name']}"
            repositories[name] = {"visibility": asked["visibility"], "files": {}}
            reply = {"url": f"{here}/{name.removeprefix('models/')}"}
        elif self.path.endswith("/preupload/main"):
            how = {"uploadMode": "regular", "shouldIgnore": False}
            reply = {"files": [{"path": f["path"]} | how for f in json.loads(body)["files"]]}
        elif self.path.endswith("/commit/main"):
            name = self.path.removeprefix("/api/").removesuffix("/commit/main")
            files = (n["value"] for n in map(json.loads, body.splitlines()) if n["key"] == "file")
            repositories[name]["files"] = {f["path"]: base64.b64decode(f["content"]) for f in files}
            reply = {"commitUrl": f"{here}/{name.removeprefix('models/')}/commit/1"}
            reply["commitOid"] = "1"
        elif self.path != "/api/validate-yaml":
            status = 404
        data = json.dumps(reply).encode()
        self.send_response(status)
        self.send_header("Content-Length", str(len(data)))
        self.end_headers()
        self.wfile.write(data)

    def log_message(self, *_):
        pass


@pytest.fixture
def hub():
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        server.repositories = {}
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture(scope="module")
def root(tmp_path_factory, student):
    root = write_project(tmp_path_factory.mktemp("published"), student)
    (root / "chat.jsonl").write_text(json.dumps({"prompt": "Hello.", "completion": "Hello!"}))
    (root / "corpus/NOTICE").write_text("Copyright 2020 The corpus")
    params = yaml.safe_load((root / "params.yaml").read_text())
    params["ingest"]["sources"][0] |= {"location": f"../{root.name}/corpus", "licence": "MIT"}
    params["train"] |= {"dataset": "answers", "max_steps": 2, "checkpoints": 1}
    params["train"]["general"] |= {"data": str(root / "chat.jsonl"), "max_steps": 1}
    params["ground"]["use"] = "never"
    (root / "params.yaml").write_text(yaml.safe_dump(params))
    with Project(root) as project, pytest.MonkeyPatch.context() as patch:
        patch.setattr(launch, "_run", worker.carry_out)
        for stage in project.stages()[:-1]:
            project.run(stage)
    return root


def test_the_folders_open_in_their_libraries_and_the_cards_hold_no_paths(
    root, tmp_path, monkeypatch, student
):
    import datasets
    import transformers

    monkeypatch.chdir(root)
    assert main(["publish", str(tmp_path / "out")]) == 0
    splits = datasets.load_dataset(str(tmp_path / "out/answers"), cache_dir=tmp_path / "cache")
    train, validation, test = (set(split["function_id"]) for split in splits.values())
    assert train and validation and test and not train & (validation | test)
    for columns in (splits["train"].to_dict(), splits["test"].to_dict()):
        assert set(columns["direction"]) == {"input", "output"}
        assert set(execution_reward(completions=columns.pop("completion"), **columns)) == {1}
    asked = reward_dataset(tmp_path / "out")
    assert set(asked["id"]) < set(splits["train"]["question_id"])

    evaluation = Evaluation.read(root / "data/evaluate")
    best = root / "data/train/checkpoints" / evaluation.best / "model.safetensors"
    assert (tmp_path / "out/model/model.safetensors").read_bytes() == best.read_bytes()
    assert not (tmp_path / "out/model/model.safetensors").samefile(best)
    transformers.AutoModelForCausalLM.from_pretrained(tmp_path / "out/model")
    data_card, model_card = (
        (tmp_path / "out" / name / "README.md").read_text() for name in ("answers", "model")
    )
    assert data_card.startswith("---\nlicense: mit\n")
    assert "Copyright 2020 The corpus" in (tmp_path / "out/answers/NOTICES.txt").read_text()
    assert evaluation.score(evaluation.best).accuracy.percent() in model_card
    assert "`chat.jsonl`" in model_card and "| corpus | MIT" in model_card
    for folder in (root, student.parent):
        assert folder.name not in data_card + model_card
    assert shared_name("some-owner/model", root) == "some-owner/model"


def test_nothing_is_overwritten_or_published_unfinished(root, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(root)
    out, untrained = str(tmp_path / "out"), "--set=train.max_steps=9"
    for words, cause in (
        (["corpus"], "corpus is not an empty folder"),
        ([out, untrained], "train has not run"),
        ([out, "--hub", "nobody"], "must be OWNER/NAME"),
    ):
        assert main(["publish", *words]) == 2
        assert cause in capsys.readouterr().err
    assert main(["publish", out, untrained, "--only", "dataset"]) == 0
    assert os.listdir(out) == ["answers"]


@pytest.mark.usefixtures("in_this_process")
def test_a_later_run_with_overrides_is_not_passed_over(root, monkeypatch, capsys):
    monkeypatch.chdir(shutil.copytree(root, root.with_name("later")))  # Its source is beside it.
    assert main(["run", "train", "evaluate", "--set", "train.max_steps=3"]) == 0
    older, newer = (Evaluation.read(Path(p, "data/evaluate")).final for p in (root, "."))
    capsys.readouterr()
    assert main(["publish", "out"]) == 2
    said = capsys.readouterr().err
    assert older != newer and f"left {newer} (" in said and f"leads to {older} (" in said
    assert not Path("out").exists()
    assert main(["publish", "out", *shlex.split(re.search("add (--set .*)", said)[1])]) == 0
    assert f"This is `{newer}`" in Path("out/model/README.md").read_text()


def test_the_hub_gets_the_same_files_in_private_and_only_when_asked(root, tmp_path, hub):
    def publish(folder, token, *words):
        settings = {
            "HF_ENDPOINT": f"http://127.0.0.1:{hub.server_port}",
            "HF_HOME": str(tmp_path / "home"),
            "HF_HUB_DISABLE_XET": "1",
            "HF_HUB_OFFLINE": "0",
            "HF_TOKEN": token,
        }
        return codeio("publish", tmp_path / folder, *words, cwd=root, env=os.environ | settings)

    assert publish("local", "right").returncode == 0
    refused = publish("refused", "wrong", "--hub", "me/tiny")
    assert refused.returncode == 2
    assert "is written, but was not uploaded to me/tiny-answers" in refused.stderr
    assert not hub.repositories
    done = publish("sent", "right", "--hub", "me/tiny")
    assert done.returncode == 0, done.stderr
    assert hub.repositories == {
        name: {
            "visibility": "private",
            "files": {path.name: path.read_bytes() for path in (tmp_path / folder).iterdir()},
        }
        for name, folder in (
            ("datasets/me/tiny-answers", "sent/answers"),
            ("models/me/tiny", "sent/model"),
        )
    }
