"""The HTTP path, against a server that misbehaves on purpose."""

import asyncio
import email.utils
import json
import random
import socket
import subprocess
import sys
import threading
import time

import pytest
from aiohttp import web
from asking import ask, journalled, request, wait_for
from scripted_server import CUT, DROP, HANG, error, said, scripted

from codeio.config.teacher import TeacherSettings
from codeio.core.errors import CodeIOError
from codeio.models import backend_of, open_client
from codeio.models.backends.http import faults

KEY = "sk-test-0123456789"
FAULTS = {
    "429": lambda: error(429, "Slow down."),
    "500": lambda: error(500, "Oops."),
    "502 page": lambda: web.Response(status=502, text="<html>Bad gateway</html>"),
    "hang": lambda: HANG,
    "dropped": lambda: DROP,
    "cut short": lambda: CUT,
    "not JSON": lambda: web.Response(body=b"\xff{oops"),
    "no choices": lambda: web.json_response({"choices": []}),
    "a list": lambda: web.json_response([1]),
    "no message": lambda: web.json_response({"choices": [{"message": {}}]}),
    "error as 200": lambda: error(200, "Upstream failed."),
    "no finish reason": lambda: said("We start with", None),
    "an unknown error": lambda: said("We start with", "network_error"),
    "402 for now": lambda: error(402, "Credit is held.", retry_after_ms="1"),
    "aborted": lambda: said("It raises: insufficient funds", "abort"),
}


def echo(seen):
    return said(f"re {seen.prompt}")


def test_each_passing_fault_is_retried_and_never_stored(tmp_path):
    with scripted(lambda seen: echo(seen) if seen.tries else FAULTS[seen.prompt]()) as server:
        replies = ask(tmp_path, server.settings(timeout=1), FAULTS)
    assert {name: reply.text for name, reply in replies.items()} == {n: f"re {n}" for n in FAULTS}
    assert len(journalled(tmp_path)) == len(FAULTS)


DRIVER = """
import sys
from pathlib import Path
from codeio.config.teacher import TeacherSettings
from codeio.core.records import Message
from codeio.models import Request, open_client
from codeio.models.backends.http import connection

connection._FIRST_WAIT = 0.002
settings = TeacherSettings(
    backend="openai", model="m", base_url=sys.argv[1], timeout=1, retries=50, concurrency=32,
    api_key_env="OPENAI_API_KEY",
)
with open_client(settings, Path(), Path("journals")) as teacher:
    requests = (Request(str(n), (Message("user", str(n)),)) for n in range(400))
    for request, reply in teacher.ask(requests):
        print(request.id, reply.text)
"""


def test_faults_and_kills_leave_one_result_each_and_nothing_asked_twice(tmp_path):
    allowed = 0

    async def chaos(seen):
        while len(served) >= allowed:  # Keeps the run from ending before it is killed.
            await asyncio.sleep(0.01)
        draw = random.Random(f"{seen.prompt}/{seen.tries}")
        if draw.random() < 0.4:
            return draw.choice(list(FAULTS.values()))()
        served.append(seen.prompt)
        return echo(seen)

    def paid():
        lines = journalled(tmp_path)
        return [line["raw"]["choices"][0]["message"]["content"][3:] for line in lines]

    served = []
    with scripted(chaos) as server:
        for run, allowed in enumerate((150, 300, 10**6)):
            before, server.seen = set(paid()), []
            # Its own key tells this run's requests from any that the killed one left on the way.
            environment = {"OPENAI_API_KEY": f"run{run}"}
            command = [sys.executable, "-c", DRIVER, server.url]
            with subprocess.Popen(
                command, cwd=tmp_path, env=environment, stdout=subprocess.PIPE, text=True
            ) as driver:
                if run < 2:
                    wait_for(lambda most=allowed: len(paid()) >= most - 70)
                    driver.kill()
                printed = driver.communicate()[0]
            asked = {s.prompt for s in server.seen if s.headers["Authorization"][-1] == str(run)}
            assert driver.returncode == (-9 if run < 2 else 0)
            assert asked and not asked & before
    assert sorted(printed.splitlines()) == sorted(f"{n} re {n}" for n in range(400))
    assert sorted(map(int, paid())) == list(range(400))


