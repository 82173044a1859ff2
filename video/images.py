"""Upright RGB images and the few things done to them."""

import math
from collections.abc import Mapping, Sequence
from io import BytesIO
from pathlib import Path
from typing import cast

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image as Pillow
from PIL import ImageOps

from backglance.errors import InputError

Image = NDArray[np.uint8]
Box = tuple[float, float, float, float]  # x0, y0, x1, y1, as shares of the width and height

WHOLE: Box = (0.0, 0.0, 1.0, 1.0)


def read_image(file: Path | bytes) -> Image:
    """Upright, by its EXIF tag."""
    name = "That" if isinstance(file, bytes) else str(file)
    try:
        with Pillow.open(BytesIO(file) if isinstance(file, bytes) else file) as opened:
            return np.array(ImageOps.exif_transpose(opened).convert("RGB"))
    except (OSError, ValueError, Pillow.DecompressionBombError) as error:
        reason = getattr(error, "strerror", None) or "it is not a picture, or is too large"
        raise InputError(f"{name} cannot be read: {reason}.") from None


def fit(width: float, height: float, longest: int | None) -> tuple[int, int]:
    """The size of the same shape whose longest side is at most `longest`."""
    scale = min(1.0, longest / max(width, height)) if longest else 1.0
    return max(1, round(width * scale)), max(1, round(height * scale))


def resize(image: Image, width: int, height: int) -> Image:
    # Exact halving has a vectorised path, several times faster than any other ratio.
    while image.shape[1] >= 2 * width and image.shape[0] >= 2 * height:
        even = image[: image.shape[0] // 2 * 2, : image.shape[1] // 2 * 2]
        image = cast(Image, cv2.resize(even, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA))
    if image.shape[:2] == (height, width):
        return image
    method = cv2.INTER_AREA if image.shape[0] > height else cv2.INTER_LINEAR
    return cast(Image, cv2.resize(image, (width, height), interpolation=method))


def shrink(image: Image, longest: int) -> Image:
    """Scale down to `longest` pixels on the longest side; never enlarges."""
    return resize(image, *fit(image.shape[1], image.shape[0], longest))


def shrink_area(image: Image, pixels: float) -> Image:
    """Scale down to about this many pixels in all, which is what a model charges for."""
    height, width = image.shape[:2]
    return shrink(image, round(max(height, width) * math.sqrt(pixels / (height * width))))


def enlarge(image: Image, longest: int) -> Image:
    """Scale up to `longest` pixels on the longest side; never shrinks."""
    scale = max(longest / max(image.shape[:2]), 1.0)
    return resize(image, *fit(image.shape[1] * scale, image.shape[0] * scale, None))


def crop(image: Image, box: Box, margin: float = 0.0) -> Image:
    """The part inside `box`, grown on each side by `margin` times the box's size. Never empty."""

    def span(low: float, high: float, pixels: int) -> slice:
        low, high = sorted((low, high))
        extra = (high - low) * margin
        first = min(max(math.floor((low - extra) * pixels), 0), pixels - 1)
        return slice(first, max(math.ceil((high + extra) * pixels), first + 1))

    x0, y0, x1, y1 = box
    return image[span(y0, y1, image.shape[0]), span(x0, x1, image.shape[1])].copy()


def square_around(box: Box, aspect: float) -> Box:
    """A square with some surroundings, inside a picture that is `aspect` times as wide as high."""
    side = max(1.25 * max((box[2] - box[0]) * aspect, box[3] - box[1]), 0.15)
    wide, high = min(side / aspect, 1.0), min(side, 1.0)
    left = min(max((box[0] + box[2] - wide) / 2, 0.0), 1 - wide)
    top = min(max((box[1] + box[3] - high) / 2, 0.0), 1 - high)
    return left, top, left + wide, top + high


def square_crop(image: Image, box: Box) -> Image:
    return crop(image, square_around(box, image.shape[1] / image.shape[0]))


def letterbox(image: Image, width: int, height: int) -> Image:
    """The image in its own shape, as large as fits, centred on black."""
    scale = min(width / image.shape[1], height / image.shape[0])
    wide, high = fit(image.shape[1] * scale, image.shape[0] * scale, None)
    left, top = (width - wide) // 2, (height - high) // 2
    canvas = np.zeros((height, width, 3), np.uint8)
    canvas[top : top + high, left : left + wide] = resize(image, wide, high)
    return canvas


def grid(images: Sequence[Image], columns: int) -> Image:
    """The images in reading order, in cells the size of the first."""
    height, width = images[0].shape[:2]
    columns = min(columns, len(images))
    cells = [letterbox(image, width, height) for image in images]
    cells += [np.zeros_like(cells[0])] * (-len(cells) % columns)
    return np.vstack([np.hstack(cells[at : at + columns]) for at in range(0, len(cells), columns)])


def with_boxes(image: Image, boxes: Mapping[str, Box]) -> Image:
    """The image with each box drawn under its name."""
    image, yellow = image.copy() if boxes else image, (255, 255, 0)
    for name, box in boxes.items():
        left, top, right, bottom = np.multiply(box, image.shape[1::-1] * 2).astype(int).tolist()
        cv2.rectangle(image, (left, top), (right, bottom), yellow)
        cv2.putText(image, name, (left, max(top - 3, 12)), cv2.FONT_HERSHEY_SIMPLEX, 0.5, yellow)
    return image


def captioned(image: Image, text: str) -> Image:
    """The image under a black strip that holds the text."""
    strip = np.zeros((22, image.shape[1], 3), np.uint8)
    cv2.putText(strip, text, (4, 17), cv2.FONT_HERSHEY_SIMPLEX, 0.55, (255, 255, 255))
    return np.vstack([strip, image])


def to_jpeg(image: Image, quality: int = 90) -> bytes:
    bgr = cv2.cvtColor(image, cv2.COLOR_RGB2BGR)
    return cv2.imencode(".jpg", bgr, [cv2.IMWRITE_JPEG_QUALITY, quality])[1].tobytes()
