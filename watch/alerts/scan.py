"""Standing conditions: screened with the glance, confirmed by the model, fired once each time."""

import heapq
import math
import time
from collections.abc import Generator, Iterable, Iterator, Sequence
from datetime import datetime
from typing import TYPE_CHECKING

from pydantic import BaseModel

from backglance.errors import ModelError
from backglance.memory.records import Span
from backglance.memory.view import View
from backglance.models.messages import user
from backglance.prompts import compose
from backglance.video.clock import times_of
from backglance.video.images import square_crop, with_boxes
from backglance.video.live.sources import Camera, LiveSource
from backglance.video.source import FootageGone, Gap, Source
from backglance.watch.alerts.screening import Candidate, cues, every_second
from backglance.watch.alerts.track_events import track_cues
from backglance.watch.alerts.trigger import Trigger
from backglance.watch.notes.taker import workers
from backglance.watch.run import WatchRun

if TYPE_CHECKING:
    from backglance.models.chat import Odds

LEAD = 5.0  # Seconds before the confirming frame that belong to an alert.
APART = 30.0  # Seconds between two files' recordings that no occurrence outlasts.
LONGEST_LAG = 30.0  # Seconds that checks may fall behind live before moments are skipped.
LOST = "the camera stopped sending"

Row = list[tuple[Trigger, Candidate]]


class Alert(BaseModel):
    condition: str
    time: float  # The frame that confirmed it.
    start: float  # From a few seconds before that frame...
    end: float  # ...to the moment of firing. Nothing later was seen.
    confidence: float | None = None  # None if the server gives no probabilities.
    text: str = ""  # The screen text or speech that bore on it.
    recorded: datetime | None = None
    track: int | None = None  # The thing that it is about, if tracks found it.
    note: str = ""  # What of the condition could not be checked for certain.


class Unchecked(BaseModel):
    """A stretch in which no alert does not mean that nothing happened."""

    conditions: list[str]
    start: float
    end: float
    reason: str

    def __str__(self) -> str:
        return f"Not checked at {times_of(self.start, self.end)}: {self.reason.removesuffix('.')}."


def scan(
    run: WatchRun,
    triggers: Sequence[Trigger],
    since: float,
    horizons: Iterable[float],
    going_on: bool = False,
) -> Generator[Alert | Unchecked]:
    """Alerts from `since` on, and what was missed. Each horizon says how far memory has got.

    If `going_on`, the triggers have seen all up to `since`.
    """
    reached, began, polled = None, run.source.duration, time.monotonic()
    told: dict[tuple[float, str], float] = {}
    previous, lost_at, followed = since - 0.01 * going_on, None, since
    with workers(run) as pool:
        for horizon in horizons:
            waiting_since, polled = polled, time.monotonic()
            if horizon != lost_at and run.source.duration > began and is_lost(run.source):
                lost_at = horizon  # An outage becomes a gap only if the camera comes back.
                yield _unchecked(triggers, Span(horizon, horizon), LOST)
            # On a live source tracks may trail the glance, so they have a horizon of their own.
            ticks = Span(followed, max(min(run.memory.mark("tracks").through, horizon), followed))
            idle = horizon == reached and ticks.start == ticks.end
            if horizon < since or idle or not run.source.parts:
                continue
            span, skipped = Span(since if reached is None else reached, horizon), []
            view = run.memory.view(horizon)
            for gap in _new_gaps(view, since, since > began, told):
                yield _unchecked(triggers, Span(gap.start, gap.end), gap.reason)
            rows = _rows(run, view, triggers, span, opening=reached is None and not going_on)
            events = _event_rows(run, triggers, ticks, 0.0 if going_on else since)
            for row in heapq.merge(rows, events, key=_tick):
                if run.stop.is_set():
                    return
                slow = run.source.live and time.monotonic() - waiting_since > LONGEST_LAG
                if slow and began < _tick(row) < run.source.duration - LONGEST_LAG:
                    skipped.append(_tick(row))
                    continue
                if _skips_time(run.source, previous, now := row[0][1].time) and not row[0][1].event:
                    for trigger in triggers:
                        trigger.reset()
                previous = previous if row[0][1].event else now
                due = [(trigger, cue) for trigger, cue in row if trigger.wants(cue)]
                yield from filter(None, pool.map(lambda pair: _check(run, *pair), due))
            if skipped:
                missed = Span(skipped[0], skipped[-1])
                yield _unchecked(triggers, missed, "the model cannot keep up")
            reached, followed = horizon, ticks.end


def is_lost(source: Source) -> bool:
    return isinstance(source, LiveSource) and source.silence > LONGEST_LAG


