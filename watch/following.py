"""Looking at a folder again and again, while recorders write to it."""

import math
import threading
from collections.abc import Callable, Iterator
from contextlib import suppress
from time import monotonic, time

from backglance.video.source import Part
from backglance.watch.source import WatchedSource

POLL = 1.0
QUIET = 15.0  # Seconds without growth after which a file counts as finished.


def is_being_written(part: Part) -> bool:
    with suppress(OSError):
        return time() - part.path.stat().st_mtime < QUIET
    return False


def changes(
    look: Callable[[], WatchedSource], until: float, stop: threading.Event
) -> Iterator[tuple[WatchedSource, float]]:
    """The folder whenever there is more to watch, and how far to watch it.

    That stops short of the end of a growing file, which is no end of a sentence or an event.
    """
    last: tuple[WatchedSource, float] | None = None
    pause, grew = 0.0, -math.inf
    while not stop.wait(pause):
        began = monotonic()
        watched = look()
        source, pause = watched.source, max(POLL, 5 * (monotonic() - began))
        if not last or last[0] is not watched:
            newest = source.parts_in(source.duration - POLL, source.duration)
            grew = began if any(part.grown for part in newest) else -math.inf
        reach = math.floor(source.duration - POLL) if began - grew < QUIET else math.inf
        if not last or last[0] is not watched or last[1] != reach:
            last = watched, reach
            yield watched, min(max(reach, 0), until)
        if min(reach, source.duration) >= until:
            return
