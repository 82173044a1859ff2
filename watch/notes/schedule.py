"""When the vision-language model looks: where the glance found change, within a budget."""

from typing import NamedTuple

from backglance.memory.view import Table
from backglance.watch.config import WatchConfig

# How many observations may be under way, unknown to each other: more than a server's 32 places,
# so that one slow call does not leave it idle.
LAG = 40
URGENT_SPACING = 2.0
URGENT_ALLOWANCE = 1.5  # Cuts and brief events may raise the rate by this much over a minute.


class Moment(NamedTuple):
    time: float
    known_at: float


class Schedule:
    """Depends only on the moments chosen before, which memory holds, so it resumes exactly."""

    def __init__(self, config: WatchConfig, frames: Table, observations: Table) -> None:
        self._config, self._frames = config, frames
        self._count = len(observations)
        recent = zip(observations.start[-2 * LAG :], observations.known_at[-2 * LAG :], strict=True)
        self._recent = [Moment(float(time), float(known)) for time, known in recent]

    @property
    def previous(self) -> float | None:
        return self._recent[-1].time if self._recent else None

    def horizons(self) -> tuple[float, float]:
        """How far the next snapshot reaches: its observations, and its episodes.

        The lag starts at nothing and grows, so that a short video gets snapshots too.
        """
        tail, story = min(self._count * 3 // 4, LAG - 1), min(self._count * 7 // 8, 2 * LAG - 1)
        return self._known(tail), self._known(story)

    def due(self, tick: float, last: bool) -> float | None:
        """The time of the frame to observe at this tick, if any."""
        if self._config.observe != "changes":
            return tick if self._config.observe == "every_second" and not last else None
        newest = int(self._frames.known_at.searchsorted(tick, "right"))
        seen = self.previous
        first = 0 if seen is None else int(self._frames.start.searchsorted(seen, "right"))
        if first >= newest:
            return None
        waited = tick - self._recent[-1].known_at if self._recent else float("inf")
        ordinary = last or waited >= self._config.spacing
        if not ordinary and not (waited >= URGENT_SPACING and self._has_allowance(tick)):
            return None
        unseen = self._frames.records(range(first, newest))
        if brief := [frame for frame in unseen if frame.data["brief"] and frame.known_at == tick]:
            return brief[0].start
        # Wait a second after a cut, for the dissolve to end.
        after_cut = any(frame.data["cut"] and frame.known_at < tick for frame in unseen)
        return unseen[-1].start if ordinary or after_cut else None

    def take(self, moment: Moment) -> None:
        self._count += 1
        self._recent = [*self._recent[1 - 2 * LAG :], moment]

    def _known(self, behind: int) -> float:
        return self._recent[-1 - behind].known_at if behind < len(self._recent) else -1.0

    def _has_allowance(self, tick: float) -> bool:
        spent = [m for m in self._recent if tick - m.known_at < 60]
        return len(spent) < URGENT_ALLOWANCE * 60 / self._config.spacing