def _skips_time(source: Source, earlier: float, later: float) -> bool:
    """Whether two moments are in files that were recorded apart, as a doorbell's clips are."""
    if isinstance(source, Camera):  # Its occurrences outlast outages and restarts.
        return False
    first, second = source.wall_time(earlier), source.wall_time(later)
    if not (first and second):
        return False
    return abs((second - first).total_seconds() - (later - earlier)) > APART


def _new_gaps(
    view: View, since: float, resumed: bool, told: dict[tuple[float, str], float]
) -> Iterator[Gap]:
    """What was not watched from `since` on. `told` has how far each gap has been given so far.

    A camera that is `resumed` begins in a gap, the time since its last watch, which is left out.
    """
    for gap in view.unseen(Span(-math.inf, math.inf)):
        key = gap.start, gap.reason
        ours = gap.start >= since or (gap.end > since and not resumed)
        if ours and told.get(key) != gap.end:
            yield Gap(told.get(key, max(gap.start, since)), gap.end, gap.reason)
            told[key] = gap.end


def _rows(
    run: WatchRun, view: View, triggers: Sequence[Trigger], span: Span, opening: bool
) -> Iterator[Row]:
    """Moment by moment, a cue for each trigger."""
    if run.config.glance:
        columns = [cues(view, run.models, t.target, t.sought.zone, span, opening) for t in triggers]
    else:
        columns = [every_second(span, opening) for _ in triggers]
    return (list(zip(triggers, row, strict=True)) for row in zip(*columns, strict=True))


def _event_rows(run: WatchRun, triggers: Sequence[Trigger], ticks: Span, since: float) -> list[Row]:
    rows = [
        [(trigger, cue)]
        for trigger in triggers
        if trigger.tracked
        for cue in track_cues(run, trigger.sought, ticks)
        if cue.event and cue.event[1] >= since
    ]
    return sorted(rows, key=_tick)


def _tick(row: Row) -> float:
    return row[0][1].tick


def _check(run: WatchRun, trigger: Trigger, cue: Candidate) -> Alert | Unchecked | None:
    try:
        odds = confirm(run, trigger, cue)
    except (FootageGone, ModelError) as error:
        if isinstance(error, ModelError) and not run.source.live:
            raise
        if any(gap.start <= cue.time < gap.end for gap in run.memory.mark("glance").gaps):
            return None  # The gap is told as a whole.
        return _unchecked([trigger], Span(cue.time, cue.tick), str(error))
    if not trigger.fires(cue, odds[0]):
        return None
    return Alert(
        condition=trigger.condition,
        time=cue.time,
        start=max(min(cue.time - LEAD, cue.said_at), 0.0),
        end=cue.tick,
        confidence=round(odds[0], 3) if odds.measured else None,
        text=" ".join(filter(None, [cue.written, cue.said])),
        recorded=run.source.wall_time(cue.time),
        track=cue.event[0] if cue.event else None,
        note=trigger.note,
    )


def _unchecked(triggers: Sequence[Trigger], span: Span, reason: str) -> Unchecked:
    conditions = [trigger.condition for trigger in triggers]
    return Unchecked(conditions=conditions, start=span.start, end=span.end, reason=reason)


def confirm(run: WatchRun, trigger: Trigger, cue: Candidate) -> Odds:
    """The model's odds that the condition holds, and that it does not, at the cue's frame."""
    source, size = run.source, run.config.frame_size if trigger.rules.earlier else 512
    # Whole seconds, so that the next check resends the same pictures to the server's cache.
    earlier = [math.ceil(cue.time) - back for back in trigger.rules.earlier]
    try:
        frames = source.frames_at([*(second for second in earlier if second >= 0), cue.time], size)
    except FootageGone:
        frames = source.frames_at([cue.time], size)
    images, sought = [frame.image for frame in frames], trigger.sought
    if cue.box and images and trigger.rules.earlier:
        images[-1] = with_boxes(images[-1], {"": cue.box})
    elif cue.box and not (
        sought.place and trigger.tracked
    ):  # A small model sees little of what is small.
        images = [square_crop(frame.image, cue.box) for frame in source.frames_at([cue.time])]
    prompt = compose(
        "alert" if trigger.rules.earlier else "alert_brief",
        images=images,
        # Of an event the track is sure, and the model says whether the thing is the one meant.
        condition=sought.thing if cue.event and not sought.place else trigger.target,
        boxed=cue.box is not None,
        zones=[sought.zone] if sought.zone else [],
        written=cue.written,
        said=cue.said,
    )
    return run.models.chat.odds([user(*prompt)], ["Yes", "No"])
