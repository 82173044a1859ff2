"""Watching a live source: recording, the glance, speech and the notes, each at its own pace."""

import logging
import math
import threading
from collections.abc import Callable, Generator
from contextlib import suppress
from dataclasses import dataclass, replace

from filelock import Timeout

from backglance.errors import ModelError
from backglance.memory.records import Writer
from backglance.models.detached import Pool
from backglance.video.live.sources import LiveSource
from backglance.watch.glance.pictures import glance
from backglance.watch.glance.speech import hear
from backglance.watch.notes.merging import grow_forest, unmerged
from backglance.watch.notes.taker import take_notes
from backglance.watch.run import Stopped, WatchRun
from backglance.watch.tracks.follower import follow_things

log = logging.getLogger("backglance")

POLL = 0.1
GLANCE_LAG = 3.0  # Seconds behind live from which an embedded model leaves the processor alone.
NOTES_LAG = 30.0  # Seconds behind live from which an observation is skipped.
TRACKS_LAG = 20.0  # And from which tracking skips ahead.
NOTES_PAUSE = 3.0
MODEL_PAUSE = 10.0


def present(run: WatchRun) -> float:
    """The newest time of a live source that a question or an alert can be about, or -1."""
    return run.memory.mark("glance").through if run.config.glance else _recorded(run)


def following(run: WatchRun, quick: bool) -> Generator[float]:
    """Watch in the background, and yield the present a few times a second.

    Ends at the run's `until` or `stop`, or with the source. Work that another process is doing
    is left to it, and taken over when it quits.
    """
    watch, config = _Watch(run), run.config
    noting = config.takes_notes and run.source.has_picture and not quick
    wanted: dict[Writer, bool] = {
        "glance": config.glance,
        "speech": config.glance and run.hearing,
        "tracks": config.tracks and run.source.has_picture,
        "notes": noting,
        "forest": noting and config.forest,
    }
    writers = [writer for writer, on in wanted.items() if on]
    with Pool(len(writers) + 1) as pool:
        recorder = pool.submit(watch.record)
        writing = [pool.submit(watch.write, writer) for writer in writers]
        try:
            while not run.stop.wait(POLL):
                over = recorder.done()
                for task in (recorder, *writing):
                    if task.done():
                        task.result()
                watch.source.refresh()
                run.memory.refresh()
                if over or _recorded(run) >= run.until:
                    break
                yield present(run)
        finally:
            watch.halt.set()
    for task in (recorder, *writing):
        task.result()
    if not run.stop.is_set():
        _Watch(run).finish(writers)
    yield min(present(run), run.until)


def _recorded(run: WatchRun) -> float:
    """The last whole second whose picture is on disk."""
    return float(math.ceil(run.source.duration) - 1)


@dataclass(frozen=True)
class _LiveRun(WatchRun):
    goal: float = math.inf  # The `until` of the whole watch, where each round has its own.

    def is_late(self, time: float) -> bool:
        now = min(self.source.duration, self.goal)  # Later footage is nothing to keep up with.
        crowded = self.models.chat.where == "embedded" and now - present(self) > GLANCE_LAG
        return crowded or now - time > NOTES_LAG


class _Watch:
    def __init__(self, run: WatchRun) -> None:
        assert isinstance(run.source, LiveSource)
        self.source, self.halt = run.source, threading.Event()
        self._run = replace(_LiveRun(**vars(run), goal=run.until), stop=self.halt)
        self._rounds: dict[Writer, Callable[[], None]] = {
            "glance": self._glance,
            "speech": self._hear,
            "tracks": self._follow,
            "notes": self._note,
            "forest": self._merge,
        }

    def record(self) -> None:
        while not self.halt.is_set() and not self.source.finished:
            with suppress(Timeout), self.source.lock().acquire(timeout=5 * POLL):
                self.source.record(self.halt, self._run.until + 1)
                return

    def write(self, writer: Writer) -> None:
        pause = POLL if writer in ("glance", "tracks") else NOTES_PAUSE
        while not self.halt.is_set():
            with suppress(Stopped), self._run.memory.writing(writer, 5 * POLL) as ours:
                while ours and not self.halt.wait(pause):
                    self._rounds[writer]()

    def finish(self, writers: list[Writer]) -> None:
        """One more round, for the last seconds."""
        self.source.refresh()
        for writer in writers:
            with self._run.memory.writing(writer) as ours:
                if ours:
                    self._rounds[writer]()

    def _glance(self) -> None:
        if not (run := self._so_far()).caught_up("glance"):
            glance(run)

    def _hear(self) -> None:
        if not (run := self._so_far()).caught_up("speech"):
            hear(run)

    def _follow(self) -> None:
        run = self._so_far()
        if run.memory.mark("tracks").through < present(run) and not run.caught_up("tracks"):
            follow_things(run, not_before=present(run) - TRACKS_LAG)

    def _note(self) -> None:
        run = self._so_far()
        horizon = min(present(run), run.until)
        if horizon > run.memory.mark("notes").through and self.source.parts:
            self._despite_the_model(lambda: take_notes(run, horizon, math.isinf(run.until)))

    def _merge(self) -> None:
        if unmerged(run := self._so_far()) and not run.is_late(run.memory.mark("notes").through):
            self._despite_the_model(lambda: grow_forest(run))

    def _so_far(self) -> WatchRun:
        """The run as far as footage has come. Only a source that has ended closes anything."""
        reach = math.inf if self.source.finished else _recorded(self._run)
        return replace(self._run, until=min(reach, self._run.until))

    def _despite_the_model(self, work: Callable[[], None]) -> None:
        """A model that is down must not end the recording. What it misses is skipped later."""
        try:
            work()
        except ModelError as error:
            log.warning(f"Not observing for now: {error}")
            self.halt.wait(MODEL_PAUSE)
