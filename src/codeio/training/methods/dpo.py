"""A phase of direct preference optimisation, with trl's `DPOTrainer`."""

import functools
import itertools
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import datasets
from accelerate.utils import fsdp2_prepare_model
from trl import DPOConfig, DPOTrainer

from codeio.training import student
from codeio.training.data import examples
from codeio.training.data.chat import Chat
from codeio.training.plan import Assignment


def arguments(work: Assignment, options: dict[str, Any]) -> Any:
    return DPOConfig(beta=work.settings.further.beta, max_length=None, **options)


@contextmanager
def trainer(work: Assignment, chat: Chat, arguments: Any) -> Iterator[Any]:
    load = functools.partial(student.load, work.settings, work.model, chat, None)
    pairs = itertools.islice(itertools.cycle(examples.read(work.workspace)), work.phase.samples)
    yield _Trainer(
        model=load(),
        ref_model=None if work.settings.lora_rank else load().requires_grad_(False),
        args=arguments,
        train_dataset=datasets.Dataset.from_list(list(pairs)),
        processing_class=chat.tokenizer,
    )


class _Trainer(DPOTrainer):  # type: ignore[misc]
    """Takes pairs as tokens, and shards the reference model as it does the student."""

    def __init__(self, ref_model: Any, **others: Any) -> None:
        self._reference = ref_model
        super().__init__(ref_model=ref_model, **others)

    def create_accelerator_and_postprocess(self) -> None:
        super().create_accelerator_and_postprocess()
        # trl would load it over all GPUs in each process, and gather it whole for each pass.
        if self.is_fsdp_enabled and self._reference is not None:
            fsdp2_prepare_model(self.accelerator, self._reference)

    def _prepare_dataset(self, dataset: Any, *_: Any) -> Any:
        return dataset  # trl would end the turn after a step, where the reply goes on.
