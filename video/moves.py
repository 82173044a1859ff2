"""Where footage goes when a folder's clock changes."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from typing import NamedTuple

from backglance.video.parts import SEAM, Part
from backglance.video.tiles import without_overlaps


class Move(NamedTuple):
    start: float  # Both on the old clock.
    end: float
    shift: float

    def place(self, time: float) -> float:
        """On the new clock, and within this footage."""
        return round(min(max(time, self.start), self.end - SEAM) + self.shift, 6)


def seen(part: Part) -> Hashable:
    return part.has_picture and part.id


def heard(part: Part) -> Hashable:
    return part.id, part.tracks > 1, part.sidecars


def unchanged(
    old: Sequence[Part], new: Sequence[Part], mark: Callable[[Part], Hashable]
) -> list[Move]:
    """The stretches that hold what they held, as far as `mark` tells files apart."""

    def contents(stretch: Part) -> tuple[Hashable, float]:
        files = [part for part in stretch.files if mark(part)] or stretch.files
        first = min(part.start for part in files)
        return frozenset((mark(p) or p.id, round(p.start - first, 2)) for p in files), first

    places = defaultdict(list)
    for stretch in without_overlaps(new):
        held, first = contents(stretch)
        places[held].append((stretch, first))
    moves = []
    for stretch in without_overlaps(old):
        held, first = contents(stretch)
        for now, begins in places.get(held, ()):
            shift = round(begins - first, 6)
            start, end = max(stretch.start, now.start - shift), min(stretch.end, now.end - shift)
            moves += [Move(start, end, shift)] * (end > start + SEAM)
    return _joined(moves)


def moved(old: Sequence[Part], new: Sequence[Part], every_camera: bool = False) -> list[Move]:
    """Where each moment's first file has gone, whatever runs beside it now.

    With `every_camera`, only the moments whose pictures are all among `new`.
    """
    starts = {part.id: part.start for part in new}
    leads = (
        (stretch, stretch.files[0])
        for stretch in without_overlaps(old)
        if not every_camera or all(p.id in starts for p in stretch.files if p.has_picture)
    )
    return _joined(
        [Move(s.start, s.end, round(starts[p.id] - p.start, 6)) for s, p in leads if p.id in starts]
    )


def new_time(moves: Sequence[Move], time: float) -> float:
    nearest = min(moves, key=lambda move: (max(move.start - time, time - move.end, 0), -move.start))
    return round(min(max(time, nearest.start), nearest.end) + nearest.shift, 6)


def carried(
    spans: Sequence[tuple[float, float]], moves: Sequence[Move]
) -> list[tuple[float, float]]:
    """What is left of these spans on the new clock, in order."""
    shared = (Move(max(a, m.start), min(b, m.end), m.shift) for a, b in spans for m in moves)
    left = [Move(m.start + m.shift, m.end + m.shift, 0) for m in shared if m.start < m.end]
    return [(round(move.start, 6), round(move.end, 6)) for move in _joined(sorted(left))]


def _joined(moves: list[Move]) -> list[Move]:
    joined: list[Move] = []
    for move in moves:
        last = joined[-1] if joined else None
        if last and max(abs(last.end - move.start), abs(last.shift - move.shift)) < SEAM:
            joined[-1] = last._replace(end=move.end)
        else:
            joined.append(move)
    return joined
