"""Cutting a stream into episodes as it arrives."""

from collections.abc import Callable
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from backglance.memory.records import Span, Vector

IDLE = 30.0  # Seconds without change that end an episode.

Numbers = NDArray[Any]


class Point(NamedTuple):
    time: float
    feature: Vector


class BoundaryDetector(Protocol):
    def push(self, point: Point) -> int:
        """How many of the latest points belong to a new episode; 0 while the old one runs."""


class Bocpd:
    """Bayesian online change-point detection (Adams and MacKay) on unit vectors.

    A Gaussian in all of an embedding's dimensions is so sure of itself that it fires always or
    never. Embeddings vary in far fewer directions, so each run is scored as a spherical Student-t
    in `DIMENSIONS`, on the squared distance to the run's mean, with its spread learnt as it goes.
    """

    HAZARD, SHORTEST, LONGEST = 1 / 45, 3, 500
    DIMENSIONS = 8
    WITHIN, BETWEEN = 0.15, 0.6  # Prior squared distances inside an episode, and between two.
    PRIOR_WEIGHT = 2

    def __init__(self) -> None:
        # One row for each point at which the current run may have begun.
        self._log_odds = np.zeros(0)
        self._means: Numbers = np.zeros((0, 0))
        self._scatter = np.zeros(0)

    def push(self, point: Point) -> int:
        feature, seen = point.feature, len(self._log_odds)
        if not seen:
            self._log_odds, self._means, self._scatter = np.zeros(1), feature[None], np.zeros(1)
            return 0
        lengths = np.arange(seen, 0, -1)
        distance = np.square(self._means - feature).sum(axis=1)
        weight = self.PRIOR_WEIGHT + lengths - 1
        spread = (self.PRIOR_WEIGHT * self.WITHIN + self._scatter) / weight * (1 + 1 / lengths)
        grown = self._log_odds + self._log_density(distance, spread, weight)
        begun = np.logaddexp.reduce(
            self._log_odds + self._log_density(distance, self.BETWEEN, self.PRIOR_WEIGHT)
        )
        odds = np.append(grown + np.log1p(-self.HAZARD), begun + np.log(self.HAZARD))
        self._log_odds = odds - np.logaddexp.reduce(odds)
        self._scatter = np.append(self._scatter + distance * lengths / (lengths + 1), 0.0)
        means = self._means + (feature - self._means) / (lengths + 1)[:, None]
        self._means = np.vstack([means, feature])

        start = int(self._log_odds.argmax())
        run = seen + 1 - start
        if start >= self.SHORTEST and run >= self.SHORTEST:
            return run
        return int(seen >= self.LONGEST)

    def _log_density(
        self, distance: Numbers, spread: Numbers | float, weight: Numbers | int
    ) -> Numbers:
        freedom = weight * self.DIMENSIONS
        tail = (freedom + self.DIMENSIONS) * np.log1p(distance / (spread * weight))
        density: Numbers = -(self.DIMENSIONS * np.log(spread) + tail) / 2
        return density


class FixedLength:
    """OASIS's leaves: one every 32 seconds."""

    SECONDS = 32.0

    def __init__(self) -> None:
        self._began: float | None = None

    def push(self, point: Point) -> int:
        if self._began is None:
            self._began = point.time
        return int(point.time - self._began >= self.SECONDS)


class HistogramDrift:
    """EventMemAgent's events: a grey histogram unlike the event's mean one starts the next."""

    CORRELATION = 0.2

    def __init__(self) -> None:
        self._total: Vector | None = None

    def push(self, point: Point) -> int:
        total = point.feature if self._total is None else self._total
        self._total = point.feature if self._total is None else total + point.feature
        return int(np.corrcoef(total, point.feature)[0, 1] < self.CORRELATION)


class Cutter:
    """Holds the open episode.

    The detector starts afresh at each boundary, so pushing the points since the last boundary
    restores a cutter exactly, and no state needs saving.
    """

    def __init__(self, make_detector: Callable[[], BoundaryDetector]) -> None:
        self._make_detector = make_detector
        self._detector = make_detector()
        self._times: list[float] = []
        self._latest: list[Point] = []

    def push(self, point: Point) -> list[Span]:
        """The episodes that this point closes."""
        self._times = [self._times[0] if self._times else point.time, point.time]
        self._latest = [*self._latest[-Bocpd.LONGEST :], point]
        newer = self._detector.push(point)
        if not newer:
            return []
        carried = self._latest[-newer:]
        closed = self._close(carried[0].time)
        return closed + [span for again in carried for span in self.push(again)]

    def wait(self, now: float, last: bool) -> list[Span]:
        """Close the open episode if the stream has ended, or has been still for long."""
        if self._times and now - self._times[-1] >= IDLE:
            return self._close(self._times[-1] + 1)
        return self._close(now) if self._times and last else []

    def _close(self, end: float) -> list[Span]:
        span = Span(self._times[0], end)
        self._detector, self._times, self._latest = self._make_detector(), [], []
        return [span] if span.start < span.end else []
