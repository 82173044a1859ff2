"""Time this checkout against another, in one run on a quiet machine.

    python tests/benchmarks/against.py OTHER_CHECKOUT VIDEO... [--oasis VIDEO]

The other is a folder named `backglance`. Each has one process and an empty memory, and loads its
models before it is timed. Commands run on the first video: cold, and then after another command,
which leaves the models loaded where a version can.
"""

import argparse
import json
import os
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

HERE = Path(__file__).resolve().parents[2]
QUESTIONS = (
    "Is there a dog?",
    "When does a person first appear?",
    "What colour is the car?",
    "How many people are there?",
    "What is the man doing?",
)
SOUGHT = ("a person", "a red car", "an elephant")


def timed(work, *arguments, **keywords):
    began = time.perf_counter()
    work(*arguments, **keywords)
    return time.perf_counter() - began


def measure(home, oasis, *paths):
    from backglance import Backglance

    with suppress(ImportError):  # Version 0.1.0 does it by itself.
        from backglance.watch.process import tune_process

        tune_process()
    took = {}
    with Backglance(home=home) as library:
        for path in paths:
            library.watch(path, until=4)
        library.open(paths[0]).ask(QUESTIONS[0], at=4)
        for path in paths:
            library.forget(path)
        for path in paths:
            video, name = library.open(path), Path(path).stem
            took[f"{name}: until askable"] = askable = timed(video.watch, quick=True)
            took[f"{name}: fully watched"] = askable + timed(video.watch)
            answers = []
            for question in QUESTIONS:
                library.models.chat.forget_frames()
                answers.append(timed(video.ask, question))
            took[f"{name}: median answer"] = statistics.median(answers)
        took["peak RAM in GB"] = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
        for method in ("backglance", "oasis") if oasis else ():
            library.models.chat.forget_frames()
            own = Backglance(home=f"{home}/{method}", method=method, models=library.models)
            took[f"{Path(oasis).stem}: watched by {method}"] = timed(own.watch, oasis)
    print(json.dumps(took))


def figures(checkout, videos, oasis):
    with tempfile.TemporaryDirectory() as home:
        environment = os.environ | {"PYTHONPATH": str(checkout.parent), "BACKGLANCE_HOME": home}

        def run(*words):
            return subprocess.check_output([sys.executable, *words], env=environment)

        took = json.loads(run(__file__, "--measure", home, oasis, *videos).splitlines()[-1])

        def time_commands(name):
            for command, texts in ("search", SOUGHT), ("ask", QUESTIONS[:3]):
                times = [timed(run, checkout / "app.py", command, videos[0], one) for one in texts]
                took[f"{name} {command}"] = statistics.median(times)

        environment["BACKGLANCE_KEEP_WARM"] = "0"
        time_commands("cold")
        # The first command that keeps its models warm is cold itself, and is left out.
        environment["BACKGLANCE_KEEP_WARM"] = "20"
        run(checkout / "app.py", "ask", videos[0], "What is the woman holding?")
        time_commands("later")
        return took


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("other", type=Path)
    parser.add_argument("videos", nargs="+")
    parser.add_argument("--oasis", default="", help="a short video for that method to watch too")
    args = parser.parse_args()
    if not (args.other.name == "backglance" and (args.other / "app.py").exists()):
        parser.error("the other checkout must be a folder named backglance")
    ours = figures(HERE, args.videos, args.oasis)
    print(ours, file=sys.stderr, flush=True)
    theirs = figures(args.other.resolve(), args.videos, "")
    print("| Seconds | This | Other | Ratio |\n|---|---|---|---|")
    for name, figure in ours.items():
        other = f"{theirs[name]:.1f} | {theirs[name] / figure:.1f}×" if name in theirs else " | "
        print(f"| {name} | {figure:.1f} | {other} |")


if __name__ == "__main__":
    measure(*sys.argv[2:]) if sys.argv[1:2] == ["--measure"] else main()
