"""The graph under `langgraph dev`, as LangGraph Studio drives it."""

import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import httpx
import pytest
from tenacity import Retrying, retry_if_exception_type, stop_after_delay, wait_fixed

from support.cli import ROOT, free_port, write_squares
from support.fakes import describe
from support.server import FakeServer

pytestmark = pytest.mark.slow


@pytest.fixture
def studio():
    shutil.copy(ROOT / "langgraph.json", ".")
    port = free_port()
    command = [Path(sys.executable).with_name("langgraph"), "dev", "--no-browser", "--no-reload"]
    command += ["--host", "127.0.0.1", "--port", str(port)]
    with FakeServer(describe) as model:
        Path(".env").write_text(f"BACKGLANCE_BASE_URL={model.url}\nBACKGLANCE_METHOD=recent\n")
        env = os.environ | {
            "LANGGRAPH_CLI_NO_ANALYTICS": "1",
            "LANGGRAPH_NO_VERSION_CHECK": "true",
            "LANGSMITH_TRACING": "false",
        }
        server = subprocess.Popen(command, env=env, start_new_session=True)
        try:
            with httpx.Client(base_url=f"http://127.0.0.1:{port}", timeout=120) as client:
                Retrying(
                    retry=retry_if_exception_type(httpx.ConnectError),
                    stop=stop_after_delay(120) | (lambda _: server.poll() is not None),
                    wait=wait_fixed(0.3),
                )(client.get, "/ok")
                yield client
        finally:
            if server.poll() is None:
                os.killpg(server.pid, signal.SIGKILL)
            server.wait()


def test_two_questions_on_one_thread_each_have_their_own_contract(studio):
    source = str(Path(write_squares("door.mp4")).absolute())
    thread = studio.post("/threads", json={}).json()["thread_id"]

    def ask(**question):
        run = {"assistant_id": "backglance", "input": {"source": source, **question}}
        state = studio.post(f"/threads/{thread}/runs/wait", json=run).json()
        assert "__error__" not in state, state
        return state["answer"]

    first = ask(question="What colour is the square?", at="0:03", options=["red", "blue"])
    second = ask(question="How many boxes are there?")
    assert (first["at"], first["choice"]) == (3, "A")
    assert (second["at"], second["choice"]) == (8, None)
    assert "square" in first["contract"]["target"] and "box" in second["contract"]["target"]
    assert "red" in first["text"] and "blue" in second["text"]
    assert [step["node"] for step in second["trace"]].count("plan") == 1

    assistant = studio.post("/assistants/search", json={}).json()[0]["assistant_id"]
    drawn = studio.get(f"/assistants/{assistant}/graph", params={"xray": "true"}).json()
    assert {"tools", "wait", "refine:decide"} <= {node["id"] for node in drawn["nodes"]}
    assert studio.get(f"/assistants/{assistant}/schemas").json()["input_schema"]
