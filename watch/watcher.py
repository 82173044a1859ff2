"""Bringing a source's memory up to a time: which tracks run, and in what order."""

import math
import threading
from collections.abc import Callable
from concurrent.futures import wait
from dataclasses import replace

from langchain_core.runnables.config import ContextThreadPoolExecutor

from backglance.memory.records import Record, Span, Track
from backglance.memory.view import View
from backglance.models.detached import detached
from backglance.video.source import Gap, Source
from backglance.watch.glance import glance, merged
from backglance.watch.hearing import hear, open_speech
from backglance.watch.job import POLL, Job, Progress, Stopped
from backglance.watch.merging import grow_forest, unmerged
from backglance.watch.notes import failed_notes, fill_gaps, open_episode, take_notes

MERGE_GRACE = 2.0  # Seconds that a question gives the forest to catch up.


def glance_at(job: Job) -> None:
    """Everything that needs no language model."""
    job.memory.refresh()
    if job.recipe.glance:
        _write(job, "glance", glance, lambda: job.caught_up("glance"))
        if job.hearing:
            _write(job, "speech", hear, lambda: job.caught_up("speech"))


def watch(job: Job, retry: bool = True) -> None:
    """The glance, the notes behind it and the forest behind those.

    With `retry`, earlier gaps are filled and the forest is finished. A question does without.
    """
    job.memory.refresh()
    if not job.recipe.takes_notes:
        return glance_at(job)
    if retry:
        _write(job, "notes", fill_gaps, lambda: not failed_notes(job))
    # An embedded model shares its processor with the glance, which should finish first.
    if job.models.chat.where == "embedded":
        glance_at(job)

    noted, over = threading.Event(), threading.Event()
    helper = _until(over, job)
    merging = detached(lambda: _merge_behind(helper, noted, over))
    with ContextThreadPoolExecutor(1) as pool:
        try:
            glancing = pool.submit(glance_at, helper)
            while wait([glancing], POLL).not_done:
                _note(job)
            glancing.result()
            _note(job)
            noted.set()
            if retry:
                job.result(merging)
            wait([merging], MERGE_GRACE)
        finally:
            over.set()
            noted.set()


def end_of(job: Job) -> float:
    """Where the source really ends, as far as is known."""
    seen = job.memory.mark("glance").through
    if job.finished("glance"):
        return seen
    return job.source.duration or (seen if job.recipe.glance else _measure(job.source))


def view_at(job: Job, at: float, since: float = 0.0) -> View:
    """Memory at a time, with the sentence and the episode that are still open then."""
    view, seen = job.memory.view(at, since), job.memory.mark("glance").through
    if not job.recipe.glance:
        return view.including(open_episode(job, view))
    behind = [Gap(max(seen, 0.0), at, "the watch has not got this far")] if seen + 1 < at else []
    return view.including(open_speech(job, view) + open_episode(job, view), behind)


def gaps(view: View) -> list[Gap]:
    """What was not watched, and what the model failed to describe."""
    return merged([*view.unseen(Span(view.since, math.inf)), *map(_undescribed, view.failures)])


def _undescribed(blank: Record) -> Gap:
    previous = blank.data.get("previous")
    start = blank.start if previous is None else previous
    return Gap(start, blank.end, f"not described: {blank.data['failure']}")


def _note(job: Job) -> None:
    """Take notes as far as the glance has got."""
    if job.recipe.glance:
        seen = job.memory.mark("glance")
        known, complete = seen.through, seen.ended_at == job.source.duration
    else:
        known, complete = end_of(job), not job.source.live
    ended = complete and job.until >= known
    horizon = known if ended else math.floor(min(known, job.until))

    def done() -> bool:
        return job.finished("notes") if ended else job.memory.mark("notes").through >= horizon

    if job.source.has_picture:
        _write(job, "notes", lambda job: take_notes(job, horizon, ended), done)


def _merge_behind(job: Job, noted: threading.Event, over: threading.Event) -> None:
    last = not job.recipe.forest
    while not last:
        last = noted.wait(POLL)
        _write(job, "forest", grow_forest, lambda: over.is_set() or not unmerged(job))


def _write(job: Job, track: Track, work: Callable[[Job], None], done: Callable[[], bool]) -> None:
    """Do a track's work, or follow the writer who is already doing it."""
    while not done():
        with job.memory.writing(track, POLL) as ours:
            if ours:
                if not done():
                    work(job)
                return
        job.memory.refresh()
        job.advanced(track, job.memory.mark(track).through)


def _until(over: threading.Event, job: Job) -> Job:
    """The job for a helping thread, which stops at its next step once the watch is over."""

    def report(progress: Progress) -> None:
        if over.is_set():
            raise Stopped
        job.on_progress(progress)

    return replace(job, on_progress=report)


def _measure(source: Source) -> float:
    return max((p.time for p in source.pictures() if not isinstance(p, Gap)), default=0.0)
