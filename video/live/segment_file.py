"""Writing one segment so that it can be read while it grows.

NUT is the container because it takes any camera's codecs as they are, and needs no closing.
"""

from contextlib import suppress
from dataclasses import replace
from fractions import Fraction
from typing import Any, cast

import av
from av.stream import Stream

from backglance.video.container import seconds
from backglance.video.live.segment_store import ORIGIN, Segment

# Anything else, such as a webcam's raw or JPEG frames, would fill the disk cap in minutes.
_COMPACT = {"h264", "hevc", "av1", "vp8", "vp9", "mpeg4", "mpeg2video"}
_UNBUFFERED = {"flush_packets": "1", "max_interleave_delta": "1", "write_index": "0"}
_ENCODING = {"preset": "veryfast", "tune": "zerolatency", "crf": "23"}
_TICK = Fraction(1, 1000)


class SegmentFile:
    def __init__(
        self, segment: Segment, first: av.Packet[Any], sound: av.AudioStream | None
    ) -> None:
        video = cast(av.VideoStream, first.stream)
        self._zero = seconds(video, first.pts)
        self._out = av.open(str(segment.path), "w", format="nut", container_options=_UNBUFFERED)
        self._copying = video.codec_context.codec.canonical_name in _COMPACT
        rate = min(float(video.guessed_rate or 25), 120.0)
        self._video = self._copy_of(video) if self._copying else self._encoder(video, rate)
        self._sound = None
        with suppress(
            ValueError
        ):  # Sound that the container cannot hold must not cost the picture.
            self._sound = self._copy_of(sound) if sound else None
        self._decoded: dict[int, float] = {}
        self.segment = replace(segment, rate=rate, sound=self._sound is not None)
        self.readable = 0.0  # Every picture before this time is on disk.
        self.end = 0.0

    def time_of(self, packet: av.Packet[Any]) -> float:
        return seconds(packet.stream, packet.pts) - self._zero

    def size(self) -> int:
        return self.segment.path.stat().st_size

    def write_picture(self, packet: av.Packet[Any]) -> None:
        time = self.time_of(packet)
        # The muxer may hold the newest packet back, so only those before it count.
        self.readable = round(max(self._decoded.get(self._video.index, 0.0), 0.0), 6)
        if self._copying:
            self._mux(packet, self._video)
        elif time > self._decoded.get(self._video.index, -1.0) + _TICK:
            self._encode(packet, time)
        self.end = max(self.end, time + 1 / self.segment.rate)

    def write_sound(self, packet: av.Packet[Any]) -> None:
        if self._sound and -1 < self.time_of(packet) < self.end + ORIGIN:
            self._mux(packet, self._sound)

    def close(self) -> None:
        self._out.close()

    def _mux(self, packet: av.Packet[Any], stream: Stream) -> None:
        """Cameras omit and repeat decoding times, which a muxer refuses."""
        tick = seconds(packet.stream, 1)
        stated = -2.0 if packet.dts is None else packet.dts * tick - self._zero
        earliest = self._decoded.get(stream.index, -2.0) + max(tick, 0.001)
        decoded = self._decoded[stream.index] = max(stated, earliest)
        packet.pts = round((max(self.time_of(packet), decoded) + ORIGIN) / tick)
        packet.dts = round((decoded + ORIGIN) / tick)
        packet.stream = stream
        self._out.mux(packet)

    def _encode(self, packet: av.Packet[Any], time: float) -> None:
        try:
            frames = cast(av.VideoStream, packet.stream).decode(packet)
        except av.InvalidDataError:
            return  # One torn JPEG.
        for frame in frames[:1]:
            frame.pts, frame.time_base = round((time + ORIGIN) / _TICK), _TICK
            frame.pict_type = av.video.frame.PictureType.NONE
            self._out.mux(cast(av.VideoStream, self._video).encode(frame))
            self._decoded[self._video.index] = time

    def _copy_of(self, stream: Stream) -> Stream:
        return self._out.add_stream_from_template(stream, opaque=True)

    def _encoder(self, video: av.VideoStream, rate: float) -> Stream:
        stream = self._out.add_stream("libx264", round(rate) or 1, _ENCODING)
        codec, given = stream.codec_context, video.codec_context
        codec.width, codec.height = given.width // 2 * 2, given.height // 2 * 2
        codec.pix_fmt, codec.time_base, codec.gop_size = "yuv420p", _TICK, round(rate) or 1
        return stream
