"""Second by second, the frames that show something new."""

import math
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import count
from typing import Any

from backglance.video.difference import Mask, area, bounds, changed, is_cut
from backglance.video.images import WHOLE, Box, Image
from backglance.video.overlay_clocks import Overlay, tracked, without
from backglance.video.source import Gap, Picture, Source

LOOKS_PER_SECOND = 5
KEPT_SIDE = 1920
_SKETCH_SIDE = 720
# Motion changes the frames on both sides about as much as the one between. An event is brief
# only when they differ from each other by less than this share of what it alone shows.
_CALM = 0.5
_LONGEST_REST = 600.0  # Seconds after which a frame is kept even if only a clock has changed.


@dataclass(frozen=True)
class Kept:
    time: float
    image: Image
    change: float  # The share of the picture that changed.
    box: Box
    cut: bool
    brief: bool  # Seen between two ticks and at neither.


@dataclass(frozen=True)
class Sample:
    tick: float
    last: bool
    kept: list[Kept]
    state: dict[str, Any]


def samples(
    source: Source, after: int = -1, until: float | None = None, state: dict[str, Any] | None = None
) -> Iterator[Sample | Gap]:
    """A sample for each whole second in (`after`, `until`], from frames at or before it.

    If the footage ends by `until`, a closing sample has the end for its tick. A gap comes just
    before the first sample that is later than its start. A sample's `state`, with its tick as
    `after`, continues the run exactly.
    """
    limit = math.inf if until is None else until
    screen = _Screen(source, max(after, 0))
    previous = screen.at(after) if after >= 0 else None
    reference = _recall(source, (state or {}).get("reference"))
    clocks = [
        Overlay(tuple(a), tuple(b), *counts) for a, b, *counts in (state or {}).get("tickers", [])
    ]
    for tick in count(after + 1):
        if tick - 1 > limit:
            return
        steps = range(1 - LOOKS_PER_SECOND, 1) if tick else [0]
        looks = [screen.at(tick + step / LOOKS_PER_SECOND) for step in steps]
        last = screen.end is not None and screen.end <= tick
        time = screen.end if last and screen.end is not None else float(tick)
        if not after <= time <= limit:
            return
        yield from (
            gap for gap in screen.take_gaps(math.inf if last else tick) if gap.start >= after
        )

        seen = [look for look in dict.fromkeys([*looks, screen.newest if last else None]) if look]
        if reference:
            seen = [look for look in seen if look.time > reference.time]
        second = changed(previous.sketch, seen[-1].sketch) if previous and seen else None
        clocks = clocks if last else tracked(clocks, second)
        kept = []
        for look, brief in _candidates(previous, seen, second):
            if frame := _keep(reference, look, brief, clocks):
                kept.append(frame)
                reference = look
        previous = looks[-1]
        if previous is None and not last:
            reference = None  # Whatever follows a gap is new.
        state = {"reference": reference.time if reference else None, "tickers": clocks}
        yield Sample(time, last, kept, state)
        if last:
            return


class _Look:
    def __init__(self, picture: Picture) -> None:
        self.picture = picture
        self.time = picture.time

    @cached_property
    def sketch(self) -> Image:
        return self.picture.sketch(_SKETCH_SIDE)


class _Screen:
    """What a player would show at rising times."""

    def __init__(self, source: Source, start: float) -> None:
        self.newest: _Look | None = None
        self.end: float | None = None  # Known once the last picture has been reached.
        self._duration = source.duration
        self._items = source.pictures(start)
        self._gaps: deque[Gap] = deque()
        self._ahead = self._next_picture()

    def at(self, time: float) -> _Look | None:
        time = round(time, 6)
        while self._ahead and self._ahead.time <= time:
            self.newest = _Look(self._ahead)
            self._ahead = self._next_picture()
        return self.newest if self.newest and time < self.newest.picture.end else None

    def take_gaps(self, before: float) -> Iterator[Gap]:
        while self._gaps and self._gaps[0].start < before:
            yield self._gaps.popleft()

    def _next_picture(self) -> Picture | None:
        end = self._duration
        for item in self._items:
            if isinstance(item, Picture):
                return item
            self._gaps.append(item)
            if item.end > item.start:
                end = min(end, item.start)
        self.end = max(end, self.newest.picture.end if self.newest else 0.0)
        return None


def _recall(source: Source, time: float | None) -> _Look | None:
    """The picture kept at `time`, unless its footage has gone since."""
    if time is not None:
        for item in source.pictures(time):
            if item.end > time:
                return _Look(item) if isinstance(item, Picture) else None
    return None


def _candidates(
    previous: _Look | None, seen: list[_Look], second: Mask | None
) -> Iterator[tuple[_Look, bool]]:
    """The frames of one second that may be kept, each with whether it is brief."""
    if not seen:
        return
    *between, current = seen
    if previous is None and between:
        yield between[0], False
    elif previous and (flash := _flash(previous, between, current, second)):
        yield flash, True
    yield current, False


def _flash(
    previous: _Look, between: list[_Look], current: _Look, second: Mask | None
) -> _Look | None:
    """The look that shows most of what neither end of a calm second shows."""
    if not between:
        return None
    best, most = None, area(second) / _CALM
    if most >= 1:
        return None
    for look in between:
        came = changed(previous.sketch, look.sketch)
        if (
            area(came) > most
            and (own := area(_both(came, changed(look.sketch, current.sketch)))) > most
        ):
            best, most = look, own
    return best


def _both(one: Mask | None, other: Mask | None) -> Mask | None:
    return None if one is None or other is None or one.shape != other.shape else one & other


def _keep(reference: _Look | None, look: _Look, brief: bool, clocks: list[Overlay]) -> Kept | None:
    if reference is None:
        return Kept(look.time, look.picture.image(KEPT_SIDE), 1.0, WHOLE, cut=True, brief=brief)
    mask = changed(reference.sketch, look.sketch)
    if mask is not None and look.time - reference.time < _LONGEST_REST:
        mask = mask if without(clocks, mask).any() else None
    if mask is None:
        return None
    share = area(mask)
    cut = is_cut(reference.sketch, look.sketch, share)
    return Kept(look.time, look.picture.image(KEPT_SIDE), share, bounds(mask), cut, brief)
