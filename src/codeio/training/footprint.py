"""Projects the bytes that training takes, from the student's config.json and the settings."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

from codeio.config.training import TrainSettings
from codeio.core.errors import CodeIOError
from codeio.training.plan import split_batch

_FP32, _BF16 = 4, 2
_PROCESS = 10**9  # The libraries; on a GPU, CUDA's context and work space.
_LOGIT = 3 * _FP32  # With its log-probability and its gradient.


@dataclass(frozen=True)
class Shape:
    parameters: int
    stored: int  # Bytes a parameter, in the model's own files.
    layers: int
    hidden: int
    vocabulary: int
    widths: int  # The inputs and outputs of all linear layers but the head.

    @classmethod
    def read(cls, folder: Path) -> Self:
        """Measure the model without its weights."""
        import torch
        from transformers import AutoConfig, AutoModelForCausalLM
        from transformers.pytorch_utils import Conv1D

        try:
            config = AutoConfig.from_pretrained(folder, trust_remote_code=False)
            stored = (config.dtype or torch.float32).itemsize
            with torch.device("meta"):
                model = AutoModelForCausalLM.from_config(config, trust_remote_code=False)
        except Exception as error:  # Each architecture has errors of its own.
            cause = str(error).partition("\n")[0]
            raise CodeIOError(f"{folder / 'config.json'} gives no model: {cause}") from error
        head, text = model.get_output_embeddings(), config.get_text_config()
        linear = (m for m in model.modules() if isinstance(m, torch.nn.Linear | Conv1D))
        return cls(
            parameters=sum(parameter.numel() for parameter in model.parameters()),
            stored=stored,
            layers=text.num_hidden_layers,
            hidden=text.hidden_size,
            vocabulary=text.vocab_size,
            widths=sum(sum(layer.weight.shape) for layer in linear if layer is not head),
        )


@dataclass(frozen=True)
class Footprint:
    shape: Shape
    settings: TrainSettings
    processes: int = 1  # On all machines.
    on_gpu: bool = True
    bf16: bool = True

    def held(self) -> int:
        """Add up what one process holds on its device whatever the samples are."""
        shape = self.shape
        own = self._frozen + self._state + _FP32 * self._trained - self._spared
        own += _FP32 * self._reference
        if self._sharded:
            # The embeddings, the head and two layers are gathered whole, with their gradients.
            gathered = 2 * shape.hidden * shape.vocabulary + 2 * shape.parameters // shape.layers
            whole = self._computed * gathered * (3 if self._reference else 2)
            return _PROCESS + own // self.processes + whole
        copies = _BF16 * self.bf16 + _FP32 * (self.processes > 1)  # Autocast's, and DDP's.
        return _PROCESS + own + copies * self._trained

    def activations(self) -> int:
        """Add up what a micro-batch of the longest samples takes on top of that."""
        shape, settings = self.shape, self.settings
        # Beside each linear layer's ends, the steps between them keep about half as much again.
        # Adapters keep their inputs in fp32.
        token = shape.widths * (3 * self._computed // 2 + (_FP32 // 2 if settings.lora_rank else 0))
        recomputes = settings.activation_checkpointing
        if self.on_gpu if recomputes is None else recomputes:
            token = token // shape.layers + _FP32 * shape.hidden * shape.layers
        if not self.on_gpu or settings.group_size > 1:  # Otherwise trl holds few logits at a time.
            token += _LOGIT * shape.vocabulary
        rows = split_batch(settings, self.processes)[0]
        return token * settings.max_length * rows * (2 if settings.further.method == "dpo" else 1)

    def host(self, processes_here: int) -> int:
        """Add up the machine's own memory, while GPUs are loaded or their state is saved."""
        loaded = self._frozen or _FP32 * (self.shape.parameters + self._reference)
        # With sharding only the first process loads, and it gathers the state.
        peak = max(loaded, self._state) if self._sharded else loaded * processes_here
        return peak + _PROCESS * (processes_here + 1)

    def disk(self) -> int:
        """Add up the saved states, the weights that a phase hands on, and the checkpoints."""
        settings = self.settings
        steps = [] if settings.schedule == "baseline" else [settings.max_steps]
        if settings.general.data and settings.schedule != "mixed":
            steps.append(settings.general.max_steps)
        handed_on = _FP32 * self._trained * (len(steps) - 1)
        steps += [settings.further.max_steps] if settings.further.method else []
        kept = sum(min(settings.checkpoints, each or settings.checkpoints) for each in steps)
        checkpoints = kept * self.shape.stored * self.shape.parameters
        # FSDP writes the weights twice: to resume from, and in the model's own format.
        state = self._state + _FP32 * self._trained * settings.sharded
        return (settings.keep_states + 1) * state + handed_on + checkpoints

    @property
    def _sharded(self) -> bool:
        return self.settings.sharded and self.processes > 1

    @property
    def _computed(self) -> int:
        return _BF16 if self.bf16 else _FP32

    @property
    def _trained(self) -> int:
        rank = self.settings.lora_rank
        return rank * self.shape.widths if rank else self.shape.parameters

    @property
    def _reference(self) -> int:
        """The parameters of DPO's reference model, which under LoRA is the student itself."""
        is_copied = self.settings.further.method == "dpo" and not self.settings.lora_rank
        return self.shape.parameters * is_copied

    @property
    def _frozen(self) -> int:
        return self._computed * self.shape.parameters if self.settings.lora_rank else 0

    @property
    def _spared(self) -> int:
        """The gradients and optimizer's values that the layers below `train.layers` do without."""
        shape, upper = self.shape, self.settings.trained_layers
        if self.settings.lora_rank or not upper or upper >= shape.layers:
            return 0
        inner = shape.parameters - shape.hidden * shape.vocabulary
        return self._state * (shape.parameters - inner * upper // shape.layers) // shape.parameters

    @property
    def _state(self) -> int:
        """The trained weights and the optimizer's values for each."""
        moments = 1 if self.settings.optimizer == "schedule_free_sgd" else 2
        return _FP32 * (1 + moments) * self._trained
