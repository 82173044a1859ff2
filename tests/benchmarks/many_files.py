"""What one more file, and a question, cost in a folder of many. The models are fakes.

PYTHONPATH=tests python tests/benchmarks/many_files.py 20000 [FOLDER]
"""

import sys
import tempfile
import time
from datetime import datetime, timedelta
from pathlib import Path

from support.fakes import scene
from support.stories import library
from support.videos import write_video


def main(count, root):
    folder = root / "camera"
    folder.mkdir(exist_ok=True)
    film = write_video(root / "one.mp4", lambda _: scene("red"), 1, fps=1).read_bytes()

    def add(number):
        began = datetime(2025, 1, 1) + timedelta(minutes=number)
        padding = b"\0\0\0\x10free" + number.to_bytes(8)  # So that no two are copies.
        (folder / f"door_{began:%Y%m%d_%H%M%S}.mp4").write_bytes(film + padding)

    def timed(what, work):
        videos = library(profile="small", home=root / "home")
        wall, cpu = time.monotonic(), time.process_time()
        work(videos.open(folder))
        print(f"{what}: {time.monotonic() - wall:.2f} s, {time.process_time() - cpu:.2f} s of CPU")

    for number in range(len(list(folder.iterdir())), count):
        add(number)
    timed(f"Watching {count:,} files", lambda video: video.watch())
    add(len(list(folder.iterdir())))
    timed("Adding one", lambda video: video.watch())
    timed("ask --at", lambda video: video.ask("What colour is the square?", at=count / 2))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(int(sys.argv[1]), Path([*sys.argv, scratch][2]))
