"""Reading the common beginning of several token sequences once, such as a function's code."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import torch

from codeio.core.environment import has_bf16

# Attention costs the square of a row's length, so a row is long only where much is shared.
_ROW_TOKENS, _MOST_ROW_TOKENS = 384, 2048
_WINDOWS = ("sliding_window", "attention_chunk_size", "window_size")

Tokens = Sequence[int]


class Tree:
    """Sequences as one row, in which each token sees its own sequence and keeps its position."""

    def __init__(self, sequences: Sequence[Tokens]) -> None:
        self.ids: list[int] = []
        self.paths: list[list[int]] = []  # For each sequence, its tokens' places in the row.
        self._positions: list[int] = []
        self._parents: list[int] = []
        places: dict[tuple[int, int], int] = {}
        for sequence in sequences:
            path = [-1]
            for position, token in enumerate(sequence):
                place = places.setdefault((path[-1], token), len(self.ids))
                if place == len(self.ids):
                    self.ids.append(token)
                    self._positions.append(position)
                    self._parents.append(path[-1])
                path.append(place)
            self.paths.append(path[1:])

    def unread(self, cached: Sequence[int]) -> list[int]:
        return sorted(set(range(len(self.ids))).difference(cached))

    def inputs(self, model: Any, cached: Sequence[int] = ()) -> dict[str, Any]:
        """Give the model's arguments, for all but the places that its cache holds in this order."""
        sees = np.eye(len(self.ids), dtype=bool)
        for place, parent in enumerate(self._parents):
            if parent >= 0:
                sees[place] |= sees[parent]
        new = self.unread(cached)
        hidden = torch.from_numpy(~sees[new][:, [*cached, *new]])
        mask = torch.zeros(hidden.shape, dtype=model.dtype)
        tensors = {
            "input_ids": torch.tensor([self.ids])[:, new],
            "position_ids": torch.tensor([self._positions])[:, new],
            "attention_mask": mask.masked_fill_(hidden, torch.finfo(model.dtype).min)[None, None],
        }
        return {name: tensor.to(model.device) for name, tensor in tensors.items()}


def rows(sequences: Sequence[Tokens]) -> Iterator[list[int]]:
    """Group the sequences' numbers, so that those with much in common share a tree."""
    row: list[int] = []
    size = 0
    for number in sorted(range(len(sequences)), key=lambda n: list(sequences[n])):
        sequence = sequences[number]
        shared = shared_length(sequences[row[-1]], sequence) if row else 0
        size += len(sequence) - shared
        if row and size > min(_ROW_TOKENS + 4 * shared, _MOST_ROW_TOKENS):
            yield row
            row, size = [], len(sequence)
        row.append(number)
    if row:
        yield row


def shared_length(first: Tokens, second: Tokens) -> int:
    pairs = enumerate(zip(first, second, strict=False))
    return next((n for n, (one, other) in pairs if one != other), min(len(first), len(second)))


def reads_trees(model: Any, forward: Any = None) -> bool:
    """Try whether the model reads a tree as it does each sequence. `forward` is its wrapper."""
    config = model.config.get_text_config()
    if any(getattr(config, name, None) for name in _WINDOWS):
        return False  # A tree's mask would replace the window, which a short trial cannot show.
    forward, start, end = forward or model, [11, 12, 13], [14, 15]
    trees = [Tree([[*start, *other], [*start, *end]]) for other in (range(20, 28), range(30, 38))]
    with torch.no_grad():
        try:
            first, second = (
                forward(**tree.inputs(model), use_cache=False, logits_to_keep=1).logits.float()
                for tree in trees
            )
        except Exception:  # Each architecture and kernel refuses such a mask in its own way.
            return False
        ids = torch.tensor([start + end], device=model.device)
        alone = forward(input_ids=ids, use_cache=False).logits[:, -1:].float()
    rounding = 0.1 if has_bf16() or model.dtype != torch.float32 else 1e-3
    return bool(
        first.shape == alone.shape
        and torch.allclose(first, second, atol=1e-5)
        and (first - alone).norm() <= rounding * alone.norm()
    )
