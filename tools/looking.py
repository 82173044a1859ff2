"""Tools that look at the pixels of any past frame. The model reads their docstrings."""

import json
from typing import Annotated

import numpy as np
from pydantic import Field

from backglance.errors import InputError
from backglance.memory.evidence import Evidence, frame
from backglance.memory.recent import evenly
from backglance.models.boxes import area
from backglance.models.detector import Detection
from backglance.models.tracker import Track, follow
from backglance.tools.lens import Lens
from backglance.video.images import Box, Image, crop

Result = tuple[str, list[Evidence]]
Seconds = Annotated[float, Field(allow_inf_nan=False, description="Seconds from the start")]
Region = Annotated[
    list[Annotated[float, Field(ge=0, le=1000)]],
    Field(min_length=4, max_length=4, description="[left, top, right, bottom], each 0 to 1000"),
]
Name = Annotated[str, Field(min_length=1, max_length=300)]

TRACK_RATE, TRACK_FRAMES = 3, 24
NO_PICTURE = "There is no picture at that time."


def replay(
    lens: Lens, start: Seconds, end: Seconds, count: Annotated[int, Field(ge=1, le=12)] = 4
) -> Result:
    """Look at `count` evenly spaced frames between two times."""
    pictures = lens.pictures(evenly(lens.span(start, end), count), lens.frame_size)
    if not pictures:
        raise InputError(NO_PICTURE)
    return "Frames follow.", [frame(lens.clamp(time)) for time in pictures]


def zoom(lens: Lens, time: Seconds, box: Region) -> Result:
    """Look closely at part of a frame, cut from the full-resolution source."""
    close_up = frame(lens.clamp(time)).model_copy(update={"zoom": _box(box)})
    if not lens.pictures([close_up.moment], lens.frame_size):
        raise InputError(NO_PICTURE)
    return "The close-up follows.", [close_up]


def read_text(lens: Lens, time: Seconds, box: Region | None = None) -> Result:
    """Read the writing in a frame, or in part of it, by OCR."""
    time, image = lens.clamp(time), _picture(lens, time)
    lines = lens.models.ocr.read(crop(image, _box(box)) if box else image)
    if not lines:
        return "No writing can be read there.", []
    text = " | ".join(line.text for line in lines)
    return "Read.", [Evidence(kind="screen_text", start=time, end=time, time=time, text=text)]


def detect(lens: Lens, time: Seconds, name: Name) -> Result:
    """Find every object of a kind, named in plain words, in one frame. Gives their boxes."""
    found = detections(lens, time, name)
    boxes = json.dumps([[round(edge * 1000) for edge in one.box] for one in found])
    seen = frame(lens.clamp(time)).model_copy(update={"boxes": [one.box for one in found]})
    return f"{len(found)} found, at {boxes}.", [seen]


def track(lens: Lens, start: Seconds, end: Seconds, name: Name) -> Result:
    """Follow the objects of a kind over a few seconds: path, direction, and when each was lost."""
    found = tracks(lens, start, end, name)
    lines = []
    for number, one in enumerate(found, 1):
        steps = np.linspace(0, len(one.path) - 1, min(len(one.path), 5)).astype(int)
        path = " → ".join(f"{one.path[i][0]:.1f} s {_centre(one.path[i][1])}" for i in steps)
        ending = "still in view" if one.lost_at is None else f"lost at {one.lost_at:.1f} s"
        lines.append(f"Track {number}: {one.direction}; {path}; {ending}.")
    return " ".join(lines) or "None could be followed.", [sighting(one) for one in found]


def detections(lens: Lens, time: float, name: str) -> list[Detection]:
    return lens.models.detector.detect(_picture(lens, time), [name])


def tracks(lens: Lens, start: float, end: float, name: str) -> list[Track]:
    span = lens.span(start, end)
    times = evenly(span, int(np.clip((span.end - span.start) * TRACK_RATE, 2, TRACK_FRAMES)))
    pictures = lens.pictures(times, lens.frame_size)
    return follow(
        [(t, lens.models.detector.detect(image, [name])) for t, image in pictures.items()]
    )


def sighting(one: Track) -> Evidence:
    """A track as the frame in which its object is largest."""
    time, box = max(one.path, key=lambda seen: area(seen[1]))
    return Evidence(kind="frame", start=one.start, end=one.end, time=time, boxes=[box])


def _picture(lens: Lens, time: float) -> Image:
    for image in lens.pictures([time], None).values():
        return image
    raise InputError(NO_PICTURE)


def _box(region: list[float]) -> Box:
    left, top, right, bottom = (edge / 1000 for edge in region)
    if right - left < 0.005 or bottom - top < 0.005:
        raise InputError("The box is empty. Give [left, top, right, bottom], each from 0 to 1000.")
    return left, top, right, bottom


def _centre(box: Box) -> list[int]:
    return [round((box[0] + box[2]) * 500), round((box[1] + box[3]) * 500)]
