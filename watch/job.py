"""What every writer of memory works with."""

import math
import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from backglance.memory.memory import Memory
from backglance.memory.records import Entry, Mark, Record, Track
from backglance.models.bundle import Models
from backglance.video.source import Source
from backglance.watch.recipe import Recipe

COMMIT_SECONDS = 5.0


class Progress(NamedTuple):
    stage: Track
    done: float  # Both in seconds of video.
    total: float


class Stopped(Exception):
    """The watch was told to stop. What it had committed stays."""


@dataclass(frozen=True)
class Job:
    source: Source
    memory: Memory
    models: Models
    recipe: Recipe
    hearing: bool = True
    until: float = math.inf
    on_progress: Callable[[Progress], None] = lambda _: None
    stop: threading.Event = field(default_factory=threading.Event)

    def caught_up(self, track: Track) -> bool:
        mark = self.memory.mark(track)
        return mark.ended_at == self.source.duration or mark.through + 1 > self.until

    def advanced(self, track: Track, through: float) -> None:
        if self.stop.is_set():
            raise Stopped
        total = max(min(self.until, self.source.duration), through)
        self.on_progress(Progress(track, max(through, 0.0), total))

    def embedded(self, records: Sequence[Record]) -> list[Entry]:
        vectors = self.models.meanings.texts([record.text for record in records])
        return [Entry(*pair) for pair in zip(records, vectors, strict=True)]


class Batcher:
    """Gathers a track's entries, and commits them every few seconds and on the way out."""

    def __init__(self, job: Job, track: Track) -> None:
        self._job, self._track = job, track
        self._entries: list[Entry] = []
        self._mark: Mark | None = None
        self._due = time.monotonic() + COMMIT_SECONDS

    def __enter__(self) -> "Batcher":
        return self

    def __exit__(self, *_: object) -> None:
        self._commit()

    def add(self, entries: Sequence[Entry], mark: Mark) -> None:
        self._entries, self._mark = [*self._entries, *entries], mark
        if time.monotonic() >= self._due:
            self._commit()
        self._job.advanced(self._track, mark.through)

    def _commit(self) -> None:
        entries, mark = self._entries, self._mark
        self._entries, self._mark = [], None
        if mark:
            self._job.memory.commit(self._track, entries, mark)
        self._due = time.monotonic() + COMMIT_SECONDS
