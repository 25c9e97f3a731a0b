"""The `codeio` command. Only the chosen command's module is imported, so that it starts fast."""

import argparse
import errno
import importlib.metadata
import signal
import sys
from collections.abc import Sequence

from codeio.core.console import note
from codeio.core.environment import collect_garbage_less
from codeio.core.errors import CodeIOError

COMMANDS = {
    "init": "lay down a project",
    "params": "print every setting of the project in this folder, with its present value",
    "run": "run stages of the project in this folder, without Prefect",
    "doctor": "check the sandbox, GPU, teacher, disk and settings before a run",
    "show": "follow a record back to its source file",
    "evaluate": "score any models on the held-out functions and benchmarks, with no training",
    "compare": "say whether two models differ by more than noise",
    "publish": "write the data set and the best checkpoint to a folder, or also to the hub",
    "ui": "open MLflow on this project's runs",
    "clean": "free the work that nothing refers to any more",
    "pairs": "turn code into checked input/output pairs, with no model",
    "audit": "run the pairs in a file of functions again",
    "verify": "grade responses",
    "score": "score a file of CRUXEval generations",
}


def main(argv: Sequence[str] | None = None) -> int:
    try:
        return _run(argv)
    except ModuleNotFoundError as error:
        if not importlib.metadata.version("codeio").endswith("+light"):
            raise
        note(
            f"codeio: this needs {error.name}, which the light install lacks. Install that, or "
            "the whole product with `pip install .` in a clone."
        )
        return 2


def _run(argv: Sequence[str] | None) -> int:
    collect_garbage_less()
    words = list(sys.argv[1:] if argv is None else argv)
    parser = argparse.ArgumentParser(prog="codeio", description="Turn code into reasoning data.")
    parser.add_argument("--version", action="version", version=importlib.metadata.version("codeio"))
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for name, purpose in COMMANDS.items():
        command = commands.add_parser(name, help=purpose, description=purpose)
        if words[:1] == [name]:
            module = importlib.import_module(f"codeio.commands.{name}")
            module.configure(command)
            command.set_defaults(run=module.run)
    arguments = parser.parse_args(words)
    # Unwind on SIGTERM as on Ctrl-C, so that servers and workers are stopped.
    previous = signal.signal(signal.SIGTERM, lambda *_: sys.exit(128 + signal.SIGTERM))
    try:
        return int(arguments.run(arguments))
    except CodeIOError as error:
        note(f"codeio: {error}")
        return 2
    except KeyboardInterrupt:
        note("codeio: interrupted.")
        return 128 + signal.SIGINT
    except OSError as error:
        if error.errno == errno.EPIPE:
            return 128 + signal.SIGPIPE
        note(f"codeio: {error}")
        return 2
    finally:
        signal.signal(signal.SIGTERM, previous)
