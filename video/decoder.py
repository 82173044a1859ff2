"""One file's pictures in rising time, with gaps where it is damaged or cut short."""

import math
from collections.abc import Generator, Iterable, Iterator
from contextlib import closing
from itertools import chain
from typing import Any

import av
from av.container import InputContainer

from backglance.video.container import (
    MAX_PIXELS,
    main_streams,
    open_container,
    picture_stream,
    seconds,
)
from backglance.video.media import Media
from backglance.video.picture import Gap, Picture
from backglance.video.timestamps import Turns

_SLACK = 0.5  # Seconds by which a whole file may fall short of its claim.
_LONGEST_SMEAR = 10.0  # Damage lasts until a keyframe, but some streams heal without one.
_NEAR = 2.0  # With no index to ask, seconds that are cheaper to decode than to seek over.


class Decoder:
    """Reads one file that begins at `offset` on the timeline. Not for sharing between threads."""

    def __init__(self, media: Media, offset: float = 0.0) -> None:
        self.media = media
        self.offset = offset
        self._wanted = 0.0  # Frames that are replaced by this time need not be decoded.
        self._reached = 0.0  # How far the packets read so far go, sound included.
        self._stream: av.VideoStream | None = None
        self._met_gap = False

    def pictures(self, start: float) -> Generator[Picture | Gap]:
        """Everything from the last picture at or before `start`."""
        if not self.media.has_picture:
            held, claimed = self.media.held or 0.0, self.media.duration
            if held < claimed - _SLACK:
                yield self._gap(self.offset + held, self.offset + claimed, "is cut short")
            return
        with closing(self._from_keyframe(start)) as items:
            skipped: list[Picture | Gap] = []
            for item in items:
                if isinstance(item, Picture) and item.time > start:
                    yield from chain(skipped, [item], items)
                    return
                skipped = [item] if isinstance(item, Picture) else [*skipped, item]
                if item.end > start and isinstance(item, Picture):
                    break
            yield from chain(skipped, items)

    def pictures_at(self, times: Iterable[float]) -> Iterator[Picture | None]:
        """For each of the rising times, the last picture at or before it, or else the first."""
        items: Generator[Picture | Gap] | None = None
        shown: Picture | None = None
        ahead: Picture | None = None
        try:
            for time in times:
                self._wanted = time
                if items is None or (shown and self._worth_seeking(shown.end, time)):
                    if items:
                        items.close()
                    items, shown, ahead = self.pictures(time), None, None
                while shown is None or shown.end <= time:
                    ahead = ahead or _next_picture(items)
                    if ahead is None or (shown and ahead.time > time):
                        break
                    shown, ahead = ahead, None
                if shown and shown.end <= time and self._met_gap:
                    # The last good picture may have been skipped for one that proved damaged.
                    yield _next_picture(Decoder(self.media, self.offset).pictures(time))
                else:
                    yield shown
        finally:
            if items:
                items.close()

    def _worth_seeking(self, position: float, time: float) -> bool:
        """Whether a keyframe lies between what has been decoded and `time`."""
        position, time, stream = position - self.offset, time - self.offset, self._stream
        if stream is None or time - position < _SLACK:
            return False
        if self.media.keyframes:
            return self.media.keyframe_before(time)[0] > position
        index = stream.index_entries
        stamp = round((time + self.media.origin) / seconds(stream, 1))
        if (
            len(index)
            and index[-1].timestamp >= stamp
            and (at := index.search_timestamp(stamp)) >= 0
        ):
            return self.media.time(stream, index[at].timestamp) > position
        return time - position > _NEAR

    def _from_keyframe(self, start: float) -> Generator[Picture | Gap]:
        """Seek ever earlier until a picture at or before `start` comes: seeks can land late."""
        target, step = min(start - self.offset, self.media.duration), 1.0
        while True:
            with open_container(self.media.path) as container:
                try:
                    items = self._with_gaps(self._decode(container, target), from_top=target <= 0)
                    first = next(items, None)
                    if target <= 0 or (isinstance(first, Picture) and first.time <= start):
                        yield from chain([first] if first else [], items)
                        return
                    if self.media.keyframes:
                        target = self.media.keyframe_before(target)[0]
                finally:
                    self._stream = None
            target, step = target - step, step * 2

    def _with_gaps(
        self, decoded: Iterator[Picture | None], from_top: bool
    ) -> Iterator[Picture | Gap]:
        """Stretch each picture to the next, except across damage, which becomes a gap."""
        last: Picture | None = None
        damaged = False
        for picture in decoded:
            if picture is None:
                damaged = True
            elif last is None:
                last, damaged = picture, False
                if from_top and picture.time > self.offset + 0.1:
                    yield self._gap(self.offset, picture.time, "has no readable picture at first")
            elif picture.time > last.time:
                if not damaged or last.end >= picture.time:
                    last.duration = picture.time - last.time
                yield last
                if last.end < picture.time:
                    yield self._gap(last.end, picture.time, "is damaged")
                last, damaged = picture, False

        end = self.offset + self.media.duration
        short = self._reached < self.media.duration - _SLACK and not self.media.whole
        if last is None:
            yield self._gap(self.offset, end, "has no readable picture")
        elif damaged or short or self.media.torn:
            yield last
            if last.end < end or self.media.torn:
                yield self._gap(last.end, max(last.end, end), "is cut short")
        else:  # Like a player, hold the last picture while the sound runs on.
            last.duration = (end if end > last.time else last.end) - last.time
            yield last

    def _gap(self, start: float, end: float, problem: str) -> Gap:
        self._met_gap = True
        return Gap(round(start, 6), round(end, 6), f"{self.media.path.name} {problem}")

    def _decode(self, container: InputContainer, target: float) -> Iterator[Picture | None]:
        """Pictures from a keyframe near `target`, and None wherever one is lost to damage."""
        stream = self._stream = picture_stream(container)
        assert stream
        aspect = min(max(float(stream.sample_aspect_ratio or 1), 0.25), 4.0)
        time = smeared_until = -math.inf
        for frame in self._frames(container, stream, target):
            if frame is not None:
                step = seconds(stream, frame.duration) or 1 / self.media.rate
                time = time + step if frame.pts is None else self.media.time(stream, frame.pts)
            if frame is None or frame.is_corrupt:
                smeared_until = time + _LONGEST_SMEAR
                yield None
            elif time > -0.001 and (frame.key_frame or time > smeared_until):
                smeared_until = -math.inf
                self._reached = max(self._reached, time + step)
                # Rounded down, so that asking for a frame's exact time always finds it.
                placed = math.floor((self.offset + max(time, 0)) * 1e6 + 0.01) / 1e6
                yield Picture(placed, step, frame, aspect)

    def _frames(
        self, container: InputContainer, stream: av.VideoStream, target: float
    ) -> Iterator[av.VideoFrame | None]:
        codec = stream.codec_context
        # Threads can hand over a reordered H.264 frame before it is marked as damaged, and a
        # transport stream that lost bytes gives no other sign.
        racy = container.format.name == "mpegts" and codec.name == "h264" and codec.has_b_frames
        codec.thread_type = "NONE" if racy else "AUTO"
        codec.options = {"max_pixels": str(MAX_PIXELS)}
        turns = None
        if self.media.untimed or container.format.name == "avi":
            turns = Turns(doubtful=target > 0 and codec.has_b_frames)
        newest = -math.inf
        packets: Iterator[av.Packet[Any]] = self.media.packets(
            container, main_streams(container), target
        )
        for packet in chain(packets, [None]):
            if packet is not None:
                time = self.media.time(packet.stream, packet.pts)
                if packet.stream is not stream:
                    self._reached = max(self._reached, time)
                    continue
                if turns:
                    turns.number(packet)
                # A frame that nothing refers to can go if a later one is still early enough.
                replaced = not turns and time < newest < self._wanted - self.offset
                codec.skip_frame = "NONREF" if replaced and packet.pts is not None else "DEFAULT"
                newest = max(newest, time)
            try:
                frames = codec.decode(packet)
            except av.FFmpegError:
                yield None
                continue
            yield from filter(turns.stamp, frames) if turns else frames


def _next_picture(items: Iterator[Picture | Gap]) -> Picture | None:
    return next((item for item in items if isinstance(item, Picture)), None)
