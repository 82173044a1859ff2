"""When the vision-language model looks: where the glance found change, within a budget."""

from typing import NamedTuple

import numpy as np

from backglance.memory.records import Record
from backglance.memory.view import Table
from backglance.watch.config import WatchConfig

# How many observations may be under way, unknown to each other: more than a server's 32 places,
# so that one slow call does not leave it idle.
LAG = 40

WINDOW, WINDOW_FRAMES = 10.0, 7  # Seconds of change that one call observes, and from how many.
PAGE_WINDOW = 60.0  # The same while a page only scrolls, or a presenter moves in front of it.
FRAME_PIXELS = 448 * 256
# Each window is told who was there in the one before, and so has to wait for it. After this many
# the list starts afresh, which lets the calls of a long recording overlap.
CHAIN = 6


class Moment(NamedTuple):
    times: tuple[float, ...]  # The frames to observe.
    known_at: float

    @property
    def time(self) -> float:
        return self.times[-1]


class Schedule:
    """Depends only on the moments chosen before, which memory holds, so it resumes exactly."""

    def __init__(self, config: WatchConfig, frames: Table, observations: Table) -> None:
        self._config, self._frames = config, frames
        self._count = len(observations)
        recent = zip(observations.end[-2 * LAG :], observations.known_at[-2 * LAG :], strict=True)
        self._recent = [Moment((float(time),), float(known)) for time, known in recent]

    @property
    def previous(self) -> float | None:
        return self._recent[-1].time if self._recent else None

    @property
    def starts_chain(self) -> bool:
        return self._count % CHAIN == 0

    def horizons(self) -> tuple[float, float]:
        """How far the next snapshot reaches: its observations, and its episodes.

        The lag starts at nothing and grows, so that a short video gets snapshots too.
        """
        tail, story = min(self._count * 3 // 4, LAG - 1), min(self._count * 7 // 8, 2 * LAG - 1)
        return self._known(tail), self._known(story)

    def due(self, tick: float, last: bool) -> tuple[float, ...]:
        """The times of the frames to observe at this tick."""
        if not self._config.windows:
            return (tick,) if self._config.observe == "every_second" and not last else ()
        newest = int(self._frames.known_at.searchsorted(tick, "right"))
        seen = self.previous
        first = 0 if seen is None else int(self._frames.start.searchsorted(seen, "right"))
        if first >= newest:
            return ()
        return self._window(first, newest, tick, last)

    def take(self, moment: Moment) -> None:
        self._count += 1
        self._recent = [*self._recent[1 - 2 * LAG :], moment]

    def _window(self, first: int, newest: int, tick: float, last: bool) -> tuple[float, ...]:
        waited = tick - self._frames.known_at[first]
        if not last and waited < WINDOW - 1:
            return ()
        unseen = self._frames.records(range(first, newest))
        news = any(frame.data.get("page") != "same" for frame in unseen)
        return _chosen(unseen) if last or news or waited >= PAGE_WINDOW - 1 else ()

    def _known(self, behind: int) -> float:
        return self._recent[-1 - behind].known_at if behind < len(self._recent) else -1.0


def _chosen(frames: list[Record]) -> tuple[float, ...]:
    """The last frame, brief events, and others spread evenly."""
    even = np.linspace(len(frames) - 1, 0, WINDOW_FRAMES).round().astype(int).tolist()
    brief = [place for place, frame in enumerate(frames) if frame.data["brief"]]
    places = list(dict.fromkeys([even[0], *brief[: WINDOW_FRAMES // 2], *even[::-2], *even]))
    return tuple(frames[place].start for place in sorted(places[:WINDOW_FRAMES]))
