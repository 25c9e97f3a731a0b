"""A task set for verifiers, which finds it through the module `codeio_taskset`."""

import asyncio
import itertools
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import verifiers.v1 as vf
from verifiers.v1.harnesses.null import NullHarness

from codeio.config.sources import Level
from codeio.core.records import Direction, Split
from codeio.environments import generated
from codeio.environments.rows import Choice, Row, true_answer
from codeio.environments.stored import stored_rows
from codeio.rewards import reward


class CodeIOData(vf.TaskData):  # type: ignore[misc]
    """A row of `reward_dataset`."""

    function_id: str
    kind: str
    level: int
    difficulty: int | None = None
    pass_rate: float | None = None
    direction: Direction
    code: str
    entry_point: str
    input: str
    output: str
    input_types: str


class CodeIOTaskConfig(vf.TaskConfig):  # type: ignore[misc]
    sandbox: dict[str, Any] | None = None
    """Settings of codeio's sandbox, such as `timeout`."""
    trusted: bool = False
    """Run the code even where it cannot be confined."""
    opens_thinking: bool = False
    """Whether the chat template starts each reply inside `<think>`."""


class CodeIOTask(vf.Task[CodeIOData, vf.State, CodeIOTaskConfig]):  # type: ignore[misc]
    @property
    def key(self) -> str:
        return str(self.data.id)

    @vf.reward  # type: ignore[untyped-decorator]
    async def execution(self, trace: vf.Trace) -> float:
        return await self._score(trace.last_reply, self.config.opens_thinking)

    async def validate(self, runtime: vf.Runtime) -> bool:
        return await self._score(true_answer(dict(self.data)), opens_thinking=False) == 1

    async def _score(self, reply: str, opens_thinking: bool) -> float:
        options = dict(self.config) | {"opens_thinking": opens_thinking}
        return await asyncio.to_thread(reward.score, dict(self.data), reply, options)


class CodeIOConfig(vf.TasksetConfig):  # type: ignore[misc]
    source: Path | None = None
    """A project, a published data set or a file of pairs. With none, programs are generated."""
    split: Split = "train"
    level: Level | None = None
    """From 1, for one statement, to 5, for nesting. With none, all levels."""
    direction: Direction | None = None
    """What is to be predicted. With none, both."""
    seed: int = 0
    """Of the generated programs."""
    task: CodeIOTaskConfig = CodeIOTaskConfig()


class CodeIOTaskset(vf.Taskset[CodeIOTask, CodeIOConfig]):  # type: ignore[misc]
    def __init__(self, config: CodeIOConfig) -> None:
        super().__init__(config)
        self.INFINITE = config.source is None

    def load(self) -> Iterator[CodeIOTask]:
        for row in self._rows():
            data = CodeIOData(**row | {"prompt": row["prompt"][0]["content"]})
            yield CodeIOTask(data, self.config.task)

    def _rows(self) -> Iterator[Row]:
        given = dict(self.config) | dict(self.config.task)
        choice = Choice(**{name: given[name] for name in Choice.model_fields})
        if self.config.source:
            return stored_rows(self.config.source, choice)
        blocks = (generated.block(choice, self.config.seed, n) for n in itertools.count())
        return itertools.chain.from_iterable(blocks)


class CodeIOHarness(NullHarness):  # type: ignore[misc]
    """One reply with no tools. In verifiers' default harness, the model could run the code."""


class CodeIOEnvConfig(vf.SingleAgentEnvConfig):  # type: ignore[misc]
    agent: vf.AgentConfig = vf.AgentConfig(runtime=vf.SubprocessConfig())


class CodeIOEnv(vf.Env[CodeIOEnvConfig]):  # type: ignore[misc]
    """Asks from this machine. verifiers' default runtime is a cloud service."""

    async def run(self, task: CodeIOTask, agents: vf.Agents) -> None:
        await agents.agent.run(task)
