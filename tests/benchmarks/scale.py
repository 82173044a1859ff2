"""What grows with the video's length, on a generated video and fake models.

    python tests/benchmarks/scale.py [--hours 1 10] [--method NAME] [--profile small]

Each length is watched and asked about in a process of its own.
"""

import argparse
import json
import multiprocessing
import resource
import statistics
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from langchain_core.messages import HumanMessage

sys.path.insert(0, str(Path(__file__).parents[1]))

from backglance.api import Backglance
from backglance.models.chat.fitting import weigh
from backglance.watch.process import tune_process
from support.fakes import COLOURS, describe, fake_models, scene
from support.stories import NAMES
from support.videos import write_video

MB = 2**20
QUESTIONS = [
    "What colour is the square now?",
    "Where is the yellow square?",
    "How many times does a green square appear?",
    "Summarise the video.",
]


def generate(folder, hours, busy):
    """One file. In each two minutes, squares move for the `busy` share and then all is still."""

    def draw(time):
        if time % 120 >= 120 * busy:
            return scene()
        return scene(list(COLOURS)[int(time // 20) % len(COLOURS)], slide=int(time) % 3 / 2)

    options = {"preset": "ultrafast", "g": "4"}
    return write_video(folder / "video.mp4", draw, hours * 3600, fps=1, options=options)


def measure(path, method, profile):
    prompts = [(0, 0)]

    def reply(request):
        images = sum(block["type"] == "image_url" for block in request.blocks)
        prompts[0] = max(prompts[0], (weigh([HumanMessage(request.blocks)]), images))
        return describe(request)

    home, models = path.parent / "home", fake_models(reply, NAMES[profile], keep=False)
    video = Backglance(models=models, home=home, method=method).open(path)
    report = video.watch()
    for question in QUESTIONS:
        video.ask(question)
    searches = []
    for _ in range(6):
        start = time.perf_counter()
        video.search("yellow square")
        searches.append(time.perf_counter() - start)

    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    peak *= 1 if sys.platform == "darwin" else 1024
    files = [file for file in home.rglob("*") if file.is_file()]
    return {
        "model_calls": report.usage.model_calls,
        "watch_seconds": report.usage.seconds,
        "largest_prompt_tokens": prompts[0][0],
        "its_images": prompts[0][1],
        "peak_ram_mb": peak / MB,
        "index_file_mb": sum(f.stat().st_size for f in files if f.suffix == ".db") / MB,
        "chroma_vector_files_mb": sum(f.stat().st_size for f in files if f.suffix == ".bin") / MB,
        "disk_mb": sum(file.stat().st_size for file in files) / MB,
        "warm_search_seconds": statistics.median(searches[1:]),
    }


def alone(work, *arguments):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        return process.submit(work, *arguments).result()


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--hours", type=float, nargs="+", default=[1, 10])
    parser.add_argument("--busy", type=float, default=0.4, help="the share of time with motion")
    parser.add_argument("--method", default="backglance")
    parser.add_argument("--profile", choices=list(NAMES), default="capable")
    given = parser.parse_args()
    for hours in given.hours:
        with tempfile.TemporaryDirectory() as folder:
            path = alone(generate, Path(folder), hours, given.busy)
            figures = alone(measure, path, given.method, given.profile)
        rounded = {name: round(value, 3) for name, value in figures.items()}
        print(json.dumps({"hours": hours, **rounded}), flush=True)


if __name__ == "__main__":
    tune_process()
    main()
