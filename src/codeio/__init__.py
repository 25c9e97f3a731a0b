"""Turn ordinary Python code into reasoning data, train on it and measure the result.

The names in `__all__` are the whole Python interface; docs/python.md describes them.
"""

import importlib
from typing import TYPE_CHECKING, Any

from codeio.core.environment import keep_loopback_from_proxies, stop_calls_home
from codeio.core.errors import CodeIOError

if TYPE_CHECKING:
    from codeio.environments.dataset import reward_dataset
    from codeio.pipeline.project import Project
    from codeio.pipeline.study import Study
    from codeio.rewards.reward import compute_score, execution_reward

__all__ = ["CodeIOError", "Project", "Study", "compute_score", "execution_reward", "reward_dataset"]

# Imported on first use, so that `codeio audit` and `codeio verify` start at once.
_MODULES = {
    "Project": "codeio.pipeline.project",
    "Study": "codeio.pipeline.study",
    "compute_score": "codeio.rewards.reward",
    "execution_reward": "codeio.rewards.reward",
    "reward_dataset": "codeio.environments.dataset",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'codeio' has no attribute {name!r}")
    return getattr(importlib.import_module(_MODULES[name]), name)


stop_calls_home()
keep_loopback_from_proxies()
