"""A transformers model in this process, and its reading of prompts."""

import gc
import inspect
import weakref
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import jinja2
import torch
import transformers
from transformers.modeling_outputs import CausalLMOutputWithPast

from codeio.config.teacher import ModelSettings
from codeio.core import environment
from codeio.core.errors import CodeIOError
from codeio.core.records import Message
from codeio.models import prefixes
from codeio.models.backends.in_process import fbgemm, kv_cache
from codeio.models.prefixes import Tokens, Tree

# On a CPU, more tokens at once are no faster, and take much more memory.
_CPU_TOKENS_AT_ONCE = 2048
_PREFIX_CACHE_BYTES = 5 * 2**28  # With a full batch beside it, the default run stays under 6 GB.
# Stock GPU images have a transformers that knows the older name only.
_CACHE = "cache" if hasattr(CausalLMOutputWithPast, "cache") else "past_key_values"


def _device_and_dtype() -> tuple[str, Any]:
    if torch.cuda.is_available():
        return "cuda", torch.bfloat16 if environment.has_bf16() else torch.float16
    if torch.backends.mps.is_available():
        return "mps", torch.float32
    return "cpu", torch.bfloat16 if environment.has_bf16() else torch.float32


def load(settings: ModelSettings, folder: Path) -> "LoadedModel":
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    torch.set_num_threads(min(torch.get_num_threads(), environment.cores()))
    device, dtype = _device_and_dtype()
    try:
        tokenizer = transformers.AutoTokenizer.from_pretrained(folder, trust_remote_code=False)
        model = transformers.AutoModelForCausalLM.from_pretrained(
            folder,
            dtype=dtype,
            device_map="auto" if device == "cuda" else device,
            trust_remote_code=False,
        )
    except Exception as error:  # Each file format and architecture has errors of its own.
        raise CodeIOError(f"The model {settings.model} cannot be loaded: {error}") from error
    with torch.no_grad():
        logits = model(torch.tensor([[11, 12]], device=model.device), use_cache=False).logits
    if logits.isnan().any():  # Greedy decoding would write token 0 for ever, and be scored.
        raise CodeIOError(f"The model {settings.model} computes NaN in {dtype}, so it is not used.")
    if device == "cpu":
        fbgemm.pack(model)
        fbgemm.drop_originals(model)
        environment.give_memory_back()
    loaded = LoadedModel(settings, model, tokenizer)
    if device == "cpu":
        loaded.keep_prefixes()
    return loaded


