"""A `vllm serve` of our own, from whichever environment it is installed in."""

import json
import os
import re
import secrets
import shutil
import socket
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from codeio.config.teacher import ModelSettings
from codeio.console import duration, note
from codeio.errors import CodeIOError
from codeio.guardian import HOST, guarded, is_up
from codeio.teachers.endpoint import Endpoint
from codeio.teachers.models import locate

_LONGEST_START = 3600.0
_LOG_LINES = 25
_COLOUR = re.compile(r"\x1b\[[0-9;]*m")


def find_program(settings: ModelSettings, root: Path) -> Path:
    name = os.path.expanduser(settings.vllm_command)
    found = shutil.which(root / name if os.sep in name else name)
    if found is None:
        raise CodeIOError(
            f"vllm_command: there is no program {name}. Install vLLM in an environment of its "
            "own, and give the path of its bin/vllm."
        )
    return Path(found).absolute()


def _arguments(options: Mapping[str, object]) -> Iterator[str]:
    for name, value in options.items():
        if isinstance(value, bool):
            yield f"--{name}" if value else f"--no-{name}"
        elif isinstance(value, list):
            yield from (f"--{name}", *map(str, value))
        elif value is not None:
            yield from (f"--{name}", json.dumps(value) if isinstance(value, dict) else str(value))


@contextmanager
def serving(settings: ModelSettings, root: Path, log: Path) -> Iterator[Endpoint]:
    program = find_program(settings, root)
    folder = locate(settings.model, root, settings.revision)
    with socket.socket() as free:
        free.bind((HOST, 0))
        port = free.getsockname()[1]
    key = secrets.token_hex(16)  # Keeps other users of the machine off the server.
    command = [
        *(str(program), "serve", str(folder.absolute()), "--served-model-name", settings.model),
        *("--host", HOST, "--port", str(port), *_arguments(settings.vllm_options)),
    ]
    environment = {"VLLM_HOST_IP": HOST, **os.environ, "VLLM_API_KEY": key}
    # vLLM runs tools of its own environment, such as ninja, by name.
    environment["PATH"] = os.pathsep.join([str(program.parent), os.environ.get("PATH", "")])
    note(f"Starting vLLM for {settings.model}. Its log is {log}")
    log.unlink(missing_ok=True)  # Another run may still be writing to the old one.
    with log.open("a+b") as output, guarded(command, root, environment, output) as guardian:

        def last_words() -> str:
            start = max(0, os.fstat(output.fileno()).st_size - 2**18)
            text = os.pread(output.fileno(), 2**18, start).decode(errors="replace")
            return f"From {log}:\n{_excerpt(endpoint.redacted(text))}"

        def obituary() -> str:
            status = guardian.poll()
            return "" if status is None else f"vLLM ended with status {status}. {last_words()}"

        endpoint = Endpoint(f"http://{HOST}:{port}/v1", key, obituary)
        started = time.monotonic()
        while not is_up(port, "/v1/models", endpoint.headers):
            if cause := obituary():
                raise CodeIOError(cause)
            if time.monotonic() - started > _LONGEST_START:
                raise CodeIOError(f"vLLM was not up in {duration(_LONGEST_START)}. {last_words()}")
            time.sleep(0.25)
        note(f"vLLM is up after {duration(time.monotonic() - started)}.")
        yield endpoint


def _excerpt(log: str) -> str:
    """The end of the log, after earlier errors: the engine's cause comes well before the end."""
    lines = [line for line in _COLOUR.sub("", log).splitlines() if not line.endswith("^^")]
    earlier = [line for line in lines[:-_LOG_LINES] if "Error: " in line][-5:]
    return "\n".join(line[:500] for line in earlier + lines[-_LOG_LINES:])
