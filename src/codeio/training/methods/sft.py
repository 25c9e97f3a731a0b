"""A supervised phase, with trl's `SFTTrainer`."""

import inspect
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import datasets
import numpy as np
import torch
from transformers import TrainerCallback
from trl import SFTConfig, SFTTrainer

from codeio.core.environment import give_memory_back
from codeio.core.errors import CodeIOError
from codeio.models.prefixes import Tree, reads_trees, rows
from codeio.training import student
from codeio.training.data.chat import Chat
from codeio.training.plan import Assignment

_NO_LOSS = -100
_LOSS_TOKENS = 256  # In parts, the backward pass holds two copies of the logits, not three.


def arguments(work: Assignment, options: dict[str, Any]) -> Any:
    return SFTConfig(
        dataset_kwargs={"skip_prepare_dataset": True},
        max_length=None,
        padding_free=work.settings.packing,
        **options,
    )


@contextmanager
def trainer(work: Assignment, chat: Chat, arguments: Any) -> Iterator[Any]:
    settings, before = work.settings, work.plan.before(work.phase)
    earlier = work.workspace.weights / before.last_checkpoint if before else None
    made = ResponseTrainer(
        model=student.load(settings, work.model, chat, earlier),
        args=arguments,
        train_dataset=dataset(work),
        processing_class=chat.tokenizer,
    )
    if settings.packing:
        made.add_callback(_PackingCheck(made))
    elif settings.group_size > 1 or (made.suits_a_cpu and settings.micro_batch_size > 1):
        made.add_callback(_SharingCheck(made))
    yield made


def dataset(work: Assignment) -> Any:
    """The phase's samples in the order of training, with labels only on the replies."""

    def with_labels(read: dict[str, Any]) -> dict[str, Any]:
        labels = [
            np.where(trained, ids, _NO_LOSS).tolist()
            for ids, trained in zip(read["input_ids"], read["trained"], strict=True)
        ]
        return {"input_ids": read["input_ids"], "labels": labels}

    paths = map(work.workspace.tokens, work.plan.available)
    parts = [datasets.Dataset.from_file(str(path)) for path in paths]
    order = np.load(work.workspace.order(work.phase.name))
    ordered = datasets.concatenate_datasets(parts).select(order, keep_in_memory=True)
    return ordered.with_transform(with_labels)


class ResponseTrainer(SFTTrainer):  # type: ignore[misc]
    """Computes trl's loss without the prompt's logits, and reads shared code once if asked to."""

    shares_code = False

    @property
    def plain(self) -> Any:
        return student.plain(self.model)

    @property
    def suits_a_cpu(self) -> bool:
        """On a GPU trl skips logits itself. Sharded CPUs stand in for GPUs, so go its way."""
        return self.args.use_cpu and not self.is_fsdp_enabled

    def training_step(self, model: Any, inputs: Any, num_items_in_batch: Any = None) -> Any:
        """On one CPU process, learn a long micro-batch in parts, to bound its memory."""
        step = super().training_step
        is_alone = self.suits_a_cpu and self.accelerator.num_processes == 1
        if not (is_alone and self.shares_code and num_items_in_batch):
            return step(model, inputs, num_items_in_batch)
        parts = rows(_unpadded(inputs, "input_ids"))
        return sum(
            step(model, {name: x[part] for name, x in inputs.items()}, num_items_in_batch)
            for part in parts
        )

    def compute_loss(
        self, model: Any, inputs: Any, return_outputs: bool = False, num_items_in_batch: Any = None
    ) -> Any:
        can_skip = "logits_to_keep" in inspect.signature(self.plain.forward).parameters
        ours = can_skip and (self.shares_code or self.suits_a_cpu)
        # A dense model of a mixture's architecture has no experts to balance.
        experts = getattr(self.plain.config.get_text_config(), "num_local_experts", None) != 0
        if not (ours and num_items_in_batch) or (self.aux_loss_enabled and experts):
            return super().compute_loss(model, inputs, return_outputs, num_items_in_batch)
        if self.args.use_cpu and (inputs["labels"] != _NO_LOSS).sum() > _LOSS_TOKENS:
            give_memory_back()  # Large logits lie beside the heap, and cannot use its holes.
        logits, targets = (self._as_tree if self.shares_code else self._as_rows)(model, inputs)
        total = sum(
            torch.nn.functional.cross_entropy(some.float(), wanted, reduction="sum")
            for some, wanted in zip(
                logits.split(_LOSS_TOKENS), targets.split(_LOSS_TOKENS), strict=True
            )
        )
        # The count is over all processes, whose gradients are then averaged.
        return total / num_items_in_batch * self.accelerator.num_processes

    def _as_rows(self, model: Any, inputs: Any) -> tuple[Any, Any]:
        targets = inputs["labels"][:, 1:]
        places = (targets != _NO_LOSS).any(dim=0).nonzero().flatten()
        given = {name: value for name, value in inputs.items() if name != "labels"}
        logits = model(**given, logits_to_keep=places, use_cache=False).logits
        return logits.flatten(0, 1), targets[:, places].flatten()

    def _as_tree(self, model: Any, inputs: Any) -> tuple[Any, Any]:
        ids, labels = _unpadded(inputs, "input_ids"), _unpadded(inputs, "labels")
        tree = Tree([row[:-1] for row in ids])
        learnt = [
            (place, target)
            for path, row in zip(tree.paths, labels, strict=True)
            for place, target in zip(path, row[1:], strict=True)
            if target != _NO_LOSS
        ]
        places, targets = torch.tensor(learnt, device=self.args.device).T
        logits = model(**tree.inputs(self.plain), logits_to_keep=places, use_cache=False).logits
        return logits[0], targets


def _unpadded(inputs: Any, name: str) -> list[list[int]]:
    is_real = inputs["attention_mask"] > 0
    return [row[real].tolist() for row, real in zip(inputs[name], is_real, strict=True)]


class _SharingCheck(TrainerCallback):  # type: ignore[misc]
    """A model that cannot share code gets separate rows, which give the same loss more slowly."""

    def __init__(self, trainer: Any) -> None:
        self._trainer = trainer

    def on_train_begin(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        trainer = self._trainer
        trainer.shares_code = reads_trees(trainer.plain, trainer.model_wrapped.eval())
        trainer.model_wrapped.train()
        print(f"Samples share their code: {trainer.shares_code}")


class _PackingCheck(TrainerCallback):  # type: ignore[misc]
    """Whether packed samples stay apart depends on the architecture and its kernels, so try it."""

    def __init__(self, trainer: Any) -> None:
        self._trainer = trainer

    def on_train_begin(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        model, second = self._trainer.model_wrapped, list(range(100, 108))
        logits = []
        model.eval()
        for first in (list(range(110, 118)), list(range(120, 128))):
            batch = self._trainer.data_collator([{"input_ids": first}, {"input_ids": second}])
            del batch["labels"]
            batch = {k: v.to(args.device) if torch.is_tensor(v) else v for k, v in batch.items()}
            with torch.no_grad():
                row = model(**batch, use_cache=False).logits[0]
            logits.append(row[len(first) : len(first) + len(second)].float())
        model.train()
        if not torch.allclose(*logits, atol=1e-5):
            raise CodeIOError(
                "train.packing: in this model a packed sample sees the one before it. "
                "Set train.packing to false."
            )
