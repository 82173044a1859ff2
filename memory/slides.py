"""Slides and shots, worked out from what a view holds and never stored.

A slide lasts while its text grows or scrolls, and ends when its title or its points go.
"""

import re
from difflib import SequenceMatcher
from itertools import pairwise

from pydantic import BaseModel

from backglance.memory.records import Record, Span
from backglance.memory.view import View

SHORTEST = 1.5  # Seconds. Less is a dissolve, or a slide that was skipped.
MISREAD = 20  # No two readings of a line are quite alike: one letter in so many may differ.
CODE = re.compile(r"[=(){}\[\];_]")


class Point(BaseModel):
    time: float  # When it first appeared.
    text: str


class Slide(BaseModel):
    start: float
    end: float
    picture: float  # The time at which it stands fully built.
    title: str
    points: list[Point]
    text: str  # All that is on it, pane by pane.
    again: list[Span] = []  # Later showings.

    @property
    def showings(self) -> list[Span]:
        return [Span(self.start, self.end), *self.again]


def shots(view: View) -> list[Span]:
    """From each cut to the next."""
    cuts = [frame.start for frame in view["frames"] if frame.data.get("cut")]
    return [Span(*pair) for pair in pairwise([*cuts, view.at]) if pair[0] < pair[1]]


def slides(view: View) -> list[Slide]:
    """Each once, in the order of its first showing."""
    kept: list[Slide] = []
    for slide in (_slide(run) for run in _runs(view) if run[-1].end - run[0].start >= SHORTEST):
        earlier = next((one for one in kept if _is_return(one, slide)), None)
        if earlier is None:
            kept.append(slide)
            continue
        earlier.again.append(Span(slide.start, slide.end))
        if new := [point for point in slide.points if not _holds(earlier.text, point.text)]:
            earlier.points += new
            earlier.picture, earlier.text = slide.picture, slide.text
    return kept


def _runs(view: View) -> list[list[Record]]:
    runs: list[list[Record]] = []
    for record in view["screen_text"]:
        # Older stores do not say what is a page.
        if record.data.get("page", len(record.text.split()) >= 12):
            if runs and runs[-1][-1].end == record.start and _goes_on(runs[-1][-1], record):
                runs[-1].append(record)
            else:
                runs.append([record])
    return runs


def _goes_on(before: Record, now: Record) -> bool:
    points = _points(before)
    lost = sum(not _holds(now.text, point) for point in points)
    stays = _holds(now.text, _title(before)) and 2 * lost < max(len(points), 1)
    return stays or bool(now.data.get("scrolled"))


def _is_return(earlier: Slide, slide: Slide) -> bool:
    return _holds(slide.title, earlier.title) and any(
        all(_holds(other.text, line) for line in [one.title, *(p.text for p in one.points)])
        for one, other in ((earlier, slide), (slide, earlier))
    )


def _slide(run: list[Record]) -> Slide:
    # Of the readings with most rows, the one that stood longest is neither fading nor covered.
    full = max(run, key=lambda one: (len(_points(one)), one.end - one.start))
    rows, text = _points(full), full.text
    if any(one.data.get("scrolled") for one in run[1:]):
        rows = []
        for record in run:
            rows += [row for row in _points(record) if not _holds("\n".join(rows), row)]
        full, text = run[0], "\n".join([_title(run[0]), *rows])
    points: list[Point] = []
    for row in rows:
        if points and _wraps(points[-1].text, row):
            points[-1].text += f" {row}"
        else:
            time = next(one.start for one in run if _holds(one.text, row))
            points.append(Point(time=time, text=row))
    return Slide(
        start=run[0].start,
        end=run[-1].end,
        picture=min((full.start + full.end) / 2, full.start + 2),
        title=_title(full),
        points=points,
        text=text,
    )


def _title(record: Record) -> str:
    return str(record.data.get("title", record.text.partition("\n")[0]))


def _points(record: Record) -> list[str]:
    rows: list[str] = record.data.get("points", record.text.splitlines()[1:])
    return [row.lstrip("•·■▪ ") for row in rows]


def _wraps(row: str, following: str) -> bool:
    unfinished = len(row.split()) > 3 and row[-1] not in ".?!:"
    return unfinished and following[:1].islower() and not CODE.search(row + following)


def _holds(text: str, line: str) -> bool:
    """Whether a line is in a text, give or take a misread letter but not another number."""
    prose = not CODE.search(line)  # In code, one letter makes another line.
    line, *rows = (re.sub(r"\W", "", one).casefold() for one in [line, *text.splitlines()])
    return line in "".join(rows) or (prose and any(_is_misread(line, row) for row in rows))


def _is_misread(line: str, row: str) -> bool:
    spare = 1 + len(line) // MISREAD if len(line) > 4 else 0
    if abs(len(line) - len(row)) > spare or re.findall(r"\d+", row) != re.findall(r"\d+", line):
        return False
    shared = sum(block.size for block in SequenceMatcher(None, line, row).get_matching_blocks())
    return shared + spare >= max(len(line), len(row))
