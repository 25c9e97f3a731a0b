import json
from itertools import pairwise

import pytest
from support import make_function, make_job, make_result
from tiny_model import make_tiny_model

from codeio.core.records import Function
from codeio.core.results import Result


def _parrot(source, folder, reply):
    """The tiny model, with weights set so that it follows a new line with this reply."""
    import torch
    import transformers

    tokenizer = transformers.AutoTokenizer.from_pretrained(source)
    config = transformers.AutoConfig.from_pretrained(source, tie_word_embeddings=False)
    model = transformers.LlamaForCausalLM(config).requires_grad_(False)
    for name, weight in model.named_parameters():
        weight.fill_("norm" in name)
    embeddings, head = model.model.embed_tokens.weight, model.lm_head.weight
    embeddings[:, -1] = head[tokenizer.eos_token_id, -1] = 1  # Any other token ends the reply.
    for place, (token, following) in enumerate(pairwise(tokenizer(f"\n{reply}")["input_ids"])):
        embeddings[token] = torch.eye(config.hidden_size)[place]
        head[following, place] = 1
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)


@pytest.fixture(scope="session")
def trained(tmp_path_factory):
    """Results of select and train. The checkpoints always predict an output: 17, and then 18.

    17 is right on validation and 18 on test, so a choice that looked at test would show.
    """
    root = tmp_path_factory.mktemp("trained")
    functions = [
        make_function(
            f"def f(x):\n    return {body}  # {n}\n",
            [({"x": 1000 * n + 500 + value}, value)],
            split=split,
        )
        for split, body, value, count in (
            ("train", "x % 1000 - 500", 15, 2),
            ("validation", "-500 + x % 1000", 17, 2),
            ("test", "(x - 500) % 1000", 18, 8),
        )
        for n in range(count)
    ]
    base = make_tiny_model(root / "base")
    job = make_job(root, "train")
    checkpoints = [{"name": f"step-{step}", "step": step, "phase": "codeio"} for step in (1, 2)]
    for checkpoint, value in zip(checkpoints, (17, 18), strict=True):
        folder = job.out / "checkpoints" / checkpoint["name"]
        _parrot(base, folder, json.dumps({"output": value}))
    record = {"dataset": "grounded", "data_version": "abc123", "checkpoints": checkpoints}
    (job.out / "training.json").write_text(json.dumps(record))
    return {
        "select": make_result(root, "select", Function, functions),
        "train": Result.seal(job.out, "train", job.key, job.counts),
        "base": str(base),
    }
