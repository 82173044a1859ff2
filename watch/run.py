"""What every writer of memory works with."""

import math
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future, wait
from contextlib import suppress
from dataclasses import dataclass, field
from time import monotonic
from typing import NamedTuple

from backglance.memory.memory import Memory
from backglance.memory.records import Entry, Record, Watermark, Writer
from backglance.models.bundle import Models
from backglance.video.images import Image
from backglance.video.source import FootageGone, Source
from backglance.watch.config import WatchConfig

COMMIT_SECONDS = 5.0
POLL = 0.25


class Progress(NamedTuple):
    stage: Writer
    done: float  # Both in seconds of video.
    total: float


class Stopped(Exception):
    """The watch was told to stop. What it had committed stays."""


@dataclass(frozen=True)
class WatchRun:
    source: Source
    memory: Memory
    models: Models
    config: WatchConfig
    hearing: bool = True
    patient: bool = True  # Whether to wait for the pictures, and for other writers.
    until: float = math.inf
    seam: float | None = None  # Where to stop as if the source ended: what follows is written.
    on_progress: Callable[[Progress], None] = lambda _: None
    stop: threading.Event = field(default_factory=threading.Event)

    def finished(self, writer: Writer) -> bool:
        return self.memory.mark(writer).ended_at == self.source.duration

    def horizon(self, known: float, complete: bool) -> tuple[float, bool]:
        """How far a writer that trails what is known may go, and whether that is the end."""
        ended = complete and self.until >= known
        return (known if ended else math.floor(min(known, self.until))), ended

    def caught_up(self, writer: Writer) -> bool:
        """Writers advance by whole seconds, but for a last step to the end."""
        end = self.memory.mark("glance").through if self.finished("glance") else None
        before_end = self.until < (end or self.source.duration or math.inf)
        return self.finished(writer) or (
            before_end and self.memory.mark(writer).through + 1 > self.until
        )

    def is_late(self, time: float) -> bool:
        """Whether a model call about this time must be skipped. A recording can always wait."""
        return False

    def advanced(self, writer: Writer, through: float) -> None:
        self._check_stop()
        total = max(min(self.until, self.source.duration), through)
        self.on_progress(Progress(writer, max(through, 0.0), total))

    def result[T](self, call: Future[T]) -> T:
        """Wait for a call, unless told to stop first."""
        while not call.done():
            self._check_stop()
            wait([call], POLL)
        return call.result()

    def images(self, times: Sequence[float], size: int) -> dict[float, Image]:
        """The pictures at these times, less those that fall where there is no footage."""
        found: dict[float, Image] = {}
        with suppress(FootageGone):
            frames = self.source.frames_at(times, size)
            return {time: frame.image for time, frame in zip(times, frames, strict=False)}
        for time in times if len(times) > 1 else ():
            found |= self.images([time], size)
        return found

    def embedded(self, records: Sequence[Record]) -> list[Entry]:
        vectors = self.models.text_embedder.texts([record.text for record in records])
        return [Entry(*pair) for pair in zip(records, vectors, strict=True)]

    def _check_stop(self) -> None:
        if self.stop.is_set():
            raise Stopped


class Batcher:
    """Gathers a writer's entries, and commits them every few seconds and on the way out."""

    def __init__(self, run: WatchRun, writer: Writer) -> None:
        self._run, self._writer = run, writer
        self._pending: list[tuple[Sequence[Entry], Watermark]] = []
        self._due = monotonic() + COMMIT_SECONDS

    def __enter__(self) -> Batcher:
        return self

    def __exit__(self, *_: object) -> None:
        self._commit()

    def add(self, entries: Sequence[Entry], mark: Watermark) -> None:
        self._pending.append((entries, mark))
        if monotonic() >= self._due:
            self._commit()
        self._run.advanced(self._writer, mark.through)

    def _commit(self) -> None:
        pending, self._pending = self._pending, []
        if pending:
            entries = [entry for entries, _ in pending for entry in entries]
            self._run.memory.commit(self._writer, entries, pending[-1][1])
        self._due = monotonic() + COMMIT_SECONDS
