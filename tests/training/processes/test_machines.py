"""Training that an outside launcher starts, with one command for each rank."""

import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest
from support import codeio, succeed
from training_support import distance, weights

from codeio.core.errors import CodeIOError
from codeio.training.processes import machines

OWN_NETWORK = ["unshare", "--map-root-user", "--net", "sh", "-c"]
# Two machines with one process each, in a network that has nothing but loopback.
TWO_LAUNCHERS = """
ip link set lo up
launch() {
  torchrun --nnodes 2 --node-rank $1 --master-addr 127.0.0.1 --master-port 29500 \\
    --local-addr 127.0.0.1 -m codeio run train --set train.launched=true
}
launch 1 & other=$!
launch 0 && wait $other
"""


def result(project):
    summary = json.loads((project / "data/train/training.json").read_text())
    last = project / "data/train/checkpoints" / summary["checkpoints"][-1]["name"]
    return [row["loss"] for row in summary["loss"]], weights(last)


@pytest.mark.slow
def test_two_launchers_train_as_one(flow_run, finished):
    if not shutil.which("unshare") or subprocess.run([*OWN_NETWORK, "ip link"]).returncode:
        pytest.skip("needs user namespaces and iproute2")
    alone, together = flow_run[0], finished
    for trained in ("work/train", "data/train", "mlruns"):
        shutil.rmtree(together / trained)
    env = os.environ | {"GLOO_SOCKET_IFNAME": "lo"}
    done = succeed(*OWN_NETWORK, TWO_LAUNCHERS, cwd=together, env=env)

    assert "rank 1 of 2 follows" in done.stderr
    (losses, ours), (expected, theirs) = result(together), result(alone)
    assert len(losses) == 4 and losses == pytest.approx(expected, abs=1e-4)
    assert distance(ours, theirs) < 1e-4

    place = {"RANK": "1", "WORLD_SIZE": "2", "LOCAL_RANK": "0", "LOCAL_WORLD_SIZE": "1"}
    launched = ("run", "train", "--set", "train.launched=true")
    late = codeio(*launched, cwd=together, env=env | place, timeout=120)
    assert late.returncode == 0  # It finds the result, and waits for nobody.


@pytest.mark.parametrize(
    ("rank", "message"), [("", "no launcher gave a number in RANK."), ("2", "below WORLD_SIZE")]
)
def test_a_launchers_variables_are_checked(monkeypatch, rank, message):
    place = {"RANK": rank, "WORLD_SIZE": "2", "LOCAL_RANK": "0", "LOCAL_WORLD_SIZE": "1"}
    for name, value in place.items():
        monkeypatch.setenv(name, value)
    with pytest.raises(CodeIOError, match=message):
        machines.own_place()


def test_a_follower_gives_up_on_a_rank_0_that_never_begins(tmp_path, monkeypatch):
    monkeypatch.setattr(machines, "own_place", lambda: machines.Place(1, 2, 1, 2))
    monkeypatch.setattr(machines, "_LONGEST_WAIT_MINUTES", 0)
    with pytest.raises(CodeIOError, match="Rank 0 has not begun"):
        machines.follow(tmp_path / "scratch", lambda: False)


@pytest.mark.parametrize(("status", "requeued"), [(0, False), (2, False), (143, True)])
def test_the_slurm_script_requeues_only_after_sigterm(tmp_path, status, requeued):
    stand_ins = {
        "srun": 'while [ "$1" != bash ]; do shift; done; exec "$@"',
        "codeio": f'echo "$RANK $WORLD_SIZE $LOCAL_RANK $LOCAL_WORLD_SIZE $*"; exit {status}',
        "scontrol": 'echo "$*"',
    }
    for name, text in stand_ins.items():
        (tmp_path / name).write_text(f"#!/bin/sh\n{text}\n")
        (tmp_path / name).chmod(0o755)
    slurm = {"PROCID": 11, "NTASKS": 16, "LOCALID": 3, "NNODES": 2, "JOB_ID": 77}
    script = Path(__file__).parents[3] / "examples/train.sbatch"
    asked = dict(re.findall(r"(?m)^#SBATCH --([\w-]+)=(.*)", script.read_text()))
    slurm["CPUS_PER_TASK"] = asked["cpus-per-task"]
    assert int(asked["cpus-per-task"]) > 1 and "mem" in asked
    env = {f"SLURM_{name}": str(value) for name, value in slurm.items()}
    env["PATH"] = f"{tmp_path}:{os.defpath}"
    done = subprocess.run(
        ["bash", script, "--set", "a=b c"], env=env, capture_output=True, text=True
    )
    ran = "11 16 3 8 run train --set train.launched=true --set a=b c"
    assert done.stdout.splitlines() == [ran, *["requeue 77"] * requeued]
    assert done.returncode == status
