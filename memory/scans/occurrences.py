"""Every stretch in which something is seen, in time order. A top-k search cannot count."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from backglance.memory.evidence import Evidence, frame, from_record
from backglance.memory.reader import MemoryReader
from backglance.memory.records import Span, Vector
from backglance.memory.scans.closeups import closeup_logits, tiny_change
from backglance.memory.scans.moments import curve
from backglance.video.images import Box

CONTRAST = 2.5  # Logits between a thing's best frame and its worst, below which it is always there.
DEEPEST = 6.0  # How far under its best frame a thing may still count as there.
SLACK = 0.75  # So that a wavering score neither splits an occurrence nor makes one.
LIKE_A_PERSON = 0.4
PAUSE = 2.5  # Seconds of stillness that end a movement.
RIVAL = 3.5  # A scene whose best frame is further under the best of all does not show the thing.
MENTION = 0.75
MOST_COMPARED = 5000


class Occurrence(NamedTuple):
    span: Span
    peak: float  # The time of its clearest frame.
    score: float
    zoom: Box | None = None

    def evidence(self, text: str = "") -> Evidence:
        return frame(self.peak, text, self.span).model_copy(update={"zoom": self.zoom})


def occurrences(reader: MemoryReader, text: str, span: Span) -> list[Occurrence]:
    """Runs of frames on the upper side of the split between "there" and "not there".

    Each scene has a split of its own, since its background lifts or lowers all of its scores.
    """
    places, scores = curve(reader, text, span)
    if not len(places):
        return []
    frames = reader.view["frames"]
    starts = np.maximum(frames.start[places], span.start)
    ends = np.minimum(frames.end[places], span.end)
    top, levels = float(scores.max()), np.full(len(scores), np.inf)
    cuts = starts.searchsorted([scene.start for scene in reader.scenes[1:]])
    for own, level in zip(np.split(scores, cuts), np.split(levels, cuts), strict=True):
        if len(own) and own.max() >= top - RIVAL:
            level[:] = _split(own)
    edges = np.flatnonzero(np.diff(scores >= levels - SLACK, prepend=False, append=False))
    found = []
    for first, after in edges.reshape(-1, 2):
        best = first + int(scores[first:after].argmax())
        if scores[best] >= levels[best] + SLACK:
            whole = Span(float(starts[first]), float(ends[after - 1]))
            close = closeup_logits(reader, text, places[[best]])[0] >= scores[best] - SLACK
            zoom = tiny_change(frames[places[best]]) if close else None
            found.append(Occurrence(whole, float(starts[best]), float(scores[best]), zoom))
    return found


def mentions(reader: MemoryReader, words: str, span: Span) -> list[Evidence]:
    """Every spoken line that holds the words."""
    speech = reader.view["speech"]
    places = speech.within(span)
    holding = places[reader.query(words).keywords("speech")[places] >= MENTION]
    return list(map(from_record, speech.records(holding)))


def _split(scores: Vector) -> float:
    """Midway between the means of the two groups that the scores fall into."""
    top = float(scores.max())
    scores = np.maximum(scores, top - 2 * DEEPEST)
    if top - scores.min() < CONTRAST:
        return -np.inf
    level = (top + float(scores.min())) / 2
    for _ in range(10):
        level = float(scores[scores >= level].mean() + scores[scores < level].mean()) / 2
    return min(max(level, top - DEEPEST), top - SLACK - 1e-3)


def pick(found: list[Occurrence], ordinal: int) -> Occurrence | None:
    """The nth occurrence, or the clearest for 0."""
    return nth(found, ordinal) if ordinal else max(found, key=lambda one: one.score, default=None)


def nth[T](items: Sequence[T], ordinal: int) -> T | None:
    """Counted from 1, or back from -1. None if there are too few."""
    return items[ordinal - (ordinal > 0)] if 0 < abs(ordinal) <= len(items) else None


def movements(reader: MemoryReader, span: Span) -> list[Occurrence]:
    """The stretches in which anything at all changes."""
    frames = reader.view["frames"]
    places = frames.starting(max(span.start, frames.start[0] + 1e-3), span.end)
    runs = np.split(places, np.flatnonzero(np.diff(frames.start[places]) > PAUSE) + 1)
    found = []
    for run in filter(len, runs):
        middle = frames[run[(len(run) - 1) // 2]]
        whole = Span(float(frames.start[run[0]]), float(frames.start[run[-1]]))
        found.append(Occurrence(whole, middle.start, float(len(run)), tiny_change(middle)))
    return found


def departures(reader: MemoryReader, span: Span) -> list[Occurrence]:
    """The stretches that look least like the range's usual picture, the least like it first."""
    frames = reader.view["frames"]
    if len(places := frames.within(span)) < 2:
        return []
    places = places[:: -(-len(places) // MOST_COMPARED)]
    starts = np.maximum(frames.start[places], span.start)
    ends, vectors = np.append(starts[1:], span.end), frames.vectors(places)
    unlike = 1 - vectors @ np.average(vectors, axis=0, weights=ends - starts + 1e-3)
    high = unlike >= (unlike.max() + unlike.min()) / 2
    found = []
    for first, after in np.flatnonzero(np.diff(high, prepend=False, append=False)).reshape(-1, 2):
        best = first + int(unlike[first:after].argmax())
        whole = Span(float(starts[first]), float(ends[after - 1]))
        found.append(Occurrence(whole, float(starts[best]), float(unlike[first:after].sum())))
    return sorted(found, key=lambda one: -one.score)[:3]


def role_to_person(reader: MemoryReader, thing: str) -> str:
    """A picture shows a person, and not that they are a visitor or a customer."""
    if not thing.removesuffix("s").endswith(("er", "or", "ist", "ee")):
        return thing
    role, person = reader.models.text_embedder.texts([f"a {thing.removesuffix('s')}", "a person"])
    return "person" if role @ person >= LIKE_A_PERSON else thing


def photo_of(reader: MemoryReader, thing: str) -> str:
    return f"a photo of {role_to_person(reader, thing)}".replace("of person", "of a person")
