"""Generated videos whose truth is known."""

from fractions import Fraction
from pathlib import Path

import av
import numpy as np

SOUND_RATE = 16_000


def write_video(
    path, draw, seconds, fps=10, sound=None, *, options=None, metadata=None, prepare=None, skip=None
):
    """Encode `draw(time) -> RGB image` as H.264, in the container that the name implies.

    `sound` is 16 kHz mono floats. `options` go to the encoder, `prepare(stream)` may set the
    stream up further, and frames whose time satisfies `skip` are left out.
    """
    path = Path(path).absolute()
    muxer = {"movflags": "+faststart"} if path.suffix == ".mp4" else {}
    with av.open(str(path), "w", options=muxer) as container:
        container.metadata.update(metadata or {})
        options = {"preset": "veryfast", "crf": "20", "g": str(round(2 * fps))} | (options or {})
        video = container.add_stream("libx264", Fraction(fps), options)
        video.codec_context.height, video.codec_context.width = draw(0.0).shape[:2]
        if prepare:
            prepare(video)
        if sound is not None:
            # The default bit rate is so high for this sample rate that FFmpeg 9.1 may never return.
            audio = container.add_stream("aac", SOUND_RATE, {"b": "32k"}, layout="mono")
            frame = av.AudioFrame.from_ndarray(np.asarray(sound, np.float32)[None], "flt", "mono")
            frame.sample_rate, frame.pts = SOUND_RATE, 0
            container.mux([*audio.encode(frame), *audio.encode()])
        for index in range(max(1, round(seconds * fps))):
            if not (skip and skip(index / fps)):
                frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(draw(index / fps)))
                frame.pts = index
                container.mux(video.encode(frame))
        container.mux(video.encode())
    return path


def numbered(number, width=192, height=112):
    """A picture with a red top-left corner and `number` in eight cells along the bottom."""
    image = np.full((height, width, 3), 110, np.uint8)
    image[: height // 5, : width // 8] = (255, 0, 0)
    bits = (number >> np.arange(8)) & 1
    image[height * 7 // 8 :] = (bits[np.arange(width) * 8 // width] * 255)[:, None]
    return image


def number_in(image):
    """Read back what `numbered` drew."""
    height, width = image.shape[:2]
    cells = [image[height * 15 // 16, width * (2 * bit + 1) // 16].mean() for bit in range(8)]
    return sum(1 << bit for bit, level in enumerate(cells) if level > 128)


def write_numbered(path, seconds, fps=10, first=0, **more):
    return write_video(path, lambda time: numbered(first + round(time * fps)), seconds, fps, **more)


def beep(seconds, start, end):
    """Silence with a tone from `start` to `end`."""
    times = np.arange(round(seconds * SOUND_RATE)) / SOUND_RATE
    return (0.5 * np.sin(2 * np.pi * 440 * times) * ((start <= times) & (times < end))).astype("f4")
