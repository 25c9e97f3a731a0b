import importlib.util
import json

import pytest
from evaluation_support import PLAIN
from support import run_stage
from tiny_model import make_tiny_model
from training_support import make_sample, train

from codeio.config.evaluation import BenchmarkSettings, EvaluateSettings
from codeio.config.sandbox import SandboxSettings
from codeio.core.errors import CodeIOError
from codeio.core.results import Result
from codeio.evaluation import Evaluation, benchmarks
from codeio.evaluation.asking import EvaluatedModel
from codeio.evaluation.scores import summarise
from codeio.execution.sandbox import Sandbox
from codeio.models import open_client
from codeio.stages import evaluate

needs_lm_eval = pytest.mark.skipif(
    not importlib.util.find_spec("lm_eval"), reason="lm-eval is an optional extra"
)
TASK = """
task: digits
dataset_path: json
dataset_kwargs: {data_files: {test: tasks/digits.jsonl}}
test_split: test
doc_to_text: "{{question}}"
"""
GENERATING = """
output_type: generate_until
doc_to_target: "{{answer}}"
filter_list:
  - name: digit
    filter: [{function: regex, regex_pattern: '([0-9]+)'}, {function: take_first}]
metric_list: [{metric: exact_match, aggregation: mean, higher_is_better: true}]
"""
CHOOSING = """
output_type: multiple_choice
doc_to_choice: ["17", "18"]
doc_to_target: "{{answer|int - 17}}"
metric_list: [{metric: acc, aggregation: mean, higher_is_better: true}]
"""
DIGITS = [
    {"question": f"What is {n} + {a - n}?", "answer": str(a)} for n, a in enumerate((18, 17, 18))
]


def write_rows(path, rows):
    path.parent.mkdir(exist_ok=True)
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))


@pytest.fixture
def run(tmp_path, trained):
    """Run a benchmark on the checkpoint that always says {"output": 18}."""

    def predict(**entry):
        settings = EvaluateSettings(max_tokens=10)
        benchmark = benchmarks.load(BenchmarkSettings(**entry), settings, tmp_path)
        model = settings.inference(str(trained["train"].folder / "checkpoints/step-2"))
        journals = tmp_path / "journals"
        with Sandbox(SandboxSettings()) as box, open_client(model, tmp_path, journals) as teacher:
            candidate = EvaluatedModel("model", model, tmp_path, journals, teacher, box)
            predictions = list(benchmark.predict(candidate))
            return predictions, summarise(predictions, benchmark.conditions(candidate))

    return predict


def leetcode_case(problem, language, expected):
    messages = [{"role": "user", "content": f"Problem {problem} in {language}."}]
    return {"messages": messages, "meta": {"id": problem, "lang": language}, "expected": expected}


def test_a_leetcode_problem_counts_only_if_all_its_cases_are_right(tmp_path, run):
    cases = [(1, "en", 18), (1, "zh", 18), (2, "en", 18), (2, "zh", 9)]
    write_rows(tmp_path / "cases.jsonl", [leetcode_case(*case) for case in cases])
    fields = {"problem": "meta.id", "language": "meta.lang"}
    predictions, score = run(name="leetcode-o", data="cases.jsonl", fields=fields)
    assert [p.score for p in predictions] == [1, 1, 1, 0]
    assert (score.accuracy.value, score.accuracy.n) == (0.5, 2)
    assert {name: e.value for name, e in score.by_source.items()} == {"en": 1, "zh": 0.5}
    with pytest.raises(CodeIOError, match=r"line 1: .*`fields.problem` .* meta.id"):
        run(name="leetcode-o", data="cases.jsonl")


@pytest.mark.parametrize(
    ("given", "read"), [(["[1]", '"a"'], ["[1]", '"a"']), (["1", "a"], ['"1"', '"a"'])]
)
def test_leetcodes_outputs_may_all_be_json_text(tmp_path, given, read):
    write_rows(tmp_path / "cases.jsonl", [leetcode_case(1, "en", each) for each in given])
    entry = BenchmarkSettings(name="leetcode-o", data="cases.jsonl", fields={"problem": "meta.id"})
    loaded = benchmarks.load(entry, EvaluateSettings(), tmp_path)
    assert [problem.case.expected for problem in loaded.problems] == read


