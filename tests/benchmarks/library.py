"""Each route and MCP tool, on a library of one-hour sources and with fake models.

    PYTHONPATH=tests python tests/benchmarks/library.py 1 100

Each source has 1,800 frames of 768 dimensions and 600 spoken lines. Times are of a second call.
"""

import asyncio
import shutil
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import psutil
from mcp import Client

from backglance.memory.catalog import save_card, store_folder
from backglance.memory.records import Entry, Record, record_id
from backglance.ui.mcp_server import build_server
from backglance.video.images import to_jpeg
from support import fakes
from support.stories import library
from support.videos import write_video
from support.web import serving

HOUR = 3600


def fill(root, count):
    own = library(profile="small", home=root / "home")
    film = write_video(root / "hour.mp4", lambda _: fakes.scene(), HOUR, fps=1)
    (video := own.open(film)).watch(quick=True)
    memory, box = video._watched.memory, {"box": [0, 0, 1, 1], "change": 0.1, "cut": False}
    shown = own.models.image_embedder.images([fakes.scene(), fakes.scene("red")])

    def record(layer, t, **more):
        return Record(id=record_id(layer, t), layer=layer, start=t, end=t + 2, known_at=t, **more)

    frames = [
        Entry(record("frames", t, data=box), shown[int(t % 300 < 10)]) for t in range(0, HOUR, 2)
    ]
    lines = [record("speech", t, text=f"Parcel {t} goes to bay {t % 7}") for t in range(0, HOUR, 6)]
    speech = list(
        map(Entry, lines, own.models.text_embedder.texts([one.text for one in lines]), strict=True)
    )
    for writer, entries in (("glance", frames), ("speech", speech)):
        memory.commit(writer, entries, memory.mark(writer))
    [card] = own.sources()
    for id in (f"copy{number}" for number in range(1, count)):
        shutil.copytree(store_folder(own.settings, card.id), store_folder(own.settings, id))
        save_card(own.settings, card.model_copy(update={"id": id, "name": id}))
    return own, card.id


def timed(name, call):
    for attempt in ("first", "again"):
        began, cpu = time.monotonic(), time.process_time()
        reply = call()
        assert getattr(reply, "is_success", True) and not getattr(reply, "is_error", False), reply
        name += f"  {attempt} {time.monotonic() - began:.3f} s, {time.process_time() - cpu:.3f} CPU"
    print(name, flush=True)


def measure(own, id):
    with serving(own) as site:
        site.timeout, one = None, f"/api/sources/{id}"
        for path in [
            *(f"/api/library/{end}" for end in ("search?text=red", "search?text=parcel bay 3")),
            *("/api/library/search?text=green", "/api/library/away", "/api/sources"),
            *(f"{one}/{end}" for end in ("transcript", "tracks", "zones", "conversation")),
            f"{one}/clip?start=10&end=20",
        ]:
            timed(path.replace(one, ""), lambda path=path: site.get(path))
        found = site.get("/api/library/search?text=red").json()
        for path, body in {
            "search": {"content": to_jpeg(fakes.scene("red"))},
            "ask": {"json": {"question": "Which camera saw a red square?"}},
            "export/csv": {"json": found},
            "export/otio": {"json": found},
            "uploads?name=a.mp4": {"content": Path(own.sources()[0].location).read_bytes()},
        }.items():
            timed(f"POST {path}", lambda p=path, b=body: site.post(f"/api/library/{p}", **b))

    async def call(name, arguments):
        async with Client(build_server(own)) as client:
            return await client.call_tool(name, {"source": id} | arguments)

    span = {"start": 10, "end": 20}
    for name, arguments in {
        "search": {"source": None, "text": "red"},
        **dict.fromkeys(["transcript", "replay", "clip"], span),
        "track": span | {"name": "square"},
        "zoom": {"time": 5, "box": [0, 0, 500, 500]},
        "read_text": {"time": 5},
        "detect": {"time": 5, "name": "square"},
    }.items():
        timed(f"MCP {name}", lambda n=name, a=arguments: asyncio.run(call(n, a)))
    process = psutil.Process()
    print(f"{process.memory_info().rss / 2**20:.0f} MB, {process.num_fds()} open files")


if __name__ == "__main__":
    narrow = fakes.Pictures._vectors
    fakes.Pictures._vectors = lambda *a, **k: np.pad(narrow(*a, **k), [(0, 0), (0, 762)])
    for count in map(int, sys.argv[1:]):
        with tempfile.TemporaryDirectory() as root:
            print(f"{count} sources")
            measure(*fill(Path(root), count))
