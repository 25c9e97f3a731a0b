"""The paper's tasks, on made-up rows in the hub's formats."""

import csv
import importlib.util
import json
import venv
from pathlib import Path

import pyarrow
import pyarrow.parquet
import pytest

from codeio.config.evaluation import BenchmarkSettings, EvaluateSettings
from codeio.config.sandbox import SandboxSettings
from codeio.core.errors import CodeIOError
from codeio.evaluation import benchmarks
from codeio.evaluation.asking import EvaluatedModel, prediction
from codeio.evaluation.benchmarks import paper
from codeio.execution.sandbox import Sandbox
from codeio.models import Reply

NEEDS = dict.fromkeys(("drop", "bbh", "bbh-zh"), "lm_eval") | dict.fromkeys(
    ("gsm8k", "math", "korbench", "livebench"), "math_verify"
)
NO_DATE = {"day": "", "month": "", "year": ""}
GSM8K = {"question": "How many nails?", "answer": "3 * 400 = 1200\n#### 1,200"}
MATH = {"problem": "Halve 1.", "solution": r"It is $\boxed{\frac{1}{2}}$.", "level": "Level 1"}
MMLU = {"question": "Which?", "subject": "anatomy", "choices": ["ulna", "A rib"], "answer": 1}
WINOGRANDE = {"sentence": "Al beat Bo, so _ won.", "option1": "Al", "option2": "Bo", "answer": "1"}
GPQA = {"Question": "Which,\nof these?", "Correct Answer": "neon"} | {
    f"Incorrect Answer {n}": f"metal {n}" for n in (1, 2, 3)
}
DROP = {
    "passage": "Rain fell.",
    "question": "How much?",
    "answer": {"number": "25.5", "date": NO_DATE, "spans": []},
    "validated_answers": {"number": [""], "date": [NO_DATE], "spans": [["Red Hill", "Oak"]]},
}
ZEBRA = {
    "puzzle": "Ann is left of Bob.",
    "solution": {"header": ["House", "Name"], "rows": [["1", "Ann"], ["2", "Bob"]]},
}
GRID = '{"House 1": {"Name": "%s"}, "House 2": {"Name": "bob"}}'
EXECUTION = {
    "code": "def twice(a: List[int]):\n    return a + a",
    "function_name": "twice",
    "input": "twice(a = [1])",
    "output": "[1, 1]",
}
CRUXEVAL = {"code": "def f(x):\n    return -x", "input": "1", "output": "-1"}


def bbh(target, question="Well?"):
    return {"task": "navigate", "input": question, "target": target}


def kor(task, rule, answer):
    row = {"task": task, "rule_id": rule, "answer": f"[[{answer}]]"}
    return row | {"rule_content": "A rule.", "question": "Apply it."}


def live(task, truth, question="Go.", **more):
    return {"category": "math", "task": task, "turns": [question], "ground_truth": truth} | more


