"""A video looped through a real RTSP server and watched with the real models: how far behind?

PYTHONPATH=tests python tests/benchmarks/live_lag.py VIDEO [MINUTES] [CONDITION...]

The lag is the wall clock less the recording time of the newest moment that a question can see.
"""

import sys
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

from backglance import Backglance
from backglance.watch.process import tune_process
from support.cameras import RtspCamera, eventually, watching

LONGEST_LAG = 5.0


def main(film, minutes="30", *conditions):
    lags, stop = [], threading.Event()
    with tempfile.TemporaryDirectory() as home, Backglance(home=home) as library:
        library.watch(film, until=30)  # Loads the models, which is not lag.
        with RtspCamera(Path(home), Path(film).absolute()) as camera, ThreadPoolExecutor() as pool:
            video = library.open(camera.url)
            with watching(video) as run:
                alerts = pool.submit(
                    list, video.alerts(conditions, stop=stop) if conditions else []
                )
                try:
                    eventually(lambda: video.duration > 0, 60)
                    while (now := video.duration) < float(minutes) * 60 and not run.done():
                        lags.append(time.time() - video.source.wall_time(now).timestamp())
                        if len(lags) % 120 == 0:
                            print(f"{now:.0f} s: worst {max(lags[-120:]):.1f} s", flush=True)
                        time.sleep(0.5)
                finally:
                    stop.set()
    report = run.result()
    print(
        "lag: median {:.1f} s, 99% {:.1f} s, worst {:.1f} s".format(
            *np.percentile(lags, [50, 99, 100])
        )
    )
    print(f"{report.usage.model_calls} model calls, {len(alerts.result())} alerts")
    for reason in {gap.reason for gap in report.gaps}:
        print(f"{sum(g.end - g.start for g in report.gaps if g.reason == reason):.0f} s {reason}")
    assert max(lags) <= LONGEST_LAG, "It fell behind."


if __name__ == "__main__":
    tune_process()
    main(*sys.argv[1:])
