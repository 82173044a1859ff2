"""A stretch of a source as an MP4 file that plays in browsers."""

import math
import re
from fractions import Fraction
from itertools import chain, count
from pathlib import Path
from tempfile import TemporaryDirectory

import av
import numpy as np
from av.container import OutputContainer
from av.video.reformatter import ColorPrimaries, ColorRange, Colorspace, ColorTrc, VideoReformatter

from backglance.errors import BackglanceError, InputError
from backglance.video.clock import clock
from backglance.video.images import letterbox
from backglance.video.source import FootageGone, Picture, Source

_LONGEST_SIDE = 1920
_SOUND_RATE = 48_000
_SOUND_PIECE = 30.0  # Seconds of sound in memory at once.
_BT709 = 1  # FFmpeg's number for the colour matrix of HD video.


def export_clip(
    source: Source, start: float, end: float, path: str | Path, overwrite: bool = False
) -> Path:
    """Write `start` to `end` as H.264 and AAC. The file appears whole or not at all."""
    path = Path(path).expanduser().absolute()
    if not 0 <= start < end:
        raise InputError("A clip must start at 0 or later, and end after it starts.")
    if start >= source.duration:
        raise InputError(f"{source.name} ends at {clock(source.duration)}, before the clip starts.")
    try:
        _check_target(source, path, overwrite)
        with TemporaryDirectory(prefix=".clip-", dir=path.parent) as folder:
            draft = Path(folder, "clip.mp4")
            with av.open(str(draft), "w", options={"movflags": "+faststart"}) as container:
                _write(container, source, start, min(end, source.duration))
            if not overwrite:
                path.touch(exist_ok=False)  # Someone may have taken the name meanwhile.
            return draft.replace(path)
    except (OSError, av.FFmpegError) as error:
        raise BackglanceError(f"{path} cannot be written: {error.strerror}.") from error


def clip_name(source_name: str, start: float) -> str:
    """For a file on any system."""
    name = re.sub(r"\W+", "-", source_name)[:60].strip("-")
    return f"{name}_{clock(start).replace(':', '-')}"


def free_path(folder: Path, stem: str, suffix: str) -> Path:
    paths = (folder / f"{stem}{f'_{copy}' if copy > 1 else ''}{suffix}" for copy in count(1))
    return next(path for path in paths if not (path.exists() or path.is_symlink()))


def _check_target(source: Source, path: Path, overwrite: bool) -> None:
    if not path.parent.is_dir():
        raise InputError(f"The folder {path.parent} does not exist.")
    if not path.exists():
        return
    if not path.is_file():
        raise InputError(f"{path} is not a file. Give the clip a file name.")
    if any(part.path.exists() and path.samefile(part.path) for part in source.parts):
        raise InputError(f"{path} is the footage itself. Give the clip another name.")
    if not overwrite:
        raise InputError(f"{path} already exists.")


def _write(container: OutputContainer, source: Source, start: float, end: float) -> None:
    pictures = (p for p in source.pictures(start) if isinstance(p, Picture) and p.end > start)
    first = next(pictures, None)
    if first and first.time >= end:
        first = None
    media = source.part_at(first.time if first else start).media()
    if first is None and media.has_picture:
        raise FootageGone(f"{source.name} has no footage from {clock(start)} to {clock(end)}.")

    video = _VideoTrack(container, first, media.rate, start) if first else None
    sound = _SoundTrack(container, source, start) if source.has_sound else None
    if video and first:
        for picture in chain([first], pictures):
            video.show(None, until=min(picture.time, end))
            if picture.time >= end:
                break
            video.show(picture, until=min(picture.end, end))
            if sound and video.time - sound.time > _SOUND_PIECE:
                sound.extend(video.time)
        end = min(end, video.time)  # A file that was cut short ends the clip early.
        container.mux(video.stream.encode())
    if sound:
        sound.extend(end)
        container.mux(sound.stream.encode())


class _VideoTrack:
    """A steady frame rate and size, whatever the source does."""

    def __init__(
        self, container: OutputContainer, first: Picture, rate: float, start: float
    ) -> None:
        self._container = container
        self._start = start
        self._count = 0
        self._rate = Fraction(min(max(rate, 10), 60)).limit_denominator(1001)
        self._reformatter = VideoReformatter()
        options = {"crf": "20", "preset": "veryfast"}
        self.stream = container.add_stream("libx264", self._rate, options)
        codec = self.stream.codec_context
        height, width = first.image(_LONGEST_SIDE).shape[:2]
        codec.width, codec.height = width + width % 2, height + height % 2
        codec.pix_fmt = "yuv420p"
        codec.colorspace, codec.color_range = _BT709, ColorRange.MPEG
        codec.color_primaries, codec.color_trc = ColorPrimaries.BT709, ColorTrc.BT709

    @property
    def time(self) -> float:
        """The source's time at the next frame."""
        return self._start + float(self._count / self._rate)

    def show(self, picture: Picture | None, until: float) -> None:
        """Repeat a picture, or black, up to `until`."""
        # The allowance is for timestamps that were rounded to milliseconds.
        due = math.ceil((until - self._start - 0.001) * self._rate)
        if picture and until > self._start:
            due = max(due, 1)
        if due <= self._count:
            return
        codec = self.stream.codec_context
        image = picture.image(_LONGEST_SIDE) if picture else np.zeros((2, 2, 3), np.uint8)
        frame = self._reformatter.reformat(
            av.VideoFrame.from_ndarray(letterbox(image, codec.width, codec.height)),
            format="yuv420p",
            dst_colorspace=Colorspace.ITU709,
            dst_color_range=ColorRange.MPEG,
        )
        for index in range(self._count, due):
            frame.pts, frame.time_base = index, 1 / self._rate
            self._container.mux(self.stream.encode(frame))
        self._count = due


class _SoundTrack:
    def __init__(self, container: OutputContainer, source: Source, start: float) -> None:
        self._container = container
        self._source = source
        self._count = 0
        self.time = start
        self.stream = container.add_stream("aac", _SOUND_RATE, layout="stereo")

    def extend(self, until: float) -> None:
        while self.time < until:
            end = min(until, self.time + _SOUND_PIECE)
            samples = self._source.sound_as(self.time, end, _SOUND_RATE, channels=2)
            self.time = end
            if len(samples):
                frame = av.AudioFrame.from_ndarray(samples.reshape(1, -1), "flt", "stereo")
                frame.sample_rate, frame.pts = _SOUND_RATE, self._count
                self._container.mux(self.stream.encode(frame))
                self._count += len(samples)
