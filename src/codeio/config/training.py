"""Settings for training and tracking."""

from typing import Annotated, Literal, Self

from pydantic import (
    Discriminator,
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    Tag,
    model_validator,
)

from codeio.config.base import Section, Unkeyed
from codeio.config.samples import Dataset
from codeio.config.sources import Level
from codeio.core.records import Kind

_STUDENT = "ibm-granite/granite-4.0-350m"
_LAPTOP_LAYERS = {_STUDENT: 14, "HuggingFaceTB/SmolLM2-135M-Instruct": 24}
_Beta = Annotated[float, Field(ge=0, lt=1)]
# Tagged, so that a bad value is held against one of the two forms only.
_Learnt = Annotated[
    Annotated[Dataset, Tag("[one]")] | Annotated[dict[Dataset, NonNegativeFloat], Tag("[mix]")],
    Discriminator(lambda value: "[mix]" if isinstance(value, dict) else "[one]"),
]


class GeneralSettings(Section):
    data: str | None = Field(None, min_length=1)
    """Instruction data for the second phase: a file, or a hub data set. Null leaves it out."""
    max_steps: PositiveInt = 700
    """Steps of the second phase."""
    learning_rate: PositiveFloat = 3e-5
    """The second phase's rate at its start. It falls along a cosine."""
    final_learning_rate: float = Field(1e-6, ge=0)
    """The second phase's rate at its end."""
    share_in_first: float = Field(0, ge=0, le=1)
    """The share of the instruction data that is also mixed into the first phase."""
    codeio_share: float = Field(0, ge=0, le=1)
    """The share of `train.dataset` that is also mixed into the second phase."""


class FurtherSettings(Section):
    method: Literal["dpo", "grpo"] | None = None
    """What follows the supervised phases: learning from preferences, from rewards, or nothing."""
    max_steps: PositiveInt = 100
    """Steps of this phase."""
    batch_size: PositiveInt = 4
    """DPO's pairs or GRPO's questions in a step, over all processes."""
    learning_rate: PositiveFloat = 3e-7
    """Its constant rate. SmolLM2 wants 3e-6, a 7B model 1e-6, and LoRA about 1e-4."""
    replies: int = Field(8, ge=2)
    """Replies that the student gives to each question."""
    temperature: float = Field(1.0, gt=0, le=2)
    """The temperature at which it gives them."""
    max_tokens: PositiveInt = 256
    """Its longest reply."""
    pairs: list[Literal["reply", "step", "trace"]] = Field(default=["reply", "step"])
    """DPO: which pairs to make from the student. Any from `assemble` are added."""
    beta: PositiveFloat = 0.1
    """DPO: how closely the student is held to its start."""
    step_reward: NonNegativeFloat = 0.0
    """GRPO: what a right output earns on top of 1 if its step questions are all right too."""
    draws: Literal["curriculum", "uniform"] = "curriculum"
    """GRPO: `curriculum` asks about the levels and functions on which the student is now sometimes
    right, and `uniform` about any."""
    vllm_url: Unkeyed[str | None] = Field(None, pattern="^https?://")
    """GRPO: a vLLM server that writes the replies, as a large student needs. Null is `generate`."""