OPTIONS = r"$\textbf{(A) }4\qquad\textbf{(B) }17$"
TABLE = live(
    "tablereformat", "a,b\n1,x\n2,y", "Convert the Input Table from tsv format to csv format"
)
# Each reply with its score, or None where it gives no answer.
CASES = [
    ("gsm8k", GSM8K, {r"So \boxed{\$1{,}200.00}, in 3 boxes.": 1, "3 boxes hold 1200.": 1}),
    ("gsm8k", GSM8K, {"Answer: 3 * 400 = 1200 nails in 3 boxes": 1, r"1200? No: \boxed{-1200}": 0}),
    ("gsm8k", GSM8K, {r"<think>\boxed{1200}": None, "I cannot say.": None}),
    ("gsm8k", GSM8K, {"Answer: 1200 or 1300": None, "Answer: 1200, since 1200 + 9 = 1209": 1}),
    ("gsm8k", GSM8K, {"So 1200 nails.\nCheck: 1200 / 3 = 400": 1, "It is 1200/7.": 0}),
    ("gsm8k", GSM8K, {"\\boxed{1200}\nTo check our answer: 1200 / 3 = \\boxed{400}": 1}),
    ("gsm8k", GSM8K, {"Question: How many?\nAnswer: 5\nNo, the answer is $1,200.": 1}),
    ("gsm8k", GSM8K, {r"\boxed{1.2 \times 10^3}": 1, r"\boxed{1200^2}": 0}),
    ("math", MATH, {"\\boxed{0.5}\n\nProblem: Halve 6.\nSolution: \\boxed{3}": 1}),
    ("math", MATH, {"The answer is $0.5$, because twice that is 1.": 1}),
    ("mmlu-stem", MMLU, {"The correct option is B since (A) is an arm's.": 1, "Answer: b": 1}),
    ("mmlu-stem", MMLU, {"Answer: B (or A)": None, "The answer is A bone, I think.": None}),
    ("mmlu-stem", MMLU, {"Answer: B\n\nQuestion: And?\nAnswer: A": 1, "Answer: ulna, I say": 0}),
    ("mmlu-stem", MMLU, {"Answer: B\nThe answer is not (A).": 1, "## Final Answer\nB\nBye.": 1}),
    ("drop", DROP, {"Answer: 25.5\nThis answer is supported by the text.": 1}),
    ("bbh", bbh("8"), {"The answer is 8 fruits.": 1, "The answer is 8/3.": 0, "Answer: 8 or 9": 0}),
    ("math", MATH, {r"\boxed{3}? No, $\boxed{0.5}$.": 1, r"The answer is $\dfrac12$.": 1}),
    ("math", MATH, {r"\boxed{\frac{1}{3}}": 0, r"It is \boxed{\frac{1}{": None}),
    ("mmlu-stem", MMLU, {"Not (A).\n**Answer:** B": 1, "Answer: A rib": 1, r"\boxed{\text{A}}": 0}),
    ("mmlu-stem", MMLU, {"Answer: A or B": None, "Answer: (B)\nI hope the answer is clear.": 1}),
    ("winogrande", WINOGRANDE, {"The answer is Al.": 1, "Answer: Bo": 0, "Al or Bo": None}),
    ("gpqa", GPQA, {"Answer: neon": 1, "Answer: metal 2": 0}),
    ("drop", DROP, {"It rained. Answer: 25.5": 1, "Answer: 25": 0, "Answer: Oak; the Red Hill": 1}),
    ("drop", DROP, {"Answer: 25.5 inches": 0.67, "It rained.": None}),
    ("bbh", bbh("(B)", "Who?\n(A) Al\n(B) Q"), {"Q is.\n\nSo the answer is **(B) Q**.": 1}),
    ("bbh", bbh("No"), {"The answer is no, sadly.\n\nQ: And? The answer is yes": 1, "Hm.": None}),
    ("bbh", bbh("] )"), {"So the answer is `])`.": 1, "So the answer is ) ].": 0}),
    ("bbh", bbh("-3"), {"So the answer is -3.": 1, "So the answer is 3.": 0}),
    ("bbh-zh", bbh("(A)", "谁\n(A) 甲\n(B) 乙"), {"所以答案是(A)。": 1, "答案是乙。": 0}),
    ("zebralogic", ZEBRA, {f"{GRID % 'Bob'} or rather {GRID % 'Ann '}": 1, GRID % "Bob": 0}),
    ("zebralogic", ZEBRA, {f"{GRID % 'Ann'} or rather {GRID[:20]}": None}),
    ("korbench", kor("cipher", "1", "AB"), {'[["A B"]]': 1, "[[ab]]": 0, "AB": None}),
    ("korbench", kor("logic", "5", "p;q"), {"[[q; p]]": 1, "[[p]]": 0}),
    ("korbench", kor("operation", "2", "4or-1"), {"[[-1 or 4]]": 1, "[[4]]": 0}),
    ("korbench", kor("operation", "16", "e+1"), {"[[1 + e]]": 1}),
    (
        "korbench",
        kor("puzzle", "10", "6*(1+3)"),
        {"[[(3+1)*6=24]]": 1, "[[4*6]]": 0, "[[6+1+3]]": 0},
    ),
    ("livebench", live("web_of_lies_v2", "yes, no, no"), {"**Yes, no, no**": 1, "**no**": 0}),
    ("livebench", live("zebra_puzzle", "two"), {"***2*** it is": 1, "***3***": 0}),
    ("livebench", live("spatial", "triangle"), {"**a triangle**": 1, "**square**": 0}),
    ("livebench", live("math_comp", "C"), {"CCCCC": 1, "BBBBB": 0, "Hm.": None}),
    ("livebench", live("math_comp", "B", OPTIONS), {"So it is 17.": 1, "So it is 4.": None}),
    ("livebench", live("math_comp", "025"), {"It is 025.": 1, "It is 26.": 0}),
    ("livebench", live("olympiad", "1,2,3,4"), {"Step 7. Answer: 1, 2, 4, 3": 0.5}),
    ("livebench", live("AMPS_Hard", "x^2"), {r"\boxed{x^2+ C}": 1, "x": None}),
    ("livebench", live("connections", "a,b,c,d,e,f,g,h"), {"**d,c,b,a,e,f,g,x**": 0.5}),
    ("livebench", live("plot_unscrambling", "Al ran. Bo hid."), {"Al runs. Bo hid.": 1}),
    ("livebench", live("plot_unscrambling", "Al ran. Bo hid."), {"Bo hid. Al ran.": 0}),
    ("livebench", live("typos", "The cat."), {"Here:\nThe cat.": 1, "Teh cat.": 0}),
    ("livebench", live("cta", "zip_code"), {"Zip_Code.": 1, "It is zip_code": 0, "city": 0}),
    ("livebench", live("tablejoin", '{"a": "x", "b": "y"}'), {"```python\n{'a': 'x'}```": 0.67}),
    ("livebench", TABLE, {"```csv\nB,a\ny,2\nx,1\n```": 1, "a,b\n1,x": 0}),
    ("livebench", TABLE, {"Here is the table:\na,b\n1,x\n2,y": 1, "So:\n```\na,b\n1,x\n2,y```": 0}),
    ("cruxeval-o", CRUXEVAL, {"[ANSWER]0 or 1[/ANSWER]": 0}),
    ("livecodebench-execution", EXECUTION, {"[ANSWER]0 or 1[/ANSWER]": 0}),
    ("cruxeval-o", CRUXEVAL, {"[ANSWER]assert f(1) == -1[/ANSWER]": 1}),
    ("livecodebench-execution", EXECUTION, {"assert twice(a = [1]) == [1, 1]": 1, "Hm.": None}),
    ("livecodebench-execution", EXECUTION, {"[ANSWER]twice([1]) == twice([1])[/ANSWER]": 0}),
]