def test_the_window_is_kept_full_and_a_slow_reply_holds_up_nothing(tmp_path):
    others_done = threading.Event()

    async def script(seen):
        while server.most_in_flight < 4 or (seen.prompt == "0" and not others_done.is_set()):
            await asyncio.sleep(0.005)
        return echo(seen)

    order = []
    with scripted(script) as server:
        settings = TeacherSettings(**server.settings(concurrency=4, timeout=60, retries=0))
        with open_client(settings, tmp_path, tmp_path) as teacher:
            for asked, _ in teacher.ask(map(request, range(50))):
                order.append(asked.id)
                if len(order) == 49:
                    others_done.set()
    assert order[-1] == "0"
    assert server.most_in_flight == 4


def test_requests_are_read_only_as_they_are_needed(tmp_path):
    prompts = iter(range(10**9))
    with scripted(echo) as server:
        settings = TeacherSettings(**server.settings(concurrency=2))
        with open_client(settings, tmp_path, tmp_path) as teacher:
            next(teacher.ask(map(request, prompts)))
    assert next(prompts) <= 5


@pytest.mark.parametrize(
    ("response", "cause"),
    [
        ((401, f"Incorrect API key provided: {KEY}"), "refused the key in OPENAI_API_KEY"),
        ((403, "Forbidden"), "refused the key"),
        ((404, "The model `scripted` does not exist."), "does not know the model scripted"),
        ((400, "Model Not Exist"), "does not know the model"),
        ((403, "Your account has been flagged."), "account has been flagged"),
        ((400, "Account closed under our content policy.", "content_filter"), "Account closed"),
        ((400, "You have reached your specified API usage limits."), "no credit"),
        ((200, "Top up.", 402), "no credit"),
        ((404, "Not Found"), "often ends in /v1"),
        ((402, "Insufficient Balance"), "no credit"),
        ((429, "You exceeded your current quota", "insufficient_quota"), "no credit"),
        ((429, "Monthly limit", "project_spend_limit_exceeded"), "no credit"),
    ],
)
def test_a_lasting_fault_stops_at_once_with_its_cause(tmp_path, monkeypatch, response, cause):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    with scripted(lambda _: error(*response)) as server:
        settings = server.settings(concurrency=2, api_key_env="OPENAI_API_KEY")
        with pytest.raises(CodeIOError, match=cause) as raised:
            ask(tmp_path, settings, range(100))
        assert len(server.seen) <= 2
        with pytest.raises(CodeIOError, match=cause):
            backend_of(TeacherSettings(**settings), tmp_path).check()
    assert server.seen[0].headers["Authorization"] == f"Bearer {KEY}"
    assert KEY not in str(raised.value)
    assert journalled(tmp_path) == []


def test_replies_in_flight_are_kept_when_the_credit_ends(tmp_path):
    async def script(seen):
        while len(server.seen) < 3:
            await asyncio.sleep(0.005)
        if seen.prompt == "0":
            return error(402)
        await asyncio.sleep(0.2)
        return echo(seen)

    with scripted(script) as server, pytest.raises(CodeIOError, match="no credit"):
        ask(tmp_path, server.settings(), range(3))
    assert len(journalled(tmp_path)) == 2


def test_a_missing_key_is_named(tmp_path):
    with scripted(lambda _: error(401)) as server:
        with pytest.raises(CodeIOError, match="MY_TEACHER_KEY is not set"):
            ask(tmp_path, server.settings(api_key_env="MY_TEACHER_KEY"), [1])
        assert server.seen == []
        with pytest.raises(CodeIOError, match=r"wants a key.*api_key_env"):
            ask(tmp_path, server.settings(), [1])


def test_a_server_that_is_not_there_is_named(tmp_path):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{closed.getsockname()[1]}/v1"
        with pytest.raises(CodeIOError, match=f"{url} cannot be reached"):
            ask(tmp_path, {"backend": "openai", "base_url": url, "retries": 100}, [1])


def test_a_redirect_is_not_followed(tmp_path):
    with scripted(echo) as other:
        moved = {"location": f"{other.url}/chat/completions"}
        with scripted(lambda _: error(307, **moved)) as server, pytest.raises(CodeIOError):
            ask(tmp_path, server.settings(), [1])
    assert other.seen == []


