"""Kill a watch on the real models 20 times: does it end as an unbroken one does?

PYTHONPATH=tests python tests/benchmarks/crashes.py VIDEO [SECONDS]

The model's words may differ with its batches, so records are compared by layer and time.
"""

import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from backglance import Backglance
from backglance.memory.memory import LAYERS
from support.stories import view_of

KILLS, LIFE = 20, (6.0, 20.0)  # Seconds, of which the first ten or so load the models.
# Which things a caption names, and so which moment stands out, depend on its words.
TIMED = [layer for layer in LAYERS if layer not in ("entities", "pins")]


def coverage(film, until, home):
    with Backglance(home=home) as library:
        video = library.open(film)
        gaps, view = video.watch(until).gaps, view_of(video, until)
    ids = [record.id for layer in LAYERS for record in view[layer]]
    assert len(ids) == len(set(ids)), "A record is there twice."
    return gaps, {layer: [(one.start, one.end) for one in view[layer]] for layer in TIMED}


def main(film, until="360"):
    chance, kills = random.Random(8), 0
    with tempfile.TemporaryDirectory() as scratch:
        whole, broken = Path(scratch, "whole"), Path(scratch, "broken")
        watch = [sys.executable, "-m", "backglance.app", "watch", film, "--until", until]
        for _ in range(KILLS):
            with subprocess.Popen([*watch, "--home", broken]) as process:
                time.sleep(chance.uniform(*LIFE))
                kills += process.poll() is None
                process.kill()
        ours, theirs = (coverage(film, float(until), home) for home in (broken, whole))
    print(f"{kills} kills;", ", ".join(f"{len(spans)} {layer}" for layer, spans in ours[1].items()))
    differing = [layer for layer in TIMED if ours[1][layer] != theirs[1][layer]]
    assert ours == theirs, f"It differs from an unbroken watch: {differing or 'gaps'}."


if __name__ == "__main__":
    main(*sys.argv[1:])
