"""Crops of what moves. In a whole frame's embedding an event is a few per cent of the pixels."""

import numpy as np
from pydantic import BaseModel

from backglance.memory.records import Entry, Record, Vector, record_id
from backglance.memory.tracks.labels import GROUP_OF
from backglance.memory.tracks.reading import Portrait
from backglance.models.boxes import area, clear_of_edges, overlap, share_inside, union
from backglance.models.bundle import Models
from backglance.video.difference import Mask
from backglance.video.images import Box, Image, crop, square_around, square_crop
from backglance.video.motion import blobs
from backglance.watch.tracks.things import Thing

LEAST_MOTION = 3e-4  # The share of the picture.
TINY = 0.01
CROPS_A_SECOND = 2
SAME_CROP, REFRESH = 0.7, 4.0  # A crop that overlaps the last by this much waits so many seconds.
GREYS, HUES = ("black", "white", "silver"), ("red", "blue", "green", "yellow", "orange")
VIVID = 25  # Levels between a thing's colour channels, under which it has no hue.
CLEAR_COLOUR = 1.0  # Logits by which the best colour must lead.


def tile_crops(
    models: Models, tick: float, time: float, image: Image, tiles: list[Box]
) -> list[Entry]:
    vectors = models.image_embedder.images([crop(image, box) for box in tiles])
    records = (_record(tick, time, box, f"tile-{number}") for number, box in enumerate(tiles))
    return list(map(Entry, records, vectors, strict=True))


def _record(tick: float, time: float, box: Box, name: str) -> Record:
    return Record(
        id=record_id("crops", time, name),
        layer="crops",
        start=time,
        end=time,
        known_at=tick,
        data={"box": np.round(box, 4).tolist()},
    )


class Cropper(BaseModel):
    last: tuple[float, Box] | None = None

    def take(
        self,
        models: Models,
        tick: float,
        time: float,
        image: Image,
        motion: Mask,
        things: list[Thing],
    ) -> list[Entry]:
        """The main motion with all that it touches, and a portrait of any thing now seen better."""
        seen = [thing for thing in things if thing.path[-1][0] == time]
        boxes, portrayed = self._action(time, motion, seen), {}
        for thing in sorted(seen, key=_portrait_worth):
            if not thing.id or _worth(thing.box) <= 2 * _portrait_worth(thing):
                continue
            if boxes and overlap(boxes[0], thing.box) > SAME_CROP:
                portrayed[0] = thing
            elif len(boxes) < CROPS_A_SECOND:
                portrayed[len(boxes)] = thing
                boxes.append(thing.box)
        vectors = models.image_embedder.images([square_crop(image, box) for box in boxes])
        records = [_record(tick, time, box, str(number)) for number, box in enumerate(boxes)]
        for number, thing in portrayed.items():
            colour = _colour(models, thing, vectors[number])
            thing.portrait = Portrait(
                time=time, box=thing.box, record=records[number].id, colour=colour
            )
        return list(map(Entry, records, vectors, strict=True))

    def _action(self, time: float, motion: Mask, seen: list[Thing]) -> list[Box]:
        if motion.mean() < LEAST_MOTION:
            return []
        main = blobs(motion)[0]
        box = union([main, *(thing.box for thing in seen if share_inside(thing.box, main) > 0.3)])
        if self.last and time - self.last[0] < REFRESH and _same_crop(self.last[1], box):
            return []
        self.last = time, box
        return [box]


def _same_crop(one: Box, other: Box) -> bool:
    """Tiny boxes differ much, and still give the same picture."""
    tiny = max(area(one), area(other)) < TINY
    return overlap(*(square_around(box, 1.0) if tiny else box for box in (one, other))) > SAME_CROP


def _worth(box: Box) -> float:
    """Its size, and much less if the picture's edge cuts it."""
    return area(box) * (1 if clear_of_edges(box) else 0.3)


def _portrait_worth(thing: Thing) -> float:
    return _worth(thing.portrait.box) if thing.portrait else 0.0


def _colour(models: Models, thing: Thing, vector: Vector) -> str:
    """A vehicle's colour, if the embedder is clear about it and the pixels agree."""
    if GROUP_OF[thing.label] != "vehicle":
        return ""
    embedder, colours = models.image_embedder, GREYS + HUES
    texts = embedder.texts([f"a photo of a {colour} {thing.label}" for colour in colours])
    logits = embedder.logits(texts @ vector)
    second, best = np.argsort(logits)[-2:].tolist()
    vivid = np.median(np.ptp(np.reshape(thing.last_colours, (-1, 3)), axis=1)) >= VIVID
    clear = logits[best] - logits[second] >= CLEAR_COLOUR and vivid == (colours[best] in HUES)
    return colours[best] if clear else ""
