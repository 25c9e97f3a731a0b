import os
import sys
import tomllib
import zipfile
from pathlib import Path

import pytest
from support import codeio, succeed

from codeio import Project, Study

ROOT = Path(__file__).parents[2]


def laid_down(folder):
    files = (path.relative_to(folder) for path in folder.rglob("*") if path.is_file())
    return {path: (folder / path).read_bytes() for path in files if ".git" not in path.parts}


def test_the_gpu_profile_has_the_papers_settings_and_a_valid_list_of_ablations(tmp_path):
    assert codeio("init", tmp_path, "--profile", "gpu").returncode == 0
    params = Project(tmp_path).params
    train = params.train
    assert (params.teacher.backend, params.generate.prompts) == ("vllm", None)
    assert (train.model, train.lora_rank) == ("Qwen/Qwen2.5-Coder-7B", None)
    assert (train.batch_size, train.max_length, train.learning_rate) == (1024, 4096, 1e-5)
    variants = [project.params for project in Study("studies/ablations.yaml", tmp_path).projects()]
    assert len({params.model_dump_json() for params in variants}) == len(variants) > 15


def test_a_users_files_are_never_overwritten(tmp_path):
    (tmp_path / "params.yaml").write_text("seed: 7\n")
    done = codeio("init", tmp_path)
    assert done.returncode == 2
    assert "params.yaml" in done.stderr
    assert laid_down(tmp_path) == {Path("params.yaml"): b"seed: 7\n"}


def test_inside_a_repository_it_starts_no_other_and_adds_to_the_ignored_files(tmp_path):
    succeed("git", "init", tmp_path)
    (tmp_path / ".gitignore").write_text("*.log")
    for _ in range(2):
        assert codeio("init", tmp_path).returncode == 0
    ignored = (tmp_path / ".gitignore").read_text().splitlines()
    assert (ignored[0], ignored.count("/work/")) == ("*.log", 1)
    assert codeio("init", tmp_path / "inner").returncode == 0
    assert not (tmp_path / "inner/.git").exists()
    assert "validate" in succeed("dvc", "stage", "list", cwd=tmp_path / "inner").stdout


def test_the_command_gives_its_version():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    assert codeio("--version").stdout.strip() == project["version"]


@pytest.fixture(scope="module")
def from_wheel(tmp_path_factory):
    """An environment in which `codeio` is the built wheel, and not this checkout."""
    folder = tmp_path_factory.mktemp("wheel")
    succeed(sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", folder, cwd=ROOT)
    (wheel,) = folder.glob("*.whl")
    zipfile.ZipFile(wheel).extractall(folder / "site")
    return os.environ | {"PYTHONPATH": str(folder / "site")}


def test_the_wheel_holds_codeio_alone_and_lays_down_the_same_project(from_wheel, tmp_path):
    site = Path(from_wheel["PYTHONPATH"])
    names = {path.name for path in site.iterdir() if path.suffix != ".dist-info"}
    assert names - {"__pycache__"} == {"codeio", "codeio_taskset.py"}
    where = succeed(sys.executable, "-c", "import codeio; print(codeio.__file__)", env=from_wheel)
    assert where.stdout.startswith(str(site))
    source = {path for path in laid_down(ROOT / "src/codeio") if path.suffix != ".pyc"}
    assert source <= laid_down(site / "codeio").keys()
    (tmp_path / "params.yaml").write_text("vintage: 1")
    assert (
        str(site / "codeio/CHANGELOG.md") in codeio("params", cwd=tmp_path, env=from_wheel).stderr
    )
    codeio("init", tmp_path / "a", env=from_wheel, check=True)
    codeio("init", tmp_path / "b", check=True)
    assert laid_down(tmp_path / "a") == laid_down(tmp_path / "b")
