"""How far behind live a process falls with several 1080p30 cameras, on the real models.

    python tests/benchmarks/live_cameras.py CLIP START [CAMERAS]

Each camera plays for a minute, and in turn shows the six seconds of CLIP from START. Otherwise it
shows a noisy still. Run it on a quiet machine. It needs ffmpeg.
"""

import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from backglance import Backglance
from backglance.watch.process import tune_process

PIECES, SECONDS = 10, 6


def ffmpeg(*words):
    subprocess.run(["ffmpeg", "-nostdin", "-v", "error", *map(str, words)], check=True)


def make_cameras(folder, clip, start, count):
    for name, held in ("moving", ""), ("still", "trim=end_frame=1,loop=-1:1,"):
        look = f"scale=1920:1080,{held}fps=30,noise=alls=4:allf=t"
        coding = f"-an -t {SECONDS} -preset veryfast -g 60 -b:v 4M".split()
        ffmpeg("-ss", start, "-i", clip, "-vf", look, *coding, folder / f"{name}.mp4")
    for camera in range(count):
        names = ("moving" if n == (1 + 2 * camera) % PIECES else "still" for n in range(PIECES))
        (folder / "list").write_text("".join(f"file {name}.mp4\n" for name in names))
        ffmpeg("-f", "concat", "-i", folder / "list", "-c", "copy", folder / f"{camera}.mp4")
        yield folder / f"{camera}.mp4"


def main(clip, start, count=4):
    with tempfile.TemporaryDirectory() as name, Backglance(home=f"{name}/home") as loaded:
        paths = list(make_cameras(Path(name), clip, start, int(count)))
        loaded.watch(Path(name, "moving.mp4"))
        live = Backglance(home=f"{name}/home", realtime=True, models=loaded.models)
        began, used = time.perf_counter(), time.process_time()

        def watch(path):
            lags = [0.0]

            def progress(step):
                if step.stage in ("glance", "tracks"):
                    lags.append(time.perf_counter() - began - step.done)

            video = live.open(path)
            gaps = video.watch(on_progress=progress).gaps
            return f"at most {max(lags):.1f} s behind; gaps {gaps}; untracked {video.untracked()}"

        with ThreadPoolExecutor(len(paths)) as pool:
            print(*pool.map(watch, paths), sep="\n")
        print(f"{time.process_time() - used:.0f} s of CPU in {time.perf_counter() - began:.0f} s")


if __name__ == "__main__":
    tune_process()
    main(*sys.argv[1:])
