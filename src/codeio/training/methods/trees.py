"""GRPO's replies as trees of tokens, so that a CPU writes and learns what they share once."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import torch

from codeio.config.teacher import ModelSettings
from codeio.config.training import FurtherSettings
from codeio.models import prefixes
from codeio.models.backends.in_process import fbgemm, kv_cache
from codeio.models.backends.in_process.loaded_model import LoadedModel
from codeio.models.prefixes import Tokens, Tree
from codeio.training import student

Branch = tuple[int, int]  # A row, and the token that follows it.


class Sampler:
    """Unlike `generate`, it drops replies that end, and writes those that are alike so far once."""

    def __init__(self, model: Any, ends: Collection[int], further: FurtherSettings) -> None:
        self._model, self._ends, self._further = model, ends, further
        with _reading(model, {}):
            self._loaded = LoadedModel(ModelSettings(), student.plain(model), None, model)
        self._packed = _packed(model)

    def replies(self, prompts: Sequence[Tokens], seed: int) -> list[list[int]]:
        """Give a reply to each prompt, with its end of turn unless it was cut off."""
        distinct = list(dict.fromkeys(map(tuple, prompts)))
        rows = {reply: distinct.index(tuple(prompt)) for reply, prompt in enumerate(prompts)}
        written, draws = [list[int]() for _ in prompts], torch.Generator().manual_seed(seed)
        with _reading(self._model, self._packed):
            logits, mask, cache = self._loaded.begin(distinct, lambda: None)
            kv_cache.write_in_place(cache)
            while True:
                running = (logits / self._further.temperature).softmax(-1).cumsum(-1)
                going: dict[int, Branch] = {}
                points = torch.rand(len(rows), generator=draws)
                for (reply, row), point in zip(rows.items(), points, strict=True):
                    token = int(torch.searchsorted(running[row], point * running[row, -1]))
                    written[reply].append(token)
                    if token not in self._ends and len(written[reply]) < self._further.max_tokens:
                        going[reply] = row, token
                if not going:
                    return written
                branches = _placed(list(dict.fromkeys(going.values())))
                rows = {reply: branches.index(branch) for reply, branch in going.items()}
                parents, tokens = torch.tensor(branches).T
                if parents.tolist() != list(range(len(mask))):
                    cache.reorder_cache(parents)
                mask = torch.nn.functional.pad(mask[parents], (0, 1), value=1)
                logits, cache = self._loaded.step(tokens[:, None], mask, cache)


def _placed(branches: list[Branch]) -> list[Branch]:
    """Order the branches so that most stay in their row, whose states then need no copying."""
    staying = {branch[0]: branch for branch in branches if branch[0] < len(branches)}
    others = (branch for branch in branches if staying.get(branch[0]) != branch)
    return [staying.get(row) or next(others) for row in range(len(branches))]


def can_read(model: Any) -> bool:
    with _reading(model, {}):
        return prefixes.reads_trees(student.plain(model), model)


def losses(model: Any, batch: dict[str, Any], temperature: float) -> Iterator[Any]:
    """Give trl's loss of a step's own replies, in parts. A flat group has none."""
    groups = defaultdict[Tokens, dict[Tokens, float]](lambda: defaultdict(float))
    for row, advantage in enumerate(batch["advantages"].tolist()):
        prompt, reply = (
            tuple(batch[f"{part}_ids"][row][batch[f"{part}_mask"][row] > 0].tolist())
            for part in ("prompt", "completion")
        )
        if advantage:
            groups[prompt][prompt + reply] += advantage
    for asked, advantages in groups.items():
        sequences = list(advantages)
        for numbers in prefixes.rows(sequences):
            own = {sequences[number]: advantages[sequences[number]] for number in numbers}
            yield _loss(model, own, len(asked), temperature) / batch["num_items_in_batch"]


def _loss(model: Any, advantages: dict[Tokens, float], start: int, temperature: float) -> Any:
    tree = Tree([sequence[:-1] for sequence in advantages])
    learnt = [
        (path[place - 1], sequence[place], advantage)
        for path, (sequence, advantage) in zip(tree.paths, advantages.items(), strict=True)
        for place in range(start, len(sequence))
    ]
    places, targets, weights = map(torch.tensor, zip(*learnt, strict=True))
    places, repeats = places.unique(return_inverse=True)
    inputs = tree.inputs(student.plain(model))
    logits = model(**inputs, logits_to_keep=places, use_cache=False).logits[0]
    likelihoods = (logits.float() / temperature).log_softmax(-1)[repeats, targets]
    return -((likelihoods - likelihoods.detach()).exp() * weights).sum()


@contextmanager
def _reading(model: Any, forwards: dict[Any, Any]) -> Iterator[None]:
    model.eval()
    for layer, forward in forwards.items():
        layer.forward = forward
    try:
        with torch.no_grad():
            yield
    finally:
        for layer in forwards:
            del layer.forward
        model.train()


def _packed(model: Any) -> dict[Any, Any]:
    """Give the faster forward pass of each layer under adapters, which passes no gradient."""
    if model is student.plain(model):
        return {}
    plain = [x for x in model.modules() if type(x) is torch.nn.Linear and "forward" not in vars(x)]
    fbgemm.pack(model)
    packed = {layer: vars(layer).pop("forward") for layer in plain if "forward" in vars(layer)}
    return {layer: forward for layer, forward in packed.items() if not layer.weight.requires_grad}
