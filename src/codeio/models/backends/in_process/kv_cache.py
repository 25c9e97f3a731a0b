"""Keeps the attention states of what was read: for a batch, and for prompts that begin alike."""

from collections.abc import Sequence
from typing import Any

import torch
from transformers.cache_utils import DynamicCache, DynamicLayer

# Each layer's keys and then its values, with tokens along the last axis but one.
States = list[Any]
_SPARE_TOKENS = 64


def is_plain(cache: Any) -> bool:
    """Say whether every layer holds keys and values for each token, and nothing else."""
    layers = getattr(cache, "layers", ())
    return bool(layers) and all(type(x) is DynamicLayer and x.is_initialized for x in layers)


def states_of(cache: Any, row: int) -> States:
    return [part[row] for layer in cache.layers for part in (layer.keys, layer.values)]


def cache_of(batch: States) -> Any:
    """Make a cache that holds these states, without copying them."""
    cache = DynamicCache()
    for keys, values in zip(batch[::2], batch[1::2], strict=True):
        layer = DynamicLayer()
        layer.lazy_initialization(keys, values)
        layer.keys, layer.values = keys, values
        cache.layers.append(layer)
    return cache


class InPlaceLayer(DynamicLayer):  # type: ignore[misc]
    """Writes into spare room. transformers copies all states for each token, half a CPU's work."""

    keys: Any
    values: Any

    def __init__(self, layer: Any) -> None:
        super().__init__()
        self.lazy_initialization(layer.keys, layer.values)
        self.keys, self.values = self._rooms = [layer.keys, layer.values]

    def update(self, keys: Any, values: Any, *_: Any, **__: Any) -> tuple[Any, Any]:
        start = self.keys.shape[-2]
        end = start + keys.shape[-2]
        if end > self._rooms[0].shape[-2]:
            more = (0, 0, 0, end - start + _SPARE_TOKENS)
            self._rooms = [torch.nn.functional.pad(old, more) for old in (self.keys, self.values)]
        for room, new in zip(self._rooms, (keys, values), strict=True):
            room[:, :, start:end] = new
        self.keys, self.values = (room[:, :, :end] for room in self._rooms)
        return self.keys, self.values

    def reorder_cache(self, rows: Any) -> None:
        """Keep these rows. Only those that change their place are copied, unless there are more."""
        rows = rows.to(self.keys.device)
        if len(rows) > len(self.keys):
            self._rooms = [room.index_select(0, rows) for room in self._rooms]
            self.keys, self.values = (room[:, :, : self.keys.shape[-2]] for room in self._rooms)
            return
        moved = (rows != torch.arange(len(rows), device=rows.device)).nonzero().flatten()
        for states in (self.keys, self.values):
            states[moved] = states[rows[moved]]
        self._rooms = [room[: len(rows)] for room in self._rooms]
        self.keys, self.values = self.keys[: len(rows)], self.values[: len(rows)]


def write_in_place(cache: Any) -> None:
    if is_plain(cache):
        cache.layers[:] = map(InPlaceLayer, cache.layers)


class PrefixCache:
    """The states of tokens that were read, for prompts that begin alike. It empties when full."""

    def __init__(self, like: States, size: int) -> None:
        self._most = size // sum(part[:, 0].nbytes for part in like)
        # The system gives this memory only as it is written to.
        self._pool = [part.new_empty(len(part), self._most, part.shape[-1]) for part in like]
        self._slots: dict[tuple[int, int], int] = {}  # By the slot before, and the token.

    def find(self, tokens: Sequence[int]) -> list[int]:
        """Give the slots of the longest beginning that it holds."""
        slots = [-1]
        for token in tokens:
            if (slot := self._slots.get((slots[-1], token))) is None:
                break
            slots.append(slot)
        return slots[1:]

    def get(self, slots: Sequence[int]) -> States:
        index = torch.tensor(slots, dtype=torch.long)
        return [part.index_select(1, index) for part in self._pool]

    def add(self, tokens: Sequence[int], states: States, places: Sequence[int]) -> None:
        """Keep these tokens, whose states are at these places."""
        if len(tokens) > self._most:
            return
        slots = self.find(tokens)
        if len(self._slots) + len(tokens) - len(slots) > self._most:
            self._slots, slots = {}, []
        first, before = len(self._slots), slots[-1] if slots else -1
        for slot, token in enumerate(tokens[len(slots) :], first):
            self._slots[before, token] = slot
            before = slot
        if len(self._slots) > first:
            index = torch.tensor(places[len(slots) :])
            for kept, part in zip(self._pool, states, strict=True):
                kept[:, first : len(self._slots)] = part.index_select(1, index)
