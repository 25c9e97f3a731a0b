"""`python -m flows` under ordinary conditions."""

import os
import signal
import sys
from http.server import BaseHTTPRequestHandler

import psutil
import pytest
from corpus import write_project
from processes import living, started
from support import succeed, wait_until


@pytest.mark.slow
def test_the_flows_pass_a_proxy_by_and_a_kill_leaves_no_server(tmp_path, serve):
    asked = []

    class Proxy(BaseHTTPRequestHandler):
        def parse_request(self):
            asked.append(self.raw_requestline)
            return False

    folder, log = tmp_path / "project", tmp_path / "log"
    succeed("codeio", "init", folder)
    write_project(folder)
    env = {name: value for name, value in os.environ.items() if "proxy" not in name.lower()}
    env |= {"http_proxy": serve(Proxy), "NO_PROXY": "example.invalid"}
    with started(sys.executable, "-m", "flows", "data", log=log, cwd=folder, env=env) as flows:
        begun = (folder / "data/ingest").exists
        wait_until(lambda: asked or begun() or flows.poll() is not None, "the first stage")
        assert (asked, begun()) == ([], True), log.read_text()
        family = flows.children(recursive=True)
        assert any("uvicorn" in process.cmdline() for process in living(family))
        flows.kill()
        psutil.wait_procs([flows])
        try:
            wait_until(lambda: not living(family), f"the end of {family}", 30)
        finally:
            for process in living(family):
                process.kill()


@pytest.mark.slow
def test_ctrl_c_at_a_terminal_ends_the_flows_and_their_server(tmp_path):
    folder, log = tmp_path / "project", tmp_path / "log"
    succeed("codeio", "init", folder)
    write_project(folder)
    with started(sys.executable, "-m", "flows", log=log, cwd=folder, process_group=0) as flows:
        wait_until((folder / "data/ingest").exists, "the first stage")
        family = flows.children(recursive=True)
        os.killpg(flows.pid, signal.SIGINT)
        wait_until(lambda: flows.poll() is not None, "the end of the flows", 90)
        assert flows.returncode == 130, log.read_text()
        assert "The same command goes on from here." in log.read_text()
        assert "Traceback" not in log.read_text()
        wait_until(lambda: not living(family), f"the end of {family}", 30)
