"""The text on screen, and whether it is a page: a slide, a document, an editor."""

from collections import Counter
from dataclasses import asdict
from typing import Any

import numpy as np

from backglance.memory.records import Record, record_id
from backglance.models.ocr.layout import Line, panes, text_of, title_and_points
from backglance.video.change import KEPT_SIDE, Kept
from backglance.video.images import Image
from backglance.video.parts import SEAM
from backglance.watch.run import WatchRun

WHOLE_EVERY = 15.0  # Seconds. Text that fades in slowly is in no second's change box.
PLAIN = 0.4  # A page has this share of one colour behind a few letters, or else has many.
# Where movement on a page has changed no text a few times, it is a presenter's, and is read seldom.
QUIET_READS, QUIET_EVERY, QUIET_MARGIN = 4, 5.0, 0.1
FEW_LETTERS, MANY_LETTERS = 8, 150


class Screen:
    """A record is due whenever the text changes, to nothing as well."""

    def __init__(self, run: WatchRun, state: dict[str, Any] | None) -> None:
        state = state or {"time": 0.0, "lines": []}
        self._run, self._time, self._text = run, state["time"], state.get("text", "")
        self._lines = [Line(**line) for line in state["lines"]]
        self._image: Image | None = None
        self._begun: bool = state.get("begun", False)
        self._quiet: list[list[float]] = state.get("quiet", [])

    def state(self) -> dict[str, Any]:
        lines = [asdict(line) for line in self._lines]
        read = {"time": self._time, "lines": lines, "text": self._text}
        return read | {"begun": self._begun, "quiet": self._quiet}

    def read(self, tick: float, frame: Kept, always: bool = False) -> tuple[Record | None, bool]:
        """The record, if one is due, and whether the frame shows a page."""
        if self._image is None and self._lines:
            self._image = self._run.source.frames_at([self._time], KEPT_SIDE)[0].image
        before = (self._image, self._lines) if self._image is not None and self._lines else None
        in_part = self._begun and frame.time // WHOLE_EVERY == self._time // WHOLE_EVERY
        if in_part and not always and self._can_wait(frame):
            return None, True
        lines = self._run.models.ocr.skim(frame.image, before, frame.box if in_part else None)
        running = self._run.source.parts_in(frame.time, frame.time + SEAM)
        labels = {part.camera for part in running if running[1:]}  # Drawn on their tiles.
        found = panes(
            [line for line in lines if line.text not in labels],
            frame.image.shape[1] / frame.image.shape[0],
        )
        text = "\n\n".join("\n".join(text_of(pane)) for pane in found)
        data: dict[str, Any] = {"page": _is_page(frame.image, text)}
        if data["page"]:
            title, points = title_and_points(found)
            data |= {"title": title, "points": points, "scrolled": _scrolled(self._lines, lines)}
        was, self._text, self._begun = self._text, text, True
        quiet = data["page"] and text == was and not frame.cut
        self._quiet = (
            [*self._quiet[-3 * QUIET_READS :], list(map(float, frame.box))] if quiet else []
        )
        self._time, self._image, self._lines = frame.time, frame.image, lines
        record = Record(
            id=record_id("screen_text", frame.time),
            layer="screen_text",
            start=frame.time,
            end=frame.time,
            known_at=tick,
            text=text,
            children=[record_id("frames", frame.time)],
            data=data,
        )
        return None if text == was and not always else record, data["page"]

    def _can_wait(self, frame: Kept) -> bool:
        """Whether only that has moved which usually moves without changing the text."""
        if len(self._quiet) < QUIET_READS or frame.time - self._time >= QUIET_EVERY:
            return False
        low, high = np.percentile(self._quiet, [25, 75], axis=0)
        edges = np.append(frame.box[:2] - low[:2], high[2:] - frame.box[2:])
        return bool((edges >= -QUIET_MARGIN).all()) and not frame.cut and not frame.brief


def _is_page(image: Image, text: str) -> bool:
    letters = sum(map(str.isalpha, text))
    if not FEW_LETTERS <= letters < MANY_LETTERS:
        return letters >= MANY_LETTERS
    height, width = image.shape[:2]
    # The middle alone, since black bars around a film are plain too.
    pixels = image[height // 8 : -height // 8 : 8, width // 8 : -width // 8 : 8].reshape(-1, 3)
    colours = pixels.astype(int) // 4 @ (1, 64, 64**2)
    usual = pixels[colours == np.bincount(colours).argmax()][0].astype(int)
    return bool((np.abs(pixels - usual).max(axis=1) <= 3).mean() >= PLAIN)


def _scrolled(before: list[Line], now: list[Line]) -> bool:
    """Whether several lines have moved together, up or down."""
    was, are = ({line.text.replace(" ", ""): line for line in lines} for lines in (before, now))
    shifts = [
        (was[text].middle - one.middle) / one.height for text, one in are.items() if text in was
    ]
    ways = Counter(shift > 0 for shift in shifts if abs(shift) > 0.5)
    return max(ways.values(), default=0) >= 3
