"""Text in pictures, read with RapidOCR's two models.

Its ready-made pipeline enlarges every picture and reads every line each time. Video repeats
itself, so here the two steps are separate: find lines, then read only those that are new.
A line that its recogniser cannot read may be in a script it lacks, and gets a second reading.
"""

import math
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from backglance.models.boxes import share_inside
from backglance.models.networks import open_session
from backglance.models.ocr.layout import Line, panes
from backglance.models.ocr.scripts import ScriptReader, suspected
from backglance.models.runtime import Lazy
from backglance.video.images import WHOLE, Box, Image, crop, resize

__all__ = ["Line", "TextReader"]

Quad = NDArray[np.float32]  # Four corners in pixels, clockwise from the top left.

# Pixels given to the line finder, whose cost grows with them.
COARSE_PIXELS = 512 * 288
FINE_PIXELS = 960 * 544
CAREFUL_PIXELS = 1920 * 1088

SMALL_PRINT = 10  # At this height in the finder's picture, lines begin to be missed or merged.
LINE_HEIGHT = 48  # What the recogniser expects.
CLEAR = 0.9  # The score at which even a short line is believed.


class Shape(NamedTuple):
    """What the finder takes for a line, and how sure it is."""

    quad: Quad
    score: float


class TextReader:
    def __init__(self) -> None:
        self._engine = Lazy(_Engine)

    def read(self, image: Image) -> list[Line]:
        """Every line, in reading order, whatever it costs. A small picture is enlarged."""
        enlarged = min(max(_scale_to(image, FINE_PIXELS), 1), 4)
        # A crop may cut close to the letters, and the finder needs to see around them.
        shapes = self._engine().find(
            image, min(enlarged, _scale_to(image, CAREFUL_PIXELS)), margin=32
        )
        lines = [self._engine().recognise(image, shape) for shape in shapes]
        return _in_reading_order([line for line in lines if line.score >= 0.6], image)

    def skim(
        self, image: Image, before: tuple[Image, list[Line]] | None = None, moved: Box | None = None
    ) -> list[Line]:
        """The clear lines of a frame, cheaply, given the frame read before it and its lines.

        New lines are sought only around `moved`, if that is given.
        """
        earlier, known = before if before and before[0].shape == image.shape else (None, [])
        if earlier is not None and cv2.norm(image, earlier, cv2.NORM_INF) == 0:
            return list(known)
        kept = [line for line in known if not _changed(image, earlier, line.box)]
        lost = [line.box for line in known if line not in kept]
        left, top, right, bottom = _around([moved, *lost] if moved else [WHOLE], known, image)

        def unread(scale: float) -> list[Shape]:
            found = self._engine().find(image[top:bottom, left:right], scale)
            shapes = [Shape(quad + np.array([left, top], np.float32), odds) for quad, odds in found]
            if any(_is_cut_off(quad, left, right, image) for quad, _ in shapes):
                shapes = self._engine().find(image, scale)
            return [shape for shape in shapes if _needs_reading(shape.quad, image, earlier, kept)]

        fine = min(_scale_to(image, FINE_PIXELS), 1.5)
        coarse = min(max(_scale_to(image, COARSE_PIXELS), 0.4), fine)
        shapes = unread(coarse)
        small = [
            quad
            for quad, _ in shapes
            if _size(quad)[1] * coarse < SMALL_PRINT
            and _is_wide(quad)
            and _changed(image, earlier, _box(quad, image))
        ]
        if len(small) >= 4 and fine > 1.2 * coarse:  # A page of small print, not a lone logo.
            shapes = unread(fine)
        new = [line for s in shapes if _is_clear(line := self._engine().recognise(image, s))]
        kept = [old for old in kept if all(share_inside(old.box, line.box) < 0.5 for line in new)]
        return _in_reading_order(kept + new, image)