class TrainSettings(Section):
    model: str = Field(_STUDENT, min_length=1)
    """The student: a hub name or a folder, a base or a chat model."""
    revision: str | None = Field(None, min_length=1)
    """The student's hub branch, tag or commit, also where it is scored as the base."""
    dataset: _Learnt = "mixed"
    """The data set that is learnt, or several with weights: `{grounded: 1, answers: 3}`."""
    beside_programs: dict[Kind, NonNegativeFloat] = Field(default={"real": 0.02, "slice": 0.04})
    """Where there are generated programs, the largest share of samples for each other kind of code.
    The teacher's replies and the shortest traces are taken. `{}` takes all as they come."""
    levels: list[Level] | None = Field(None, min_length=1)
    """The levels of short programs to learn, brought in in this order; null mixes all evenly."""
    schedule: Literal["staged", "mixed", "baseline"] = "staged"
    """`staged`: the data set, then any `general.data`; `mixed`: both at once; `baseline`: the
    instruction data alone."""
    seed: int = Field(0, ge=0, lt=2**32)
    """Seeds the order of the samples and LoRA's first weights."""
    max_steps: PositiveInt | None = 100
    """Steps of the first or the mixed phase; null is one pass over its samples."""
    batch_size: PositiveInt = 4
    """Samples in a step, over all processes. Gradient accumulation follows from it."""
    group_size: PositiveInt = 2
    """Samples of one function that come side by side. A micro-batch then reads its code once."""
    learning_rate: PositiveFloat = 1.5e-5
    """The rate of the first or the mixed phase. SmolLM2 wants ten times as much, and LoRA 1e-3."""
    final_learning_rate: NonNegativeFloat | None = 0
    """What that rate falls to, along a cosine; null keeps it constant."""
    optimizer: Literal["adamw", "schedule_free_adamw", "schedule_free_sgd"] = "adamw"
    """The schedule-free ones keep every phase's rate constant, and save averaged weights."""
    betas: tuple[_Beta, _Beta] = (0.7, 0.99)
    """Those of `adamw`, in every phase. A run of a few hundred small steps wants them low."""
    weight_decay: NonNegativeFloat = 0.0
    """The optimizer's weight decay in every phase, on all that is trained but biases and norms."""
    warmup_steps: NonNegativeInt = 4
    """Steps over which each phase's rate rises from 0."""
    max_length: int = Field(1024, ge=2)
    """Most tokens in a sample. A longer one is dropped and counted, never cut."""
    lora_rank: PositiveInt | None = None
    """The rank of LoRA adapters, which need less memory; null trains the weights themselves."""
    layers: PositiveInt | None = None
    """A deeper model learns only in its last so many layers, and not in its embeddings or head.
    Null is 14 for the default student, 24 for SmolLM2-135M-Instruct, and all for any other."""
    checkpoints: PositiveInt = 1
    """Checkpoints kept for evaluation from each phase, evenly spaced up to its last step."""
    validation_steps: PositiveInt | None = None
    """Steps between measurements of the loss on held-out answers; null makes none."""
    general: GeneralSettings = Field(default_factory=GeneralSettings)
    further: FurtherSettings = Field(default_factory=FurtherSettings)
    launched: Unkeyed[bool] = False
    """torchrun or Slurm starts one `codeio run train` for each GPU, on any number of machines."""
    processes: Unkeyed[PositiveInt | None] = None
    """Training processes on this machine; null is as many GPUs as can share a batch evenly."""
    micro_batch_size: Unkeyed[PositiveInt] = 4
    """Most samples that one process holds in memory at once."""
    packing: Unkeyed[bool] = False
    """Join a micro-batch into one row with no padding. Refused if samples would see each other."""
    sharded: Unkeyed[bool] = False
    """Shard weights and optimizer over the GPUs with FSDP, as full training of a 7B model needs."""
    activation_checkpointing: Unkeyed[bool | None] = None
    """Compute activations twice to save memory; null does so on GPUs."""
    retries: Unkeyed[NonNegativeInt] = 2
    """Restarts in a row, with no state saved between them, after one of several processes fails."""
    save_steps: Unkeyed[PositiveInt] = 50
    """Steps between the saved states that a killed run resumes from."""
    keep_states: Unkeyed[PositiveInt] = 1
    """Saved states that stay on disk while training runs; older ones are deleted."""

    @property
    def weights(self) -> dict[str, float]:
        """The data sets that are learnt, each with its weight."""
        if isinstance(self.dataset, str):
            return {self.dataset: 1.0}
        return {name: weight for name, weight in sorted(self.dataset.items()) if weight}

    @property
    def trained_layers(self) -> int | None:
        return self.layers or _LAPTOP_LAYERS.get(self.model)

    @property
    def schedule_free(self) -> bool:
        return self.optimizer != "adamw"

    @model_validator(mode="after")
    def _can_learn(self) -> Self:
        if not self.weights:
            raise ValueError("train.dataset gives no data set a weight above 0")
        if "generated" in self.beside_programs or sum(self.beside_programs.values()) >= 1:
            raise ValueError("train.beside_programs has shares of real and slice, under 1 in all")
        if (self.final_learning_rate or 0) > self.learning_rate:
            raise ValueError("train.final_learning_rate is above train.learning_rate")
        if self.schedule_free and self.final_learning_rate is not None:
            raise ValueError(f"{self.optimizer} needs no train.final_learning_rate; set it to null")
        if self.schedule_free and self.sharded:
            raise ValueError(f"{self.optimizer} could not be resumed under train.sharded")
        return self

    @model_validator(mode="after")
    def _general_data_is_given_where_used(self) -> Self:
        general = self.general
        shares = general.share_in_first or general.codeio_share
        if general.data is None and self.schedule != "staged":
            raise ValueError(f"train.schedule {self.schedule} needs train.general.data")
        if shares and (general.data is None or self.schedule != "staged"):
            raise ValueError(
                "train.general.share_in_first and codeio_share need train.general.data "
                "and train.schedule staged"
            )
        if general.final_learning_rate > general.learning_rate:
            raise ValueError("train.general.final_learning_rate is above its learning_rate")
        return self


class TrackingSettings(Section):
    experiment: Unkeyed[str] = Field("codeio", min_length=1, max_length=200)
    """The MLflow experiment that runs are filed under."""
