"""Runs a model's linear layers on FBGEMM, for CPUs that compute in 32 bits.

Most models are published with 16-bit weights. FBGEMM reads those as they are, and still multiplies
and adds in 32 bits, so the results differ only as those of another order of adding do.
"""

import functools
from typing import Any

import torch

_MOST_PARAMETERS = 2 * 10**9  # The packed copy takes half as much memory again.
_ROUNDING = 2**-24  # That of a 32-bit number.


def pack(model: Any) -> None:
    """Speed up each linear layer whose weights fit in 16 bits. It can no longer be trained."""
    if (
        model.dtype != torch.float32
        or model.num_parameters() > _MOST_PARAMETERS
        or torch.backends.quantized.engine not in ("x86", "fbgemm")
        or torch.backends.cpu.get_cpu_capability() not in ("AVX2", "AVX512")
    ):
        return
    for layer in model.modules():
        if type(layer) is torch.nn.Linear and _fits_in_16_bits(layer.weight.detach()):
            packed = torch.ops.quantized.linear_prepack_fp16(layer.weight, layer.bias)
            layer.forward = functools.partial(_multiply, packed)


def drop_originals(model: Any) -> None:
    """Free the weights that were packed, unless a trial shows that the model still reads them."""
    packed = [layer for layer in model.modules() if _is_packed(layer)]
    originals = [layer.weight for layer in packed]
    for layer in packed:
        hollow = torch.tensor(torch.nan).expand(layer.weight.shape)
        layer.weight = torch.nn.Parameter(hollow, requires_grad=False)
    with torch.no_grad():  # Some read one token in another way than several.
        trials = [model(torch.tensor([ids])).logits for ids in ([11, 12], [11])]
    if any(logits.isnan().any() for logits in trials):
        for layer, weight in zip(packed, originals, strict=True):
            layer.weight = weight


def _is_packed(layer: Any) -> bool:
    return getattr(layer.forward, "func", None) is _multiply


def _fits_in_16_bits(weight: Any) -> bool:
    return bool(weight.half().float().sub_(weight).norm() <= _ROUNDING * weight.norm())


def _multiply(packed: Any, states: Any) -> Any:
    return torch.ops.quantized.linear_dynamic_fp16(states, packed)
