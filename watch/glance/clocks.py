"""Dating a file by the clock that is burnt into its picture, as the glance has read it."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from statistics import median

from backglance.memory.records import Record, Span
from backglance.memory.view import View
from backglance.video.names import AGREEING, Date
from backglance.video.overlay_clocks import LEARNING
from backglance.video.source import Part

LEAST_READINGS = 3
WOBBLE = 1.5  # Seconds. A clock shows whole ones, and a frame is kept up to one late.

# Text recognition drops spaces, and some cameras put the weekday in between.
_CLOCK = re.compile(
    r"(?:(?P<year>20\d\d)[-/.年](\d\d)[-/.月](\d\d)|(\d\d)[-/.](\d\d)[-/.](?P<last>20\d\d))\D{0,12}?"
    r"(?P<hour>\d?\d)[:：](?P<minute>\d\d)[:：](?P<second>\d\d)\s?(?P<half>[AP]M)?"
)


def with_clocks_read(parts: Sequence[Part], view: View, whole: bool) -> list[Part]:
    """Those of the parts whose beginning the view holds. `whole` if it holds all there is."""
    screen, read = view["screen_text"], []
    for part in parts:
        span = Span(part.start, min(part.start + LEARNING, part.end))
        if part.clock_read or not part.duration or (view.at < span.end and not whole):
            continue
        first, last = screen.start.searchsorted([span.start, span.end])
        date = _date(screen.records(range(first, last)), part) if last > first else None
        if date and (known := part.recorded):
            said = f"{datetime.fromtimestamp(known):%Y-%m-%d %H:%M:%S}"
            doubt = f"it is dated by the clock in its picture, but its name or tag says {said}"
            agrees = abs(known - (date.time or 0)) < AGREEING
            date = None if agrees else date._replace(doubt=doubt)
        dated = replace(part, date=date, recorded=date.time) if date else part
        read.append(replace(dated, clock_read=True))
    return read


def _date(records: Sequence[Record], part: Part) -> Date | None:
    """A clock is a date and a time that keep pace with the video."""
    readings = [[t - r.start + part.start for t in _readings(r.text)] for r in records]
    starts = [times for times in readings if times]
    middle = median(times[0] for times in starts) if starts else 0.0
    steady = [times for times in starts if abs(times[0] - middle) <= WOBBLE]
    shown = {next(_readings(record.text), None) for record in records} - {None}
    if min(len(steady), len(shown)) < LEAST_READINGS or len(steady) <= len(starts) / 2:
        return None
    meant = sorted({max(one) for one in zip(*steady, strict=False)})
    if part.recorded:
        return Date(min(meant, key=lambda time: abs(time - (part.recorded or 0))))
    other = f"its clock may also mean {datetime.fromtimestamp(meant[-1]):%Y-%m-%d}"
    return Date(meant[0], doubt=other * (len(meant) > 1))


def _readings(text: str) -> Iterator[float]:
    """The POSIX times that the first clock in a text can mean: 03/04 is two days."""
    if found := _CLOCK.search(text):
        hour, minute, second = map(int, found.group("hour", "minute", "second"))
        hour = hour % 12 + 12 * (found["half"] == "PM") if found["half"] else hour
        days = [found.group(2, 3)] if found["year"] else [found.group(4, 5), found.group(5, 4)]
        for month, day in days:
            with suppress(ValueError):
                date = int(found["year"] or found["last"]), int(month), int(day)
                yield datetime(*date, hour, minute, second).timestamp()
