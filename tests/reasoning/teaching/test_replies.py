"""Several replies to each prompt: bought once, graded by execution and counted in a dry run."""

import re
from collections import Counter

import pytest
from asking import journalled
from batch_server import batch_server
from scripted_server import error, said, scripted
from support import make_function, make_result, run_stage

from codeio.config.params import Params
from codeio.core.errors import CodeIOError
from codeio.core.records import Attempt, Function
from codeio.reasoning.teaching.forecast import forecast
from codeio.stages import generate, revise, verify

FUNCTION = make_function("def f(n):\n    return abs(n) + 1", [({"n": 1}, 2)])


def answer(seen):
    """Right on every other try, each time in other words and with an input that must be run."""
    n = -1 - seen.tries % 2
    return said(f'Try {seen.tries}. {{"input": {{"n": {n}}}, "output": {1 - n}}}')


def settings(teacher, replies, prompts=None):
    return {
        "run": {"shards": 1},
        "sandbox": {"timeout": 60},
        "teacher": {"temperature": 0.7, "max_tokens": 80} | teacher,
        "generate": {"replies": replies, "prompts": prompts},
        "revise": {"turns": 0},
    }


def run(root, *chosen):
    params = settings(*chosen)
    selected = make_result(root, "select", Function, [FUNCTION], params)
    generated = run_stage(root, generate.STAGE, params, select=selected)
    verified = run_stage(root, verify.STAGE, params, select=selected, generate=generated)
    return run_stage(root, revise.STAGE, params, select=selected, verify=verified)


def rates(result):
    return [attempt.pass_rate for attempt in result.read(Attempt)]


@pytest.mark.parametrize("serve", [scripted, batch_server])
def test_more_replies_are_added_to_those_paid_for(tmp_path, serve):
    with serve(answer) as server:
        one = run(tmp_path, server.settings(), 1)
        two = run(tmp_path, server.settings(), 2)
        five = run(tmp_path, server.settings(), 5)
        assert run(tmp_path, server.settings(), 5).digest == five.digest
    assert len(server.seen) == 10
    assert (rates(one), rates(two), rates(five)) == ([None] * 2, [0.5] * 2, [0.6] * 2)
    for a, b, c in zip(*(result.read(Attempt) for result in (one, two, five)), strict=True):
        assert a.turns == b.turns == c.turns and b.others == c.others[:1]
    assert five.counts.tallies["reply_tokens"] == 50
    assert re.search(r"\| 0\.60 +\| +2 \|", revise.STAGE.summary(five))
    if serve is batch_server:
        assert len(server.batches) == 3


def test_a_stopped_run_asks_only_for_the_rest(tmp_path):
    spent = error(429, code="insufficient_quota")
    with scripted(lambda seen: answer(seen) if len(server.seen) != 5 else spent) as server:
        with pytest.raises(CodeIOError, match="no credit"):
            run(tmp_path, server.settings(concurrency=1), 4)
        result = run(tmp_path, server.settings(concurrency=1), 4)
    assert [len(attempt.others) for attempt in result.read(Attempt)] == [3, 3]
    assert (len(server.seen), len(journalled(tmp_path))) == (9, 8)


def test_an_empty_reply_is_wrong_and_a_failed_request_is_no_reply(tmp_path):
    odd = {1: said(""), 2: error(400, "Odd.")}
    with scripted(lambda seen: odd[seen.tries] if seen.tries else answer(seen)) as server:
        result = run(tmp_path, server.settings(concurrency=1, max_failures=1), 3, 1)
    assert rates(result) == [0.5]


def test_the_advice_for_a_spent_budget_works(tmp_path):
    with scripted(answer) as server:
        teacher = server.settings(budget_tokens=640, concurrency=1)
        with pytest.raises(CodeIOError, match=r"replies to 1, or generate\.prompts to 1,"):
            run(tmp_path, teacher, 16)
        asked = len(server.seen)
        assert rates(run(tmp_path, teacher, 16, 1)) == [0.5]
    assert len(server.seen) == asked


def test_replies_that_never_differ_are_pointed_out(tmp_path, capsys):
    for name, script in (("varied", answer), ("same", lambda seen: said("No."))):
        with scripted(script) as server:
            run(tmp_path / name, server.settings(), 2)
        assert ("no further reply differs" in capsys.readouterr().err) == (name == "same")


def test_a_dry_run_counts_the_further_replies_that_are_not_paid_for(tmp_path):
    def requests():
        params = Params(**settings(server.settings(), 5))
        text = forecast(params, tmp_path, tmp_path / "work/journals", [FUNCTION])
        assert "asked again" not in text
        return [int(number) for number in re.findall(r"(?m)^\|[\w ]+\| +(\d+) \|", text)]

    with scripted(answer) as server:
        assert requests() == [2, 8, 10, 10]
        run(tmp_path, server.settings(), 2)
        assert requests() == [0, 6, 6, 6]


def test_a_real_model_gives_other_replies(tmp_path, tiny):
    teacher = {"model": str(tiny), "max_tokens": 6, "temperature": 1.5}
    for attempt in run(tmp_path, teacher, 3).read(Attempt):
        assert len({turn.reply for turn in attempt.first_replies}) == 3
    labels = Counter(line["label"] for line in journalled(tmp_path))
    assert labels == {"generate": 2, "generate, further replies": 4}
