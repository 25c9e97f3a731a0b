"""GRPO's replies as one tree of tokens, so that a CPU writes and learns what they share once."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import torch

from codeio.config.training import FurtherSettings
from codeio.models import prefixes
from codeio.models.backends.in_process import fbgemm
from codeio.models.prefixes import Tokens, Tree
from codeio.training import student

_REPLIES_AT_ONCE = 32  # Each new token is held against the whole tree's.


class Sampler:
    """Unlike `generate`, it drops replies that end, and writes those that are alike so far once."""

    def __init__(self, model: Any, ends: Collection[int], further: FurtherSettings) -> None:
        self._model, self._ends, self._further = model, ends, further
        self._plain, self._packed = student.plain(model), _packed(model)

    def replies(self, prompts: Sequence[Tokens], seed: int) -> list[list[int]]:
        """Give a reply to each prompt, with its end of turn unless it was cut off."""
        draws = torch.Generator().manual_seed(seed)
        with _reading(self._model, self._packed):
            return [
                reply
                for start in range(0, len(prompts), _REPLIES_AT_ONCE)
                for reply in self._written(prompts[start : start + _REPLIES_AT_ONCE], draws)
            ]

    def _written(self, prompts: Sequence[Tokens], draws: Any) -> list[list[int]]:
        tree, written = Tree(prompts), [list[int]() for _ in prompts]
        inputs, last = tree.inputs(self._plain), [path[-1] for path in tree.paths]
        output = self._model(**inputs, use_cache=True, logits_to_keep=torch.tensor(last))
        name = "cache" if "cache" in output else "past_key_values"  # In an older transformers.
        cache = output[name]
        # A tip is the last token of one or more replies. These have a row for each.
        mask, positions = inputs["attention_mask"][0, 0, last], inputs["position_ids"][0, last]
        tips = {reply: last.index(place) for reply, place in enumerate(last)}
        while True:
            shares = (output.logits[0].float() / self._further.temperature).softmax(-1)
            running = shares.cumsum(-1)[list(tips.values())]
            points = torch.rand(len(tips), 1, generator=draws) * running[:, -1:]
            drawn = torch.searchsorted(running, points)[:, 0].tolist()
            branches: dict[tuple[int, int], int] = {}  # New tips, by the old tip and the token.
            for (reply, tip), token in zip(list(tips.items()), drawn, strict=True):
                written[reply].append(token)
                if token in self._ends or len(written[reply]) == self._further.max_tokens:
                    del tips[reply]
                else:
                    tips[reply] = branches.setdefault((tip, token), len(branches))
            if not tips:
                return written
            parents, tokens = torch.tensor(list(branches)).T
            others = mask.new_full((len(branches),) * 2, torch.finfo(mask.dtype).min)
            mask = torch.cat([mask[parents], others.fill_diagonal_(0)], dim=1)
            positions = positions[parents] + 1
            output = self._model(
                input_ids=tokens[None],
                position_ids=positions[None],
                attention_mask=mask[None, None],
                use_cache=True,
                **{name: cache},
            )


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
