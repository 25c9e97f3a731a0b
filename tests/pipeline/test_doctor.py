import pytest
from corpus import digests
from processes import free_port
from support import codeio


def verdicts(done):
    return {line.split()[1]: line.split()[0] for line in done.stdout.splitlines() if line[0] != " "}


def test_doctor_names_each_thing_that_would_stop_a_run(finished):
    faults = {
        "ingest.sources": "[nowhere/at/all]",
        "sandbox.python": "no/python",
        "ground.use": "never",
        "teacher.backend": "openai",
        "teacher.base_url": f"http://127.0.0.1:{free_port()}/v1",
        "teacher.retries": 0,
        "evaluate.benchmarks": "[{name: cruxeval-o, data: params.yaml}]",
    }
    done = codeio(
        "doctor", *(f"--set={key}={value}" for key, value in faults.items()), cwd=finished
    )
    assert done.returncode == 1
    found = verdicts(done)
    failed = ("settings", "sources", "sandbox", "teacher", "benchmarks")
    assert {found[name] for name in failed} == {"FAIL"}
    assert "params.yaml, line" in done.stdout  # The benchmark was read, not only found.
    assert {found[name] for name in ("gpu", "student", "mlflow")} == {"ok"}


@pytest.mark.slow
def test_a_rehearsal_trains_and_evaluates_beside_the_real_results(finished):
    before = digests(finished), (finished / "metrics.json").read_text()
    done = codeio("doctor", "--rehearse", cwd=finished)
    assert verdicts(done)["rehearsal"] == "ok", done.stdout + done.stderr
    assert len(list(finished.glob("data/rehearsal/data/train/checkpoints/*"))) == 1
    assert (digests(finished), (finished / "metrics.json").read_text()) == before
