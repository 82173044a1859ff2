"""A cold search, its RAM and one commit, on a synthetic memory of many frames.

    PYTHONPATH=tests python tests/benchmarks/large_memory.py FOLDER [--frames 1000000]

The memory is written through the real store, a frame a second with 768 dimensions and a spoken
line a minute. It is kept in FOLDER, and a second run only measures. The models are fakes, so the
figures are all that comes on top of the real ones. Each is taken in a process of its own.
"""

import argparse
import json
import multiprocessing
import os
import resource
import statistics
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np

from backglance.memory.records import Entry, Record, Watermark, record_id
from backglance.memory.store import VOLUME
from support import fakes
from support.stories import library
from support.videos import write_video

WIDTH, COMMIT = 768, 5  # Dimensions, and the frames in a commit that is timed.
DATA = {"change": 0.1, "box": [0.1, 0.1, 0.5, 0.5], "cut": False, "brief": False}


def opened(folder):
    """The source is a folder of recordings that is gone, so nothing is watched."""
    narrow = fakes.Pictures._vectors
    if not hasattr(fakes.Pictures, "widened"):
        fakes.Pictures.widened = True
        fakes.Pictures._vectors = lambda *a, **k: np.pad(narrow(*a, **k), [(0, 0), (0, WIDTH - 6)])
    own = library(profile="small", home=folder)
    return own, own.open(own.sources()[0].id) if own.sources() else None


def frames(own, times):
    """A red square for ten seconds of each thousand."""
    looks = own.models.image_embedder.images([fakes.scene(), fakes.scene("red")])
    noise = np.random.default_rng(times[0]).random((len(times), WIDTH), np.float32) - 0.5
    vectors = looks[(np.array(times) % 1000 < 10).astype(int)] + noise / 100
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    return list(map(Entry, (record("frames", t, data=DATA) for t in times), vectors, strict=True))


def record(layer, t, **more):
    return Record(id=record_id(layer, t), layer=layer, start=t, end=t, known_at=t, **more)


def build(folder, count):
    own, video = opened(folder)
    if video:
        return
    folder.mkdir(parents=True, exist_ok=True)
    film = write_video(folder / "film.mp4", lambda _: fakes.scene(), 1, fps=1)
    (video := own.open(film)).watch(quick=True)
    memory = video._watched.memory
    for first in range(0, count, VOLUME):
        times = range(first, min(first + VOLUME, count))
        lines = [record("speech", t, text=f"Parcel {t} goes to bay {t % 7}") for t in times[::60]]
        said = own.models.text_embedder.texts([line.text for line in lines])
        memory.commit(
            "speech", list(map(Entry, lines, said, strict=True)), Watermark(through=times[-1])
        )
        # A real volume ends in small commits, which Chroma has not synced.
        for part in (times[:-100], times[-100:]):
            memory.commit("glance", frames(own, part), Watermark(through=part[-1]))
    for writer in ("glance", "speech", "tracks", "notes"):
        memory.commit(writer, [], Watermark(through=count, ended_at=count))
    card = memory.store.card()
    parts = [part | {"duration": count} for part in card.details["parts"]]
    card = card.model_copy(update={"duration": count, "watched": count})
    memory.store.save_card(card.with_details(parts=parts))
    film.unlink()


def cost(work):
    began, cpu = time.monotonic(), time.process_time()
    work()
    return time.monotonic() - began, time.process_time() - cpu


def peak_mb():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (
        2**20 if sys.platform == "darwin" else 2**10
    )


def cold(folder, method, text, evict=False):
    for path in folder.glob("sources/*/index-*") if evict else ():
        with path.open() as file:
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
    before, found = peak_mb(), []
    wall, cpu = cost(lambda: found.append(getattr(opened(folder)[1], method)(text)))
    figures = {"seconds": wall, "cpu": cpu, "peak_mb": peak_mb(), "added_mb": peak_mb() - before}
    return figures | ({"matches": len(found[0])} if method == "search" else {})


def commits(folder):
    """The median of 21, as the open volume stands. They lie beyond the end, where none looks."""
    own, video = opened(folder)
    with (memory := video._watched.memory).writing("glance"):
        costs = []
        for _ in range(21):
            first = len(memory.view(np.inf)["frames"]) + 1
            new, mark = frames(own, range(first, first + COMMIT)), memory.mark("glance")
            costs.append(cost(lambda new=new, mark=mark: memory.commit("glance", new, mark)))
    wall, cpu = map(statistics.median, zip(*costs, strict=True))
    return {"seconds": wall, "cpu": cpu, "peak_mb": peak_mb(), "in_volume": first % VOLUME}


def alone(name, work, *arguments):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        if figures := process.submit(work, *arguments).result():
            print(
                name, json.dumps({key: round(one, 3) for key, one in figures.items()}), flush=True
            )


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    # The open volume is then nearly full, which is when a commit costs most.
    parser.add_argument("--frames", type=int, default=1_003_000)
    given = parser.parse_args()
    folder = given.folder.absolute()
    alone("build", build, folder, given.frames)
    if hasattr(os, "posix_fadvise"):
        alone("search, read from the disk", cold, folder, "search", "red square", True)
    for text in ("red square", "green square", "parcel bay 3"):
        alone(f"search {text!r}", cold, folder, "search", text)
    for text in ("Is there a red square?", "Where does parcel 600 go?"):
        alone(f"ask {text!r}", cold, folder, "ask", text)
    with tempfile.TemporaryDirectory() as small:
        alone("build", build, Path(small), 1000)
        alone("commit at 1,000 frames", commits, Path(small))
    alone("commit", commits, folder)


if __name__ == "__main__":
    main()