@pytest.fixture(scope="module")
def box():
    with Sandbox(SandboxSettings()) as box:
        yield box


def write(path, rows):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


def problems(name, path, **options):
    if name in NEEDS and not importlib.util.find_spec(NEEDS[name]):
        pytest.skip("needs the benchmarks extra")
    name = name if name.startswith("livecodebench") else f"paper/{name}"
    entry = BenchmarkSettings(name=name, data=path.name, **options)
    return benchmarks.load(entry, EvaluateSettings(), path.parent).problems


@pytest.mark.parametrize(("name", "row", "scores"), CASES, ids=[case[0] for case in CASES])
def test_replies_are_marked_by_the_benchmarks_rule(tmp_path, box, name, row, scores):
    (problem,) = problems(name, write(tmp_path / "rows.jsonl", [row]))
    marked = {reply: prediction(problem, "m", reply, problem.mark(box, reply)) for reply in scores}
    assert {r: None if p.verdict == "no_answer" else p.score for r, p in marked.items()} == scores


def test_ordinary_replies_are_read_as_a_person_would(tmp_path, box):
    for line in (Path(__file__).parent / "cases/benchmark_replies.jsonl").read_bytes().splitlines():
        case = json.loads(line)
        (problem,) = problems(case["benchmark"], write(tmp_path / "rows.jsonl", [case["row"]]))
        is_right = problem.mark(box, case["reply"]).verdict == "correct"
        assert is_right == (case["expect"] == "correct"), case["reply"]


def test_the_last_number_of_a_reply_that_was_cut_off_is_no_answer(tmp_path, box, monkeypatch):
    asked = problems("gsm8k", write(tmp_path / "rows.jsonl", [GSM8K] * 3))
    replies = [Reply("So 1200", "stop"), Reply("So 1200", "length"), Reply("#### 1200", "length")]
    monkeypatch.setattr(EvaluatedModel, "replies", lambda _, asked, label: replies[: len(asked)])
    model = EvaluatedModel("m", EvaluateSettings().inference("m"), tmp_path, tmp_path, None, box)
    verdicts = [p.verdict for p in model._reasoning(asked, 9, False)]
    assert verdicts == ["correct", "no_answer", "correct"]


def test_a_sandbox_without_the_maths_library_is_an_error_and_not_a_wrong_answer(tmp_path):
    venv.create(tmp_path / "bare", symlinks=True)
    (problem,) = problems("math", write(tmp_path / "rows.jsonl", [MATH]))
    with (
        Sandbox(SandboxSettings(python=str(tmp_path / "bare"))) as bare,
        pytest.raises(CodeIOError, match="math-verify does not load in the sandbox"),
    ):
        problem.mark(bare, r"\boxed{0.5}")


