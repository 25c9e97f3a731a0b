"""Gets the heap ready for forking. Most of a call's cost is copying the pages it writes to."""

from __future__ import annotations

import gc
import marshal
import os
import sys

from . import call, watch

_REHEARSAL = """
import collections, json, math
from typing import Any, Dict, List, Optional, Tuple, Union
for kind in (int, str, float, bool, Any):
    List[kind], List[List[kind]], Optional[kind], List[Optional[kind]], Tuple[kind, kind]
    Dict[str, kind], Dict[int, kind], Dict[str, List[kind]]
class Node:
    def __init__(self, value):
        self.value = value
def f(items):
    counts = collections.Counter(Node(item).value for item in items)
    return json.loads(json.dumps([sorted(counts), math.pi]))
"""
_POOL = 2**14  # Python's allocator keeps small objects of one size together, in this many bytes.
_kept: list[object] = []


def rehearse() -> None:
    """Fill the caches that every call would otherwise fill again, and leave no name behind."""
    code = marshal.dumps(compile(_REHEARSAL, watch.PROGRAM, "exec", dont_inherit=True))
    with open(os.devnull, "wb") as nowhere:
        for stays in [False] * 9 + [True]:
            call.answer(marshal.dumps(("", code, "f", {"items": [1]})), nowhere.fileno(), stays)


def settle(hash_seed: int) -> None:
    """Give each hash seed its own random state, and its own order of free addresses."""
    import random

    random.seed(hash_seed)
    gc.collect()
    _fill_gaps()
    if hash_seed:
        # Objects with no hash of their own are hashed by address, so sets of them need this.
        blocks: list[object] = [object() for _ in range(64)]
        blocks += [int.__add__(2**40, n) for n in range(64)]
        blocks += [bytes(size) for size in range(8, 160, 16) for _ in range(64)]
        blocks.sort(key=lambda _: random.random())
        del blocks[::2]
        _kept.append(blocks)
    gc.freeze()  # A collection in a fork would otherwise copy every page.
    watch.used.clear()


def _fill_gaps() -> None:
    """Take up the free blocks that lie scattered about, so that a call's objects share pages."""
    for size in range(32, 513, 16):
        pool = 0
        blocks: list[object] = []
        for number in range(20_000):
            block = 2**40 + number if size == 32 else bytes(size - sys.getsizeof(b""))
            if id(block) // _POOL != pool:
                _kept.extend(blocks)
                pool, blocks = id(block) // _POOL, []
            blocks.append(block)
            if len(blocks) * size >= _POOL * 3 // 4:  # This pool was no gap, so it is given back.
                break
