"""Standing conditions on a source, recorded or live."""

import logging
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import ExitStack, closing, suppress
from dataclasses import replace

from filelock import Timeout

from backglance.errors import StoreError
from backglance.memory.store import Outdated
from backglance.memory.zones import load_zones
from backglance.video.live.sources import LiveSource
from backglance.video.moves import carried, seen, unchanged
from backglance.video.parts import SEAM
from backglance.video.source import Part
from backglance.video.tiles import without_overlaps
from backglance.watch.alerts.log import AlertLog, Bookmark
from backglance.watch.alerts.scan import Alert, Unchecked, scan
from backglance.watch.alerts.trigger import CAPABLE, SMALL, Trigger
from backglance.watch.following import is_being_written
from backglance.watch.run import Stopped, WatchRun
from backglance.watch.source import WatchedSource
from backglance.watch.watcher import end_of

RULES = {"capable": CAPABLE, "small": SMALL}
STRIDE = 30.0  # Seconds of a file that are glanced at before their alerts are looked for.
AGAIN = 2.0  # Seconds within which an alert is the same, in footage that a camera has joined.

OnFired = Callable[[Alert], None]
OnUnchecked = Callable[[Unchecked], None]


def alerts(
    watched: WatchedSource,
    run: WatchRun,
    conditions: Sequence[str],
    since: float | None,
    on_fired: OnFired,
    on_unchecked: OnUnchecked | None = None,
    bookmark: Bookmark | None = None,
) -> Generator[Alert]:
    """Every occurrence, logged. A live source goes on with the occurrences it was left in,
    and from its `bookmark`, which is kept up."""
    source, log = watched.source, AlertLog(watched.folder)
    resuming = source.live and since is None
    triggers = [_trigger(watched, text, resuming and log.holds(text)) for text in conditions]
    going_on = bookmark is not None and bookmark.through is not None
    set_at = bookmark.conditions if bookmark else {}
    if bookmark:
        since = min(set_at.values()) if bookmark.through is None else bookmark.through
    since = _start(watched, since)
    known = {(alert.condition, alert.time) for alert in log.read() if alert.end >= since}

    def save() -> None:
        if source.live:
            log.save(triggers)

    def saving(horizons: Iterator[float]) -> Iterator[float]:
        for horizon in horizons:
            yield horizon
            save()
            if run.config.tracks and source.has_picture:  # They trail the glance.
                horizon = min(horizon, run.memory.mark("tracks").through)
            if bookmark and horizon > (bookmark.through or since):
                bookmark.through = horizon
                log.set_bookmark(bookmark)

    with closing(_horizons(watched, run, since)) as horizons:
        found = scan(run, triggers, since, saving(horizons), going_on)
        for alert in _fired(found, log, on_unchecked):
            if alert.end < set_at.get(alert.condition, 0.0):
                continue
            repeated = (alert.condition, alert.time) in known
            if isinstance(source, LiveSource):
                source.keep(alert.start, alert.end)
            if not (repeated and source.live):
                yield from _given(alert, log, not repeated, bool(bookmark), on_fired, save)


