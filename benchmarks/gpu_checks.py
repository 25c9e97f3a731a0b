"""What the GPU check tries on a model, and when each check holds."""

import math
import random
import shutil
from collections.abc import Callable, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import torch
import transformers
from gpu_models import (
    QUESTION,
    RIGHT,
    SIZES,
    STEPS,
    TURN_END,
    WRONG,
    operations,
    projected,
    random_chats,
    text,
    write_model,
)
from gpu_runs import Run, exported, train, train_plainly, watched

from codeio.config.teacher import ModelSettings
from codeio.config.training import FurtherSettings
from codeio.core.console import note
from codeio.core.records import Message
from codeio.models import Request, open_client
from codeio.models.backends.in_process import loaded_model
from codeio.models.likelihood import Continuation, likelihoods
from codeio.training.data import examples
from codeio.training.data.chat import Chat
from codeio.training.data.prepare import prepare
from codeio.training.methods import sft
from codeio.training.plan import Assignment, Workspace

CHECKS = "training packing sharing sharding lora resuming dpo grpo decoding".split()  # noqa: SIM905
WARM_UP = 2  # Steps that are not timed.
LOSS_GAP = 0.05  # Two runs' losses may differ by this share of their fall, from rounding.
LOGIT_GAP = 0.25  # And two passes' logits by this share of their spread.


def same_losses(run: Run, other: Run) -> tuple[bool, str]:
    gap = max(abs(one - two) for one, two in zip(run.losses, other.losses, strict=True))
    return gap < LOSS_GAP * (other.losses[0] - other.losses[-1]), f"losses within {gap:.1e}"


