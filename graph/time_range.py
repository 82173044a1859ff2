"""The one resolver: from a range as a question names it to seconds on the source's clock."""

import math
from typing import NamedTuple

from backglance.graph.state import Request
from backglance.memory.records import Span
from backglance.prompts.questions import TimeRange
from backglance.video.source import Part, Source

UNRECORDED = Span(-1.0, -1.0)  # Before every source's start, and so never watched.
AROUND = 2.0  # Seconds either side of a moment that is named.
SLACK = 5.0  # A live source's newest seconds are always still to be written.


class Resolved(NamedTuple):
    span: Span
    whole: bool = (
        True  # Whether all of that time, as far as it has passed, was recorded and may be seen.
    )


def resolve(named: TimeRange, source: Source, request: Request) -> Resolved:
    start, end = named.edges()
    dates = recorded_dates(source)
    if named.unit == "seconds_ago":
        # A camera's timeline shortens long outages, so its present counts back by the wall clock.
        now = request.now if dates and request.live else request.at
        start, end = (None if edge is None else now - edge for edge in (start, end))
        dates = dates if request.live else None
    elif named.unit == "percent":
        length = request.at - request.since
        start, end = (None if e is None else request.since + e / 100 * length for e in (start, end))
    if named.unit == "date" and dates is None:
        return Resolved(Span(request.since, request.at), whole=False)
    if named.unit in ("date", "seconds_ago") and dates:
        latest = request.now if source.live else dates.end
        span, whole = _on_timeline(
            source, _closed(start, end, Span(dates.start, latest)), request.now
        )
    else:
        span, whole = _closed(start, end, Span(request.since, request.at)), True
    hidden_later = min(span.end, source.duration) - request.at
    hidden_earlier = request.since - max(span.start, 0.0)
    # A range that ends before the video began stays there, and so was not watched.
    return Resolved(
        Span(round(min(max(span.start, 0.0), span.end), 3), round(span.end, 3)),
        whole and max(hidden_later, hidden_earlier) < SLACK,
    )


def recorded_dates(source: Source) -> Span | None:
    """The POSIX times of the source's first and last dated footage."""
    dated = [
        (p.recorded, p.duration) for p in source.parts if p.recorded is not None and p.duration
    ]
    return Span(min(start for start, _ in dated), max(map(sum, dated))) if dated else None


def recorded_stretches(source: Source, posix: Span) -> list[list[float]]:
    """The edges, on the source's clock, of what was recorded in a range: a list for each stretch.

    There are several where footage of other times lies between, as in a folder filled out of order.
    """

    def edges(part: Part) -> list[float]:
        began = part.recorded or 0.0
        if not posix.start - part.duration < began < posix.end:
            return []
        offsets = max(posix.start - began, 0.0), min(posix.end - began, part.duration)
        return [part.start + offset for offset in offsets]

    dated = (part for part in source.parts if part.duration and part.recorded is not None)
    stretches: list[list[float]] = []
    parted = True
    for part in dated:
        found, last = edges(part), stretches[-1] if stretches else [-math.inf]
        if not found:  # Another camera's file parts nothing while one in the range runs.
            parted = parted or part.start >= last[-1]
        elif found[0] <= last[-1]:
            last[-2:], parted = [min(found[0], last[-2]), max(found[1], last[-1])], False
        elif parted:
            stretches.append(found)
            parted = False
        else:
            last += found
    return stretches


def _closed(start: float | None, end: float | None, whole: Span) -> Span:
    if start is None:
        return whole if end is None else Span(min(whole.start, end), end)
    if end is None:
        return Span(start, max(whole.end, start))
    return Span(start - AROUND, end + AROUND) if start == end else Span(*sorted([start, end]))


def _on_timeline(source: Source, posix: Span, now: float) -> Resolved:
    edges = max(recorded_stretches(source, posix), key=_length, default=[])
    span = Span(round(min(edges), 3), round(max(edges), 3)) if edges else UNRECORDED
    return Resolved(span, min(posix.end, now) - posix.start - _length(edges) < SLACK)


def _length(edges: list[float]) -> float:
    return sum(edges[1::2]) - sum(edges[::2])
