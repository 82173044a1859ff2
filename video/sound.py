"""Sound from every track and channel, placed on the picture's clock."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import av
import numpy as np
from numpy.typing import NDArray

from backglance.video.container import open_container
from backglance.video.languages import language_code
from backglance.video.media import Media, Track

Sound = NDArray[np.float32]

SPEECH_RATE = 16_000
_RUN_UP = 0.5  # Seconds that decoders and resamplers need to settle.
_JITTER = 0.05  # Timestamps wobble by less; beyond it there is a hole or an overlap.
_RELATED, _SAME = 0.6, 0.95  # Correlations between two signals.


class Choice(NamedTuple):
    """What the user wants to hear. By default, everything."""

    track: int | None = None
    language: str | None = None

    def among(self, tracks: Sequence[Track]) -> list[Track]:
        if self.track:
            return [track for track in tracks if track.number == self.track]
        wanted = language_code(self.language)
        if wanted and any(track.language == wanted for track in tracks):
            return [track for track in tracks if track.language in (wanted, "")]
        return list(tracks)


def mixed(sounds: Sequence[Sound], shape: tuple[int, int]) -> Sound:
    """All of them at once. A copy of one is left out, or it would be twice as loud."""
    kept: list[Sound] = []
    for sound in sounds:
        if all(abs(_correlation(sound, other)) < _SAME for other in kept):
            kept.append(sound)
    total = sum(kept, np.zeros(shape, np.float32))
    return total / max(float(np.abs(total).max(initial=0)), 1.0)


def separate(channels: Sequence[Sound]) -> list[Sound]:
    """A mono signal for each group of channels that carry much the same.

    One mix of all would bury a quiet microphone, and cancel channels of opposite phase.
    """
    groups: list[list[Sound]] = []
    for channel in filter(np.any, channels):
        for group in groups:
            if abs(alike := _correlation(channel, group[0])) >= _RELATED:
                group.append(channel if alike > 0 else -channel)
                break
        else:
            groups.append([channel])
    return [np.mean(group, axis=0) for group in groups]


def _correlation(one: Sound, other: Sound) -> float:
    return float(np.vdot(one, other) / (np.linalg.norm(one) * np.linalg.norm(other) or 1))


def fill_sound(media: Media, track: Track, start: float, rate: int, out: Sound) -> None:
    """Write the sound from `start` into `out` (samples by channels), leaving holes untouched."""
    resampler, kind, cursor = av.AudioResampler(), None, 0

    def write(frame: av.AudioFrame | None) -> None:
        nonlocal cursor
        for piece in resampler.resample(frame):
            samples = piece.to_ndarray().reshape(-1, out.shape[1])
            first, last = max(cursor, 0), min(cursor + len(samples), len(out))
            if first < last:
                out[first:last] = samples[first - cursor : last - cursor] / 32768
            cursor += len(samples)

    for time, frame in _frames(media, track, start - _RUN_UP, start + len(out) / rate + _RUN_UP):
        place = cursor if time is None else round((time - start) * rate)
        now = (frame.format.name, frame.layout.name, frame.sample_rate)
        if now != kind or abs(place - cursor) > _JITTER * rate:
            write(None)
            same = frame.layout.nb_channels == out.shape[1]
            layout = frame.layout if same else f"{out.shape[1]}c"
            # Integer samples, because only for them is the downmix kept from clipping.
            resampler, kind, cursor = av.AudioResampler("s16", layout, rate), now, place
        write(frame)
    write(None)


def _frames(
    media: Media, track: Track, start: float, end: float
) -> Iterator[tuple[float | None, av.AudioFrame]]:
    with open_container(media.path) as container:
        # Sound is stored up to a second away from its picture, which is what a seek finds.
        for stream in container.streams.audio[track.number - 1 : track.number]:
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
