"""codeio's task set, under a name that verifiers can load: `vf-eval codeio-taskset`."""

from codeio.environments.taskset import CodeIOEnv, CodeIOHarness, CodeIOTaskset

__all__ = ["CodeIOEnv", "CodeIOHarness", "CodeIOTaskset"]
