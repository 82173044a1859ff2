"""A day of camera at high speed, on fake models: disk, RAM and open files must stay flat.

PYTHONPATH=tests python tests/benchmarks/live_day.py [HOURS]
"""

import math
import sys
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import psutil

from backglance import Backglance
from backglance.watch import live
from backglance.watch.process import tune_process
from support.cameras import eventually, http_server, stream
from support.fakes import fake_models, scene

EVERY, STAY = 600, 10  # A visit every ten minutes.
AHEAD = 300  # Seconds that the camera may run ahead of the glance.
CAP = 500_000
EMPTY = scene(size=(48, 80))


def draw(moment):
    visiting = EVERY / 2 <= moment % EVERY < EVERY / 2 + STAY
    return scene("red", size=(48, 80), slide=moment % 3 / 3) if visiting else EMPTY


def footage_bytes(home):
    total = 0
    for path in home.glob("sources/*/footage/*.nut"):
        with suppress(FileNotFoundError):
            total += path.stat().st_size
    return total


def main(hours):
    seconds, process, readings, fired = hours * 3600, psutil.Process(), [], []
    began, stop = time.monotonic(), threading.Event()
    # These count the camera's seconds. At this speed they would shed every observation.
    live.NOTES_LAG = live.GLANCE_LAG = math.inf
    live.NOTES_PAUSE = 0.5

    def may_send(moment):
        if moment % 60 == 0:
            # At a thousand times real speed, footage would expire before it is checked.
            eventually(lambda: moment < video.duration + AHEAD or stop.is_set(), 120)
            eventually(lambda: len(fired) >= moment // EVERY - 1 or stop.is_set(), 30)
        return not stop.is_set()

    with (
        tempfile.TemporaryDirectory() as home,
        http_server(lambda request: stream(request, draw, may_send, fps=1)) as url,
        ThreadPoolExecutor() as pool,
    ):
        video = Backglance(home=home, models=fake_models(keep=False), footage_cap=CAP).open(url)
        watch = pool.submit(video.watch, seconds, stop=stop)
        alerts = pool.submit(fired.extend, video.alerts(["a red square"], 0, seconds, stop))
        try:
            while not watch.done():
                time.sleep(0.05)
                usage = process.memory_info().rss / 1e6, process.num_fds()
                readings.append((video.duration, footage_bytes(Path(home)), *usage))
            report, _, unchecked = watch.result(), alerts.result(), video.unchecked()
        finally:
            stop.set()

    print(f"{report.duration / 3600:.1f} hours in {time.monotonic() - began:.0f} s")
    print(f"{report.usage.model_calls} model calls to observe")
    print(f"{len(fired)} alerts for {round(seconds / EVERY)} visits")
    for gap in report.gaps:
        print(f"gap from {gap.start:.0f} to {gap.end:.0f} s: {gap.reason}")
    peaks = []
    for quarter in range(4):
        own = [r for r in readings if quarter <= 4 * r[0] / seconds <= quarter + 1]
        peaks.append([max(column) for column in zip(*own, strict=True)][1:])
        print(
            "quarter {}: {} bytes of footage, {:.0f} MB, {} files".format(quarter + 1, *peaks[-1])
        )
    assert len(fired) == round(seconds / EVERY), "Not every visit fired once."
    assert not unchecked, f"Alerts went unchecked: {unchecked[0]}"
    assert not report.gaps, "Not all of it was observed."
    assert max(disk for disk, _, _ in peaks) <= CAP, "The footage outgrew its cap."
    assert peaks[3][1] <= 1.1 * peaks[1][1], "RAM grew."
    assert peaks[3][2] <= peaks[1][2] + 10, "Open files grew."


if __name__ == "__main__":
    tune_process()
    main(float(sys.argv[1]) if sys.argv[1:] else 24)
