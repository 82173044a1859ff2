"""Generated videos that hide their answer: `python -m backglance.evals.training.puzzles DIR`.

The answer is on screen for one frame, between the whole seconds that the `eventmem` method looks
at. Of that method's tools, `read_text` reveals a number, and `detect` shows balls to count.
"""

import argparse
import json
import random
from pathlib import Path
from typing import Any

import av
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from backglance.evals.sample import letter

SIZE, FPS, SECONDS = (320, 192), 4, 2


def write_puzzles(folder: Path, count: int, seed: int = 0) -> Path:
    """The videos, and their questions in the `custom` format. Returns the questions' file."""
    folder.mkdir(parents=True, exist_ok=True)
    chance = random.Random(seed)
    rows = [_puzzle(folder, number, chance) for number in range(count)]
    path = folder / "questions.jsonl"
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


def _puzzle(folder: Path, number: int, chance: random.Random) -> dict[str, Any]:
    wall = Image.new("RGB", SIZE, tuple(chance.randrange(200, 240) for _ in range(3)))
    flash, time = wall.copy(), chance.randrange(SECONDS) + 0.5
    draw, right = ImageDraw.Draw(flash), chance.randrange(4)
    if number % 2:
        kind, question, options = "count", "How many red balls are there", [1, 2, 3, 4]
        for place in chance.sample(range(4), options[right]):
            draw.circle((40 + 80 * place, chance.randrange(40, 150)), 26, (220, 30, 30))
    else:
        kind, question = "written", "Which number is written"
        options = chance.sample(range(1000, 10000), 4)
        font = ImageFont.load_default(64)
        draw.text((160, 96), str(options[right]), "black", font, anchor="mm")

    name = f"puzzle-{number}.mp4"
    with av.open(str(folder / name), "w") as container:
        stream = container.add_stream("libx264", FPS)
        stream.width, stream.height = SIZE
        for index in range(FPS * SECONDS):
            picture = np.asarray(flash if index / FPS == time else wall)
            container.mux(stream.encode(av.VideoFrame.from_ndarray(picture)))
        container.mux(stream.encode())
    return {
        "id": f"puzzle-{number}",
        "video": name,
        "question": f"{question} in the frame at time {time}?",
        "options": [str(option) for option in options],
        "answer": letter(right),
        "kind": kind,
        "evidence": [[time, time + 1 / FPS]],
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Write videos that only a tool call can answer.")
    parser.add_argument("folder", metavar="DIR", type=Path)
    parser.add_argument("--count", type=int, default=200)
    parser.add_argument("--seed", type=int, default=0)
    print(write_puzzles(**vars(parser.parse_args())))
