"""A retelling takes a trace's place only if it agrees with the run."""

from types import SimpleNamespace

import pytest
from scripted_server import said, scripted
from support import make_function, make_result, run_stage

from codeio.core.errors import CodeIOError
from codeio.core.records import Attempt, Function, Trace
from codeio.reasoning.teaching.retelling import fault_in
from codeio.stages import ground

CODE = "def f(n):\n    a = n * 3\n    b = a + 4\n    return b - n"
FUNCTION = make_function(CODE, [({"n": 5}, 14)])
GOOD = 'Step 1: a is 5 * 3 = 15. Adding 4, b becomes 19. Taking 5 away leaves 14. {"output": 14}'


@pytest.fixture
def run(tmp_path):
    inputs = {
        "select": make_result(tmp_path, "select", Function, [FUNCTION]),
        "revise": make_result(tmp_path, "revise", Attempt, []),
    }

    def run(teacher, retell=None):
        params = {"teacher": teacher, "ground": {"retell": retell}}
        return run_stage(tmp_path, ground.STAGE, params, **inputs)

    return run


@pytest.mark.parametrize(
    ("reply", "fault"),
    [
        (GOOD, ""),
        (GOOD.replace("Adding", f"That is {'f(n) ' * 50}so far. Adding"), ""),
        (GOOD.replace(": 14", ": 15"), "its answer is not the trace's"),
        (GOOD.replace("19.", "19, or 20."), "it has a value that the run does not"),
        ('It is plainly 14. {"output": 14}', "it leaves out a value, or changes their order"),
        (
            'We get 19, then 15, then 14. {"output": 14}',
            "it leaves out a value, or changes their order",
        ),
        (
            'By 5, 3 and 4, b is 15 and a is 19, so 14. {"output": 14}',
            "it gives a variable another value",
        ),
        (f"By the notes: {GOOD}", "it is no reasoning of its own"),
    ],
)
def test_only_a_faithful_retelling_is_kept(run, reply, fault):
    with scripted(lambda seen: said(reply)) as server:
        result = run(server.settings())
    trace = next(t for t in result.read(Trace) if t.direction == "output")
    assert trace.retold == (not fault)
    assert trace.reasoning.startswith("a = n * 3 = 5 * 3 = 15" if fault else reply)
    assert result.counts.tallies[f"retelling refused: {fault}" if fault else "retold"]


def test_a_retelling_that_skips_a_pass_is_refused():
    steps = "- 7 - 6 != 1? 1 != 1, no\n- 6 - 4 != 1? 2 != 1, yes\nreturn False"
    trace = Trace("t", "f", "f", "output", f'{steps}\n{{"output": false}}', computed=("no", "yes"))

    def fault(text):
        reply = SimpleNamespace(finish="stop", text=f'{text} So it fails. {{"output": false}}')
        return fault_in(reply, trace, "What is f(stack=[4, 6, 7])?")

    assert fault("Of 4, 6 and 7, we pop two, and 7 - 6 is not 1.").startswith("it leaves out")
    assert not fault("First 7 - 6 gives 1. Then 6 - 4 gives 2, which is not 1.")


def test_retellings_are_counted_journalled_and_budgeted(run):
    with scripted(lambda seen: said(GOOD)) as server:
        with pytest.raises(CodeIOError, match="budget"):
            run(server.settings(budget_tokens=10))
        run(server.settings(), retell=1)
        assert len(server.seen) == 1
        run(server.settings())
        assert len(server.seen) == 2


def test_a_retelling_is_not_bought_again_unasked(run):
    with scripted(lambda seen: said(GOOD)) as server:
        run(server.settings())
        with pytest.raises(CodeIOError, match=r"(?s)2 questions with a paid.*buy_again=ground-"):
            run(server.settings(top_p=0.5))
        assert len(server.seen) == 2
