"""Run a flow with no deployment: `python -m flows [FLOW] [--set KEY=VALUE]...`."""

import argparse
import atexit
import gc
import logging
import os
import sys

from codeio import CodeIOError, Project, Study

FLOWS = ("everything", "data", "training", "evaluation", "study")
STUDY = "studies/laptop.yaml"


def not_ours(record: logging.LogRecord) -> bool:
    """A CodeIOError is shown once, below, and not with a traceback by each task and flow."""
    return not isinstance(sys.exception(), CodeIOError) and "CodeIOError" not in record.getMessage()


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m flows")
    parser.add_argument("flow", nargs="?", choices=FLOWS, default="everything")
    parser.add_argument("file", nargs="?", help=f"for a study; the default is {STUDY}")
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE")
    arguments = parser.parse_args()
    if arguments.file and arguments.flow != "study":
        parser.error(f"only a study takes a file, so {arguments.file} would be ignored")
    file = arguments.file or STUDY
    os.environ.setdefault("PREFECT_LOGGING_LEVEL", "WARNING")
    # On a busy laptop, the temporary server can take longer than the 20 s that Prefect allows.
    os.environ.setdefault("PREFECT_SERVER_EPHEMERAL_STARTUP_TIMEOUT_SECONDS", "300")
    # A full collection walks the libraries' million objects: have few, and none at exit.
    gc.set_threshold(*gc.get_threshold()[:2], 1000)
    atexit.register(gc.freeze)
    try:
        # Prefect takes a while to start, so the parameters are checked first.
        overrides = Project(".", arguments.set).overrides
        if arguments.flow == "study":
            Study(file, ".", overrides)

        from flows import pipeline, server, study

        server.start_server()
        for name in ("prefect.flow_runs", "prefect.task_runs"):
            logging.getLogger(name).addFilter(not_ours)
        if arguments.flow == "study":
            study.study(file, overrides=overrides)
        else:
            getattr(pipeline, arguments.flow)(overrides=overrides)
    except CodeIOError as error:
        print(f"codeio: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        print("codeio: interrupted. The same command goes on from here.", file=sys.stderr)
        return 130
    return 0


sys.exit(main())
