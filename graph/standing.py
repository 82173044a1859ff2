"""Standing conditions on a source, recorded or live."""

import logging
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import replace

from backglance.graph.footage import Footage
from backglance.video.live import LiveSource
from backglance.watch.alert_log import AlertLog
from backglance.watch.alerts import Alert, Unchecked, scan
from backglance.watch.job import Job, Stopped
from backglance.watch.trigger import CAPABLE, SMALL, Trigger
from backglance.watch.watcher import end_of

STRIDE = 30.0  # Seconds of a file that are glanced at before their alerts are looked for.

OnUnchecked = Callable[[Unchecked], None]


def alerts(
    footage: Footage,
    job: Job,
    conditions: Sequence[str],
    since: float | None,
    on_unchecked: OnUnchecked | None = None,
) -> Generator[Alert]:
    """Every occurrence, logged. A live source goes on with the occurrences it was left in."""
    source, log = footage.source, AlertLog(footage.folder)
    resuming = source.live and since is None
    triggers = [_trigger(footage, text, resuming and log.holds(text)) for text in conditions]
    since = _start(footage, since)
    known = {(alert.condition, alert.time) for alert in log.read() if alert.end >= since}

    def saving(horizons: Iterator[float]) -> Iterator[float]:
        for horizon in horizons:
            yield horizon
            if source.live:
                log.save(triggers)

    with closing(_horizons(footage, job, since)) as horizons:
        for alert in _fired(scan(job, triggers, since, saving(horizons)), log, on_unchecked):
            repeated = (alert.condition, alert.time) in known
            if not repeated:
                log.add(alert)
            if isinstance(source, LiveSource):
                log.save(triggers)
                source.keep(alert.start, alert.end)
            if not (repeated and source.live):
                yield alert


def wait_for(
    footage: Footage,
    job: Job,
    condition: str,
    since: float | None,
    on_unchecked: OnUnchecked | None = None,
) -> Alert | None:
    """The first moment at which the condition holds. It is not logged as an alert."""
    since = _start(footage, since)
    with closing(_horizons(footage, job, since)) as horizons:
        found = scan(job, [_trigger(footage, condition)], since, horizons)
        return next(_fired(found, AlertLog(footage.folder), on_unchecked), None)


def _fired(
    found: Iterable[Alert | Unchecked], log: AlertLog, on_unchecked: OnUnchecked | None
) -> Iterator[Alert]:
    """The alerts among them. What went unchecked is told, and kept on record."""
    for one in found:
        if isinstance(one, Alert):
            yield one
            continue
        logging.getLogger("backglance").warning(str(one))
        log.add(one)
        if on_unchecked:
            on_unchecked(one)


def _trigger(footage: Footage, condition: str, holding: bool = False) -> Trigger:
    return Trigger(condition, CAPABLE if footage.shelf.profile == "capable" else SMALL, holding)


def _start(footage: Footage, since: float | None) -> float:
    """By default, a file's beginning or a live source's present."""
    if since is None and isinstance(footage.source, LiveSource):
        footage.source.refresh()
        # Just after the newest picture, which may be days old.
        return footage.source.duration + 0.01 * bool(footage.source.parts)
    return since or 0.0


def _horizons(footage: Footage, job: Job, since: float) -> Generator[float]:
    if footage.source.live:
        yield from footage.follow(job, quick=True)
        return
    reached = since
    while not job.stop.is_set():
        last = reached + STRIDE >= min(job.until, job.source.duration)
        reached = job.until if last else reached + STRIDE
        try:
            footage.catch_up(replace(job, until=reached), quick=True)
        except Stopped:
            return
        yield min(reached, end_of(job))
        if last:
            return
