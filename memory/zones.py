"""Named parts of a source's picture, and masks. Both apply when memory is read, not written."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

import cv2
import numpy as np
from pydantic import BaseModel, Field, TypeAdapter, ValidationError

from backglance.errors import InputError, StoreError
from backglance.models.boxes import centre
from backglance.video.images import Box

FILE = "zones.json"

Share = Annotated[float, Field(ge=0, le=1)]


class Zone(BaseModel):
    name: str = Field(min_length=1, max_length=100)
    points: list[tuple[Share, Share]] = Field(min_length=3, max_length=100)
    ignore: bool = False

    def holds(self, point: tuple[float, float]) -> bool:
        return bool(cv2.pointPolygonTest(np.array(self.points, np.float32), point, False) >= 0)

    def has_standing(self, box: Box) -> bool:
        """A thing is where its foot is."""
        return self.holds((centre(box)[0], box[3] - 0.1 * (box[3] - box[1])))


_ZONES = TypeAdapter(list[Zone])


def make_zone(name: str, points: Sequence[Sequence[float]], ignore: bool) -> Zone:
    """Two points are opposite corners of a rectangle."""
    try:
        if len(points) == 2:
            (left, top), (right, bottom) = points
            points = [(left, top), (right, top), (right, bottom), (left, bottom)]
        zone = Zone.model_validate({"name": name.strip(), "points": points, "ignore": ignore})
    except ValueError, TypeError:
        zone = None
    if zone is None or not cv2.contourArea(cv2.convexHull(np.array(zone.points, np.float32))):
        raise InputError(
            "A zone needs a name of up to 100 characters, and 2 to 100 points x,y from 0 to 1 "
            "that enclose an area."
        )
    return zone


def is_masked(zones: Sequence[Zone], box: Box) -> bool:
    """Whether most of the box lies in a mask."""
    xs, ys = (np.linspace(box[axis], box[axis + 2], 5)[[1, 3]].tolist() for axis in (0, 1))
    return any(zone.ignore and all(zone.holds((x, y)) for x in xs for y in ys) for zone in zones)


def load_zones(folder: Path) -> list[Zone]:
    try:
        return _ZONES.validate_json((folder / FILE).read_bytes())
    except FileNotFoundError:
        return []
    except ValidationError as error:
        raise StoreError(
            f"{folder / FILE} is damaged. Delete it, and set the zones again."
        ) from error


def save_zones(folder: Path, zones: list[Zone]) -> None:
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    draft = folder / f"{FILE}.new"
    draft.write_bytes(_ZONES.dump_json(zones))
    draft.replace(folder / FILE)
