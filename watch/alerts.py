"""Standing conditions: screened with the glance, confirmed by the model, fired once each time."""

import json
import logging
import math
import time
from collections.abc import Generator, Iterable, Iterator, Sequence
from datetime import datetime

from pydantic import BaseModel

from backglance.errors import ModelError
from backglance.memory.records import Span
from backglance.models.chat import Part, user
from backglance.prompts import render
from backglance.video.clock import clock
from backglance.video.source import FootageGone
from backglance.watch.job import Job
from backglance.watch.notes import workers
from backglance.watch.screening import Cue, cues, every_second
from backglance.watch.trigger import Trigger

log = logging.getLogger("backglance")

LEAD = 5.0  # Seconds before the confirming frame that belong to an alert.
LONGEST_LAG = 30.0  # Seconds that checks may fall behind live before moments are skipped.


class Alert(BaseModel):
    condition: str
    time: float  # The frame that confirmed it.
    start: float  # From a few seconds before that frame...
    end: float  # ...to the moment of firing. Nothing later was seen.
    confidence: float = 1.0
    text: str = ""  # The screen text or speech that bore on it.
    recorded: datetime | None = None


def scan(
    job: Job, triggers: Sequence[Trigger], since: float, horizons: Iterable[float]
) -> Generator[Alert]:
    """Alerts from `since` on. Each horizon says that memory has got that far."""
    reached, began, polled = None, job.source.duration, time.monotonic()
    with workers(job) as pool:
        for horizon in horizons:
            waiting_since, polled = polled, time.monotonic()
            if horizon < since or horizon == reached or not job.source.parts:
                continue
            span, skipped = Span(since if reached is None else reached, horizon), []
            for row in _rows(job, triggers, span, opening=reached is None):
                if job.stop.is_set():
                    return
                slow = job.source.live and time.monotonic() - waiting_since > LONGEST_LAG
                if slow and began < row[0].tick < job.source.duration - LONGEST_LAG:
                    skipped.append(row[0].tick)
                    continue
                due = [pair for pair in zip(triggers, row, strict=True) if pair[0].wants(pair[1])]
                yield from filter(None, pool.map(lambda pair: _check(job, *pair), due))
            if skipped:
                missed = Span(skipped[0], skipped[-1])
                _unchecked(job, triggers, missed, "The model cannot keep up.")
            reached = horizon


def _rows(
    job: Job, triggers: Sequence[Trigger], span: Span, opening: bool
) -> Iterator[tuple[Cue, ...]]:
    """Moment by moment, a cue for each trigger."""
    view = job.memory.view(span.end)
    if job.recipe.glance:
        columns = [cues(view, job.models, trigger.target, span, opening) for trigger in triggers]
    else:
        columns = [every_second(span, opening) for _ in triggers]
    return zip(*columns, strict=True)


def _check(job: Job, trigger: Trigger, cue: Cue) -> Alert | None:
    try:
        belief = confirm(job, trigger, cue)
    except (FootageGone, ModelError) as error:
        if isinstance(error, ModelError) and not job.source.live:
            raise
        _unchecked(job, [trigger], Span(cue.time, cue.tick), str(error))
        return None
    if not trigger.fires(cue, belief):
        return None
    return Alert(
        condition=trigger.condition,
        time=cue.time,
        start=max(min(cue.time - LEAD, cue.said_at), 0.0),
        end=cue.tick,
        confidence=round(belief, 3),
        text=" ".join(filter(None, [cue.written, cue.said])),
        recorded=job.source.wall_time(cue.time),
    )


def _unchecked(job: Job, triggers: Sequence[Trigger], span: Span, reason: str) -> None:
    """Say so, and keep it on record: no alert then does not mean that nothing happened."""
    log.warning(f"Alerts were not checked from {clock(span.start)} to {clock(span.end)}. {reason}")
    conditions = [trigger.condition for trigger in triggers]
    line = {"conditions": conditions, "start": span.start, "end": span.end, "reason": reason}
    folder = job.memory.store.folder / "alerts"
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    with (folder / "unchecked.jsonl").open("a") as file:
        file.write(f"{json.dumps(line)}\n")


def confirm(job: Job, trigger: Trigger, cue: Cue) -> float:
    """The model's probability that the condition holds at the cue's frame."""
    source, size = job.source, job.recipe.frame_size if trigger.rules.earlier else 512
    # Whole seconds, so that the next check resends the same pictures to the server's cache.
    earlier = [math.ceil(cue.time) - back for back in trigger.rules.earlier]
    try:
        frames = source.frames_at([*(second for second in earlier if second >= 0), cue.time], size)
    except FootageGone:
        frames = source.frames_at([cue.time], size)
    parts: list[Part] = []
    for frame in frames[:-1]:
        parts += ["Earlier frame:", frame.image]
    parts += ["Current frame:"] * bool(parts) + [frame.image for frame in frames[-1:]]
    name = "alert" if trigger.rules.earlier else "alert_brief"
    question = render(name, condition=trigger.target, written=cue.written, said=cue.said)
    return job.models.chat.odds([user(*parts, question)], ["Yes", "No"])[0]
