"""Watching a live source: recording, the glance, speech and the notes, each at its own pace."""

import logging
import math
import threading
from collections.abc import Callable, Generator
from contextlib import suppress
from dataclasses import replace

from filelock import Timeout
from langchain_core.runnables.config import ContextThreadPoolExecutor

from backglance.errors import ModelError
from backglance.memory.records import Track
from backglance.video.live import LiveSource
from backglance.watch.glance import glance
from backglance.watch.hearing import hear
from backglance.watch.job import Job, Stopped
from backglance.watch.merging import grow_forest, unmerged
from backglance.watch.notes import take_notes

log = logging.getLogger("backglance")

POLL = 0.1
GLANCE_LAG = 3.0  # Seconds behind live from which an embedded model leaves the processor alone.
NOTES_LAG = 30.0  # Seconds behind live from which an observation is skipped.
NOTES_PAUSE = 3.0
MODEL_PAUSE = 10.0


def present(job: Job) -> float:
    """The newest time of a live source that a question or an alert can be about, or -1."""
    return job.memory.mark("glance").through if job.recipe.glance else _recorded(job)


def following(job: Job, quick: bool) -> Generator[float]:
    """Watch in the background, and yield the present a few times a second.

    Ends at the job's `until` or `stop`, or with the source. Work that another process is doing
    is left to it, and taken over when it quits.
    """
    watch, recipe = _Watch(job), job.recipe
    noting = recipe.takes_notes and job.source.has_picture and not quick
    wanted: dict[Track, bool] = {
        "glance": recipe.glance,
        "speech": recipe.glance and job.hearing,
        "notes": noting,
        "forest": noting and recipe.forest,
    }
    tracks = [track for track, on in wanted.items() if on]
    with ContextThreadPoolExecutor(len(tracks) + 1) as pool:
        recorder = pool.submit(watch.record)
        writers = [pool.submit(watch.write, track) for track in tracks]
        try:
            while not job.stop.wait(POLL):
                over = recorder.done()
                for run in (recorder, *writers):
                    if run.done():
                        run.result()
                watch.source.refresh()
                job.memory.refresh()
                if over or _recorded(job) >= job.until:
                    break
                yield present(job)
        finally:
            watch.halt.set()
    for run in (recorder, *writers):
        run.result()
    if not job.stop.is_set():
        _Watch(job).finish(tracks)
    yield min(present(job), job.until)


def _recorded(job: Job) -> float:
    """The last whole second whose picture is on disk."""
    return float(math.ceil(job.source.duration) - 1)


class _LiveJob(Job):
    def is_late(self, time: float) -> bool:
        now = self.source.duration
        crowded = self.models.chat.where == "embedded" and now - present(self) > GLANCE_LAG
        return crowded or now - time > NOTES_LAG


class _Watch:
    def __init__(self, job: Job) -> None:
        assert isinstance(job.source, LiveSource)
        self.source, self.halt = job.source, threading.Event()
        self._job = replace(_LiveJob(**vars(job)), stop=self.halt)
        self._rounds: dict[Track, Callable[[], None]] = {
            "glance": self._glance,
            "speech": self._hear,
            "notes": self._note,
            "forest": self._merge,
        }

    def record(self) -> None:
        while not self.halt.is_set() and not self.source.finished:
            with suppress(Timeout), self.source.lock().acquire(timeout=5 * POLL):
                self.source.record(self.halt)
                return

    def write(self, track: Track) -> None:
        pause = POLL if track == "glance" else NOTES_PAUSE
        while not self.halt.is_set():
            with suppress(Stopped), self._job.memory.writing(track, 5 * POLL) as ours:
                while ours and not self.halt.wait(pause):
                    self._rounds[track]()

    def finish(self, tracks: list[Track]) -> None:
        """One more round, for the last seconds."""
        self.source.refresh()
        for track in tracks:
            with self._job.memory.writing(track) as ours:
                if ours:
                    self._rounds[track]()

    def _glance(self) -> None:
        if not (job := self._so_far()).caught_up("glance"):
            glance(job)

    def _hear(self) -> None:
        if not (job := self._so_far()).caught_up("speech"):
            hear(job)

    def _note(self) -> None:
        job = self._so_far()
        horizon = min(present(job), job.until)
        if horizon > job.memory.mark("notes").through and self.source.parts:
            self._despite_the_model(lambda: take_notes(job, horizon, math.isinf(job.until)))

    def _merge(self) -> None:
        if unmerged(job := self._so_far()) and not job.is_late(job.memory.mark("notes").through):
            self._despite_the_model(lambda: grow_forest(job))

    def _so_far(self) -> Job:
        """The job as far as footage has come. Only a source that has ended closes anything."""
        reach = math.inf if self.source.finished else _recorded(self._job)
        return replace(self._job, until=min(reach, self._job.until))

    def _despite_the_model(self, work: Callable[[], None]) -> None:
        """A model that is down must not end the recording. What it misses is skipped later."""
        try:
            work()
        except ModelError as error:
            log.warning(f"Not observing for now: {error}")
            self.halt.wait(MODEL_PAUSE)
