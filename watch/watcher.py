"""Bringing a source's memory up to a time: which tracks run, and in what order."""

import math
import threading
from collections.abc import Callable
from dataclasses import replace
from itertools import pairwise

from langchain_core.runnables.config import ContextThreadPoolExecutor

from backglance.memory.records import Track
from backglance.memory.view import View
from backglance.video.source import Gap, Source
from backglance.watch.glance import glance, merged
from backglance.watch.hearing import hear, open_speech
from backglance.watch.job import Job, Stopped
from backglance.watch.merging import grow_forest, unmerged
from backglance.watch.notes import fill_gaps, open_episode, take_notes

POLL = 0.25


def glance_at(job: Job) -> None:
    """Everything that needs no language model."""
    job.memory.refresh()
    if job.recipe.glance:
        _write(job, "glance", glance, lambda: job.caught_up("glance"))
        if job.hearing:
            _write(job, "speech", hear, lambda: job.caught_up("speech"))


def watch(job: Job, retry: bool = True) -> None:
    """The glance, the notes behind it and the forest behind those. `retry` fills earlier gaps."""
    job.memory.refresh()
    if not job.recipe.takes_notes:
        return glance_at(job)
    if retry and job.memory.view(job.until).failures:
        _write(job, "notes", fill_gaps, lambda: False)
    # An embedded model shares its processor with the glance, which should finish first.
    if job.models.chat.where == "embedded":
        glance_at(job)
    if job.caught_up("notes"):
        glance_at(job)
        return _merge(job)
    _in_step(job, [glance_at, _note, _merge])


def end_of(job: Job) -> float:
    """Where the source really ends, as far as is known."""
    mark = job.memory.mark("glance")
    if mark.ended_at == job.source.duration:
        return mark.through
    return job.source.duration or (mark.through if job.recipe.glance else _measure(job.source))


def view_at(job: Job, at: float, since: float = 0.0) -> View:
    """Memory at a time, with the sentence and the episode that are still open then."""
    view = job.memory.view(at, since)
    speech = open_speech(job, view) if job.recipe.glance else []
    return view.including(speech + open_episode(job, view))


def gaps(view: View) -> list[Gap]:
    """What was not watched, and what the model failed to describe."""
    undescribed = [
        Gap(
            min(blank.start, blank.data.get("previous") or blank.start), blank.end, _why(blank.data)
        )
        for blank in view.failures
    ]
    return merged([*view.unseen(view.span), *undescribed])


def _why(data: dict[str, object]) -> str:
    return f"not described: {data['failure']}"


def _note(job: Job) -> None:
    seen = job.memory.mark("glance")
    if job.recipe.glance:
        known, complete = seen.through, seen.ended_at == job.source.duration
    else:
        known, complete = end_of(job), not job.source.live
    ended = complete and job.until >= known
    horizon = known if ended else math.floor(min(known, job.until))

    def done() -> bool:
        mark = job.memory.mark("notes")
        return mark.ended_at == job.source.duration if ended else mark.through >= horizon

    if job.source.has_picture:
        _write(job, "notes", lambda job: take_notes(job, horizon, ended), done)


def _merge(job: Job) -> None:
    if job.recipe.forest and unmerged(job):
        # If another writer is merging, its result is not worth waiting for.
        with job.memory.writing("forest") as ours:
            if ours:
                grow_forest(job)


def _write(job: Job, track: Track, work: Callable[[Job], None], done: Callable[[], bool]) -> None:
    """Do a track's work, or follow the writer who is already doing it."""
    while not done():
        with job.memory.writing(track, POLL) as ours:
            if ours:
                return None if done() else work(job)
        job.memory.refresh()
        job.advanced(track, job.memory.mark(track).through)


def _in_step(job: Job, stages: list[Callable[[Job], None]]) -> None:
    """Run the stages side by side, each repeating until the one before it has finished."""
    halt = threading.Event()
    inner = replace(job, stop=_Either(job.stop, halt))
    finished = [threading.Event() for _ in range(len(stages) + 1)]
    finished[0].set()

    def follow(stage: Callable[[Job], None], before: threading.Event, own: threading.Event) -> None:
        try:
            while not before.wait(POLL):
                stage(inner)
            stage(inner)
        finally:
            own.set()

    with ContextThreadPoolExecutor(len(stages)) as pool:
        runs = [pool.submit(follow, s, *e) for s, e in zip(stages, pairwise(finished), strict=True)]
        try:
            for run in runs:
                run.result()
        except (KeyboardInterrupt, Stopped):
            halt.set()
            raise


class _Either(threading.Event):
    def __init__(self, *events: threading.Event) -> None:
        super().__init__()
        self._events = events

    def is_set(self) -> bool:
        return any(event.is_set() for event in self._events)


def _measure(source: Source) -> float:
    return max((p.time for p in source.pictures() if not isinstance(p, Gap)), default=0.0)
