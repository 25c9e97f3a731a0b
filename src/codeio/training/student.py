"""The model in training: loading it, and writing it out as a plain transformers folder."""

import importlib.util
import json
import math
import re
import shutil
from pathlib import Path
from typing import Any

import torch
from accelerate import init_empty_weights
from peft import LoraConfig, PeftModel, get_peft_model, load_peft_weights, set_peft_model_state_dict
from peft.tuners.lora import LoraLayer
from safetensors import SafetensorError
from transformers import AutoConfig, AutoModelForCausalLM, GenerationConfig, set_seed

from codeio.config.training import TrainSettings
from codeio.core.environment import has_bf16
from codeio.core.errors import CodeIOError
from codeio.core.files import replacing_folder, write_json, write_text
from codeio.core.records import Message
from codeio.models.files import TOKENIZER_FILES
from codeio.models.weights import require_finite
from codeio.training.data.chat import PLAIN_TEMPLATE, Chat
from codeio.training.processes import sharding
from codeio.training.rounding import round_into, rounded

_FINISHED = (Message("user", "What is 2 + 3?"), Message("assistant", "2 + 3 is 5."))
_FAR_LIKELIER = math.log(100)


def load(settings: TrainSettings, base: Path, chat: Chat, earlier: Path | None) -> Any:
    """Load the model to train, with the weights of an earlier phase or state if there is one."""
    # Updates at a rate of 1e-5 are lost in bf16's rounding, so trained weights are fp32.
    dtype = torch.bfloat16 if settings.lora_rank and has_bf16() else torch.float32
    if sharding.applies(settings) and torch.distributed.get_rank() > 0:
        model = _empty(base, dtype)  # FSDP sends it the first process's weights.
    elif earlier and not settings.lora_rank:
        model = _load(earlier, dtype)
    else:
        model = _load_base(base, dtype, chat)
    has_flash = torch.cuda.is_available() and has_bf16() and importlib.util.find_spec("flash_attn")
    if settings.packing and has_flash:
        model.set_attn_implementation("flash_attention_2")
    lower = _lower_layers(model, settings.trained_layers)
    if not settings.lora_rank:
        if lower:
            _freeze(model, lower)
        return model
    set_seed(settings.seed)
    adapters = LoraConfig(
        r=settings.lora_rank,
        lora_alpha=settings.lora_rank,
        target_modules="all-linear",
        exclude_modules=lower,
        task_type="CAUSAL_LM",
    )
    model = get_peft_model(model, adapters)
    if earlier and model.device.type != "meta":
        set_peft_model_state_dict(model, load_peft_weights(str(earlier), device="cpu"))
    return model


def plain(model: Any) -> Any:
    """Give the transformers model inside any adapters."""
    return model.get_base_model() if isinstance(model, PeftModel) else model


def export(settings: TrainSettings, base: Path, chat: Chat, weights: Path, target: Path) -> None:
    """Write weights in the base model's precision, with all that a server needs to run them."""
    model = _load(base, "auto")
    dtype, stops = model.dtype, _stops(model.generation_config)
    if settings.lora_rank is None:
        del model
        model = _load(weights, dtype)
        round_into(model, weights)
    else:
        _hand_over_the_stop(model, chat)
        model = _merged(PeftModel.from_pretrained(model, weights, torch_device="cpu"), dtype)
    end = chat.tokenizer.convert_tokens_to_ids(chat.end_of_turn)
    # The last step's loss was taken before its update, and rounding to 16 bits can overflow.
    if _next_logits(model, chat).isnan().any():
        raise CodeIOError(
            f"Training has diverged: the checkpoint {target.name} computes NaN, and is not kept. "
            "A lower learning rate may help."
        )
    with replacing_folder(target) as folder:
        model.save_pretrained(folder)
        require_finite(folder, target.name)
        for path in folder.glob("*.safetensors"):  # They are written for their owner's eyes only.
            shutil.copymode(folder / "config.json", path)
        _describe_as_base(base, folder)
        _update(folder / "config.json", eos_token_id=end, trained_with="codeio")
        _update(folder / "generation_config.json", eos_token_id=list(dict.fromkeys([end, *stops])))
        for name in ("tokenizer_config.json", "special_tokens_map.json"):
            _update(folder / name, eos_token=chat.end_of_turn)
        if chat.template_added:
            write_text(folder / "chat_template.jinja", PLAIN_TEMPLATE)


