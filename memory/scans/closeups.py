"""A change of a few pixels is lost in a whole frame's embedding, so it is looked at up close."""

import numpy as np

from backglance.memory.reader import MemoryReader
from backglance.memory.records import Record, Vector
from backglance.memory.view import Places
from backglance.models.boxes import area
from backglance.video.images import Box, crop

TINY = 0.006  # The share of the picture under which a change is tiny.
SIDE = 0.1  # The least height of a close-up, as a share of the picture's.
SCANNED, EMBEDDED = 600, 8


def around(box: Box, margin: float = 0.25) -> Box:
    """The box with some of its surroundings, and at least a tenth of the picture high."""
    centre, size = np.add(box[:2], box[2:]) / 2, np.subtract(box[2:], box[:2])
    half = np.maximum(size * (0.5 + margin), [SIDE * 9 / 32, SIDE / 2])
    left, top, right, bottom = np.clip([*(centre - half), *(centre + half)], 0, 1).tolist()
    return left, top, right, bottom


def tiny_change(record: Record) -> Box | None:
    box = record.data["box"]
    return around(box) if area(box) < TINY else None


def closeup_logits(reader: MemoryReader, text: str, places: Places) -> Vector:
    """How well each frame's tiny change fits the text. A few are embedded; the rest take the
    score of the nearest of those. Frames with no tiny change score minus infinity."""
    frames, logits = reader.view["frames"], np.full(len(places), -np.inf, np.float32)
    boxes = {int(p): tiny_change(frames[p]) for p in places} if len(places) <= SCANNED else {}
    tiny = np.array([place for place, box in boxes.items() if box], np.intp)
    if not len(tiny):
        return logits
    embedder, vectors = reader.models.image_embedder, reader.cache.close_ups
    sample = np.unique(tiny[np.linspace(0, len(tiny) - 1, EMBEDDED + 2).astype(int)[1:-1]])
    for place in sample.tolist():
        if place not in vectors and (box := boxes[place]):
            for image in reader.pictures([float(frames.start[place])], None).values():
                vectors[place] = embedder.images([crop(image, box)])[0]
    known = np.array([place for place in sample if place in vectors])
    if len(known):
        nearest = known[np.abs(tiny[:, None] - known).argmin(axis=1)]
        cosines = np.array([vectors[place] for place in nearest]) @ embedder.texts([text])[0]
        logits[np.isin(places, tiny)] = embedder.logits(cosines)
    return logits
