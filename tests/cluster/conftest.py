import os
import subprocess
import sys
import time
from pathlib import Path

import httpx
import pytest

from support.cli import Cli, free_port


@pytest.fixture
def cli(monkeypatch, capsys):
    return Cli(monkeypatch, capsys)


@pytest.fixture
def chroma_url(tmp_path):
    """A real Chroma server on loopback."""
    port = free_port()
    url = f"http://127.0.0.1:{port}"
    command = [Path(sys.executable).with_name("chroma"), "run", "--host", "127.0.0.1"]
    command += ["--port", str(port), "--path", tmp_path / "chroma"]
    quiet = os.environ | {"ANONYMIZED_TELEMETRY": "False"}
    with subprocess.Popen(command, env=quiet, stdout=subprocess.DEVNULL) as server:
        try:
            for _ in range(600):
                try:
                    httpx.get(f"{url}/api/v2/heartbeat", trust_env=False)
                    break
                except httpx.TransportError:
                    assert server.poll() is None
                    time.sleep(0.1)
            yield url
        finally:
            server.kill()