def _merged(model: Any, dtype: Any) -> Any:
    """Add the adapters to the weights in fp32, a layer at a time."""
    for name, layer in model.named_modules():
        if isinstance(layer, LoraLayer):
            base = layer.get_base_layer().float()
            layer.merge()
            for weight in base.parameters():
                weight.data = rounded(name, weight.data, dtype)
    return model.unload()


def _describe_as_base(base: Path, folder: Path) -> None:
    """Keep the base's own files, so that the checkpoint opens wherever the base does.

    Saved anew they would be in this transformers' format. An older one, such as a vLLM
    environment may have, fails on that tokenizer and silently misreads the position settings.
    """
    patterns = [*TOKENIZER_FILES, "generation_config.json"]
    saved, original = (json.loads((each / "config.json").read_bytes()) for each in (folder, base))
    if saved["architectures"] == original.get("architectures"):  # Else only a part was loaded.
        patterns.append("config.json")
    for pattern in patterns:
        for path in base.glob(pattern):
            shutil.copyfile(path, folder / path.name)


def _update(path: Path, **values: object) -> None:
    if path.exists():
        write_json(path, json.loads(path.read_bytes()) | values)


def _load(folder: Path, dtype: Any) -> Any:
    try:
        return AutoModelForCausalLM.from_pretrained(folder, dtype=dtype, trust_remote_code=False)
    except (OSError, ValueError, SafetensorError) as error:
        raise CodeIOError(f"train.model: {folder} cannot be loaded: {error}") from error


def _stops(generation: Any) -> list[int]:
    stops = generation.eos_token_id
    return [stops] if isinstance(stops, int) else list(stops or [])


def _lower_layers(model: Any, upper: int | None) -> str | None:
    """Give a pattern for the modules below the last few layers. No gradient has to reach them."""
    lower = range(model.config.get_text_config().num_hidden_layers - upper) if upper else ()
    return rf"\D*\.({'|'.join(map(str, lower))})\..*" if lower else None


def _freeze(model: Any, lower: str) -> None:
    """Leave the lower layers as they are, with the embeddings and the head."""
    for name, weight in model.named_parameters():
        weight.requires_grad_(not re.fullmatch(lower, name))
    model.get_input_embeddings().requires_grad_(False)
    model.get_output_embeddings().requires_grad_(False)


def _empty(folder: Path, dtype: Any) -> Any:
    with init_empty_weights():
        model = AutoModelForCausalLM.from_config(AutoConfig.from_pretrained(folder), dtype=dtype)
    model.tie_weights()  # Emptying has parted them.
    if (folder / "generation_config.json").exists():
        model.generation_config = GenerationConfig.from_pretrained(folder)
    return model


def _load_base(folder: Path, dtype: Any, chat: Chat) -> Any:
    model = _load(folder, dtype)
    _hand_over_the_stop(model, chat)
    return model


def _next_logits(model: Any, chat: Chat) -> Any:
    """Give the logits of the token that follows a finished reply."""
    [(ids, _)] = chat.encode([chat.render(_FINISHED)])
    with torch.no_grad():
        return model(torch.tensor(ids[None, :-1]).long(), use_cache=False).logits[0, -1]


def _hand_over_the_stop(model: Any, chat: Chat) -> None:
    """Have a base model write its template's end of turn where it would write its end of text.

    It may never have been trained to write that token, whose row in the head is then like those of
    all unused tokens. Adapters cannot part them, and full training takes long to. So if the model
    would far rather end a finished reply in its own way, the two rows change places.
    """
    end = chat.tokenizer.convert_tokens_to_ids(chat.end_of_turn)
    own = {chat.tokenizer.eos_token_id, *_stops(model.generation_config)} - {end, None}
    if not own:
        return
    logits = _next_logits(model, chat)
    stop = max(own, key=lambda token: logits[token])
    if logits[stop] - logits[end] > _FAR_LIKELIER:
        for rows in model.get_output_embeddings().parameters():
            rows.data[[end, stop]] = rows.data[[stop, end]]
