"""Standing conditions on a source, recorded or live."""

import logging
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import replace

from backglance.memory.zones import load_zones
from backglance.video.live.sources import LiveSource
from backglance.watch.alerts.log import AlertLog
from backglance.watch.alerts.scan import Alert, Unchecked, scan
from backglance.watch.alerts.trigger import CAPABLE, SMALL, Trigger
from backglance.watch.run import Stopped, WatchRun
from backglance.watch.source import WatchedSource
from backglance.watch.watcher import end_of

RULES = {"capable": CAPABLE, "small": SMALL}
STRIDE = 30.0  # Seconds of a file that are glanced at before their alerts are looked for.

OnUnchecked = Callable[[Unchecked], None]


def alerts(
    watched: WatchedSource,
    run: WatchRun,
    conditions: Sequence[str],
    since: float | None,
    on_unchecked: OnUnchecked | None = None,
) -> Generator[Alert]:
    """Every occurrence, logged. A live source goes on with the occurrences it was left in."""
    source, log = watched.source, AlertLog(watched.folder)
    resuming = source.live and since is None
    triggers = [_trigger(watched, text, resuming and log.holds(text)) for text in conditions]
    since = _start(watched, since)
    known = {(alert.condition, alert.time) for alert in log.read() if alert.end >= since}

    def saving(horizons: Iterator[float]) -> Iterator[float]:
        for horizon in horizons:
            yield horizon
            if source.live:
                log.save(triggers)

    with closing(_horizons(watched, run, since)) as horizons:
        for alert in _fired(scan(run, triggers, since, saving(horizons)), log, on_unchecked):
            repeated = (alert.condition, alert.time) in known
            if not repeated:
                log.add(alert)
            if isinstance(source, LiveSource):
                log.save(triggers)
                source.keep(alert.start, alert.end)
            if not (repeated and source.live):
                yield alert


def wait_for(
    watched: WatchedSource,
    run: WatchRun,
    condition: str,
    since: float | None,
    on_unchecked: OnUnchecked | None = None,
) -> Alert | None:
    """The first moment at which the condition holds. It is not logged as an alert."""
    since = _start(watched, since)
    with closing(_horizons(watched, run, since)) as horizons:
        found = scan(run, [_trigger(watched, condition)], since, horizons)
        return next(_fired(found, AlertLog(watched.folder), on_unchecked), None)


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


def _trigger(watched: WatchedSource, condition: str, holding: bool = False) -> Trigger:
    trigger = Trigger(condition, RULES[watched.setup.profile], holding, load_zones(watched.folder))
    trigger.tracked &= watched.setup.config.tracks
    if trigger.note:
        logging.getLogger("backglance").warning(f"{trigger.note} See `backglance zone --help`.")
    return trigger


def _start(watched: WatchedSource, since: float | None) -> float:
    """By default, a file's beginning or a live source's present."""
    if since is None and isinstance(watched.source, LiveSource):
        watched.source.refresh()
        # Just after the newest picture, which may be days old.
        return watched.source.duration + 0.01 * bool(watched.source.parts)
    return since or 0.0


def _horizons(watched: WatchedSource, run: WatchRun, since: float) -> Generator[float]:
    if watched.source.live:
        yield from watched.follow(run, quick=True)
        return
    reached = since
    while not run.stop.is_set():
        last = reached + STRIDE >= min(run.until, run.source.duration)
        reached = run.until if last else reached + STRIDE
        try:
            watched.catch_up(replace(run, until=reached), quick=True)
        except Stopped:
            return
        yield min(reached, end_of(run))
        if last:
            return
