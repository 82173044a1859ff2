"""The MCP server, through the SDK's own client."""

import asyncio
import base64
import io
import sys

import numpy as np
import pytest
from mcp import Client, StdioServerParameters
from PIL import Image

from backglance.ui import mcp_server
from support.cli import ROOT
from support.fakes import colours_in
from support.stories import library, story

# The real command, with fake models and a library that prints when it should not.
COMMAND = """
import sys
from backglance.app import main
from backglance import api
from support.fakes import describe, fake_models

def noisy(request):
    print("stray output", flush=True)
    return describe(request)

api.Models = lambda settings: fake_models(noisy, settings=settings)
sys.exit(main(["mcp"]))
"""


@pytest.mark.slow
def test_every_tool_over_stdio(tmp_path):
    source = {"source": str(story(tmp_path / "squares.mp4", ["red", "blue"]))}
    environment = {"BACKGLANCE_HOME": str(tmp_path / "home"), "PYTHONPATH": str(ROOT / "tests")}
    command = StdioServerParameters(command=sys.executable, args=["-c", COMMAND], env=environment)
    progress, garbled = [], []

    async def on_progress(done, total, message):
        progress.append((done, total))

    async def on_message(message):
        if isinstance(message, Exception):
            garbled.append(message)

    async def talk():
        async with Client(command, message_handler=on_message) as client:

            async def call(name, **arguments):
                result = await client.call_tool(name, source | arguments, 60, on_progress)
                assert not result.is_error, result.content
                return result.structured_content or result.content

            names = {tool.name for tool in (await client.list_tools()).tools}
            assert names == {"list_sources", "watch", "ask", "search", "recap", "frames"}
            assert (await call("watch"))["duration"] == 12
            assert progress == sorted(set(progress)) and progress[0][0] < progress[0][1]

            [listed] = (await client.call_tool("list_sources")).structured_content["result"]
            answer = await call("ask", source=listed["id"], question="What colour?", at="0:04")
            assert "red" in answer["text"] and answer["citations"][0]["start"] <= 4
            assert (await call("search", text="blue"))["result"][0]["start"] >= 6
            assert (await call("recap"))["chapters"][-1]["end"] == 12
            shown = await call("frames", times=[2, "0:09"])
            images = [Image.open(io.BytesIO(base64.b64decode(one.data))) for one in shown[1::2]]
            assert [colours_in(np.array(image)) for image in images] == [["red"], ["blue"]]

    asyncio.run(talk())
    assert not garbled


def test_errors_name_their_cause_and_long_recaps_come_in_pages(tmp_path, monkeypatch):
    monkeypatch.setattr(mcp_server, "MOST_EVENTS", 1)
    source = {"source": str(story(tmp_path / "squares.mp4", ["red", "blue"]))}

    async def talk():
        async with Client(mcp_server.build_server(library())) as client:
            for name, arguments, words in (
                ("watch", {"source": "nowhere.mp4"}, "no such file"),
                ("frames", source | {"times": [99]}, "ends at 0:12"),
                ("ask", source | {"question": "Who?", "at": "soon"}, "not a time"),
            ):
                result = await client.call_tool(name, arguments)
                assert result.is_error and words in result.content[0].text

            start, edges = 0, []
            while start is not None:
                page = (
                    await client.call_tool("recap", source | {"start": start})
                ).structured_content
                edges += [(chapter["start"], chapter["end"]) for chapter in page["chapters"]]
                start = page["continues_at"]
            assert edges == [(0, 6), (6, 12)]

    asyncio.run(talk())


def test_a_search_that_finds_nothing_says_so(monkeypatch):
    monkeypatch.setattr("backglance.api.Video.search", lambda *_: [])
    asked = {"source": str(story("square.mp4", ["red"], 1)), "text": "a giraffe"}
    result = asyncio.run(mcp_server.build_server(library()).call_tool("search", asked))
    assert (result.content[0].text, result.structured_content) == (
        "Nothing matches.",
        {"result": []},
    )
