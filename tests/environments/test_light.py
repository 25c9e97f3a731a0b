"""The light wheel, in an environment that holds only what it declares."""

import json
import subprocess
import sys
import tomllib
import venv
import zipfile
from importlib import metadata
from pathlib import Path

from packaging.requirements import Requirement
from support import succeed

ROOT = Path(__file__).parents[2]
LIGHT, WHOLE = (
    tomllib.loads((folder / "pyproject.toml").read_text())["project"]
    for folder in (ROOT / "light", ROOT)
)
GRADE = """
from codeio import execution_reward
from codeio.environments import generated, rows, stored
found = list(stored.stored_rows("pairs.jsonl", rows.Choice()))
columns = {name: [row[name] for row in found] for name in found[0]}
print(execution_reward(list(map(rows.true_answer, found)), **columns))
"""


def link(requirements, site):
    """Link these packages, and those that they need, from this environment."""
    for needed in map(Requirement, requirements):
        if not needed.marker or needed.marker.evaluate({"extra": ""}):
            package = metadata.distribution(needed.name)
            for name in {file.parts[0] for file in package.files} - {"..", "__pycache__"}:
                if not (site / name).exists():
                    (site / name).symlink_to(package.locate_file(name))
            link(package.requires or [], site)


def test_it_asks_for_nothing_that_the_whole_product_does_not():
    assert LIGHT["version"] == WHOLE["version"] + "+light"
    assert set(LIGHT["dependencies"]) < set(WHOLE["dependencies"])
    for extra in ("reasoning-gym", "verifiers"):
        assert LIGHT["optional-dependencies"][extra] == WHOLE["optional-dependencies"][extra]


def test_it_makes_pairs_with_pyarrow_and_grades_them_without(tmp_path):
    build = (sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path)
    succeed(*build, cwd=ROOT / "light")
    venv.create(tmp_path / "env", symlinks=True)
    python, site = tmp_path / "env/bin/python", next(tmp_path.glob("env/lib/*/site-packages"))
    zipfile.ZipFile(next(tmp_path.glob("*.whl"))).extractall(site)
    link(LIGHT["dependencies"] + LIGHT["optional-dependencies"]["pairs"], site)
    (tmp_path / "a.py").write_text("def f(x: int) -> int:\n    return x * 37 + 1013\n")
    succeed(python, "-m", "codeio", "pairs", "a.py", "--out", "pairs.jsonl", cwd=tmp_path)
    (site / "pyarrow").unlink()
    command = [python, "-m", "codeio", "pairs", "a.py", "--out", "more.jsonl"]
    refused = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert refused.returncode == 2 and "this needs pyarrow" in refused.stderr
    rewards = json.loads(succeed(python, "-c", GRADE, cwd=tmp_path).stdout)
    assert len(rewards) > 2 and set(rewards) == {1}
