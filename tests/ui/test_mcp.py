"""The MCP server, through the SDK's own client."""

import asyncio
import base64
import io
import os
import sys

import numpy as np
import pytest
from mcp import Client, StdioServerParameters
from PIL import Image

from backglance.errors import ModelUnavailableError
from backglance.ui import mcp_server
from backglance.ui.mcp_server import looking
from backglance.video.source import open_source
from support.cli import ROOT, write_squares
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
    environment = {
        "BACKGLANCE_HOME": str(tmp_path / "home"),
        "PYTHONPATH": os.pathsep.join([str(ROOT / "tests"), *sys.path]),
    }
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
            assert names > {"list_sources", "watch", "ask", "search", "recap", "frames", "clip"}
            assert (await call("watch"))["duration"] == 12
            assert progress and progress == sorted(set(progress))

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


def picture(result):
    return np.array(Image.open(io.BytesIO(base64.b64decode(result.content[-1].data))))


def test_the_agents_tools_work_without_a_chat_model(monkeypatch):
    def unreachable(_):
        raise ModelUnavailableError("No server.")

    own, source = library(), {"source": str(write_squares("door.mp4", said="A parcel."))}
    monkeypatch.setattr(type(own.models), "chat", property(unreachable))

    async def talk():
        async with Client(mcp_server.build_server(own)) as client:

            async def call(tool, fails=False, **arguments):
                result = await client.call_tool(tool, source | arguments)
                assert result.is_error == fails, result.content
                return result

            sheet = picture(await call("replay", start=0, end=8, count=4))
            assert [colours_in(half) for half in np.split(sheet, 2)] == [["red"], ["blue"]]
            assert colours_in(picture(await call("zoom", time=6, box=[0, 0, 200, 400]))) == []
            assert "1 found" in (await call("detect", time=6, name="blue square")).content[0].text
            assert "No writing" in (await call("read_text", time=1)).content[0].text
            said = await call("transcript", start=0, end=8)
            assert said.content[1].text == "1.0-3.0 s: A parcel."
            assert "Track 1" in (await call("track", start=5, end=8, name="square")).content[0].text
            assert "ends at 0:08" in (await call("replay", True, start=9, end=12)).content[0].text

            found = await call("search", source=None, text="blue", kinds=["frame"])
            [match] = found.structured_content["result"]
            cut = await call("clip", **{key: match[key] for key in ("source", "start", "end")})
            assert open_source(cut.content[0].text).duration == pytest.approx(4, abs=0.1)
            nothing = await call("search", text="red", since=5)
            assert nothing.content[0].text == "Nothing matches."
            assert nothing.structured_content == {"result": []}

    asyncio.run(talk())


def test_the_pictures_of_one_result_stay_under_a_megabyte():
    noise = np.random.default_rng(0).integers(0, 255, (16, 540, 960, 3), np.uint8)
    shown = looking.as_images(list(noise))
    assert len(shown) == 16 and sum(len(one.to_image_content().data) for one in shown) < 10**6