def folder_alerts(
    looks: Iterable[tuple[WatchedSource, WatchRun]],
    conditions: Sequence[str],
    since: float,
    on_fired: OnFired,
    on_unchecked: OnUnchecked | None = None,
    bookmark: Bookmark | None = None,
) -> Generator[Alert]:
    """The same for a folder that is followed: at each look, all that is new, wherever it lies."""
    checked, parts = [(0.0, since)], list[Part]()
    standing: list[Trigger] = []
    told: set[str] = set()

    def unreadable(broken: Iterable[Part]) -> Iterator[Unchecked]:
        for part in (part for part in broken if part.problem and part.problem not in told):
            told.add(part.problem)
            where = {"start": part.start, "end": part.start}
            yield Unchecked(conditions=list(conditions), reason=part.problem, **where)

    try:
        for watched, run in looks:
            source, log, going_on = watched.source, AlertLog(watched.folder), bool(parts)
            checked = carried(checked, unchanged(parts, source.parts, seen)) if parts else checked
            if bookmark and bookmark.files and not parts:
                checked, going_on = list(_checked(source.parts, bookmark.files)), True
            parts, reach = source.parts, min(run.until, source.duration)
            standing = standing or [
                _trigger(watched, text, going_on and log.holds(text)) for text in conditions
            ]
            # A recorder's file may not open until it is finished, and is checked then.
            watched.memory.unreadable = []
            at_rest = (part for part in parts if part.problem and not is_being_written(part))
            yield from _fired(unreadable(at_rest), log, on_unchecked)
            with suppress(Outdated):  # Another process took in a late file. So will the next look.
                for start, end in _holes(checked, reach):
                    fresh = (_trigger(watched, text) for text in conditions)
                    triggers = standing if end == reach else list(fresh)
                    step = run if end == reach else replace(run, until=end)
                    horizons = _horizons(watched, step, start)
                    found = scan(run, triggers, start, horizons, going_on and end == reach)
                    for alert, is_new in _with_news(_fired(found, log, on_unchecked), log, start):
                        if is_new or not (going_on or bookmark):
                            yield from _given(alert, log, is_new, bool(bookmark), on_fired)
                checked = [(0.0, reach := max([reach, *(end for _, end in checked)]))]
                if bookmark and not run.stop.is_set():
                    bookmark.files = {p.id: min(reach - p.start, p.duration) for p in parts}
                    log.set_bookmark(bookmark)
                    log.save(standing)
    finally:
        if parts:
            deque(_fired(unreadable(parts), log, on_unchecked), maxlen=0)


def standing_alerts(
    watched: WatchedSource,
    looks: Iterable[tuple[WatchedSource, WatchRun]],
    conditions: Sequence[str],
    on_fired: OnFired,
    on_unchecked: OnUnchecked | None = None,
) -> Generator[Alert]:
    """Only new alerts, from where the last standing run ended, in whichever process."""
    log, live = AlertLog(watched.folder), watched.source.live
    with ExitStack() as stack:
        try:
            stack.enter_context(log.lock())
        except Timeout:
            raise StoreError("Another Backglance is checking this source's alerts.") from None
        old, now = log.bookmark(), _start(watched, None)
        bookmark = Bookmark(conditions={text: old.conditions.get(text, now) for text in conditions})
        bookmark.through = old.through if old.conditions.keys() & set(conditions) else None
        bookmark.files = old.files if old.conditions.keys() >= set(conditions) else {}
        log.set_bookmark(bookmark)
        if live:
            yield from alerts(
                *next(iter(looks)), conditions, None, on_fired, on_unchecked, bookmark
            )
        else:
            yield from folder_alerts(looks, conditions, 0.0, on_fired, on_unchecked, bookmark)


def _checked(parts: Sequence[Part], files: dict[str, float]) -> Iterator[tuple[float, float]]:
    for stretch in without_overlaps(parts):
        end = min(stretch.end, *(part.start + files.get(part.id, 0.0) for part in stretch.files))
        if end > stretch.start:
            yield stretch.start, end


def _holes(checked: Sequence[tuple[float, float]], reach: float) -> list[tuple[float, float]]:
    edges = [0.0, *(min(edge, reach) for span in checked for edge in span), reach]
    return [(a, b) for a, b in zip(edges[::2], edges[1::2], strict=True) if b - a > SEAM]


def _with_news(found: Iterable[Alert], log: AlertLog, since: float) -> Iterator[tuple[Alert, bool]]:
    """Each alert, and whether it is new."""
    earlier = [alert for alert in log.read() if alert.time >= since]
    for alert in found:
        same = (old for old in earlier if old.condition == alert.condition)
        yield alert, all(abs(old.time - alert.time) >= AGAIN for old in same)


def _given(
    alert: Alert,
    log: AlertLog,
    is_new: bool,
    standing: bool,
    on_fired: OnFired,
    on_logged: Callable[[], None] = lambda: None,
) -> Iterator[Alert]:
    """A standing alert is logged once it is taken, so that it is given again after a crash."""
    on_fired(alert)
    if standing:
        yield alert
    if is_new:
        log.add(alert)
    on_logged()
    if not standing:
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
