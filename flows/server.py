"""Prefect's temporary server, made to end with this process however that ends.

A process that is killed outright runs no clean-up. So this file, run as a script, waits for its
parent's end and then stops the server, which it knows by a mark in its environment.
"""

import os
import subprocess
import sys
import uuid
from contextlib import suppress
from functools import partialmethod
from unittest.mock import patch

import psutil

MARK = "CODEIO_TEMPORARY_SERVER"


def start_server() -> None:
    """Have Prefect start its server now, unless its settings name one."""
    from prefect import get_client

    mark = uuid.uuid4().hex
    waiting, _held = os.pipe()  # The system closes the held end, when this process ends.
    subprocess.Popen([sys.executable, "-P", __file__, mark], stdin=waiting, start_new_session=True)
    os.environ[MARK] = mark
    # Ctrl-C goes to the whole process group. A flow that it stops must still reach the server,
    # or it retries for minutes. Prefect has no setting to start the server in another group.
    apart = partialmethod(subprocess.Popen.__init__, start_new_session=True)
    with patch.object(subprocess.Popen, "__init__", apart):
        get_client(sync_client=True)
    del os.environ[MARK]


if __name__ == "__main__":
    sys.stdin.read()
    for process in psutil.process_iter(["environ"]):
        if (process.info["environ"] or {}).get(MARK) == sys.argv[1]:
            with suppress(psutil.NoSuchProcess):
                process.kill()