@pytest.mark.parametrize("status", [400, 500])
def test_a_prompt_that_always_fails_can_be_left_behind(tmp_path, status):
    with scripted(lambda s: error(status, "No.") if s.prompt == "0" else echo(s)) as server:
        settings = server.settings(retries=2, concurrency=1)
        with pytest.raises(CodeIOError, match=rf"(?s){status}: No.*teacher\.max_failures to 1"):
            ask(tmp_path, settings, range(10))
        assert len(journalled(tmp_path)) == 9
        server.seen.clear()
        replies = ask(tmp_path, settings | {"max_failures": 1}, range(10))
    assert (replies["0"].finish, replies["9"].finish) == ("failed", "stop")
    assert [seen.prompt for seen in server.seen] == ["0"] * (3 if status == 500 else 1)


def test_a_server_that_fails_every_request_is_given_up(tmp_path):
    with scripted(lambda _: error(500)) as server, pytest.raises(CodeIOError, match="HTTP 500"):
        ask(tmp_path, server.settings(retries=1, concurrency=2), range(1000))
    assert len(server.seen) < 30


def test_retry_after_holds_back_every_request(tmp_path):
    def script(seen):
        return error(429, retry_after="0.4") if seen.prompt == "0" else echo(seen)

    with scripted(script) as server:
        ask(tmp_path, server.settings(concurrency=1, retries=0, max_failures=1), range(2))
    first, second = server.seen
    assert second.prompt == "1"
    assert second.time - first.time >= 0.4


def test_retry_after_in_each_form():
    date = email.utils.formatdate(time.time() + 1000, usegmt=True)
    assert 900 < faults.retry_after({"retry-after": date}) <= 1000
    assert faults.retry_after({"retry-after": "3", "retry-after-ms": "2500"}) == 2.5
    assert [faults.retry_after({"retry-after": v}) for v in ("soon", "nan", "-1")] == [0, 0, 0]


def test_a_wait_of_hours_stops_the_run(tmp_path):
    with (
        scripted(lambda _: error(429, retry_after="86400")) as server,
        pytest.raises(CodeIOError, match=r"24\.0 h"),
    ):
        ask(tmp_path, server.settings(), [1])


def test_the_limit_on_requests_spaces_them(tmp_path):
    started = time.monotonic()
    with scripted(echo) as server:
        ask(tmp_path, server.settings(requests_per_minute=1200), range(9))
    assert server.seen[-1].time - started >= 0.39


TOO_LONG = (
    "'max_tokens' or 'max_completion_tokens' is too large: 96. "
    "This model's maximum context length is 64 tokens"
)
NO_ROOM = "Could not finish the message because max_tokens or model output limit was reached."
GEMINI = "content_filter: PROHIBITED_CONTENT"
ENDINGS = {
    "field": (lambda: said("\n\nA", reasoning="T"), ("A", "stop", "T")),
    "older field": (lambda: said("A", reasoning_content="T"), ("A", "stop", "T")),
    "tags": (lambda: said("<think>\nT\n</think>\n\nA"), ("A", "stop", "T")),
    "opened by the template": (lambda: said("T\n</think>\nA"), ("A", "stop", "T")),
    "quoted tag": (lambda: said('It is "</think>".'), ('It is "</think>".', "stop", "")),
    "cut while thinking": (lambda: said(None, "length", reasoning="T"), ("", "length", "T")),
    "cut in tags": (lambda: said("<think>T", "length"), ("", "length", "T")),
    "parts": (lambda: said([{"type": "text", "text": "A"}]), ("A", "stop", "")),
    "half an emoji": (lambda: said("A\ud83d", "length"), ("A\ud83d", "length", "")),
    "empty": (lambda: said(None), ("", "empty", "")),
    "refusal": (lambda: said(None, refusal="No."), ("", "refused", "")),
    "filtered": (lambda: said("A", "content_filter"), ("A", "refused", "")),
    "filtered prompt": (lambda: error(400, "", "content_filter"), ("", "refused", "")),
    "filtered by Gemini": (
        lambda: web.json_response({"choices": [{"finish_reason": GEMINI}]}),
        ("", "refused", ""),
    ),
    "filtered by Gemini midway": (lambda: said("A", GEMINI), ("A", "refused", "")),
    "unknown reason": (lambda: said("A", "tool_calls"), ("A", "interrupted", "")),
    "another word for it": (lambda: said("A", "END_TURN"), ("A", "stop", "")),
    "no room to think": (lambda: error(400, NO_ROOM), ("", "length", "")),
    "field in part": (lambda: said("U</think>A", reasoning="T"), ("A", "stop", "T\n\nU")),
    "field and tags": (lambda: said("<think>T</think>A", reasoning="T"), ("A", "stop", "T")),
    "later tags": (lambda: said("A\n<think>T</think>B"), ("A\nB", "stop", "T")),
    "tag in a string": (lambda: said("It's 'a</think>b'"), ("It's 'a</think>b'", "stop", "")),
    "thinking part": (
        lambda: said([{"type": "thinking", "thinking": [{"text": "T"}]}, {"text": "A"}]),
        ("A", "stop", "T"),
    ),
    "too long": (lambda: error(400, TOO_LONG), ("", "too_long", "")),
}


