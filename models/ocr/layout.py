"""Lines of text as a person reads them: pane by pane, a table row by row, a title first."""

import unicodedata
from dataclasses import dataclass
from itertools import chain

from backglance.video.images import Box

# All in line heights.
WORD_GAP, LINE_GAP, INDENT = 1.5, 2.5, 4.0
# Shares of the picture's height: menus and logos end above the first, titles lie above the
# second, and captions and footers begin below the third.
BANNER, HEAD, FOOT = 0.15, 0.4, 0.78
CELL = 12  # Characters. A table has a column of entries this short; two columns of prose do not.


@dataclass(frozen=True)
class Line:
    text: str
    box: Box
    score: float

    @property
    def height(self) -> float:
        return self.box[3] - self.box[1]

    @property
    def middle(self) -> float:
        return (self.box[1] + self.box[3]) / 2


Pane = list[Line]


def panes(lines: list[Line], aspect: float) -> list[Pane]:
    """Columns, menus and captions, each whole. `aspect` is the picture's width over its height."""
    found: list[Pane] = []
    for line in (line for row in _rows(lines) for line in row):
        near = [(gap, pane) for pane in found if (gap := _distance(pane, line, aspect)) < 1]
        if near:
            min(near, key=lambda pair: pair[0])[1].append(line)
        else:
            found.append([line])
    bands: list[list[Pane]] = []
    for pane in found:
        if bands and pane[0].middle < max(other[-1].box[3] for other in bands[-1]):
            bands[-1].append(pane)
        else:
            bands.append([pane])
    ordered: list[Pane] = []
    for band in bands:
        band.sort(key=lambda pane: pane[0].box, reverse=_runs_leftwards([*chain(*band)]))
        for pane in band:
            joins = ordered and (_tally(ordered[-1], pane) or _encloses(ordered[-1], pane))
            ordered.append(ordered.pop() + pane if joins else pane)
    return [[line for row in _rows(pane) for line in row] for pane in ordered]


def text_of(pane: Pane) -> list[str]:
    return [" ".join(line.text for line in row) for row in _rows(pane)]


def title_and_points(found: list[Pane]) -> tuple[str, list[str]]:
    """The heading, and the rows of the main panes: no logo, footer or lettering in a figure."""
    lines = [line for pane in found for line in pane]
    top = min(line.middle for line in lines)
    high = [line for row in _rows(lines) for line in row if line.middle <= max(HEAD, top)]
    # A logo is large but short. Outlines are rough, so of lines much alike the first wins.
    weights = [line.height * min(len(line.text), 16) ** 0.5 for line in high]
    title = next(one for one, w in zip(high, weights, strict=True) if w >= 0.75 * max(weights))
    rest = [[line for line in pane if line is not title] for pane in found]
    body = [text_of(p) for p in rest if p and p[-1].middle > BANNER and p[0].middle < FOOT]
    sizes = [sum(map(str.isalpha, "".join(rows))) for rows in body]
    main = [rows for rows, size in zip(body, sizes, strict=True) if size >= max(sizes) / 3]
    return title.text, [row for rows in main for row in rows]


def _distance(pane: Pane, line: Line, aspect: float) -> float:
    """Under 1 if the line goes on from the pane's last one, beside it or below it."""
    last = pane[-1]
    height = min(last.height, line.height) or 1.0
    (left, _, right, bottom), (start, top, end, _) = last.box, line.box
    if line.middle < bottom:
        return max(start - right, left - end, 0) * aspect / height / WORD_GAP
    margin = min(one.box[0] for one in pane)
    edge = end - right if _runs_leftwards([line]) else min(start - left, start - margin, key=abs)
    aside = min(abs(edge), 2 * abs(start + end - left - right)) * aspect / height
    return max((top - bottom) / height / LINE_GAP, aside / INDENT)


def _tally(one: Pane, other: Pane) -> bool:
    """Whether two panes are columns of one table: their rows are level with each other."""
    level = sum(any(abs(a.middle - b.middle) < a.height / 4 for a in one) for b in other)
    short = any(sum(len(line.text) for line in pane) <= CELL * len(pane) for pane in (one, other))
    return short and level > 1 and level >= 0.75 * max(len(_rows(one)), len(other))


def _encloses(pane: Pane, other: Pane) -> bool:
    """Whether the other only goes on with the pane's rows, after a gap."""
    right = max(line.box[2] for line in pane)
    return all(
        abs(a.middle - b.middle) < a.height / 4
        and (b.box[0] < right or (len(other) == 1 and 0.75 < b.height / a.height < 1.33))
        for b in other
        for a in [min(pane, key=lambda a: abs(a.middle - b.middle))]
    )


def _rows(lines: list[Line]) -> list[list[Line]]:
    rows: list[list[Line]] = []
    for line in sorted(lines, key=lambda line: line.middle):
        if rows and line.box[1] < rows[-1][0].middle:
            rows[-1].append(line)
        else:
            rows.append([line])
    return [sorted(row, key=lambda line: line.box, reverse=_runs_leftwards(row)) for row in rows]


def _runs_leftwards(row: list[Line]) -> bool:
    directions = [unicodedata.bidirectional(letter) for line in row for letter in line.text]
    return directions.count("R") + directions.count("AL") > directions.count("L")
