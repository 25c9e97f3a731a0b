"""The GPU check's models, with random weights in the shapes of real ones, and their samples."""

import random
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import tokenizers
import torch
import transformers

from codeio.config.training import TrainSettings
from codeio.core.environment import has_bf16
from codeio.core.records import Message
from codeio.training.footprint import Footprint, Shape
from codeio.training.plan import Assignment

STEPS = 8
END, TURN_END, UNKNOWN = "<|endoftext|>", "<|im_end|>", "<|unknown|>"
TEMPLATE = (  # A base model's, as Qwen's: turns do not end in the model's own stop.
    "{% for m in messages %}{{ m['role'] }} {{ m['content'] }}<|im_end|> {% endfor %}"
    "{% if add_generation_prompt %}assistant {% endif %}"
)
QUESTION, RIGHT, WRONG = (Message("user", "w7 w8"),), '{"output":9}', '{"output":8}'


@dataclass(frozen=True)
class Size:
    hidden: int
    intermediate: int
    layers: int
    heads: int
    key_value_heads: int
    vocabulary: int
    tied: bool
    lora_rank: int | None = None
    length: int = 4096

    def config(self) -> Any:
        # Qwen2's architecture adds only three biases a layer, but insists on its own tokenizer.
        return transformers.LlamaConfig(
            hidden_size=self.hidden,
            intermediate_size=self.intermediate,
            num_hidden_layers=self.layers,
            num_attention_heads=self.heads,
            num_key_value_heads=self.key_value_heads,
            vocab_size=self.vocabulary,
            tie_word_embeddings=self.tied,
            initializer_range=0.02 if self.layers > 2 else 0.2,  # Or the context hardly matters.
            bos_token_id=None,
            eos_token_id=0,
            max_position_embeddings=32768,
            dtype="bfloat16",
        )

    def settings(self) -> TrainSettings:
        return TrainSettings(
            max_steps=STEPS,
            batch_size=16 if self.layers > 2 else 4,
            micro_batch_size=2,
            group_size=1,
            final_learning_rate=None,
            warmup_steps=0,
            max_length=self.length,
            lora_rank=self.lora_rank,
            learning_rate=1e-2 if self.layers == 2 else 1e-4 if self.lora_rank else 1e-5,
            checkpoints=1,
        )


SIZES = {  # But for the first, those of Qwen2.5.
    "tiny": Size(64, 128, 2, 2, 1, 1024, False, length=128),
    "0.5b": Size(896, 4864, 24, 14, 2, 151936, True),
    "1.5b": Size(1536, 8960, 28, 12, 2, 151936, True),
    "7b": Size(3584, 18944, 28, 28, 4, 152064, False, lora_rank=16),
}


def projected(size: Size, folder: Path, settings: TrainSettings) -> int:
    size.config().save_pretrained(folder / "shape")
    need = Footprint(
        Shape.read(folder / "shape"), settings, 1, torch.cuda.is_available(), has_bf16()
    )
    return need.held() + need.activations()


def write_model(size: Size, folder: Path) -> None:
    """Write random weights, and a tokenizer whose text can be turned back into the same tokens."""
    torch.manual_seed(0)
    with torch.device("cuda" if torch.cuda.is_available() else "cpu"):
        transformers.AutoModelForCausalLM.from_config(size.config()).save_pretrained(folder)
    words = [END, UNKNOWN, *(f"w{number}" for number in range(2, size.vocabulary - 5))]
    words += [TURN_END, "user", "assistant", RIGHT, WRONG]
    inner = tokenizers.Tokenizer(
        tokenizers.models.WordLevel({word: n for n, word in enumerate(words)}, UNKNOWN)
    )
    inner.pre_tokenizer = tokenizers.pre_tokenizers.WhitespaceSplit()
    transformers.PreTrainedTokenizerFast(
        tokenizer_object=inner,
        eos_token=END,
        extra_special_tokens=[TURN_END],
        chat_template=TEMPLATE,
    ).save_pretrained(folder)


def text(draw: random.Random, most: int) -> str:
    """Draw words from a few, so that adapters under a random head can learn them too."""
    return " ".join(f"w{draw.randrange(2, 6)}" for _ in range(draw.randrange(most // 4, most)))


def random_chats(settings: TrainSettings) -> list[Sequence[Message]]:
    draw, most = random.Random(0), settings.max_length // 2 - 4
    return [
        (Message("user", text(draw, most)), Message("assistant", text(draw, most)))
        for _ in range(STEPS * settings.batch_size)
    ]


def operations(size: Size, work: Assignment, rows: Any) -> float:
    """Count the arithmetic that these rows need. Padding and recomputing earn nothing."""
    attention = 2 * size.hidden**2 * (1 + size.key_value_heads / size.heads)
    weights = size.layers * (attention + 3 * size.hidden * size.intermediate)
    each = 4 if work.settings.lora_rank else 6  # Frozen weights get no gradient.
    return sum(
        each * (weights * len(row) + size.hidden * size.vocabulary * sum(t >= 0 for t in row))
        + 6 * size.layers * size.hidden * len(row) ** 2
        for row in rows["labels"]
    )
