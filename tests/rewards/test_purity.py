"""Replies to one function may share a fork, and must not be able to tell."""

import json
import os
import signal

import pytest

from codeio.config.sandbox import SandboxSettings
from codeio.execution.sandbox import Program, Sandbox
from codeio.rewards.purity import is_pure

COUNTERS = [  # Each counts its calls, in another place.
    "seen = []\ndef f(x):\n    seen.append(x)\n    return len(seen)",
    "def f(x, seen=[]):\n    seen.append(x)\n    return len(seen)",
    "def f(x):\n    global n\n    try: n += 1\n    except NameError: n = 1\n    return n",
    "from functools import *\ng = cache(list)\ndef f(x): return len(g().append(x) or g())",
    "import math\ndef f(x):\n    math.pi += 1\n    return int(math.pi) - 3",
    "import math\ndef f(x):\n    m = math\n    m.pi += 1\n    return int(m.pi) - 3",
    "import math\ndef f(x):\n    math.__dict__['pi'] += 1\n    return int(math.pi) - 3",
    "import math\ndef f(x):\n    setattr(math, 'pi', math.pi + 1)\n    return int(math.pi) - 3",
    "from collections import Counter as C\ndef f(x):\n    try: C.n += 1\n"
    "    except AttributeError: C.n = 1\n    return C.n",
    "import json\nd = json.decoder.BACKSLASH\ndef f(x):\n    d[len(d)] = x\n    return len(d) - 8",
    "from numpy import *\ndef f(x):\n    typecodes['All'] += '~'\n"
    "    return typecodes['All'].count('~')",
    "import queue\nQ = queue.Queue\ndef f(x):\n try: Q.n += 1\n except: Q.n = 1\n return Q.n",
    "import decimal\nc = decimal.getcontext()\ndef f(x):\n c.prec += 1\n return c.prec - 28",
    "import sys\ndef f(x):\n    sys.argv.append('n')\n    return sys.argv.count('n')",
    "def f(x):\n    return eval('__builtins__.setdefault(\"n\", []).append(1) or len(n)')",
]
PROCESS = Program("import os\ndef f(x):\n    return os.getpid() if x else 1 // x", "f", True)
OTHER = Program(PROCESS.code + " + 1", "f", True)


@pytest.fixture(scope="module")
def box():
    with Sandbox(SandboxSettings(), may_share=is_pure) as box:
        yield box


@pytest.fixture
def sharing():
    settings = SandboxSettings(timeout=0.3, memory_mb=64, output_mb=1)
    with Sandbox(settings, may_share=lambda code: True) as box:
        yield box


def call(box, program, x=1):
    return box.call(program, json.dumps({"x": x}))


@pytest.mark.parametrize("code", COUNTERS)
def test_no_call_sees_an_earlier_one(box, code):
    assert [call(box, Program(code, "f", True)).value for _ in range(3)] == ["1"] * 3


def test_ordinary_functions_are_pure():
    assert is_pure(
        "import sys\nfrom collections import deque\nfrom typing import List\n"
        "class Node:\n    def __init__(self, value):\n        self._value = value\n"
        "def f(x: List[int]):\n    node = Node(deque(x))\n    node.next = None\n    return 1\n"
    )


def test_a_fork_serves_one_function_alone_and_outlives_its_errors(sharing):
    first, failed, again = (call(sharing, PROCESS, x) for x in (1, 0, 1))
    assert failed.detail.startswith("ZeroDivisionError") and again == first
    assert len({first, call(sharing, OTHER), call(sharing, PROCESS)}) == 3


def test_the_limits_hold_for_each_call_in_a_shared_fork(sharing):
    code = """
import time
kept = []
def f(x):
    kept.extend([kept, bytearray(x["mb"] * 2**20)])
    print("." * x["prints"])
    end = time.process_time() + x["seconds"]
    while time.process_time() < end: pass
    return 1
"""
    fine = {"mb": 40, "prints": 700_000, "seconds": 0.12}
    changes = [{}, {}, {}, {"mb": 99}, {}, {"prints": 2**21}, {}, {"seconds": 9}, {}]
    statuses = [call(sharing, Program(code, "f", True), fine | c).status for c in changes]
    assert statuses == ["ok"] * 3 + ["error", "ok", "error", "ok", "timeout", "ok"]


def test_a_waiting_fork_that_is_killed_costs_no_call(sharing):
    for program in (PROCESS, OTHER, PROCESS):
        os.kill(int(call(sharing, PROCESS).value), signal.SIGKILL)
        assert [call(sharing, program).status for _ in range(3)] == ["ok"] * 3
