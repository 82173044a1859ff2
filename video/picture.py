"""What decoding gives: pictures that convert on demand, and gaps where there are none."""

import threading
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, cast

import av
import numpy as np
from av.video.reformatter import ColorPrimaries, ColorTrc, VideoReformatter

from backglance.video.images import Image, fit, resize

_HDR_CURVES = {ColorTrc.SMPTE2084, ColorTrc.ARIB_STD_B67}
_TO_SDR = {"dst_color_trc": ColorTrc.BT709, "dst_color_primaries": ColorPrimaries.BT709}
_PLAIN_YUV = {"yuv420p", "yuvj420p", "yuv422p", "yuvj422p", "yuv444p", "yuvj444p"}


@dataclass(frozen=True)
class Frame:
    time: float
    image: Image


@dataclass(frozen=True)
class Gap:
    start: float
    end: float
    reason: str


@dataclass
class Picture:
    """A decoded frame, on screen from `time` for `duration` seconds."""

    time: float
    duration: float
    frame: av.VideoFrame
    pixel_aspect: float = 1.0

    @property
    def end(self) -> float:
        return round(self.time + self.duration, 6)

    def image(self, longest: int | None = None) -> Image:
        """Upright RGB in display shape and standard colours."""
        frame = self.frame
        width, height = fit(*self._display_size, longest)
        colours = _TO_SDR if frame.color_trc in _HDR_CURVES else {}
        if frame.interlaced_frame:
            # One field is one moment. Blending in neighbours would show the future.
            woven = _convert(frame, frame.width, frame.height, "rgb24", **colours)
            return self._upright(resize(_pixels(woven)[::2], width, height))
        return self._upright(_pixels(_convert(frame, width, height, "rgb24", **colours)))

    def gray(self, width: int) -> Image:
        """Upright brightness, `width` pixels wide."""
        wide, high = self._display_size
        scale = width / (high if self._turns % 2 else wide)
        size = fit(wide * scale, high * scale, None)
        return self._upright(resize(self._planes()[0], *size))

    def sketch(self, longest: int) -> Image:
        """Upright Y, U and V planes, stacked: the cheapest small copy, for comparing pictures.

        It is halved until it fits, and at least once, which averages noise away.
        """
        width, height = self.frame.width, self.frame.height
        factor = 2
        while max(width, height) > longest * factor:
            factor *= 2
        size = max(1, width // factor), max(1, height // factor)
        return np.stack([self._upright(resize(plane, *size)) for plane in self._planes()])

    @property
    def _display_size(self) -> tuple[float, float]:
        return self.frame.width * self.pixel_aspect, self.frame.height

    @property
    def _turns(self) -> int:
        return round(self.frame.rotation / 90)

    def _upright(self, pixels: Image) -> Image:
        return np.ascontiguousarray(np.rot90(pixels, turns) if (turns := self._turns) else pixels)

    def _planes(self) -> list[Image]:
        frame = self.frame
        if frame.format.name not in _PLAIN_YUV or frame.planes[0].line_size < 0:
            frame = _convert(frame, frame.width, frame.height, "yuv420p")
        return [
            np.frombuffer(cast(bytes, plane), np.uint8).reshape(plane.height, -1)[:, : plane.width]
            for plane in frame.planes
        ]


def _pixels(frame: av.VideoFrame) -> Image:
    return cast(Image, frame.to_ndarray())


def _convert(
    frame: av.VideoFrame, width: int, height: int, layout: str, **colours: Any
) -> av.VideoFrame:
    key = (frame.width, frame.height, frame.format.name, frame.color_trc, width, height, layout)
    reformatter, lock = _reformatter(key)
    with lock:
        return reformatter.reformat(
            frame, width, height, layout, interpolation="BICUBIC", threads=1, **colours
        )


@lru_cache(maxsize=16)
def _reformatter(key: tuple[object, ...]) -> tuple[VideoReformatter, threading.Lock]:
    """One for each kind of conversion, since setting one up takes seconds for HDR."""
    return VideoReformatter(), threading.Lock()
