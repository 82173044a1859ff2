"""Bringing a source's memory up to a time: which writers run, and in what order."""

import logging
import math
import threading
from collections.abc import Callable
from concurrent.futures import wait
from dataclasses import replace

from backglance.memory.records import Record, Span, Writer
from backglance.memory.view import View, Written
from backglance.models.detached import Pool, detached
from backglance.video.clock import clock
from backglance.video.source import Gap, Source
from backglance.watch.glance.pictures import glance, merged
from backglance.watch.glance.rereading import can_read_more, reread
from backglance.watch.glance.speech import hear, hears_first, open_speech
from backglance.watch.notes.cost import expected_cost
from backglance.watch.notes.merging import grow_forest, unmerged
from backglance.watch.notes.taker import failed_notes, fill_gaps, open_episode, take_notes
from backglance.watch.run import POLL, Progress, Stopped, WatchRun
from backglance.watch.tracks.follower import follow_things

log = logging.getLogger("backglance")

LONG_WATCH = 300.0
MERGE_GRACE = 2.0  # Seconds that a question gives the forest to catch up.

Work = Callable[[WatchRun], None]


def listen(run: WatchRun) -> None:
    """The words alone. An impatient run leaves them to whoever is at work on them already."""
    run.memory.refresh()
    if run.patient and not hears_first(run):
        _advance(run, "glance", glance)
    if run.hearing:
        _advance(run, "speech", hear)


def glance_at(run: WatchRun) -> None:
    """Everything that needs no language model. Speech comes first, since it is cheap."""
    run.memory.refresh()
    if run.config.glance:
        listen(run)
        _write(run, "glance", reread, lambda: not can_read_more(run))
        _advance(run, "glance", glance)
    if run.config.tracks and run.source.has_picture:
        _advance(run, "tracks", follow_things)


def watch(run: WatchRun, retry: bool = True) -> None:
    """The glance, the notes behind it and the forest behind those.

    With `retry`, earlier gaps are filled and the forest is finished. A question does without.
    """
    run.memory.refresh()
    if not run.config.takes_notes:
        return glance_at(run)
    _announce_cost(run)
    if retry:
        _write(run, "notes", fill_gaps, lambda: not failed_notes(run))
    # An embedded model shares its processor with the glance, which should finish first.
    if run.models.chat.where == "embedded":
        glance_at(run)

    noted, over = threading.Event(), threading.Event()
    helper = _until(over, run)
    merging = detached(lambda: _merge_behind(helper, noted, over))
    with Pool(1) as pool:
        try:
            glancing = pool.submit(glance_at, helper)
            while wait([glancing], POLL).not_done:
                _note(run)
            glancing.result()
            _note(run)
            noted.set()
            if retry:
                run.result(merging)
            wait([merging], MERGE_GRACE)
        finally:
            over.set()
            noted.set()


def _announce_cost(run: WatchRun) -> None:
    chat, done = run.models.chat, max(run.memory.mark("notes").through, 0.0)
    seconds = min(run.until, run.source.duration) - done
    due = run.source.has_picture and not run.finished("notes")
    if due and seconds >= LONG_WATCH and chat.where != "embedded":
        cost = expected_cost(run.config, seconds)
        log.info(
            f"Describing {clock(seconds)} of video takes about {cost.calls:,} calls and "
            f"{cost.prompt_tokens:,} prompt tokens on {chat.name}, and fewer where it is still."
        )


def end_of(run: WatchRun) -> float:
    """Where the source really ends, as far as is known."""
    seen = run.memory.mark("glance").through
    if run.finished("glance"):
        return seen
    return run.source.duration or (seen if run.config.glance else _measure(run.source))


def view_at(run: WatchRun, at: float, since: float = 0.0, written: Written | None = None) -> View:
    """Memory at a time, with the sentence and the episode that are still open then."""
    view = run.memory.view(at, since, written or run.memory.written())
    seen = view.written["glance"]
    if not run.config.glance:
        return view.including(open_episode(run, view))
    reason, heard = "the watch has not got this far", min(view.written["speech"], at)
    if heard > seen + 1 and len(view["speech"]):
        reason += f" in the pictures; the speech is known up to {clock(heard)}"
    behind = [Gap(max(seen, 0.0), at, reason)] if seen + 1 < at else []
    return view.including(open_speech(run, view) + open_episode(run, view), behind)


def gaps(view: View) -> list[Gap]:
    """What was not watched, and what the model failed to describe."""
    return merged([*view.unseen(Span(view.since, math.inf)), *map(_undescribed, view.failures)])


def _undescribed(blank: Record) -> Gap:
    previous = blank.data.get("previous")
    start = blank.start if previous is None else previous
    return Gap(start, blank.end, f"not described: {blank.data['failure']}")


def _note(run: WatchRun) -> None:
    """Take notes as far as the glance has got."""
    if run.config.glance:
        seen = run.memory.mark("glance")
        known, complete = seen.through, seen.ended_at == run.source.duration
    else:
        known, complete = end_of(run), not run.source.live
    horizon, ended = run.horizon(known, complete)

    def done() -> bool:
        return run.finished("notes") if ended else run.memory.mark("notes").through >= horizon

    def take(run: WatchRun) -> None:
        take_notes(run, *((horizon, ended) if run.seam is None else (run.seam, True)))

    if run.source.has_picture:
        _write(run, "notes", _in_the_holes("notes", take, horizon), done)


def _merge_behind(run: WatchRun, noted: threading.Event, over: threading.Event) -> None:
    last = not run.config.forest
    while not last:
        last = noted.wait(POLL)
        _write(run, "forest", grow_forest, lambda: over.is_set() or not unmerged(run))


def _advance(run: WatchRun, writer: Writer, work: Work) -> None:
    _write(run, writer, _in_the_holes(writer, work, run.until), lambda: run.caught_up(writer))


def _in_the_holes(writer: Writer, work: Work, reach: float) -> Work:
    """The work on late files and on what is new, but not on what lies between them."""

    def around(run: WatchRun) -> None:
        while (mark := run.memory.mark(writer)).ahead and (seam := mark.ahead[0][0]) <= reach:
            if mark.position < seam:
                # The glance goes on to the next second, so that no picture stands beyond its file.
                work(replace(run, seam=seam, until=math.ceil(seam) if writer == "glance" else seam))
            run.memory.skip(writer, run.source.duration)
        if run.memory.mark(writer).position <= reach and not run.finished(writer):
            work(run)

    return around


def _write(run: WatchRun, writer: Writer, work: Work, done: Callable[[], bool]) -> None:
    """Do a writer's work, or follow the writer who is already doing it."""
    while not done():
        with run.memory.writing(writer, POLL) as ours:
            if ours:
                if not done():
                    work(run)
                return
        run.memory.refresh()
        if not run.patient:
            return
        run.advanced(writer, run.memory.mark(writer).through)


def _until(over: threading.Event, run: WatchRun) -> WatchRun:
    """The run for a helping thread, which stops at its next step once the watch is over."""

    def report(progress: Progress) -> None:
        if over.is_set():
            raise Stopped
        run.on_progress(progress)

    return replace(run, on_progress=report)


def _measure(source: Source) -> float:
    return max((p.time for p in source.pictures() if not isinstance(p, Gap)), default=0.0)
