"""One file's facts and its clock, which starts at 0 with the picture and never runs back."""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

import av
from av.container import InputContainer
from av.format import Flags
from av.stream import Stream

from backglance.errors import InputError
from backglance.video.clock import parse_time
from backglance.video.container import (
    MAX_PIXELS,
    MAX_SIDE,
    main_streams,
    open_container,
    picture_stream,
    read_packets,
    seconds,
)
from backglance.video.identity import stamp_of
from backglance.video.languages import language_code
from backglance.video.names import Date, date_of

_TS_PACKETS = (188, 192, 204)  # Bytes.
_BROADCAST_FORMATS = {"mpegts", "mpeg"}  # No index, and timestamps may restart anywhere.
_GUESSED_LENGTH_FORMATS = {"mp3", "aac", "ac3", "amr"}
_LONGEST_PAUSE = 3600.0  # A longer jump ahead is a restarted clock that wrapped around.


class Track(NamedTuple):
    """Of sound."""

    number: int = 1  # Among the file's sound tracks, from 1.
    channels: int = 1
    language: str = ""


@dataclass
class Media:
    path: Path
    has_picture: bool
    tracks: list[Track]  # Those that can be decoded.
    rate: float  # Nominal frames a second.
    origin: float  # The timestamp of time 0, in seconds.
    duration: float  # What the file claims, or else what it holds.
    untimed: bool  # A bare stream: frames are counted.
    date: Date = field(default_factory=Date)
    undecodable: bool = False  # It has sound, but none that can be decoded.
    whole: bool = False  # Known to last its duration, however early the last picture comes.
    torn: bool = False  # Ends in the middle of a packet, so more was lost than it can tell.
    held: float | None = None  # Where the packets really end, if they were all read.
    keyframes: list[tuple[float, int]] = field(default_factory=list)  # (time, byte)
    restarts: list[tuple[int, float]] = field(default_factory=list)  # (byte, seconds to add)

    def packets(
        self, container: InputContainer, streams: Sequence[Stream], start: float
    ) -> Iterator[av.Packet[Any]]:
        """Packets from a keyframe near `start`, stamped as if the clock had never restarted.

        A start of 0 or less does not seek, so it needs a newly opened container.
        """
        counted = shift = 0.0
        if start > 0 and self.keyframes:
            counted, byte = self.keyframe_before(start)
            container.seek(byte, unsupported_byte_offset=True)
        elif start > 0:
            lead = main_streams(container)[0]
            with suppress(av.FFmpegError):  # Reading on from here is slower, but as right.
                container.seek(round((start + self.origin) / seconds(lead, 1)), stream=lead)
        for packet in read_packets(container, streams):
            if self.untimed:
                packet.pts = packet.dts = round(counted / seconds(packet.stream, 1))
                counted += 1 / self.rate
            elif self.restarts:
                if packet.pos is not None:
                    run = bisect_right(self.restarts, packet.pos, key=lambda restart: restart[0])
                    shift = self.restarts[run - 1][1] if run else 0.0
                ticks = round(shift / seconds(packet.stream, 1))
                packet.pts = None if packet.pts is None else packet.pts + ticks
                packet.dts = None if packet.dts is None else packet.dts + ticks
            yield packet

    def keyframe_before(self, time: float) -> tuple[float, int]:
        index = bisect_right(self.keyframes, time, key=lambda keyframe: keyframe[0])
        return self.keyframes[index - 1] if index else (0.0, 0)

    def time(self, stream: Stream | None, stamp: int | None) -> float:
        return seconds(stream, stamp) - self.origin


def probe(path: Path) -> Media:
    """Read a file's facts, or raise an InputError that says why it cannot be watched."""
    return _probe(path, stamp_of(path))


@lru_cache(maxsize=256)
def _probe(path: Path, stamp: str) -> Media:
    with open_container(path) as container:
        streams, video = main_streams(container), picture_stream(container)
        if not streams:
            raise InputError(f"{path.name} holds neither a moving picture nor sound.")
        if video and not video.codec_context:
            raise InputError(f"{path.name} is in a video codec that cannot be decoded.")
        if video and video.codec_context.width * video.codec_context.height > MAX_PIXELS:
            size = f"{video.codec_context.width}x{video.codec_context.height}"
            raise InputError(f"{path.name} is {size}; the limit is {MAX_SIDE}x{MAX_SIDE} pixels.")

        untimed = bool(video and container.format.flags & Flags.no_timestamps.value)
        rate = video and ((untimed and video.codec_context.framerate) or video.guessed_rate)
        starts = [seconds(stream, stream.start_time) for stream in streams]
        # Sound that leads the picture by more than a moment is content, not codec delay.
        origin = 0.0 if untimed else starts[0] if starts[0] - min(starts) < 1 else min(starts)
        tracks = [
            Track(number, sound.codec_context.channels, language_code(sound.language))
            for number, sound in enumerate(container.streams.audio, 1)
            if sound.codec_context and sound.codec_context.channels
        ]
        media = Media(
            path,
            has_picture=video is not None,
            tracks=tracks,
            undecodable=bool(container.streams.audio) and not tracks,
            rate=float(rate or 25),
            origin=origin,
            duration=max(_claimed_end(container, stream) for stream in streams) - origin,
            untimed=untimed,
            torn=container.format.name == "mpegts" and _ends_mid_packet(path),
        )
        unindexed = untimed or container.format.name in _BROADCAST_FORMATS
        if unindexed or media.duration <= 0 or not video:
            media.held = _scan(media, container, streams, unindexed)
            guessed = unindexed or container.format.name in _GUESSED_LENGTH_FORMATS
            if guessed or media.duration <= 0:
                media.duration = media.held
        media.duration = round(media.duration, 6)
        media.date = date_of(path, container.metadata, media.duration)
        return media


def _ends_mid_packet(path: Path) -> bool:
    size = path.stat().st_size
    return all(size % packet for packet in _TS_PACKETS)


def _claimed_end(container: InputContainer, stream: Stream) -> float:
    if stream.duration:
        return seconds(stream, (stream.start_time or 0) + stream.duration)
    length = (container.duration or 0) / av.time_base
    with suppress(InputError):  # Matroska keeps each track's end in a tag, which may be stale.
        return min(parse_time(stream.metadata.get("DURATION", "")), length)
    return length


def _scan(media: Media, container: InputContainer, streams: list[Stream], index: bool) -> float:
    """Read all packets without decoding, to find the end and, if asked, keyframes and restarts."""
    lead = streams[0]
    end = sound_end = shift = 0.0
    previous = None
    for packet in read_packets(container, streams):
        if packet.pts is None and not media.untimed:
            continue
        time = end if media.untimed else media.time(packet.stream, packet.pts) + shift
        length = 0.0 if media.untimed else seconds(packet.stream, packet.duration)
        if packet.stream is not lead:
            sound_end = time + length
            continue
        if index and packet.pos is not None:
            decoded = seconds(lead, packet.pts if packet.dts is None else packet.dts)
            if previous is not None and not -0.5 < decoded - previous < _LONGEST_PAUSE:
                shift += end - time
                time = end
                media.restarts.append((packet.pos, shift))
            previous = decoded
            if packet.is_keyframe and (not media.keyframes or time > media.keyframes[-1][0] + 0.5):
                media.keyframes.append((time, packet.pos))
        end = max(end, time + (length or 1 / media.rate))
    return max(end, sound_end)
