"""Rounds trained weights to the base model's precision without losing small updates."""

from pathlib import Path
from typing import Any

import torch
from safetensors import safe_open
from safetensors.torch import load_file, save_file

from codeio.core.files import link_or_copy
from codeio.core.ids import seeded

_PART = 2**22  # Weights rounded at once, as each takes 12 bytes meanwhile.


def rounded(name: str, weight: Any, dtype: Any) -> Any:
    """Round up or down at random, so that each weight is right on average.

    A short phase moves most weights by less than half of bf16's spacing, so the nearest value would
    be the one that they began with. The draws depend on the weight's name alone.
    """
    if (weight.dtype, dtype) != (torch.float32, torch.bfloat16):
        return weight.to(dtype) if weight.is_floating_point() else weight
    draws = torch.Generator().manual_seed(seeded("rounding", name).getrandbits(63))
    result = torch.empty(weight.shape, dtype=dtype)
    for part, place in zip(*(x.reshape(-1).split(_PART) for x in (weight, result)), strict=True):
        bits = torch.randint(2**16, part.shape, dtype=torch.int32, generator=draws)
        bits.add_(part.view(torch.int32)).bitwise_and_(-(2**16))  # bf16 is the upper half of fp32.
        place.copy_(torch.where(part.isfinite(), bits.view(torch.float32), part))
    return result


def copy_rounded(source: Path, target: Path, dtype: Any) -> None:
    """Copy a folder's weights and configuration. With no `dtype`, the weights stay as they are."""
    for pattern in ("*.safetensors", "*.index.json", "*config.json"):
        for path in source.glob(pattern):
            if path.suffix == ".safetensors" and dtype not in (None, torch.float32):
                with safe_open(path, "pt") as file:
                    tensors = {n: rounded(n, file.get_tensor(n), dtype) for n in file.keys()}  # noqa: SIM118
                    save_file(tensors, target / path.name, file.metadata())
            else:
                link_or_copy(path, target / path.name)


def round_into(model: Any, folder: Path) -> None:
    """Round anew the weights that loading the model from this folder took to their nearest."""
    own = model.state_dict()
    for path in folder.glob("*.safetensors"):
        for name, weight in load_file(path).items():
            if name in own and own[name].dtype != weight.dtype:
                own[name].copy_(rounded(name, weight, own[name].dtype))