class _Engine:
    def __init__(self) -> None:
        from rapidocr.ch_ppocr_det.utils import DBPostProcess
        from rapidocr.ch_ppocr_rec.utils import CTCLabelDecode
        from rapidocr.utils.process_img import get_rotate_crop_image

        self._finder, self._recogniser = _session("det"), _session("rec")
        self._outline = DBPostProcess(box_thresh=0.5, unclip_ratio=1.6, use_dilation=True)
        self._straighten = get_rotate_crop_image
        alphabet = self._recogniser.get_modelmeta().custom_metadata_map["character"]
        self._spell = CTCLabelDecode(alphabet.splitlines())
        self._other_scripts = Lazy(ScriptReader)

    def find(self, image: Image, scale: float, margin: int = 0) -> list[Shape]:
        height, width = image.shape[:2]
        wide, high = (max(round(side * scale / 32), 1) * 32 for side in (width, height))
        picture: NDArray[Any] = resize(image, wide, high)
        if margin:
            colour = np.median(picture[[0, -1]], axis=(0, 1)).tolist()
            picture = cv2.copyMakeBorder(
                picture, margin, margin, margin, margin, cv2.BORDER_CONSTANT, value=colour
            )
        heat = _run(self._finder, picture)[..., margin : margin + high, margin : margin + wide]
        quads, scores = self._outline(heat, (height, width))
        return list(map(Shape, quads.astype(np.float32), scores, strict=True))

    def recognise(self, image: Image, shape: Shape) -> Line:
        quad = shape.quad
        strip = self._straighten(image, quad)
        # Widths come in steps, since the runtime plans afresh for each new shape.
        width = math.ceil(LINE_HEIGHT * strip.shape[1] / strip.shape[0] / 16) * 16
        chances = _run(self._recogniser, cv2.resize(strip, (min(width, 4096), LINE_HEIGHT)))
        [(text, score)], _ = self._spell(chances)
        line = Line(text.strip(), _box(quad, image), float(score) if text.strip() else 0.0)
        if _is_surely_text(shape) and (
            scripts := suspected(line.text, line.score, _unread(chances))
        ):
            roomy = self._straighten(image, _with_room(quad))
            if other := self._other_scripts().read(roomy, scripts):
                return Line(other, line.box, CLEAR)
            if _is_lost(shape, line, _unread(chances)):
                self._other_scripts().tell_of_loss()
        return line


def _session(task: str) -> Any:
    import rapidocr

    return open_session(max(Path(rapidocr.__file__).parent.glob(f"models/PP-OCRv*_{task}_*.onnx")))


def _run(session: Any, picture: NDArray[Any]) -> Any:
    import onnxruntime

    pixels = cv2.dnn.blobFromImage(picture, 1 / 127.5, mean=(127.5,) * 3, swapRB=True)
    options = onnxruntime.RunOptions()
    if pixels[0, 0].size > 1.1 * FINE_PIXELS:  # Or a large picture's memory is kept for good.
        options.add_run_config_entry("memory.enable_memory_arena_shrinkage", "cpu:0")
    return session.run(None, {"x": pixels}, options)[0]


def _unread(chances: NDArray[Any]) -> float:
    """The longest stretch in which the recogniser saw no character, in line heights."""
    best = chances[0].argmax(axis=1)
    blank, space = 0, chances.shape[2] - 1
    steps = np.flatnonzero((best != blank) & (best != space))
    return float(np.diff([-1, *steps, len(best)]).max()) * 8 / LINE_HEIGHT  # 8 pixels a step.


def _is_surely_text(shape: Shape) -> bool:
    """A second reading costs ten first ones, too much for every icon and texture."""
    width, height = _size(shape.quad)
    if _is_wide(shape.quad) and height > 32:  # Small print is doubtful in any script.
        return width > 4 * height or shape.score >= 0.63
    # The finder sometimes outlines a whole picture.
    return width > 1.3 * height and height < 200 and shape.score >= 0.7


