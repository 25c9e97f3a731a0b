import pytest
import torch
import transformers

from codeio.models.backends.in_process.fbgemm import drop_originals, pack

pytestmark = pytest.mark.skipif(
    torch.backends.cpu.get_cpu_capability() not in ("AVX2", "AVX512"), reason="FBGEMM needs AVX2"
)


def model_stored_as(dtype, scale=1):
    torch.manual_seed(0)
    config = transformers.Qwen2Config(
        vocab_size=200,
        hidden_size=32,
        intermediate_size=64,
        num_hidden_layers=2,
        num_attention_heads=2,
        num_key_value_heads=1,
    )
    model = transformers.AutoModelForCausalLM.from_config(config).eval().requires_grad_(False)
    for weight in model.parameters():
        weight.normal_(std=0.2 * scale)  # Biases start at zero.
    return model.to(dtype).float()


def logits_and_packed_products(model):
    with torch.profiler.profile() as profile:
        logits = model(input_ids=torch.arange(40).reshape(2, 20)).logits
    return logits, sum("linear_dynamic_fp16" in event.name for event in profile.events())


@pytest.mark.parametrize(
    ("dtype", "scale", "packed"),
    [(torch.bfloat16, 1, 15), (torch.float32, 1, 0), (torch.bfloat16, 1e-6, 0)],
)
def test_only_weights_that_fit_are_packed_and_the_logits_stay(dtype, scale, packed):
    model = model_stored_as(dtype, scale)
    before, _ = logits_and_packed_products(model)
    pack(model)
    after, products = logits_and_packed_products(model)
    assert products == packed
    assert (after - before).norm() <= 1e-5 * before.norm()


@pytest.mark.parametrize("is_read", [False, True])
def test_packed_weights_are_freed_unless_the_model_still_reads_them(is_read):
    model = model_stored_as(torch.bfloat16)
    mlp = model.model.layers[0].mlp
    if is_read:
        mlp.register_forward_hook(lambda _, __, states: states + mlp.up_proj.weight[0])
    before, _ = logits_and_packed_products(model)
    pack(model)
    drop_originals(model)
    assert (logits_and_packed_products(model)[0] - before).norm() <= 1e-5 * before.norm()
    assert (mlp.up_proj.weight.untyped_storage().nbytes() > 4) == is_read