class LoadedModel:
    """Reads what sequences have in common once, if the architecture allows it."""

    def __init__(
        self, settings: ModelSettings, model: Any, tokenizer: Any, wrapper: Any = None
    ) -> None:
        self.settings, self.model, self.tokenizer = settings, model, tokenizer
        self._call = wrapper or model  # In training, peft and accelerate wrap it.
        limit = getattr(model.config.get_text_config(), "max_position_embeddings", None)
        self.context = limit or float("inf")
        last_only = "logits_to_keep" in inspect.signature(model.forward).parameters
        self._options = {"logits_to_keep": 1} if last_only else {}
        self._trees = last_only and prefixes.reads_trees(model, wrapper)
        self._prefixes: kv_cache.PrefixCache | None = None

    def keep_prefixes(self) -> None:
        """From now on, keep the states of what is read for later prompts."""
        ids = torch.tensor([[11, 12]])
        with torch.no_grad():
            cache = self.step(ids, torch.ones_like(ids), None)[1] if self._trees else None
        if kv_cache.is_plain(cache):
            self._prefixes = kv_cache.PrefixCache(kv_cache.states_of(cache, 0), _PREFIX_CACHE_BYTES)

    def close(self) -> None:
        parts = weakref.WeakSet(self.model.modules())
        self.model = self._call = self._prefixes = None
        if parts:  # A cycle holds them, as accelerate's hooks make. A collection takes a second.
            gc.collect()
        torch.cuda.empty_cache()
        environment.give_memory_back()

    def prompt(self, messages: Sequence[Message]) -> str:
        if not self.tokenizer.chat_template:  # A base model continues plain text.
            return "".join(f"{message.content}\n\n" for message in messages)
        turns = [{"role": message.role, "content": message.content} for message in messages]
        options = self.settings.extra_body.get("chat_template_kwargs")
        try:
            return str(
                self.tokenizer.apply_chat_template(
                    turns,
                    add_generation_prompt=True,
                    tokenize=False,
                    **(options if isinstance(options, dict) else {}),
                )
            )
        except jinja2.TemplateError as error:
            raise CodeIOError(f"The chat template of {self.settings.model}: {error}") from error

    def encode(self, text: str, **options: bool) -> Any:
        text = text.encode(errors="backslashreplace").decode()
        return self.tokenizer(text, add_special_tokens=not self.tokenizer.chat_template, **options)

    def logits(
        self, sequences: Sequence[Tokens], starts: Sequence[int]
    ) -> Iterator[tuple[int, Any]]:
        """Give each sequence's number, with its logits from its start on, in any order."""
        if self._trees:
            yield from ((n, logits) for n, logits, _, _ in self._read(sequences, starts))
            return
        for number, (sequence, start) in enumerate(zip(sequences, starts, strict=True)):
            ids = torch.tensor([sequence], device=self.model.device)
            options = dict.fromkeys(self._options, len(sequence) - start)
            logits = self._call(input_ids=ids, use_cache=False, **options).logits
            yield number, logits[0, start - len(sequence) :].float()

    def begin(self, prompts: Sequence[Tokens], show: Callable[[], None]) -> tuple[Any, Any, Any]:
        """Read a batch, padded on the left. Gives the next tokens' logits, its mask and cache."""
        width, device = max(map(len, prompts)), self.model.device
        mask = torch.tensor([[0] * (width - len(p)) + [1] * len(p) for p in prompts], device=device)
        if self._prefixes is None:
            ids = torch.tensor([[0] * (width - len(p)) + list(p) for p in prompts], device=device)
            cache: Any = None
            step = max(1, _CPU_TOKENS_AT_ONCE // len(prompts)) if device.type == "cpu" else width
            for end in range(step, width + step, step):
                logits, cache = self.step(ids[:, end - step : end], mask[:, :end], cache)
                show()
            return logits, mask, cache
        batch: kv_cache.States = []
        last = {}
        for row, logits, states, places in self._read(prompts, [len(p) - 1 for p in prompts]):
            batch = batch or [s.new_zeros(len(prompts), len(s), width, s.shape[-1]) for s in states]
            last[row], index = logits, torch.tensor(places)
            for padded, part in zip(batch, states, strict=True):
                padded[row, :, -len(places) :] = part.index_select(1, index)
            show()
        return torch.cat([last[row] for row in sorted(last)]), mask, kv_cache.cache_of(batch)

    def step(self, ids: Any, mask: Any, cache: Any) -> tuple[Any, Any]:
        output = self._call(
            input_ids=ids,
            attention_mask=mask,
            position_ids=(mask.cumsum(-1) - 1).clamp(min=0)[:, -ids.shape[1] :],
            use_cache=True,
            **{_CACHE: cache},
            **self._options,
        )
        return output.logits[:, -1].float().to(ids.device), getattr(output, _CACHE)

    def remember(self, tokens: Tokens, cache: Any, row: int) -> None:
        """Keep a finished row, so that an answer opened after it costs no second reading."""
        if self._prefixes:
            states = kv_cache.states_of(cache, row)
            end = states[0].shape[-2]
            self._prefixes.add(tokens, states, range(end - len(tokens), end))

    def _read(
        self, sequences: Sequence[Tokens], starts: Sequence[int]
    ) -> Iterator[tuple[int, Any, kv_cache.States, list[int]]]:
        """Give each sequence's number and logits, its row's states and its places among those."""
        for row in prefixes.rows(sequences):
            tree = Tree([sequences[n] for n in row])
            paths = dict(zip(row, tree.paths, strict=True))
            wanted = sorted({place for n in row for place in paths[n][starts[n] :]})
            slots: dict[int, int] = {}
            for n in row if self._prefixes else ():
                assert self._prefixes
                slots.update(zip(paths[n], self._prefixes.find(sequences[n]), strict=False))
            cached = sorted(slots.keys() - set(wanted))
            order = {place: n for n, place in enumerate([*cached, *tree.unread(cached)])}
            past = self._prefixes.get([slots[place] for place in cached]) if self._prefixes else []
            output = self._call(
                **tree.inputs(self.model, cached),
                **{_CACHE: kv_cache.cache_of([part[None] for part in past]) if cached else None},
                use_cache=self._prefixes is not None,
                logits_to_keep=torch.tensor([order[place] - len(cached) for place in wanted]),
            )
            states = kv_cache.states_of(getattr(output, _CACHE), 0) if self._prefixes else []
            kept = {place: n for n, place in enumerate(wanted)}
            for n in row:
                places = [order[place] for place in paths[n]]
                if self._prefixes:
                    self._prefixes.add(
                        sequences[n][: starts[n] + 1], states, places[: starts[n] + 1]
                    )
                logits = output.logits[0, [kept[place] for place in paths[n][starts[n] :]]]
                yield n, logits.float(), states, places
