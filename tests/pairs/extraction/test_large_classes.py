import json
from dataclasses import replace

from codeio.config.pairs import ExecuteSettings
from codeio.core.records import Function
from codeio.environments import stored
from codeio.execution.grading import grade
from codeio.execution.sandbox import Program
from codeio.pairs.extraction.ready_functions import ready_function
from codeio.pairs.inputs.search import find_pairs
from codeio.pairs.sources.formats.function_lines import function_lines
from codeio.rewards import reward


def filler(lines):
    return "".join(f"        self.spare_{n} = self.start + {n}\n" for n in range(lines))


def checked(function):
    assert isinstance(function, Function), function
    assert all(pair.confirmed for pair in function.pairs)
    return [(json.loads(pair.input), json.loads(pair.output)) for pair in function.pairs]


def test_a_method_that_only_shares_a_name_goes_with_its_aliases(problems):
    function = problems(
        f"""
class Tally:
    def __init__(self, start: int):
        self.start = start
    def add(self, other):
{filler(40)}
    __add__ = add
    def distinct(self, values: list[int]) -> int:
        seen = {{self.start}}
        for value in values:
            seen.add(value)
        return len(seen)
""",
        longest=800,
    )["tally_distinct"]
    for given, output in checked(function):
        assert output == len({given["start"], *given["values"]})
    assert "def add" not in function.code and "__add__" not in function.code


GAUGE = """
class Gauge:
    def __init__(self, start: int):
        self.start = start
    def rebuild(self):
{}
    def read(self, n: int) -> int:
        if self.start is None:
            self.rebuild()
        total = self.start
        while n > 0:
            total, n = total + n % 10, n // 10
        return total
    def __neg__(self):
        return -self.start
"""


def test_a_body_that_never_ran_is_a_stub_only_in_long_code(problems):
    long, short = (problems(GAUGE.format(filler(n)), longest=1200)["gauge_read"] for n in (60, 3))
    for given, output in checked(long):
        assert output == given["start"] + sum(map(int, str(max(0, given["n"]))))
    assert "def rebuild(self):\n        raise NotImplementedError\n" in long.code
    assert "spare_2" in short.code and "NotImplementedError" not in short.code


def test_an_input_that_reaches_a_stub_is_graded_by_the_whole_code(problems, box, read, tmp_path):
    text = GAUGE.format(filler(60)).replace("self.start is None", "n % 1000 * 7 == 3108")
    function = problems(text, longest=1200)["gauge_read"]
    assert checked(function) and "NotImplementedError" in function.code
    reply = '{"input": {"start": 1, "n": 444}}'
    assert grade(box, Program.of(function), "input", "13", reply).verdict == "correct"

    (tmp_path / "pairs.jsonl").write_text("".join(function_lines([function])))
    (exported,) = stored.functions_in(tmp_path / "pairs.jsonl")
    row = reward.row(next(exported.questions()), "")
    assert grade(box, Program(row["code"], "gauge_read", True), "input", "13", reply).verdict == (
        "correct"
    )
    again = ready_function(read({"location": "pairs.jsonl", "trusted": True})[0][0])
    assert find_pairs(box, again, ExecuteSettings(), 0).whole_code == function.whole_code
    other = replace(again, whole_code="def gauge_read(start, n): return 0")
    assert find_pairs(box, other, ExecuteSettings(), 0).reason == "differs from its original"


def test_code_that_runs_must_fit_the_limit(problems):
    text = GAUGE.format(filler(60)).replace("self.start is None", "self.start % 2")
    assert problems(text, longest=1200)["gauge_read"].reason == "too long"


def test_a_getter_is_no_problem_if_its_class_is_long(problems):
    text = """
class Gauge:
    def __init__(self, start: int):
        self.start = start
{}
    def next_up(self) -> int:
        return self.spare_1
"""
    assert problems(text.format(filler(40)))["gauge_next_up"].reason == "trivial method"
    for given, output in checked(problems(text.format(filler(2)))["gauge_next_up"]):
        assert output == given["start"] + 1


def test_two_modules_may_each_import_a_name_to_suit_any_python(problems):
    shim = """
try:
    from collections.abc import Sequence
except ImportError:
    from collections import Sequence
"""
    text = f"""{shim}
from shop.sizes import size
def total(rows: list[list[int]]) -> int:
    return sum(size(row) for row in rows if isinstance(row, Sequence))
"""
    size = "def size(row):\n    return len(row) if isinstance(row, Sequence) else 0\n"
    for given, output in checked(problems(text, {"shop.sizes": shim + size})["total"]):
        assert output == sum(map(len, given["rows"]))
    own = f"class Sequence(list):\n    pass\n{size}"
    assert problems(text, {"shop.sizes": own})["total"].reason == "names clash"


def test_a_parameter_that_may_also_be_bytes_is_text(problems):
    function = problems("""
        def fields(version):
            if isinstance(version, bytes):
                version = version.decode("utf-8")
            return len(f"{version}")
    """)["fields"]
    for given, output in checked(function):
        assert output == len(given["version"])
