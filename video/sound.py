"""One file's sound, placed on the picture's clock."""

from collections.abc import Iterator

import av
import numpy as np
from numpy.typing import NDArray

from backglance.video.container import open_container, sound_stream
from backglance.video.media import Media

Sound = NDArray[np.float32]

SPEECH_RATE = 16_000
_RUN_UP = 0.5  # Seconds that decoders and resamplers need to settle.
_JITTER = 0.05  # Timestamps wobble by less; beyond it there is a hole or an overlap.


def fill_sound(media: Media, start: float, rate: int, out: Sound) -> None:
    """Write the sound from `start` into `out` (samples by channels), leaving holes untouched."""
    layout = "mono" if out.shape[1] == 1 else "stereo"
    resampler, kind, cursor = av.AudioResampler(), None, 0

    def write(frame: av.AudioFrame | None) -> None:
        nonlocal cursor
        for piece in resampler.resample(frame):
            samples = piece.to_ndarray().reshape(-1, out.shape[1])
            first, last = max(cursor, 0), min(cursor + len(samples), len(out))
            if first < last:
                out[first:last] = samples[first - cursor : last - cursor] / 32768
            cursor += len(samples)

    for time, frame in _frames(media, start - _RUN_UP, start + len(out) / rate + _RUN_UP):
        place = cursor if time is None else round((time - start) * rate)
        now = (frame.format.name, frame.layout.name, frame.sample_rate)
        if now != kind or abs(place - cursor) > _JITTER * rate:
            write(None)
            # Integer samples, because only for them is the downmix kept from clipping.
            resampler, kind, cursor = av.AudioResampler("s16", layout, rate), now, place
        write(frame)
    write(None)


def _frames(media: Media, start: float, end: float) -> Iterator[tuple[float | None, av.AudioFrame]]:
    with open_container(media.path) as container:
        if not (stream := sound_stream(container)):
            return
        # Sound is stored up to a second away from its picture, which is what a seek finds.
        for packet in media.packets(container, [stream], start - 1):
            if packet.pts is not None:
                if media.time(stream, packet.pts) > end:
                    return
                if media.time(stream, packet.pts + (packet.duration or 0)) < start:
                    continue
            try:
                frames = stream.decode(packet)
            except av.FFmpegError:
                continue  # A damaged packet leaves silence.
            for frame in frames:
                yield None if frame.pts is None else media.time(stream, frame.pts), frame
