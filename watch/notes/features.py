"""What each way of cutting episodes looks at."""

import math
from collections.abc import Callable

import cv2
import numpy as np

from backglance.memory.records import Vector
from backglance.memory.segmenters import Bocpd, BoundaryDetector, FixedLength, HistogramDrift, Point
from backglance.memory.view import View
from backglance.video.images import Image
from backglance.watch.run import WatchRun

DETECTORS: dict[str, Callable[[], BoundaryDetector]] = {
    "pictures": Bocpd,
    "observations": Bocpd,
    "fixed": FixedLength,
    "histogram": HistogramDrift,
    "never": FixedLength,
}
READ_AHEAD = 64


class Features:
    def __init__(self, run: WatchRun, seen: View) -> None:
        self._run, self._seen = run, seen
        self._histograms: dict[int, Vector | None] = {}

    def between(self, after: float, tick: float) -> list[Point]:
        """The points that became known in (after, tick]."""
        cut = self._run.config.cut
        seconds = range(math.floor(after) + 1, math.floor(tick) + 1)
        if cut == "histogram":
            found = ((float(second), self._histogram(second)) for second in seconds)
            return [Point(time, shares) for time, shares in found if shares is not None]
        if cut == "fixed" and not self._run.config.glance:
            return [Point(float(second), np.zeros(0, np.float32)) for second in seconds]
        if cut == "never":
            return []
        fresh = cut == "observations"
        table = self._run.memory.view(tick)["observations"] if fresh else self._seen["frames"]
        places = np.arange(*table.known_at.searchsorted([after, tick], "right"))
        places = places[~table.blank[places]] if fresh else places
        return list(map(Point, table.start[places].tolist(), table.vectors(places), strict=True))

    def _histogram(self, second: int) -> Vector | None:
        if second not in self._histograms:
            seconds = range(second, min(second + READ_AHEAD, math.floor(self._seen.at) + 1))
            images = self._run.images(seconds, 160)
            self._histograms = {s: _grey(images[s]) if s in images else None for s in seconds}
        return self._histograms[second]


def _grey(image: Image) -> Vector:
    grey = np.asarray(cv2.cvtColor(image, cv2.COLOR_RGB2GRAY), np.uint8)
    counts = np.bincount(grey.ravel(), minlength=256)
    shares: Vector = (counts / counts.sum()).astype(np.float32)
    return shares