def _is_lost(shape: Shape, line: Line, unread: float) -> bool:
    """A plain line of print that was not read. A logo or a blurred sign is no cause to warn."""
    width, height = _size(shape.quad)
    return height >= 20 and width > 4 * height and (line.score < 0.6 or unread > 2.2)


def _with_room(quad: Quad) -> Quad:
    """A wider outline, so that no letter touches its edge."""
    width, height = _size(quad)
    along = (quad[1] - quad[0]) / width
    if abs(along[1]) * width < 0.3 * height:  # A level line, tilted by tall letters at one end.
        along = np.array([1, 0])
    axes = np.array([along, [-along[1], along[0]]])
    corners = np.array([[-1, -1], [1, -1], [1, 1], [-1, 1]])
    reach = np.array([width, height]) / 2 + 0.12 * height
    return np.asarray(quad.mean(axis=0) + (corners * reach) @ axes, np.float32).round()


def _needs_reading(quad: Quad, image: Image, earlier: Image | None, kept: list[Line]) -> bool:
    box = _box(quad, image)
    if _changed(image, earlier, box):
        return True
    # A still shape without a line was no text last time, unless the finder missed it then.
    return _is_wide(quad) and all(share_inside(line.box, box) < 0.3 for line in kept)


def _changed(image: Image, earlier: Image | None, box: Box) -> bool:
    """Whether a stroke came or went in the box, judged against the box's own contrast."""
    if earlier is None:
        return True
    now, then = (cv2.blur(crop(picture, box), (2, 2)) for picture in (image, earlier))
    contrast = int(np.ptp(now, axis=(0, 1)).max())
    # A flat box counts as changed, or a line that fades out slowly would be kept for ever.
    return contrast < 16 or cv2.norm(now, then, cv2.NORM_INF) > 0.2 * contrast


def _is_clear(line: Line) -> bool:
    """Textures read as a character or two, so the shorter a line, the surer it must be."""
    characters = sum(character.isalnum() for character in line.text)
    if characters == 1:
        large = line.box[3] - line.box[1] > 0.08  # A countdown, or a score.
        return large and line.text.isdigit() and line.score >= 0.99
    return characters > 1 and line.score >= (0.8 if characters > 3 else CLEAR)


def _in_reading_order(lines: list[Line], image: Image) -> list[Line]:
    return [line for pane in panes(lines, image.shape[1] / image.shape[0]) for line in pane]


def _around(boxes: list[Box], known: list[Line], image: Image) -> list[int]:
    """The boxes and the lines that they touch, with room to spare, in pixels."""
    room = np.array([-0.03, -0.04, 0.03, 0.04])
    near = [tuple(box + room) for box in boxes]
    edges = np.array(boxes + [o.box for o in known if any(share_inside(o.box, n) for n in near)])
    whole = np.clip(np.append(edges[:, :2].min(axis=0), edges[:, 2:].max(axis=0)) + room, 0, 1)
    return [round(edge) for edge in whole * (image.shape[1::-1] * 2)]


def _is_cut_off(quad: Quad, left: int, right: int, image: Image) -> bool:
    start, end = quad[:, 0].min(), quad[:, 0].max()
    return _is_wide(quad) and bool(start - 4 < left > 0 or end + 4 > right < image.shape[1])


def _scale_to(image: Image, pixels: int) -> float:
    return math.sqrt(pixels / (image.shape[0] * image.shape[1]))


def _size(quad: Quad) -> tuple[float, float]:
    return math.dist(quad[0], quad[1]), math.dist(quad[0], quad[3])


def _is_wide(quad: Quad) -> bool:
    width, height = _size(quad)
    return width > 2 * height


def _box(quad: Quad, image: Image) -> Box:
    corners = quad.astype(float) / (image.shape[1], image.shape[0])
    (x0, y0), (x1, y1) = corners.min(axis=0).tolist(), corners.max(axis=0).tolist()
    return x0, y0, x1, y1
