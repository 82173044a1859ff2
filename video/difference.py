"""Where two sketches of a picture differ by more than noise."""

import cv2
import numpy as np
from numpy.typing import NDArray

from backglance.video.images import WHOLE, Box, Image, resize

Mask = NDArray[np.bool_]

# Levels out of 255, averaged over 3x3 pixels of a sketch.
_LEAST_CHANGE = 10
_SURE_CHANGE = 28  # No noise reaches this, however much of the picture changed.
_NOISE_FACTOR = 3


def changed(before: Image, after: Image) -> Mask | None:
    """The pixels that changed, or None if none did."""
    if before.shape != after.shape:
        return np.ones(after.shape[1:], np.bool_)
    width = after.shape[2]
    planes = cv2.absdiff(before.reshape(-1, width), after.reshape(-1, width))
    distance = planes.reshape(after.shape).max(axis=0)
    if distance.max() <= _LEAST_CHANGE:
        return None
    distance = cv2.blur(distance, (3, 3))
    if distance.max() <= _LEAST_CHANGE:
        return None
    # Noise is everywhere and events are local, so the typical pixel measures the noise.
    noise = float(np.median(distance[::8, ::8]))
    mask = distance > min(int(_LEAST_CHANGE + _NOISE_FACTOR * noise), _SURE_CHANGE)
    return mask if mask.any() else None


def area(mask: Mask | None) -> float:
    """The share of the picture that a mask covers."""
    return 0.0 if mask is None else int(np.count_nonzero(mask)) / mask.size


def bounds(mask: Mask | None) -> Box:
    if mask is None:
        return WHOLE
    left, top, wide, high = cv2.boundingRect(mask.view(np.uint8))
    height, width = mask.shape
    return left / width, top / height, (left + wide) / width, (top + high) / height


def is_cut(before: Image, after: Image, share: float) -> bool:
    """Whether much changed and the layout did not survive, as it does when light or people move."""
    if before.shape != after.shape:
        return True
    if share < 0.4:
        return False
    old, new = (
        np.stack([resize(plane, 16, 16) for plane in sketch]).astype(float).reshape(3, -1)
        for sketch in (before, after)
    )
    shift = new - old
    if np.abs(shift).mean(axis=1).max() > 48:
        return True
    # 0 for the same layout, 1 for unrelated ones; the constant keeps flat pictures at 0.
    return bool(shift.var(axis=1).sum() / ((old.var(axis=1) + new.var(axis=1)).sum() + 25) > 0.55)
