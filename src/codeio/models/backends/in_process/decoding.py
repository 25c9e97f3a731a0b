"""Decodes a batch at a time, with a transformers model in this process."""

import json
import time
from collections.abc import Callable
from typing import Any

import torch

from codeio.core.errors import CodeIOError
from codeio.models.backends.base import Finished, Keep, KeyedRequest
from codeio.models.backends.in_process import kv_cache
from codeio.models.backends.in_process.loaded_model import LoadedModel
from codeio.models.replies import THINK, completion

_CPU_BATCH_TOKENS = 36_000  # Their states take 2 GB in the default student.
_LONGEST_PERIOD = 128
_LEAST_REPEATED = 64  # Tokens. A true answer may be a list of twenty zeros.


class Repetition:
    """Notices when a reply has said one thing three times in a row, and at some length."""

    def __init__(self) -> None:
        self._runs = [0] * (_LONGEST_PERIOD + 1)  # Latest tokens that match those a period before.

    def found(self, written: list[int]) -> bool:
        """Call it after each token."""
        for period in range(1, min(len(written), len(self._runs))):
            self._runs[period] = (
                self._runs[period] + 1 if written[-1] == written[-1 - period] else 0
            )
            if self._runs[period] >= max(_LEAST_REPEATED, 2 * period):
                return True
        return False


def _with_gaps_filled(places: list[int]) -> list[int]:
    """Order rising places so that the last ones fill the gaps, and the others stay put."""
    last, kept = reversed(places), set(places)
    return [place if place in kept else next(last) for place in range(len(places))]


class Decoder:
    def __init__(self, loaded: LoadedModel, keep: Keep, show: Callable[[str], None]) -> None:
        self._loaded, self._settings, self._keep, self._show = loaded, loaded.settings, keep, show
        self._queue: list[tuple[KeyedRequest, list[int]]] = []
        defaults = loaded.model.generation_config
        ends = defaults.eos_token_id
        self._ends = {*(ends if isinstance(ends, list) else [ends]), loaded.tokenizer.eos_token_id}
        self._temperature = self._settings.temperature
        if self._temperature is None:
            self._temperature = (defaults.temperature or 1.0) if defaults.do_sample else 0.0
        self._top_p = self._settings.top_p or defaults.top_p or 1.0

    def submit(self, call: KeyedRequest) -> None:
        text = self._loaded.prompt(call.request.messages) + call.request.prefill
        self._queue.append((call, self._loaded.encode(text)["input_ids"]))

    def collect(self) -> list[Finished]:
        context = self._loaded.context
        fit = [(c, ids) for c, ids in self._queue if len(ids) + c.max_tokens <= context]
        keys = {call.key for call, _ in fit}
        too_long = [
            Finished(call, too_long=True) for call, _ in self._queue if call.key not in keys
        ]
        # The longest go first, so that a lack of memory shows at once.
        fit.sort(key=lambda item: (-len(item[1]), item[0].key))
        size = self._settings.concurrency
        if fit and self._loaded.model.device.type == "cpu":
            longest = len(fit[0][1]) + max(call.max_tokens for call, _ in fit)
            size = max(1, min(size, _CPU_BATCH_TOKENS // longest))
        batch, self._queue = fit[:size], fit[size:]
        if batch:
            started = time.monotonic()
            try:
                written = self._decode(batch)
            except torch.OutOfMemoryError as error:
                raise CodeIOError(
                    f"{self._settings.model} ran out of memory on a batch of {len(batch)}: "
                    "lower concurrency or max_tokens."
                ) from error
            replies = [
                (call, self._completion(call, prompt, reply))
                for (call, prompt), reply in zip(batch, written, strict=True)
            ]
            self._keep(replies, time.monotonic() - started)
        return too_long + [Finished(call) for call, _ in batch]

    def _closes(self, call: KeyedRequest, reply: list[int]) -> bool:
        """Say whether the reply has completed a JSON object that was opened for it."""
        opening, decode = call.request.prefill.rpartition("\n")[2], self._loaded.tokenizer.decode
        if not (
            self._settings.stop_early and opening.startswith("{") and "}" in decode(reply[-1:])
        ):
            return False
        try:
            json.JSONDecoder().raw_decode(opening + decode(reply))
        except (ValueError, RecursionError):
            return False
        return True

    def _completion(self, call: KeyedRequest, prompt: list[int], reply: list[int]) -> Any:
        stopped = reply[-1] in self._ends
        decode = self._loaded.tokenizer.decode
        text = decode(reply[:-1] if stopped else reply, skip_special_tokens=True)
        if decode(prompt[-8:]).rstrip().endswith(THINK):
            text = THINK + text
        cut = "length" if len(reply) == call.max_tokens else "repetition"
        finish = "stop" if stopped or self._closes(call, reply) else cut
        return completion(text, finish, len(prompt), len(reply))

    def _decode(self, batch: list[tuple[KeyedRequest, list[int]]]) -> list[list[int]]:
        """Decode a batch. Unlike `generate`, it drops rows that end and seeds each row apart."""
        loaded, prompts = self._loaded, [prompt for _, prompt in batch]
        draws = [torch.Generator().manual_seed(int(call.key[:15], 16)) for call, _ in batch]
        written: list[list[int]] = [[] for _ in batch]
        watches = [Repetition() for _ in batch]
        rows = list(range(len(batch)))

        def goes_on(row: int) -> bool:
            call, reply = batch[row][0], written[row]
            if (
                reply[-1] in self._ends
                or len(reply) >= call.max_tokens
                or self._closes(call, reply)
            ):
                return False
            return not (self._settings.stop_early and watches[row].found(reply))

        with torch.inference_mode():
            logits, mask, cache = loaded.begin(prompts, lambda: self._show("reading prompts"))
            kv_cache.write_in_place(cache)
            while True:
                tokens = self._choose(logits, [draws[row] for row in rows])
                for row, token in zip(rows, tokens.tolist(), strict=True):
                    written[row].append(token)
                going = []
                for place, row in enumerate(rows):
                    if goes_on(row):
                        going.append(place)
                    elif "}" not in loaded.tokenizer.decode(written[row][-3:]):  # No answer yet.
                        loaded.remember(prompts[row] + written[row][:-1], cache, place)
                if not going:
                    return written
                if len(going) < len(rows):
                    going = _with_gaps_filled(going)
                    kept = torch.tensor(going, device=mask.device)
                    cache.reorder_cache(kept)
                    rows, tokens, mask = [rows[place] for place in going], tokens[kept], mask[kept]
                mask = torch.nn.functional.pad(mask, (0, 1), value=1)
                logits, cache = loaded.step(tokens[:, None], mask, cache)
                self._show(f"{len(rows)} being written, at token {len(written[rows[0]])}")

    def _choose(self, logits: Any, draws: list[Any]) -> Any:
        if not self._temperature:
            return logits.argmax(-1)
        shares, order = (logits / self._temperature).softmax(-1), None
        if self._top_p < 1:
            shares, order = shares.sort(descending=True)
            shares[shares.cumsum(-1) - shares >= self._top_p] = 0
        running = shares.cumsum(-1)
        points = torch.stack([torch.rand(1, generator=draw) for draw in draws]).to(logits.device)
        chosen = torch.searchsorted(running, points * running[:, -1:])
        chosen = chosen.clamp(max=logits.shape[-1] - 1)
        return (chosen if order is None else order.gather(-1, chosen))[:, 0]
