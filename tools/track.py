import numpy as np

from backglance.memory.evidence import Evidence, frame
from backglance.memory.reader import MemoryReader
from backglance.memory.recent import evenly
from backglance.memory.records import Span
from backglance.memory.tracks.matching import matching, read_sought
from backglance.memory.tracks.reading import Track as StoredTrack
from backglance.memory.tracks.reading import as_evidence, link_returns, untracked
from backglance.models.boxes import area
from backglance.models.tracker import Track, follow
from backglance.tools.base import Found, Result, Seconds

RATE, MOST_FRAMES = 3, 24
MOST_TRACKS, MOST_MARKED = 60, 8


def track(reader: MemoryReader, start: Seconds, end: Seconds, name: str) -> Result:
    """List the things of a kind that moved, such as "person" or "car on the drive", with when each
    came and left, and see their boxes. If the camera moves, give only a few seconds."""
    span, sought = reader.span(start, end), read_sought(name, reader.view.zones)
    known = sought.labels and not untracked(reader.view, span)
    if known and (remembered := matching(reader.view, reader.models, sought, span)):
        return _remembered(reader, remembered, span)
    times = evenly(span, int(np.clip((span.end - span.start) * RATE, 2, MOST_FRAMES)))
    pictures, detector = reader.pictures(times, reader.frame_size), reader.models.detector
    found = follow([(time, detector.detect(image, [name])) for time, image in pictures.items()])
    lines = [f"Track {number}: {_describe(one)}." for number, one in enumerate(found, 1)]
    return " ".join(lines) or "None could be followed.", Found(list(map(sighting, found)), found)


def _remembered(reader: MemoryReader, tracks: list[StoredTrack], span: Span) -> Result:
    link_returns(reader.view, tracks)
    listed, text = tracks[:MOST_TRACKS], f"{len(tracks)} tracks."
    if len(tracks) > len(listed):
        text += f" Only the first are listed; ask again from {tracks[len(listed)].start:.1f} s."
    times = sorted({one.stay_in(span).moment for one in listed})
    frames = [_marked(listed, time) for time in times[:: -(-len(times) // MOST_MARKED)]]
    return text, Found(
        [*map(as_evidence, listed), *frames], [Track(t.label, t.path) for t in tracks]
    )


def _marked(tracks: list[StoredTrack], time: float) -> Evidence:
    there = [one for one in tracks if one.start <= time <= one.end]
    boxes = [one.picture(Span(time, time)).boxes[0] for one in there]
    return frame(time).model_copy(update={"boxes": boxes, "marks": [f"#{one.id}" for one in there]})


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
