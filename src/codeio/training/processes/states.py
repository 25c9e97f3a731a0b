"""What happens between steps: the history, saved states, checkpoints, and stopping."""

import math
import shutil
import signal
from pathlib import Path
from typing import Any

import torch
from transformers import AutoConfig, TrainerCallback

from codeio.core.environment import give_memory_back
from codeio.core.errors import CodeIOError
from codeio.core.files import replacing_folder
from codeio.training.plan import WHOLE, Assignment, append
from codeio.training.rounding import copy_rounded

# What trl logs in a further phase, and what the history calls it.
_FURTHER_LOGS = {
    "rewards/margins": "margin",
    "rewards/accuracies": "chosen_preferred",
    "reward": "reward",
    "frac_reward_zero_std": "flat_groups",
    "completions/clipped_ratio": "cut_off",
    "level": "level",
}


def use_averaged_weights(optimizer: Any) -> None:
    """Have a schedule-free optimizer put its averages in the model, until the next step."""
    optimizer.eval()  # accelerate's wrapper does nothing for any other optimizer.


class StateSaver(TrainerCallback):  # type: ignore[misc]
    def __init__(self, work: Assignment) -> None:
        self._work, self._phase, self._workspace = work, work.phase, work.workspace
        self.asked_to_stop = False

    def on_train_begin(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        # Until now there was nothing to save, and SIGTERM ended the process at once.
        signal.signal(signal.SIGTERM, lambda *_: setattr(self, "asked_to_stop", True))

    def on_step_end(self, args: Any, state: Any, control: Any, optimizer: Any, **_: Any) -> None:
        stop = torch.tensor(int(self.asked_to_stop), device=args.device)
        if args.world_size > 1:
            torch.distributed.all_reduce(stop)  # All must stop at the same step.
        if stop:
            self.asked_to_stop = control.should_training_stop = True
        if stop or state.global_step in self._phase.checkpoints:
            control.should_save = True
        if control.should_save:
            use_averaged_weights(optimizer)
        args.save_only_model = state.global_step == self._phase.steps  # Nothing resumes from it.
        if args.save_only_model:  # Make room for rounding the weights.
            optimizer.state.clear()
            give_memory_back()

    def on_log(self, args: Any, state: Any, control: Any, logs: dict[str, Any], **_: Any) -> None:
        if "loss" not in logs:
            return
        step = self._phase.steps_before + state.global_step
        values = {name: float(logs[name]) for name in ("loss", "grad_norm", "learning_rate")}
        # The trainer logs before it saves, so spoilt weights are never written.
        if not all(map(math.isfinite, values.values())):
            raise CodeIOError(
                f"Training stopped at step {step}: the loss is {values['loss']} and the "
                f"gradient's norm {values['grad_norm']}. A lower learning rate may help."
            )
        values |= {ours: float(logs[name]) for name, ours in _FURTHER_LOGS.items() if name in logs}
        if state.is_world_process_zero:
            append(self._workspace.history, {"step": step, "phase": self._phase.name, **values})

    def on_save(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        if args.world_size > 1:
            torch.distributed.barrier()
        if state.is_world_process_zero:
            self._settle(Path(args.output_dir), state.global_step)
        if args.world_size > 1:
            torch.distributed.barrier()

    def _settle(self, folder: Path, step: int) -> None:
        saved = folder / f"checkpoint-{step}"
        if name := self._phase.checkpoints.get(step):
            self._keep_weights(saved, name)
        if step < self._phase.steps:
            (saved / WHOLE).touch()
        kept = self._workspace.saved_states(self._phase.name)[-self._work.settings.keep_states :]
        for old in set(folder.glob("checkpoint-*")) - set(kept):  # Torn ones too.
            (old / WHOLE).unlink(missing_ok=True)
            shutil.rmtree(old)

    def _keep_weights(self, state: Path, name: str) -> None:
        """Keep a checkpoint's weights. Those that are only to be exported are rounded now."""
        as_trained = self._work.settings.lora_rank or self._work.keeps_weights(name)
        dtype = None if as_trained else AutoConfig.from_pretrained(self._work.model).dtype
        with replacing_folder(self._workspace.weights / name) as folder:
            copy_rounded(state, folder, dtype)
