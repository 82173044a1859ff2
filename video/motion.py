"""What moved between two pictures, and whether it was the camera."""

from typing import cast

import cv2
import numpy as np

from backglance.video.difference import Mask, changed
from backglance.video.images import Box, Image, shrink

SIDE = 384
_CELLS = (16, 12)
_TEXTURE, _ALIKE = 0.5, 0.7  # A cell's least variance, and its correlation if it has stayed.


def moved(before: Image, after: Image) -> Mask:
    """The pixels that changed, at `SIDE` pixels, less specks and any change of exposure."""
    old, new = shrink(before, SIDE), shrink(after, SIDE)
    if old.shape == new.shape:
        shift = np.median(new[::8, ::8].astype(int) - old[::8, ::8], axis=(0, 1))
        old = cast(Image, cv2.add(old, (*shift.tolist(), 0.0)))
    mask = changed(*(np.ascontiguousarray(image.transpose(2, 0, 1)) for image in (old, new)))
    if mask is None:
        return np.zeros(new.shape[:2], np.bool_)
    return cv2.morphologyEx(mask.view(np.uint8), cv2.MORPH_OPEN, np.ones((3, 3), np.uint8)) > 0


def stillness(before: Image, after: Image) -> float:
    """The share of the picture's texture that stayed in place. A moving camera leaves little."""
    if before.shape != after.shape:
        return 0.0
    greys = (cv2.cvtColor(shrink(image, SIDE), cv2.COLOR_RGB2GRAY) for image in (before, after))
    old, new = (grey - cv2.blur(grey.astype(np.float32), (9, 9)) for grey in greys)
    own, other, shared = (
        cv2.resize(product, _CELLS, interpolation=cv2.INTER_AREA)
        for product in (old * old, new * new, old * new)
    )
    textured = np.minimum(own, other) > _TEXTURE
    if textured.mean() < 0.25:  # Too plain to tell.
        return 1.0
    return float((shared > _ALIKE * np.sqrt(own * other))[textured].mean())


def blobs(mask: Mask) -> list[Box]:
    """The boxes of the mask's connected parts, the one with most pixels first."""
    joined = cv2.morphologyEx(mask.view(np.uint8), cv2.MORPH_CLOSE, np.ones((15, 15), np.uint8))
    stats = cv2.connectedComponentsWithStats(joined)[2][1:].tolist()
    height, width = mask.shape
    return [
        (x / width, y / height, (x + wide) / width, (y + high) / height)
        for x, y, wide, high, _ in sorted(stats, key=lambda stat: -stat[4])
    ]


def region(mask: Mask, box: Box) -> Mask:
    """A view of the mask inside the box. Never empty."""
    height, width = mask.shape
    left, top = (
        min(max(int(box[0] * width), 0), width - 1),
        min(max(int(box[1] * height), 0), height - 1),
    )
    return mask[
        top : max(round(box[3] * height), top + 1), left : max(round(box[2] * width), left + 1)
    ]
