"""Generated videos that hide their answers: `python -m backglance.evals.training.puzzles DIR`.

A word for `read_text` and balls for `detect` each show for one frame, between the whole seconds
that the `eventmem` method looks at. A third question needs no tool.
"""

import argparse
import json
import random
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import av
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from backglance.evals.sample import letter

SIZE, FPS, SECONDS = (320, 192), 10, 2
FLASHES, ENDS = [0.1, 0.2, 0.3, 0.4], [0.5, 0.6, 0.7, 0.8, 0.9]
WORDS = "bank bread cafe exit farm gate hotel lake market park river school shop stop taxi tower"


def write_puzzles(folder: Path, count: int, seed: int = 0) -> Path:
    """The videos, and their questions in the `custom` format. Returns the questions' file."""
    folder.mkdir(parents=True, exist_ok=True)
    chance = random.Random(seed)
    rows = [row for number in range(count) for row in _puzzle(folder, number, chance)]
    path = folder / "questions.jsonl"
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


def _puzzle(folder: Path, number: int, chance: random.Random) -> Iterator[dict[str, Any]]:
    wall = Image.new("RGB", SIZE, tuple(chance.randrange(200, 240) for _ in range(3)))
    sign, balls = wall.copy(), wall.copy()
    words, count = chance.sample(WORDS.split(), 4), chance.randint(1, 4)
    ends, (written, thrown) = chance.sample(ENDS, 4), chance.sample(FLASHES, 2)
    ImageDraw.Draw(sign).text((160, 96), words[0], "black", ImageFont.load_default(64), "mm")
    for place in chance.sample(range(4), count):
        ImageDraw.Draw(balls).circle((40 + 80 * place, chance.randrange(40, 150)), 26, "#dc1e1e")

    name = f"puzzle-{number}"
    with av.open(str(folder / f"{name}.mp4"), "w") as container:
        stream = container.add_stream("libx264", FPS)
        stream.codec_context.width, stream.codec_context.height = SIZE
        for index in range(FPS * SECONDS):
            picture = np.asarray({written: sign, thrown: balls}.get(index / FPS, wall))
            container.mux(stream.encode(av.VideoFrame.from_ndarray(picture)))
        container.mux(stream.encode())
    for kind, question, offered, right, time in (
        ("written", f"Which word is written at {written} s?", words, words[0], written),
        ("count", f"How many red balls are there at {thrown} s?", [1, 2, 3, 4], count, thrown),
        ("length", "When does the video end?", ends, ends[0], 0.0),
    ):
        options = chance.sample(list(map(str, offered)), 4)
        yield {
            "id": f"{name}-{kind}",
            "video": f"{name}.mp4",
            "question": question,
            "at": ends[0],
            "options": options,
            "answer": letter(options.index(str(right))),
            "kind": kind,
            "evidence": [[time, time + 1 / FPS]],
        }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Write videos that need different tools.")
    parser.add_argument("folder", metavar="DIR", type=Path)
    parser.add_argument("--count", type=int, default=200)
    parser.add_argument("--seed", type=int, default=0)
    print(write_puzzles(**vars(parser.parse_args())))
