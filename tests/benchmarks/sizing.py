"""Counts what watching a busy minute sends to a capable model: `python tests/benchmarks/sizing.py`.

The model is the fake, so this counts requests, and says nothing of speed or of replies' lengths.
"""

import sys
import tempfile
from collections import defaultdict
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

from support.fakes import scene
from support.stories import cycle, library, requests_of
from support.videos import write_video

SIZE = (720, 1280)
CHARACTERS_A_TOKEN = 4


def busy(time):
    """Something moves in every second, and the scene changes every six."""
    return scene(cycle(10)[int(time / 6)], size=SIZE, slide=int(time) % 3 / 2)


def image_tokens(request):
    return sum(round(i.shape[0] / 32) * round(i.shape[1] / 32) for i in request.images)


with tempfile.TemporaryDirectory() as folder:
    path = write_video(Path(folder, "busy.mp4"), busy, 60, fps=2)
    video = library(home=folder, chroma_url="").watch(path)
    kinds = defaultdict(list)
    for request in requests_of(video):
        kinds[request.schema or "text"].append(request)
    print("A video hour: calls, images, image tokens, text tokens")
    for kind, requests in {**kinds, "All": requests_of(video)}.items():
        counts = [
            len(requests),
            sum(len(request.images) for request in requests),
            sum(map(image_tokens, requests)),
            sum(len(request.text) for request in requests) // CHARACTERS_A_TOKEN,
        ]
        print(kind, *(f"{60 * count:,}" for count in counts))