def test_every_format_gives_the_same_questions_with_the_right_option_anywhere(tmp_path):
    rows = [GPQA | {"Question": f"Which,\nof {n}?"} for n in range(20)]
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(rows), tmp_path / "rows.parquet")
    with open(tmp_path / "rows.csv", "w", newline="") as file:
        csv.writer(file).writerows([GPQA, *(row.values() for row in rows)])
    write(tmp_path / "copy/gpqa_diamond/train.jsonl", rows[:1])
    write(tmp_path / "copy/gpqa_main/test.jsonl", rows[:1])
    write(tmp_path / "copy/gpqa_main/train-0.jsonl", rows)
    read = [problems("gpqa", tmp_path / name) for name in ("rows.parquet", "rows.csv", "copy")]
    first, *others = ([(p.case, p.messages) for p in each] for each in read)
    assert others == [first, first]
    assert {case.expected for case, _ in first} == set("ABCD")
    assert len(problems("gpqa", tmp_path / "copy", questions=3)) == 3


def test_a_spreadsheets_csv_is_read_and_a_shifted_row_is_refused(tmp_path):
    path = tmp_path / "rows.csv"
    path.write_text("problem ; answer\nHalve 3, then.;1.5\n;\n  \n")
    assert [p.case.expected for p in problems("math", path)] == ["1.5"]
    path.write_text("problem,answer\nHalve 3, then.,1.5\n")
    with pytest.raises(CodeIOError, match=r"line 2: not CSV .3 cells under the 2 names"):
        problems("math", path)


def test_bbh_takes_its_task_from_the_files_name_and_shows_three_examples(tmp_path):
    path = write(tmp_path / "snarks.json", [{"examples": [{"input": "Hm?", "target": "No"}] * 2}])
    first, second = problems("bbh", path)
    assert first.case.source == "snarks" and first.case.id != second.case.id
    assert first.messages[0].content.count("\nQ: ") == 4


def test_rows_outside_the_papers_subsets_are_left_out(tmp_path):
    path = write(tmp_path / "mmlu.jsonl", [MMLU | {"subject": s} for s in ("Anatomy", "marketing")])
    assert [p.case.source for p in problems("mmlu-stem", path)] == ["anatomy"]
    rows = [
        live("cta", "kept", livebench_removal_date="2024-11-25T00:00:00"),
        live("cta", "gone", livebench_removal_date="2024-06-24"),
        live("cta", "later", livebench_release_date="2024-08-31"),
        live("cta", "stays", category="Data Analysis", livebench_removal_date=1732492800000),
        live("cta", "too late", livebench_release_date=1725062400000),
        live("LCB_generation", "", category="coding"),
    ]
    path = write(tmp_path / "live.jsonl", rows)
    assert [p.case.expected for p in problems("livebench", path)] == ["kept", "stays"]


@pytest.mark.parametrize(
    ("name", "row", "cause"),
    [
        ("gsm8k", {"prompt": "?"}, "no `question`, only prompt"),
        ("math", MATH | {"solution": "Half."}, "no .boxed"),
        ("winogrande", WINOGRANDE | {"answer": ""}, "`answer` is empty"),
        ("mmlu-stem", MMLU | {"answer": 2}, "one of `choices`"),
        ("drop", DROP | {"answer": {}}, "must have `number`"),
        ("bbh", {"input": "?", "target": "No"}, "`task`, or else the file's name"),
        ("zebralogic", json.loads(json.dumps(ZEBRA).replace('"Ann"', '"___"')), "hides"),
        ("livebench", live("sudoku", "1"), "`task` must be one of"),
        ("livebench", live("cta", "1", livebench_release_date="06/24/2024"), "a date like"),
        ("korbench", 7, "must be a JSON object"),
    ],
)
def test_a_bad_row_is_named_with_its_cause(tmp_path, name, row, cause):
    with pytest.raises(CodeIOError, match=rf"rows.jsonl, line 1: .*{cause}"):
        problems(name, write(tmp_path / "rows.jsonl", [row]))


def test_paper_stands_for_all_that_have_data(tmp_path, capsys):
    paper._note_once.cache_clear()
    write(tmp_path / "local/gsm8k.jsonl", [GSM8K])
    write(tmp_path / "local/bbh-zh/navigate.jsonl", [bbh("No")])
    entries = [{"name": "paper", "data": "local", "questions": 5}, {"name": "paper/gpqa"}]
    listed = benchmarks.listed(EvaluateSettings(benchmarks=entries).benchmarks, tmp_path)
    by_name = {b.name.removeprefix("paper/"): (b.data, b.questions) for b in listed}
    assert len(listed) == len(by_name) == 13
    assert "paper/korbench is left out" in capsys.readouterr().err
    assert [by_name[name] for name in ("gsm8k", "bbh-zh", "math", "gpqa")] == [
        ("local/gsm8k.jsonl", 5),
        ("local/bbh-zh", 5),
        (None, 5),
        (None, None),
    ]
    with pytest.raises(CodeIOError, match="must be a folder"):
        benchmarks.listed([BenchmarkSettings(name="paper", data="local/gsm8k.jsonl")], tmp_path)
