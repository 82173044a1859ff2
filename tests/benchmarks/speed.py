"""Time watching and answering on the embedded model, beside the papers' methods, in one run.

    python tests/benchmarks/speed.py REEL_FOLDER [--only PART ...] [--home DIR]

Run it on a quiet machine. It needs ffmpeg, to make the idle and the 1080p footage.
"""

import argparse
import json
import resource
import statistics
import subprocess
import tempfile
import time
from collections import deque
from pathlib import Path

from backglance import Backglance
from backglance.ui.cli.demo_video import draw_video
from backglance.watch.process import tune_process

# On the whole reel, the papers' methods would take hours.
PRESET_SECONDS = {"oasis": 160, "deltastreamer": 20}
EVERY, UNIFORM_QUESTIONS = 5, 3
QUESTION = "What colour is the car?"


def row(name, figure):
    print(f"| {name} | {figure} |", flush=True)


def timed(work, *arguments, **keywords):
    began = time.perf_counter()
    result = work(*arguments, **keywords)
    return time.perf_counter() - began, result


def ffmpeg(before, source, after, target):
    options = [*before.split(), "-i", source, *after.split(), target]
    subprocess.run(["ffmpeg", "-nostdin", "-v", "error", "-y", *options], check=True)


class Bench:
    def __init__(self, reel_folder, scratch, home):
        self.reel, self.scratch, self.home = reel_folder / "reel.mp4", scratch, home
        lines = (reel_folder / "questions.jsonl").read_text().splitlines()
        self.questions = [json.loads(line) for line in lines]
        self.library = Backglance(home=home)
        self.demo = scratch / "demo.mp4"
        draw_video(self.demo)
        # Load every model first, so that no figure below holds a loading time unless it says so.
        self.library.watch(self.demo).ask(QUESTION)
        self.library.models.speech.transcribe([self.library.open(self.reel).source.sound(0, 8)])

    def method(self, name):
        return Backglance(home=self.scratch / name, method=name, models=self.library.models)

    def watched(self, name, path):
        video = self.library.open(path)
        glance, _ = timed(video.watch, quick=True)
        notes, report = timed(video.watch)
        length, calls = report.duration, report.usage.model_calls
        row(f"{name}: until it can be asked", f"{glance:.0f} s, {length / glance:.1f}× real time")
        whole = glance + notes
        row(f"{name}: full watch", f"{whole:.0f} s, {length / whole:.1f}× real time, {calls} calls")
        return video, whole

    def watching(self):
        video, seconds = self.watched("Busy reel, 540p", self.reel)
        files = (self.home / "sources" / video.source.id).rglob("*")
        size = sum(path.stat().st_size for path in files) / 1e6
        row("Memory on disk", f"{size:.0f} MB, {size * 3600 / video.duration:.0f} MB a busy hour")
        ours = seconds / video.duration
        for name, until in PRESET_SECONDS.items():
            self.library.models.chat.forget_frames()
            theirs = timed(self.method(name).watch, self.reel, until)[0] / until
            figure = f"{theirs:.2f} s a video second, {theirs / ours:.1f}× ours ({ours:.2f} s)"
            row(f"`{name}` on its first {until} s", figure)

    def answering(self):
        def seconds(video, question):
            self.library.models.chat.forget_frames()
            return timed(video.ask, question["question"], question["at"], question["options"])[0]

        video, sample = self.library.watch(self.reel), self.questions[::EVERY]
        slow = [q for q in self.questions if q["kind"] in ("count", "order")][::3]
        ours = statistics.median(seconds(video, question) for question in sample)
        uniform = self.method("uniform").open(self.reel)
        theirs = statistics.median(seconds(uniform, q) for q in sample[:UNIFORM_QUESTIONS])
        row(f"Median answer, no frame cached ({len(sample)} questions)", f"{ours:.1f} s")
        row("The same for `uniform`", f"{theirs:.1f} s, {theirs / ours:.1f}× ours")
        counting = statistics.median(seconds(video, question) for question in slow)
        row(f"Median count or order answer ({len(slow)} questions)", f"{counting:.1f} s")
        row("`search` on the reel", f"{timed(video.search, 'a red pickup truck')[0]:.2f} s")
        row("`recap` of the reel", f"{timed(video.recap)[0]:.2f} s")
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
        row("Peak RAM of this run, 32-frame prompts included", f"{peak:.1f} GB")

    def idle(self):
        for name, size, fps, seconds in (
            ("540p", "960:540", 10, 3600),
            ("1080p30", "1920:1080", 30, 120),
        ):
            piece, whole = self.scratch / "piece.mp4", self.scratch / f"idle-{name}.mp4"
            still = f"trim=end_frame=1,scale={size},loop=-1:1,fps={fps},noise=alls=6:allf=t"
            ffmpeg(
                "-ss 668", self.reel, f"-an -vf {still} -t 6 -preset veryfast -g {2 * fps}", piece
            )
            ffmpeg(f"-stream_loop {seconds // 6 - 1}", piece, "-c copy", whole)
            video = self.library.open(whole)
            decoding, _ = timed(deque, video.source.pictures(), maxlen=0)
            watching, report = timed(video.watch)
            ratio, calls = watching / decoding, report.usage.model_calls
            figure = f"{watching:.0f} s, {ratio:.2f}× decoding alone, {calls} calls"
            row(f"Idle and noisy, {name}, {seconds // 60} minutes", figure)
            whole.unlink()

    def large(self):
        path = self.scratch / "busy.mp4"
        ffmpeg("-ss 1045 -t 40", self.reel, "-vf scale=1920:1080,fps=30 -preset ultrafast", path)
        self.watched("40 busy seconds, 1080p30", path)


PARTS = ("watching", "answering", "idle", "large")

if __name__ == "__main__":
    tune_process()
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("reel_folder", type=Path)
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--home", type=Path, help="keep the memory here; it should start empty")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        bench = Bench(args.reel_folder, Path(scratch), args.home or Path(scratch) / "home")
        print("| Work | Measured |\n|---|---|")
        for part in args.only:
            getattr(bench, part)()
