"""A phase of reinforcement learning with execution as the reward, with trl's `GRPOTrainer`."""

import statistics
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from typing import Any

import datasets
import torch
from trl import GRPOConfig, GRPOTrainer

from codeio.core.errors import CodeIOError
from codeio.core.ids import seeded
from codeio.core.thinking import ends_in_thinking
from codeio.execution.sandbox import Program
from codeio.rewards import reward
from codeio.training import student
from codeio.training.data import examples
from codeio.training.data.chat import Chat
from codeio.training.methods import rollouts, trees
from codeio.training.methods.curriculum import Curriculum, Uniform, is_flat, why_flat
from codeio.training.plan import Assignment, append

_PATIENCE = 32  # Groups for each level, after which a phase with only flat ones gives up.


def arguments(work: Assignment, options: dict[str, Any]) -> Any:
    further = work.settings.further
    return GRPOConfig(
        num_generations=further.replies,
        max_completion_length=further.max_tokens,
        temperature=further.temperature,
        shuffle_dataset=False,
        **rollouts.options(further),
        **options,
    )


@contextmanager
def trainer(work: Assignment, chat: Chat, arguments: Any) -> Iterator[Any]:
    further = work.settings.further
    asked = [{"role": "user", "content": ""}]
    opening = chat.tokenizer.apply_chat_template(asked, add_generation_prompt=True, tokenize=False)

    def execution(completions: Sequence[Any], **columns: Any) -> list[float]:
        texts = [reward.reply_text(each, ends_in_thinking(opening)) for each in completions]
        programs = map(Program, columns["code"], columns["entry_point"], columns["trusted"])
        right = reward.graded(
            box, programs, columns["direction"], columns["output"], texts, columns["input_types"]
        )
        shares = map(reward.share_of_steps, texts, columns["steps"])
        return [r * (1 + further.step_reward * s) for r, s in zip(right, shares, strict=True)]

    with reward.open_box(work.sandbox, work.root) as box:
        yield _Trainer(
            work,
            model=student.load(work.settings, work.model, chat, None),
            reward_funcs=execution,
            args=arguments,
            processing_class=chat.tokenizer,
        )


class _Trainer(GRPOTrainer):  # type: ignore[misc]
    """Draws a step's questions once the rewards of the step before are known."""

    def __init__(self, work: Assignment, **others: Any) -> None:
        self._work, self._further = work, work.settings.further
        self._rows = examples.read(work.workspace)
        self._has_signal = False
        self._unlearnt: dict[str, Any] | None = None
        # trl counts its steps by these. `_generate_and_score_completions` fills them.
        places = {"prompt": [""] * (work.phase.steps * self._further.batch_size)}
        super().__init__(train_dataset=datasets.Dataset.from_dict(places), **others)

    @cached_property
    def _draws(self) -> Curriculum | Uniform:
        """Made at the first step, when it is known where the phase resumes."""
        kind = Curriculum if self._further.draws == "curriculum" else Uniform
        draws = kind(self._rows, self._further.batch_size, self._work.settings.seed)
        places = {row["id"]: place for place, row in enumerate(self._rows)}
        for done in self._work.workspace.groups():
            if done["step"] < self._step_number:
                draws.record(done["step"], [places[q] for q in done["questions"]], done["rewards"])
                self._has_signal |= not all(map(is_flat, done["rewards"]))
        return draws

    @property
    def _step_number(self) -> int:
        return int(self._work.phase.steps_before + self.state.global_step + 1)

    @cached_property
    def _sampler(self) -> trees.Sampler | None:
        """Trees suit one CPU process. Several stand in for GPUs, so they go trl's way."""
        alone = self.accelerator.num_processes == 1 and not self.is_fsdp_enabled
        plain = not (self.use_vllm or self.aux_loss_enabled)
        if self.args.use_cpu and alone and plain and trees.can_read(self.model):
            return trees.Sampler(self.model, self.eos_token_ids, self._further)
        return None

    def _generate_and_score_completions(self, inputs: list[Any]) -> Any:
        self._asked = self._draws.draw(self._step_number)
        rows = [self._rows[n] for n in self._asked for _ in range(self._further.replies)]
        start = self.accelerator.process_index * len(inputs)
        self._unlearnt = super()._generate_and_score_completions(rows[start : start + len(inputs)])
        return self._unlearnt

    def _generate_single_turn(self, prompts: Any, *others: Any, **named: Any) -> Any:
        if not self._sampler:
            return super()._generate_single_turn(prompts, *others, **named)
        seed = seeded(self._work.settings.seed, self._step_number).getrandbits(63)
        return self._sampler.replies(prompts, seed), None, None

    def _calculate_rewards(self, *given: Any) -> Any:
        rewards = super()._calculate_rewards(*given)  # Those of all processes.
        step, groups = self._step_number, rewards.view(len(self._asked), -1).tolist()
        self._draws.record(step, self._asked, groups)
        rows = [self._rows[n] for n in self._asked]
        self._metrics["train"]["level"].append(statistics.fmean(row["level"] for row in rows))
        self._has_signal |= not all(map(is_flat, groups))
        if self.is_world_process_zero():
            line = {"step": step, "questions": [row["id"] for row in rows], "rewards": groups}
            append(self._work.workspace.rewards, line)
            self._give_up_if_hopeless()
        return rewards

    def _give_up_if_hopeless(self) -> None:
        if self._has_signal:
            return
        levels = {(row["direction"], row["level"]) for row in self._rows}
        if self.state.global_step * self._further.batch_size >= _PATIENCE * len(levels):
            steps = [row for row in self._work.workspace.steps() if "flat_groups" in row]
            raise CodeIOError(f"GRPO gave up. {why_flat(steps, self._further.batch_size)}")

    def compute_loss(self, model: Any, inputs: Any, *others: Any, **named: Any) -> Any:
        if not self._sampler:
            return super().compute_loss(model, inputs, *others, **named)
        # trl deals the replies out at random, so the first micro-batch learns all, by group.
        total, batch, self._unlearnt = 0.0, self._unlearnt, None
        if batch:
            for weight in model.parameters():
                if weight.requires_grad:  # Even after flat groups alone, as the optimizer moves.
                    weight.grad = torch.zeros_like(weight)
            for loss in trees.losses(model, batch, self._further.temperature):
                loss.backward()
                total += loss.item()
        return torch.tensor(total, requires_grad=True)