class Trial:
    """The checks. Each says whether it holds and what it found, and adds to `figures`."""

    def __init__(self, shape: str, folder: Path, peak: float | None) -> None:
        self.shape, self.size, self.folder, self.peak = shape, SIZES[shape], folder, peak
        self.model = folder / "model"
        self.figures: list[tuple[str, ...]] = []
        write_model(self.size, self.model)

    def work(
        self, chats: Sequence[Any] = (), model: Path | None = None, **changes: object
    ) -> Assignment:
        """Plan the last phase that the settings name."""
        settings = self.size.settings().model_copy(update=changes)
        model, folder = model or self.model, self.folder / "training"
        shutil.rmtree(folder, ignore_errors=True)
        sources = dict.fromkeys(settings.weights, chats or random_chats(settings))
        plan = prepare(settings, model, Workspace(folder), sources)
        return Assignment(
            settings=settings, model=model, folder=folder, plan=plan, phase=plan.phases[-1]
        )

    def measure(self, name: str, trainer: Callable[[Assignment], Run], **changes: Any) -> Run:
        run = trainer(work := self.work(**changes))
        rows = sft.dataset(work)[WARM_UP * work.settings.batch_size :]
        seconds = run.step_ends[-1] - run.step_ends[WARM_UP - 1]
        speed = sum(map(len, rows["input_ids"])) / seconds
        share = self.peak and operations(self.size, work, rows) / seconds / (self.peak * 1e12)
        need = projected(self.size, self.folder, work.settings) if trainer is train else 0
        self.add_figures(name, speed, run.peak, share, need)
        return run

    def add_figures(
        self, name: str, speed: float, used: int, share: float | None = None, need: int = 0
    ) -> None:
        sizes = (f"{size / 1e9:.1f}" if size else "-" for size in (used, need))
        self.figures.append(
            (self.shape, name, f"{speed:,.0f}", f"{share:.0%}" if share else "-", *sizes)
        )
        note(" | ".join(self.figures[-1]))

    @cached_property
    def unbroken(self) -> Run:
        return self.measure("codeio", train)

    def training(self) -> tuple[bool, str]:
        ours, plain = self.unbroken, self.measure("plain trl", train_plainly)
        same, gap = same_losses(ours, plain)
        in_bf16 = ours.computed_in == torch.bfloat16 or not torch.cuda.is_available()
        fall = f"from {ours.losses[0]:.2f} to {ours.losses[-1]:.2f}"
        return same and in_bf16, f"in {ours.computed_in}, {fall}; {gap} of plain trl's"

    def like_unbroken(self, name: str, **changes: Any) -> tuple[bool, str]:
        same, gap = same_losses(self.measure(f"codeio, {name}", train, **changes), self.unbroken)
        return same, f"{gap} of the first run's"

    def packing(self) -> tuple[bool, str]:
        return self.like_unbroken("packed", packing=True)

    def sharding(self) -> tuple[bool, str]:
        return self.like_unbroken("sharded", sharded=True)

    def sharing(self) -> tuple[bool, str]:
        settings = self.size.settings()
        chats = random_chats(settings)
        chats = [(chats[0][0], reply) for _, reply in chats]
        rows, trees = (
            train(self.work(chats[: settings.batch_size], group_size=size, max_steps=4))
            for size in (1, 2)
        )
        same, gap = same_losses(trees, rows)
        return same, f"{gap} of separate rows'"

    def lora(self) -> tuple[bool, str]:
        changes: dict[str, Any] = {
            "lora_rank": 16,
            "learning_rate": 1e-4 if self.size.layers > 2 else 1e-2,
        }
        whole = self.measure("codeio, LoRA", train, **changes)
        same, gap = same_losses(train(self.work(sharded=True, **changes)), whole)
        return same, f"from {whole.losses[0]:.2f} to {whole.losses[-1]:.2f}; sharded, {gap}"

    def resuming(self) -> tuple[bool, str]:
        work = self.work()
        sharded = work.model_copy(
            update={"settings": work.settings.model_copy(update={"sharded": True})}
        )
        reached = [len(train(each, 3).losses) for each in (work, sharded)]
        same, gap = same_losses(train(work), self.unbroken)
        done = work.workspace.history.read_text().count("step")
        once = reached[0] < reached[1] < done == STEPS
        return same and once, f"stopped at steps {reached}; {gap} of an unbroken run"

    @cached_property
    def unsure(self) -> Path:
        """A checkpoint that gives a right and a wrong answer about equally often."""
        chats = [(*QUESTION, Message("assistant", reply)) for reply in (RIGHT, WRONG)]
        rate = 1e-4 if self.size.layers > 2 else 1e-2
        rates = {"learning_rate": rate, "final_learning_rate": 0}
        train(work := self.work(chats, max_steps=30, batch_size=2, save_steps=30, **rates))
        return exported(work).rename(self.folder / "unsure")

    def margin(self, model: Path) -> float:
        """Measure how much likelier the right answer is, as evaluation does."""
        loaded = loaded_model.load(ModelSettings(), model)
        answers = [Continuation(QUESTION, "", reply) for reply in (RIGHT, WRONG)]
        right, wrong = (found.loss for found in likelihoods(loaded, answers) if found)
        return wrong - right

    def further(self, method: Any, row: examples.Row, **changes: Any) -> tuple[bool, str]:
        rate = self.size.settings().learning_rate / 10
        further = FurtherSettings(method=method, max_steps=3, max_tokens=4, learning_rate=rate)
        start, gains = self.margin(self.unsure), []
        for sharded in (False, True):
            work = self.work(model=self.unsure, further=further, sharded=sharded, **changes)
            examples.write(work.workspace, [row])
            train(work)
            gains.append(self.margin(exported(work)) - start)
        return min(gains) > 0, "the right answer's log-odds gain {:.2f}; sharded, {:.2f}".format(
            *gains
        )

    def dpo(self) -> tuple[bool, str]:
        chat = Chat(self.model)
        (chosen, _), (rejected, _) = chat.encode(
            [chat.render([*QUESTION, Message("assistant", reply)]) for reply in (RIGHT, WRONG)]
        )
        ids = {"prompt_ids": chosen[:-2], "chosen_ids": chosen[-2:], "rejected_ids": rejected[-2:]}
        return self.further("dpo", {name: each.tolist() for name, each in ids.items()})

    def grpo(self) -> tuple[bool, str]:
        row = {
            "id": "square",
            "function_id": "f",
            "level": 1,
            "input_types": "",
            "prompt": [{"role": "user", "content": QUESTION[0].content}],
            "code": "def f(x):\n    return x * x",
            "entry_point": "f",
            "direction": "output",
            "output": "9",
            "trusted": True,
            "steps": "[]",
        }
        return self.further("grpo", row, micro_batch_size=16)

    def decoding(self) -> tuple[bool, str]:
        draw, length = random.Random(1), self.size.length
        settings = ModelSettings(
            model=str(self.model), temperature=0, max_tokens=length // 32, concurrency=32
        )
        requests = [Request(str(n), (Message("user", text(draw, length // 2)),)) for n in range(32)]
        with watched() as run, open_client(settings, self.folder, self.folder) as client:
            replies = list(client.ask(requests, "decode"))
            speed = client.totals.reply_tokens * len(requests) / client.totals.seconds
        self.add_figures("codeio, decoding 32 at once", speed, run.peak)
        tokenizer = transformers.AutoTokenizer.from_pretrained(self.model)
        model = transformers.AutoModelForCausalLM.from_pretrained(
            self.model, dtype=run.computed_in, device_map="auto"
        )
        worst = 0.0
        for request, reply in replies:
            asked = f"user {request.messages[0].content}{TURN_END} assistant"
            prompt, written = tokenizer([asked, reply.text])["input_ids"]
            ids = torch.tensor([prompt + written], device=model.device)
            with torch.inference_mode():
                logits = model(ids).logits[0, len(prompt) - 1 : -1].float()
            chosen = logits.gather(1, ids[0, len(prompt) :, None])[:, 0]
            gaps = ((logits.amax(1) - chosen) / logits.std(1)).nan_to_num(math.inf)
            worst = max([worst, *gaps.tolist()])
        return worst < LOGIT_GAP, f"each token within {worst:.1e} deviations of the likeliest"
