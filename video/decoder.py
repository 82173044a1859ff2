"""One file's pictures in rising time, with gaps where it is damaged or cut short."""

import math
from collections import deque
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
        self._from_top = True

    def pictures(self, start: float) -> Generator[Picture | Gap]:
        """Everything from the last picture at or before `start`."""
        if not self.media.has_picture:
            yield from self._missing_tail(self.offset + (self.media.held or 0.0))
            return
        self._wanted = start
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
                    ahead = ahead or next((i for i in items if isinstance(i, Picture)), None)
                    if ahead is None or (shown and ahead.time > time):
                        break
                    shown, ahead = ahead, None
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
                    items = self._with_gaps(self._decode(container, target))
                    first = next(items, None)
                    if target <= 0 or self._reaches(first, start):
                        yield from chain([first] if first else [], items)
                        return
                    # What was read here proves that an earlier seek within it is no use.
                    if first and self.media.keyframes:
                        target = self.media.keyframe_before(target)[0]
                finally:
                    self._stream = None
            target, step = target - step, step * 2

    @staticmethod
    def _reaches(first: Picture | Gap | None, start: float) -> bool:
        return isinstance(first, Picture) and first.time <= start

    def _with_gaps(self, decoded: Iterator[Picture | None]) -> Iterator[Picture | Gap]:
        """Stretch each picture to the next, except across damage, which becomes a gap."""
        last: Picture | None = None
        damaged = False
        for picture in decoded:
            if picture is None:
                damaged = True
            elif last is None:
                last, damaged = picture, False
                if self._from_top and picture.time > self.offset + 0.1:
                    yield self._gap(self.offset, picture.time, "has no readable picture at first")
            elif picture.time > last.time:
                if not damaged or last.end >= picture.time:
                    last.duration = picture.time - last.time
                yield last
                if last.end < picture.time:
                    yield self._gap(last.end, picture.time, "is damaged")
                last, damaged = picture, False

        end = self.offset + self.media.duration
        if last is None:
            yield self._gap(self.offset, end, "has no readable picture")
        elif damaged or self._reached < self.media.duration - _SLACK:
            yield last
            if last.end < end:
                yield self._gap(last.end, end, "is cut short")
        else:  # Like a player, hold the last picture while the sound runs on.
            last.duration = (end if end > last.time else last.end) - last.time
            yield last

    def _missing_tail(self, reached: float) -> Iterator[Gap]:
        end = self.offset + self.media.duration
        if reached < end - _SLACK:
            yield self._gap(reached, end, "is cut short")

    def _gap(self, start: float, end: float, problem: str) -> Gap:
        return Gap(round(start, 6), round(end, 6), f"{self.media.path.name} {problem}")

    def _decode(self, container: InputContainer, target: float) -> Iterator[Picture | None]:
        """Pictures from a keyframe near `target`, and None wherever one is lost to damage."""
        stream = self._stream = picture_stream(container)
        assert stream
        self._from_top = target <= 0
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
        codec.thread_type = "AUTO"
        codec.options = {"max_pixels": str(MAX_PIXELS)}
        # These store no display times, so frames take the packets' times in the order they come.
        in_turn = self.media.untimed or container.format.name == "avi"
        turns: deque[int | None] = deque()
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
                if in_turn:
                    if not turns and newest < 0 and not packet.is_keyframe:
                        continue
                    turns.append(packet.dts)
                # A frame that nothing refers to can go if a later one is still early enough.
                replaced = not in_turn and time < newest < self._wanted - self.offset
                codec.skip_frame = "NONREF" if replaced and packet.pts is not None else "DEFAULT"
                newest = max(newest, time)
            try:
                frames = codec.decode(packet)
            except av.FFmpegError:
                if turns:
                    turns.popleft()
                yield None
                continue
            for frame in frames:
                if turns:
                    frame.pts = turns.popleft()
                yield frame
