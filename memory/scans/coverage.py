"""What a claim about a whole range has yet to look at."""

from collections.abc import Sequence

import numpy as np

from backglance.memory.records import Span
from backglance.memory.view import Table

SLIVER = 0.5  # Seconds. Ranges are named roughly, so less than this at an edge is not in one.


def unexamined(table: Table, span: Span, examined: Sequence[Span]) -> list[Span]:
    """The stretches whose records nothing `examined` touches. A still picture is one record."""
    places = table.within(span)
    starts = np.maximum(table.start[places], span.start)
    ends = np.maximum(np.minimum(table.end[places], span.end), starts + 1e-3)
    missed = np.ones(len(places), bool)
    for look in examined:
        missed &= (look.start >= ends) | (look.end < starts)
    if len(places) and not missed.all():
        missed[[0, -1]] &= (ends - starts)[[0, -1]] >= SLIVER
    edges = np.flatnonzero(np.diff(missed, prepend=False, append=False)).reshape(-1, 2)
    return [Span(float(starts[first]), float(ends[after - 1])) for first, after in edges]


def shows_record(frames: Table, time: float) -> bool:
    """Whether the picture at a time is the one on record. A brief event is over at once."""
    standing = frames.records(frames.within(Span(time, time)))
    return not any(one.data["brief"] and time - one.start > 0.05 for one in standing)
