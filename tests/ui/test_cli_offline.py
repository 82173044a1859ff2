"""With the models cached, a run talks to the configured server and to nothing else."""

import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from backglance.models.runtime import fetch
from backglance.settings import EMBEDDED_MODEL, load_settings
from support.cli import write_squares
from support.fakes import describe
from support.server import FakeServer

# Notes each address that Python looks up or connects to, and lets only loopback through.
WATCHED_RUN = """
import sys

def note(event, args):
    if event in ("socket.connect", "socket.sendto", "socket.getaddrinfo"):
        address = args if event == "socket.getaddrinfo" else args[1]
        with open("addresses", "a") as file:
            print(*address[:2], sep=":", file=file)
        if address[0] != "127.0.0.1":
            raise OSError("refused by the test")

sys.addaudithook(note)
from backglance.app import main
sys.exit(main())
"""
# Native libraries open sockets that Python never hears of.
STRACE = (
    "strace --follow-forks --seccomp-bpf --trace connect,sendto,sendmsg,sendmmsg --output calls"
)
TRACE = STRACE.split() if shutil.which("strace") else []


@pytest.mark.real_model
@pytest.mark.parametrize("embedded", [True, False])
def test_no_other_connection_is_opened(embedded, monkeypatch):
    settings = load_settings()
    for model in EMBEDDED_MODEL, settings.image_embedder, settings.text_embedder, settings.detector:
        fetch(model)
    write_squares("door.mp4")
    Path("addresses").touch()
    with FakeServer(describe) as server, FakeServer(describe) as tracer:
        words = ["ask", "door.mp4", "What colour is the square?", "--at", "2", "--json"]
        words += [] if embedded else ["--base-url", server.url]
        monkeypatch.setenv("LANGSMITH_TRACING", "true")  # As another project may have left it.
        monkeypatch.setenv("LANGSMITH_ENDPOINT", tracer.url)
        printed = subprocess.check_output([*TRACE, sys.executable, "-c", WATCHED_RUN, *words])
    assert json.loads(printed)["usage"]["model_calls"]
    allowed = set() if embedded else {f"127.0.0.1:{server.server_port}"}
    assert set(Path("addresses").read_text().split()) == allowed
    if TRACE:
        found = re.findall(r'htons\((\d+)\).*?"(.+?)"', Path("calls").read_text())
        assert {f"{host}:{port}" for port, host in found} == allowed
