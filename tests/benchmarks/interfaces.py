"""Time every command, route and tool on the embedded model, with a column for each video.

    python tests/benchmarks/interfaces.py VIDEO...

Each video is watched first, into the usual memory, and must last 20 seconds. No answer finds a
frame cached. Commands run in a process of their own, and so include loading their models.
"""

import asyncio
import os
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path

from mcp import Client

from backglance import Backglance
from backglance.app import COMMANDS
from backglance.tools import NAMES
from backglance.tools.kit import toolkit
from backglance.ui.mcp_server import build_server
from backglance.ui.web import library_routes, routes
from backglance.video.images import to_jpeg
from backglance.watch.process import tune_process

sys.path.append(str(Path(__file__).parents[1]))
from support.web import serving

QUESTION, SOUGHT, CONDITION = "What is on the table?", "a person walking", "a person appears"
# These last as long as their user or their data likes. Their start is timed, through their help.
OPEN_ENDED = ("serve", "mcp", "eval", "train")


def commands(library, video, path, scratch):
    environment = os.environ | {"BACKGLANCE_KEEP_WARM": "0"}
    arguments = dict.fromkeys(OPEN_ENDED, ("--help",)) | {
        "chat": [path],
        "ask": [path, QUESTION],
        "search": [path, SOUGHT],
        "clip": [path, "5", "15", "-o", scratch / "cut.mp4"],
        "alert": [path, CONDITION],
        "forget": [path, "--yes", "--home", scratch / "copy"],
        **dict.fromkeys(["list", "away", "doctor"], ()),
    }
    subprocess.run(["cp", "-r", library.settings.home, scratch / "copy"], check=True)
    for name in COMMANDS:
        line = [sys.executable, "-m", "backglance.app", name, *arguments.get(name, [path])]
        done = subprocess.run(line, env=environment, input=b"", capture_output=True)
        assert done.returncode == 0, (name, done.stderr)
        yield f"command {name}"


def web(library, video, path, scratch):
    tracks, asked = video.tracks(), {"json": {"question": QUESTION}}
    found = [match.model_dump(mode="json") for match in video.search(SOUGHT)]
    zone = {"name": "timed", "points": [[0, 0], [1, 0], [1, 1]]}
    values = {"id": video.source.id, "track": tracks and tracks[-1].id, "index": 1, "form": "otio"}
    options = {
        "add_source": {"json": {"location": str(path)}},
        "set_alerts": {"json": {"conditions": []}},
        "set_zone": {"json": zone},
        "remove_zone": {"params": {"name": zone["name"]}},
        "clip": {"params": {"start": 5, "end": 15}},
        "frame": {"params": {"time": video.duration - 1}},
        "file": {"headers": {"Range": "bytes=0-999999"}},
        "search_like": {"content": to_jpeg(video.frame(5))},
        "export": {"json": found},
        "upload": {"params": {"name": path.name}, "content": path.read_bytes()},
        **dict.fromkeys(["search", "search_all"], {"params": {"text": SOUGHT}}),  # noqa: RUF024
        **dict.fromkeys(["ask", "ask_with_steps", "ask_all"], asked),
    }
    skipped = {"forget_source"} | (set() if tracks else {"portrait"})  # The command times forget.
    with serving(library) as site:
        site.timeout = None
        yield "web start"
        for route in [*routes.router.routes, *library_routes.router.routes]:
            if route.name not in skipped:
                (method,), address = route.methods, route.path.format(**values)
                reply = site.request(method, address, **options.get(route.name, {}))
                assert reply.is_success, (route.name, reply.text)
                yield f"{method} {route.path}"


def tool_arguments(video):
    """By the name of the parameter. Tools that decode get ten seconds, and the rest all."""
    time = video.duration - 10
    given = {"source": video.source.id, "question": QUESTION, "time": time, "times": [1, time]}
    given |= {"box": [0, 0, 500, 500], "name": "person"}
    given |= dict.fromkeys(["text", "query", "description", "sought"], SOUGHT)

    def of(tool, parameters):
        start = time if tool in ("clip", "repetitions", "scan", "track") else 0
        offered = given | {"start": start, "end": video.duration}
        return {name: offered[name] for name in parameters if name in offered}

    return of


def mcp(library, video, path, scratch):
    server, arguments = build_server(library), tool_arguments(video)

    async def call(tool):
        async with Client(server) as client:
            given = arguments(tool.name, tool.input_schema.get("properties", ()))
            return await client.call_tool(tool.name, given)

    tools = asyncio.run(server.list_tools())
    yield "MCP start"
    for tool in tools:
        assert not (result := asyncio.run(call(tool))).is_error, (tool.name, result)
        yield f"MCP {tool.name}"


def agent(library, video, path, scratch):
    arguments = tool_arguments(video)
    for name in NAMES:
        (tool,) = toolkit(video.reader(), [name])
        tool.invoke(arguments(name, tool.args_schema.model_fields))
        yield f"tool {name}"


def main(paths):
    took = defaultdict(dict)
    with Backglance() as library:
        for path in paths:
            video = library.watch(path)
            video.ask(QUESTION)  # Loads the models.
            for part in web, mcp, agent, commands:
                with tempfile.TemporaryDirectory() as scratch:
                    began = time.perf_counter()
                    for name in part(library, video, path, Path(scratch)):
                        took[name][path] = seconds = f"{time.perf_counter() - began:.2f}"
                        print(path.name, name, seconds, file=sys.stderr)
                        library.models.chat.forget_frames()
                        began = time.perf_counter()
    print("| Seconds |", " | ".join(path.name for path in paths), "|")
    print("|---" * (len(paths) + 1) + "|")
    for name, row in took.items():
        print(f"| {name} |", " | ".join(row.get(path, "") for path in paths), "|")


if __name__ == "__main__":
    tune_process()
    main([Path(path).resolve() for path in sys.argv[1:]])
