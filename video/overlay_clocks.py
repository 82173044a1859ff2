"""Burnt-in clocks and counters: small places near an edge that change every second and never move.

While one ticks, change inside it is not news. When it stops it counts again, so a counter's last
value is kept, and so is a small thing that fidgeted in one place and then left.
"""

from typing import NamedTuple

import cv2
import numpy as np

from backglance.video.difference import Mask, area

LEARNING = 10  # Seconds, in which a clock's last digit shows all its shapes.
_PATIENCE = 3  # Quiet seconds after which it has stopped.
_TALLEST, _WIDEST = 0.1, 0.25  # Shares of the picture.
_MARGIN = 0.2  # Clocks stand this near the top or the bottom. Elsewhere it is a thing that moves.
_BUSY = 0.05  # With this share of the picture changing, small places tell nothing.
_MINUTES = 4.0  # "MM:SS" is about this many times as wide as it is high.
_MOST = 8

Rect = tuple[int, int, int, int]  # Left, top, right and bottom, in pixels of a sketch.


class Overlay(NamedTuple):
    first: Rect  # Where it first changed. A mover soon leaves this behind.
    reach: Rect  # All that it changed while it was being learnt.
    ticks: int = 1
    quiet: int = 0


def tracked(clocks: list[Overlay], second: Mask | None) -> list[Overlay]:
    """The clocks after one more second, given what changed in it."""
    if area(second) > _BUSY:
        return clocks
    spots = [] if second is None else _small_spots(second)
    kept = []
    for clock in clocks:
        learnt = clock.ticks >= LEARNING
        own = [spot for spot in spots if _overlap(spot, clock.reach if learnt else clock.first)]
        spots = [spot for spot in spots if spot not in own]
        if own and learnt:
            kept.append(clock._replace(quiet=0))
        elif own:
            kept.append(Overlay(clock.first, _union([clock.reach, *own]), clock.ticks + 1))
        elif clock.quiet + 1 < (_PATIENCE if learnt else 2):
            kept.append(clock._replace(quiet=clock.quiet + 1))
    return [*kept, *(Overlay(spot, spot) for spot in spots)][:_MOST]


def without(clocks: list[Overlay], mask: Mask) -> Mask:
    """The mask less each clock, and less the slower digits to its left."""
    rest = mask.copy()
    for clock in clocks:
        left, top, right, bottom = clock.reach
        if clock.ticks >= LEARNING and bottom - top <= _TALLEST * mask.shape[0]:
            margin = max((bottom - top) // 4, 2)
            left = min(left - margin, right - round(_MINUTES * (bottom - top)))
            rest[max(top - margin, 0) : bottom + margin, max(left, 0) : right + margin] = False
    return rest


def _small_spots(mask: Mask) -> list[Rect]:
    joined = cv2.morphologyEx(mask.view(np.uint8), cv2.MORPH_CLOSE, np.ones((5, 5), np.uint8))
    height, width = mask.shape
    return [
        (x, y, x + wide, y + high)
        for x, y, wide, high, _ in cv2.connectedComponentsWithStats(joined)[2][1:].tolist()
        if high <= _TALLEST * height and wide <= _WIDEST * width
        if min(y + high, height - y) <= _MARGIN * height
    ]


def _overlap(a: Rect, b: Rect) -> bool:
    return a[0] <= b[2] and b[0] <= a[2] and a[1] <= b[3] and b[1] <= a[3]


def _union(rects: list[Rect]) -> Rect:
    lefts, tops, rights, bottoms = zip(*rects, strict=True)
    return min(lefts), min(tops), max(rights), max(bottoms)