def test_each_kind_of_reply_is_told_apart_and_asked_once(tmp_path):
    with scripted(lambda seen: ENDINGS[seen.prompt][0]()) as server:
        replies = ask(tmp_path, server.settings(), ENDINGS)
    got = {name: (reply.text, reply.finish, reply.thinking) for name, reply in replies.items()}
    assert got == {name: expected for name, (_, expected) in ENDINGS.items()}
    assert len(server.seen) == len(ENDINGS)


def test_tokens_are_estimated_where_the_server_gives_none(tmp_path):
    body = {"choices": [{"message": {"content": "b" * 64}}], "usage": None}
    with scripted(lambda _: web.json_response(body)) as server:
        [reply] = ask(tmp_path, server.settings(), ["a" * 32]).values()
    assert (reply.prompt_tokens, reply.reply_tokens) == (10, 20)


@pytest.mark.parametrize("tokens", [(0, 0), (2**64, -1), (True, 10**7), ("10", None)])
def test_impossible_counts_are_estimated_too(tmp_path, tokens):
    with scripted(lambda _: said("b" * 64, tokens=tokens)) as server:
        [reply] = ask(tmp_path, server.settings(), ["a" * 32]).values()
    assert (reply.prompt_tokens, reply.reply_tokens) == (10, 20)


def routed(raw):
    return {"error": {"message": "Provider returned error", "code": 400, "metadata": {"raw": raw}}}


@pytest.mark.parametrize(
    ("status", "body", "kind", "words"),
    [
        (
            400,
            routed('{"error": {"message": "Big.", "code": "context_length_exceeded"}}'),
            "too_long",
            "Big.",
        ),
        (400, routed("The prompt is too long"), "too_long", "too long"),
        (403, {"error": {"message": "No.", "metadata": {"flagged_input": "x"}}}, "refused", "No."),
        (402, {"error": {"metadata": {"reason": "in_flight_budget_exhausted"}}}, "busy", "402"),
        (413, {"error": {"message": "Over 6000 tokens per minute."}}, "busy", "6000"),
        (400, [{"error": {"message": "API key not valid."}}], "key", "not valid"),
        (400, {"message": "Bad role, 'input': 'insufficient funds'"}, "bad", "Bad role"),
        (422, {"detail": [{"msg": "Odd.", "input": "content policy"}]}, "bad", "Odd."),
        (
            200,
            {"choices": [{"message": {"content": "invalid_api_key"}, "finish_reason": None}]},
            "passing",
            "is null",
        ),
    ],
)
def test_an_error_is_known_by_its_own_code_and_words(status, body, kind, words):
    fault = faults.classify(status, json.dumps(body))
    assert fault.kind == kind
    assert words in fault.cause


@pytest.mark.parametrize("words", [NO_ROOM, "max_tokens must be over the thinking budget."])
def test_a_model_that_needs_room_to_think_passes_the_check(tmp_path, words):
    with scripted(lambda s: error(400, words) if s.body["max_tokens"] < 99 else echo(s)) as server:
        backend_of(TeacherSettings(**server.settings(max_tokens=99)), tmp_path).check()
    assert [seen.body["max_tokens"] for seen in server.seen] == (
        [16] if words == NO_ROOM else [16, 99]
    )


def test_settings_reach_the_server_under_the_names_it_takes(tmp_path):
    def script(seen):
        if "max_tokens" in seen.body:
            advice = "Use 'max_completion_tokens' instead."
            return error(400, f"Unsupported parameter: 'max_tokens'. {advice}")
        return echo(seen)

    with scripted(script) as server:
        more = {"temperature": None, "top_p": 0.9, "extra_body": {"reasoning_effort": "low"}}
        ask(tmp_path, server.settings(max_tokens=7, retries=0, **more), ["hi"])
    assert server.seen[-1].body == {
        "model": "scripted",
        "messages": [{"role": "user", "content": "hi"}],
        "max_completion_tokens": 7,
        "top_p": 0.9,
        "reasoning_effort": "low",
    }
