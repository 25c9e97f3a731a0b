"""The paper profile, from `codeio init` to its table, on a tiny base model and made-up rows."""

import json

import pytest
from corpus import FUNCTIONS
from tiny_model import make_tiny_model

from codeio import Study
from codeio.cli import main
from codeio.config.load import profile
from codeio.core.records import Sample
from codeio.evaluation import Evaluation, benchmarks

LEAKED = "Ann has some red apples and she gives two of them to her friend Bob"
CRUXEVAL = {"code": "def f(x):\n    return -x", "input": "1", "output": "-1"}
BBH = {"task": "hyperbaton", "input": "Well?", "target": "No"}
NO_DATE = {"day": "", "month": "", "year": ""}
ROWS = {
    "winogrande": {"sentence": "So _ won.", "option1": "Al", "option2": "Bo", "answer": "1"},
    "drop": {
        "passage": "Rain fell.",
        "question": "How much?",
        "answer": {"number": "25.5", "date": NO_DATE, "spans": []},
    },
    "gsm8k": {"question": LEAKED, "answer": "#### 8"},
    "math": {"problem": "Halve 4.", "solution": r"$\boxed{2}$"},
    "gpqa": {"Question": "Which?", "Correct Answer": "neon"}
    | {f"Incorrect Answer {n}": f"metal {n}" for n in (1, 2, 3)},
    "mmlu-stem": {"question": "A bone?", "subject": "anatomy", "choices": ["a", "b"], "answer": 1},
    "leetcode-o": {
        "messages": [{"role": "user", "content": "Two sum?"}],
        "problem": 1,
        "expected": [0, 1],
    },
    "cruxeval-i": CRUXEVAL,
    "cruxeval-o": CRUXEVAL,
    "bbh": BBH,
    "bbh-zh": BBH | {"input": "对吗"},
    "zebralogic": {
        "puzzle": "Ann is left of Bob.",
        "solution": {"header": ["House", "Name"], "rows": [["1", "Ann"], ["2", "Bob"]]},
    },
    "korbench": {
        "task": "cipher",
        "rule_id": "1",
        "rule_content": "A rule.",
        "question": "Apply it.",
        "answer": "[[AB]]",
    },
    "livebench": {"category": "math", "task": "cta", "turns": ["Go."], "ground_truth": "city"},
}


def _sample(n, query="What is twice n?"):
    """Make a row in the authors' format, whose first reply is wrong and whose second is right."""
    known, given, wrong, right = ("input", {"n": n}, {"output": -1}, {"output": 2 * n})
    if n % 2:
        known, given, wrong, right = ("output", 2 * n, {"input": {"n": -1}}, {"input": {"n": n}})
    parts = [query, f"Given the following {known}:", str(given), "Can you predict it?", "Tip: see."]
    return {
        "prompt": "\n\n".join([*parts, "def main_solution(n):\n    return 2 * n"]),
        "turn_1": json.dumps(wrong),
        "feedback_1": "[Mismatch] No.",
        "turn_2": json.dumps(right),
        "feedback_2": "Feasible input!" if n % 2 else "Correct output!",
    }


def _write(path, rows):
    path.parent.mkdir(exist_ok=True)
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))


def test_with_no_local_files_the_profile_has_twelve_of_the_benchmarks(tmp_path):
    params = profile("paper")
    names = {b.name for b in benchmarks.listed(params.evaluate.benchmarks, tmp_path)}
    assert names == {f"paper/{name}" for name in ROWS.keys() - {"korbench", "bbh-zh"}}
    assert {b.name for b in benchmarks.kept_out(params, tmp_path)} == names


@pytest.mark.slow
@pytest.mark.usefixtures("in_this_process")
def test_the_paper_profile_goes_through_both_stages_and_the_baseline_to_the_table(tmp_path):
    pytest.importorskip("math_verify")
    root = tmp_path / "paper"
    assert main(["init", str(root), "--profile", "paper"]) == 0
    (root / "gcd.py").write_text(FUNCTIONS["divisor"])
    _write(root / "samples.jsonl", [*map(_sample, range(4)), _sample(4, LEAKED)])
    turns = [{"role": "user", "content": "Hello."}, {"role": "assistant", "content": "Hello!"}]
    _write(root / "tulu.jsonl", [{"id": "a", "messages": turns, "source": "made up"}] * 4)
    for name, row in ROWS.items():
        _write(root / "benchmarks" / f"{name}.jsonl", [row])
    small = {
        "run.shards": 1,
        "run.workers": 1,
        "ingest.sources": [{"location": "gcd.py", "trusted": True}],
        "assemble.imported": {"location": "samples.jsonl", "trusted": True},
        "gate.min_samples": 4,
        "train.model": str(make_tiny_model(tmp_path / "base", chat=False)),
        "train.batch_size": 2,
        "train.sharded": False,
        "train.general": {"data": "tulu.jsonl", "max_steps": 1},
        "evaluate": {"backend": "transformers", "vllm_all_gpus": False, "max_tokens": 2},
        "evaluate.benchmarks": [{"name": "paper", "data": "benchmarks", "trusted": True}],
    }
    study = Study("studies/paper.yaml", root, small)
    for project in study.projects():
        with project:
            for stage in project.stages():
                project.run(stage)

    phases, revised, scored = [], [], []
    for project in study.projects():
        training = json.loads((project.result("train").folder / "training.json").read_bytes())
        phases.append([checkpoint["phase"] for checkpoint in training["checkpoints"]])
        samples = project.result("assemble").read(Sample)
        revised.append(["[Mismatch]" in sample.messages[-1].content for sample in samples])
        evaluation = Evaluation.read(project.result("evaluate").folder)
        scored.append({score.model for score in evaluation.scores} - {"guess"})
    assert phases == [["general"], ["codeio", "general"], ["codeio", "general"]]
    assert revised[1:] == [[False] * 4, [True] * 4]  # The fifth row overlaps GSM8K.
    assert scored == [{"step-1"}, {"step-3"}, {"step-3"}]
    lines = study.write_table().split("\n\n")[1].splitlines()
    header, _, *rows = ([cell.strip() for cell in line.split("|")[1:-1]] for line in lines)
    assert header[1:5] == ["baseline", "CodeIO", "CodeIO++", "CodeIO less baseline"]
    assert [row[0] for row in rows] == [*ROWS, "Mean of 14"]
