"""A question that waits on a live source ends when nobody is left to hear the answer."""

import asyncio
import threading
from http.client import HTTPConnection
from json import dumps

import pytest
from mcp import Client

from backglance.ui import mcp_server
from backglance.watch.alerts import conditions
from support.stories import library, replying, story
from support.web import serving

pytestmark = pytest.mark.slow

QUESTION = {"question": "Tell me when a blue square appears"}


@pytest.fixture
def film(tmp_path):
    return story(tmp_path / "red.mp4", ["red"], each=300, fps=1)


@pytest.fixture
def waiting(monkeypatch):
    """Two events: the wait has begun, and it has ended."""
    begun, ended, horizons = threading.Event(), threading.Event(), conditions._horizons

    def noted(*arguments):
        begun.set()
        try:
            yield from horizons(*arguments)
        finally:
            ended.set()

    monkeypatch.setattr(conditions, "_horizons", noted)
    return begun, ended


@pytest.mark.parametrize("route", ["ask", "ask/stream"])
def test_hanging_up_ends_the_wait(film, waiting, route):
    begun, ended = waiting
    with serving(library(replying(), realtime=True)) as site:
        source = site.add(film, state="live")
        headers = {"Authorization": site.headers["Authorization"]}
        headers["Content-Type"] = "application/json"
        asking = HTTPConnection(site.base_url.host, site.base_url.port)
        asking.request("POST", f"{source}/{route}", dumps(QUESTION), headers)
        assert begun.wait(60) and not ended.wait(0.5)
        asking.close()
        assert ended.wait(60)
        assert site.get(source).json()["state"] == "live"


def test_cancelling_an_mcp_call_ends_the_wait(film, waiting):
    begun, ended = waiting

    async def talk():
        async with Client(mcp_server.build_server(library(replying(), realtime=True))) as client:
            call = asyncio.create_task(client.call_tool("ask", QUESTION | {"source": str(film)}))
            assert await asyncio.to_thread(begun.wait, 60) and not ended.is_set()
            call.cancel()
            assert await asyncio.to_thread(ended.wait, 60)

    asyncio.run(talk())
