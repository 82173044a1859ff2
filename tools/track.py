import numpy as np

from backglance.memory.evidence import Evidence
from backglance.memory.reader import MemoryReader
from backglance.memory.recent import evenly
from backglance.models.boxes import area
from backglance.models.tracker import Track, follow
from backglance.tools.base import Found, Result, Seconds

RATE, MOST_FRAMES = 3, 24


def track(reader: MemoryReader, start: Seconds, end: Seconds, name: str) -> Result:
    """Follow objects of a kind for a few seconds: path and direction."""
    span = reader.span(start, end)
    times = evenly(span, int(np.clip((span.end - span.start) * RATE, 2, MOST_FRAMES)))
    pictures, detector = reader.pictures(times, reader.frame_size), reader.models.detector
    found = follow([(time, detector.detect(image, [name])) for time, image in pictures.items()])
    lines = [f"Track {number}: {_describe(one)}." for number, one in enumerate(found, 1)]
    return " ".join(lines) or "None could be followed.", Found(list(map(sighting, found)), found)


def sighting(one: Track) -> Evidence:
    """A track as the frame in which its object is largest."""
    time, box = max(one.path, key=lambda seen: area(seen[1]))
    return Evidence(kind="frame", start=one.start, end=one.end, time=time, boxes=[box])


def _describe(one: Track) -> str:
    steps = np.linspace(0, len(one.path) - 1, min(len(one.path), 5)).astype(int)
    path = " → ".join(
        f"{time:.1f} s {[round((box[0] + box[2]) * 500), round((box[1] + box[3]) * 500)]}"
        for time, box in (one.path[step] for step in steps)
    )
    ending = "still in view" if one.lost_at is None else f"lost at {one.lost_at:.1f} s"
    return f"{one.direction}; {path}; {ending}"