def test_texts_cover_all_questions_and_the_fingerprint_follows_the_file(tmp_path):
    write_rows(tmp_path / "cases.jsonl", [leetcode_case(n, "en", 1) for n in (1, 2)])
    write_rows(tmp_path / "crux.jsonl", [{"code": "def f(): ...", "input": "", "output": "None"}])
    listed = [
        BenchmarkSettings(name="leetcode-o", data="cases.jsonl", questions=1),
        BenchmarkSettings(name="cruxeval-i", data="crux.jsonl"),
    ]
    assert list(benchmarks.texts(listed, tmp_path)) == [
        "Problem 1 in en.",
        "Problem 2 in en.",
        "def f(): ...",
        "def f(): ...\nassert f() == None",
    ]
    before = benchmarks.fingerprint(listed, tmp_path)
    write_rows(tmp_path / "cases.jsonl", [leetcode_case(3, "en", 1)])
    assert benchmarks.fingerprint(listed, tmp_path) != before
    with pytest.raises(CodeIOError, match="gone does not exist"):
        benchmarks.fingerprint([BenchmarkSettings(name="cruxeval-i", data="gone")], tmp_path)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"models": [{"name": "base"}]}, "is kept for"),
        ({"models": [{"name": "a"}, {"name": "A"}]}, "more than once"),
        ({"benchmarks": [{"name": "cruxeval-i", "shots": 3}]}, "has no option shots"),
        ({"validation_questions": 0, "test_questions": 0}, "nothing to score"),
    ],
)
def test_settings_that_cannot_work_are_refused(settings, message):
    with pytest.raises(ValueError, match=message):
        EvaluateSettings.model_validate(settings)


def own_task(root, kind):
    write_rows(root / "tasks/digits.jsonl", DIGITS)
    (root / "tasks/digits.yaml").write_text(TASK + kind)
    return {"name": "digits", "include": "tasks"}


@needs_lm_eval
def test_an_lm_eval_task_runs_on_a_checkpoint_through_the_journal(tmp_path, run):
    entry = own_task(tmp_path, GENERATING)
    predictions, score = run(**entry, shots=1)
    assert [(p.answer, p.score) for p in predictions] == [("18", 1), ("18", 0), ("18", 1)]
    assert predictions[0].prompt.count("What is") == 2
    assert score.conditions["grader"].endswith("exact_match,digit")
    assert '{\\"output\\": 18}' in next((tmp_path / "journals").glob("*.jsonl")).read_text()
    assert "What is 1 + 16?\n17" in benchmarks.texts([BenchmarkSettings(**entry)], tmp_path)
    few, _ = run(**entry, questions=2)
    assert {(p.id, p.expected) for p in few} < {(p.id, p.expected) for p in predictions}
    with pytest.raises(CodeIOError, match="It has exact_match,digit"):
        run(**entry, metric="f1")


@needs_lm_eval
def test_a_task_that_would_run_code_unconfined_is_refused(tmp_path, run):
    with pytest.raises(CodeIOError, match="outside the sandbox"):
        run(**own_task(tmp_path, GENERATING + "unsafe_code: true\n"))


@needs_lm_eval
@pytest.mark.slow
def test_a_multiple_choice_task_compares_likelihoods(tmp_path, run):
    predictions, score = run(**own_task(tmp_path, CHOOSING))
    assert [(p.answer, p.score) for p in predictions] == [(" 18", 1), (" 18", 0), (" 18", 1)]
    assert score.conditions["decoding"] == "likelihood"


@needs_lm_eval
@pytest.mark.slow
def test_one_of_lm_evals_own_tasks_takes_a_local_file(tmp_path, run):
    write_rows(tmp_path / "sums.jsonl", [r | {"answer": f"#### {r['answer']}"} for r in DIGITS])
    metric = "exact_match,flexible-extract"
    _, score = run(name="gsm8k_cot_zeroshot", data="sums.jsonl", metric=metric)
    assert score.accuracy.value == pytest.approx(2 / 3)


@needs_lm_eval
@pytest.mark.slow
@pytest.mark.usefixtures("in_this_process")
def test_lm_eval_scores_what_the_train_stage_wrote(tmp_path):
    base = make_tiny_model(tmp_path / "base", chat=False)
    samples = [make_sample(row["question"], "18") for row in DIGITS]
    rates = {"learning_rate": 0.03, "final_learning_rate": 0}
    job = train(tmp_path, base, samples, max_steps=80, lora_rank=None, **rates)
    listed = [own_task(tmp_path, GENERATING), {"name": "choices", "include": "tasks"}]
    choosing = TASK.replace("task: digits", "task: choices") + CHOOSING + "target_delimiter: ''"
    (tmp_path / "tasks/choices.yaml").write_text(choosing)
    settings = {"validation_questions": 0, "test_questions": 0, "max_tokens": 4}
    params = {"train": {"model": str(base)}, "evaluate": PLAIN | settings | {"benchmarks": listed}}
    trained = Result.seal(job.out, "train", job.key, job.counts)
    evaluation = Evaluation.read(run_stage(tmp_path, evaluate.STAGE, params, train=trained).folder)
    assert evaluation.score("base", "digits").accuracy.value == 0
    for name in ("digits", "choices"):  # It has learnt to say 18.
        assert evaluation.score("step-80", name).accuracy.value == pytest.approx(2 / 3)
