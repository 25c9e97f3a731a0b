"""What the process takes from, and sets in, its environment."""

import atexit
import ctypes
import gc
import os
import resource
from contextlib import suppress
from pathlib import Path

NO_CALLS_HOME = {
    "DO_NOT_TRACK": "1",
    "DVC_NO_ANALYTICS": "1",
    "GX_ANALYTICS_ENABLED": "false",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "HF_HUB_DISABLE_UPDATE_CHECK": "1",
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_MODEL_CATALOG_URI": "",
    "PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY": "false",
    "PREFECT_SERVER_ANALYTICS_ENABLED": "false",
    "RAY_USAGE_STATS_ENABLED": "0",
    "VLLM_NO_USAGE_STATS": "1",
}
_SCHEDULER_CORES = ("SLURM_CPUS_PER_TASK", "NSLOTS", "NCPUS", "LSB_DJOB_NUMPROC")


def stop_calls_home() -> None:
    """Turn each library's telemetry off, unless the user has set its variable."""
    for name, value in NO_CALLS_HOME.items():
        os.environ.setdefault(name, value)


def keep_loopback_from_proxies() -> None:
    """Add this machine to `no_proxy`, since a proxy cannot reach our own servers."""
    if any(os.environ.get(n) for n in ("http_proxy", "HTTP_PROXY", "all_proxy", "ALL_PROXY")):
        given = os.environ.get("no_proxy") or os.environ.get("NO_PROXY") or ""
        hosts = dict.fromkeys(filter(None, [*given.split(","), "127.0.0.1", "localhost"]))
        if given != "*":
            os.environ["no_proxy"] = os.environ["NO_PROXY"] = ",".join(hosts)


def collect_garbage_less() -> None:
    """Make full collections rare, and skip those at exit. Only for a process of our own.

    Each walks the million objects that PyTorch and the other libraries hold, which is a fifth of
    the time to start and end. Young garbage, which may hold tensors, is collected as often as ever.
    """
    gc.set_threshold(*gc.get_threshold()[:2], 1000)
    atexit.register(gc.freeze)


def give_memory_back() -> None:
    """Return freed memory to the system. glibc would keep a closed model's, beside the next."""
    if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):
        trim(0)


def home(project: Path) -> Path:
    """The folder that holds `work/` and `mlruns/`."""
    # DVC runs a queued or temporary experiment in a copy in there, and deletes that afterwards.
    original = str(project.resolve()).partition("/.dvc/tmp/exps/")[0]
    return Path(os.environ.get("CODEIO_HOME") or original).expanduser().resolve()


def cores() -> int:
    """The cores that this process may use, by its affinity, its scheduler and its container."""
    if hasattr(os, "sched_getaffinity"):
        limits = [len(os.sched_getaffinity(0))]
    else:
        limits = [os.cpu_count() or 1]
    limits += [int(v) for name in _SCHEDULER_CORES if (v := os.environ.get(name, "")).isdigit()]
    try:
        quota, period = Path("/sys/fs/cgroup/cpu.max").read_text().split()
        limits.append(int(quota) // int(period))
    except (OSError, ValueError):
        pass  # No control group, or no quota in it.
    return max(1, min(limits))


def allow_open_files(number: int) -> None:
    """Raise this process's limit on open files to this number, as far as the system lets it."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if 0 <= soft < number:
        wanted = number if hard < 0 else min(number, hard)
        with suppress(ValueError, OSError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))


def has_bf16() -> bool:
    """Whether the GPU, or else the CPU, has instructions for it. Emulated, it is far slower."""
    import torch

    if torch.cuda.is_available():
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    capabilities = torch.cpu.get_capabilities()
    return any(capabilities.get(name) for name in ("avx512_bf16", "amx_bf16"))
