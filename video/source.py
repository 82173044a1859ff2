"""A source: one file or many on one timeline, read as pictures, sound and subtitles."""

import math
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from functools import cached_property
from itertools import groupby
from pathlib import Path

import numpy as np

from backglance.errors import InputError
from backglance.video.clock import clock
from backglance.video.decoder import Decoder
from backglance.video.identity import path_id
from backglance.video.media import Media
from backglance.video.parts import FootageGone, Part, file_part, folder_parts
from backglance.video.picture import Frame, Gap, Picture
from backglance.video.sound import SPEECH_RATE, Sound, fill_sound
from backglance.video.subtitles import Cue, read_subtitles

__all__ = ["Cue", "FootageGone", "Frame", "Gap", "Part", "Picture", "Source", "open_source"]

_SEAM = 0.001  # Parts that lie closer than this, in seconds, have no hole between them.


class Source:
    """Parts in rising order on one timeline, with holes allowed between them.

    Every read opens its own files, so threads can share a source.
    """

    live = False

    def __init__(
        self,
        id: str,
        name: str,
        location: str,
        parts: Sequence[Part],
        *,
        growing: bool = False,
        subtitles: Sequence[Cue] | None = None,
    ) -> None:
        self.id = id
        self.name = name
        self.location = location
        self.parts = list(parts)
        self.growing = growing
        self._subtitles = subtitles

    @property
    def duration(self) -> float:
        """What the files claim; `pictures` finds out what they hold."""
        return self.parts[-1].end if self.parts else 0.0

    @cached_property
    def has_picture(self) -> bool:
        return any(media.has_picture for _, media in _readable(self.parts))

    @cached_property
    def has_sound(self) -> bool:
        return any(media.has_sound for _, media in _readable(self.parts))

    @property
    def started(self) -> datetime | None:
        return self.wall_time(0.0)

    def pictures(self, start: float = 0.0) -> Iterator[Picture | Gap]:
        """Every picture and gap in rising time, from the picture on screen at `start`."""
        parts = self.parts
        first = max(bisect_right(parts, start, key=lambda part: part.start) - 1, 0)
        while first and (parts[first - 1].start >= start or not parts[first].duration):
            first -= 1
        reached = parts[first].start if first else 0.0
        for index, part in enumerate(parts[first:], first):
            if part.start > reached + _SEAM:
                yield Gap(reached, part.start, "nothing was recorded")
            reached = part.end
            following = (p.start for p in parts[index + 1 :] if p.duration)
            yield from _part_pictures(part, max(start, part.start), next(following, math.inf))

    def frames_at(self, times: Iterable[float], longest: int | None = None) -> list[Frame]:
        """For each time the last frame at or before it, or the first if there is none yet.

        Sound alone has no frames, and gives an empty list.
        """
        times = list(times)
        found: dict[float, Frame] = {}
        for part, group in groupby(sorted(set(times)), key=self.part_at):
            media, wanted = part.media(), list(group)
            if not media.has_picture and not self.has_picture:
                return []
            for time in wanted:
                if 0 <= time < self.duration and not part.start <= time <= part.end + _SEAM:
                    raise FootageGone(f"Nothing was recorded at {clock(time)}.")
            frame = None
            pictures = Decoder(media, part.start).pictures_at(min(t, part.end) for t in wanted)
            for time, picture in zip(wanted, pictures, strict=True):
                if picture is None:
                    raise FootageGone(f"{part.path.name} has no readable picture.")
                if picture.time > time >= part.start > 0:  # The file begins unreadable.
                    frame = self.frames_at([part.start - 1e-6], longest)[0]
                elif frame is None or frame.time != picture.time:
                    frame = Frame(picture.time, picture.image(longest))
                found[time] = frame
        return [found[time] for time in times]

    def sound(self, start: float, end: float) -> Sound:
        """16 kHz mono on the picture's clock, silent in holes, cut at the end of the source."""
        return self.sound_as(start, end, SPEECH_RATE, channels=1)[:, 0]

    def sound_as(self, start: float, end: float, rate: int, channels: int) -> Sound:
        """The same in any rate, as samples by channels (1 or 2)."""
        length = max(round((min(end, self.duration) - start) * rate), 0)
        out = np.zeros((length, channels), np.float32)
        for part, media in _readable(p for p in self.parts if p.start < end and p.end > start):
            begin = max(start, part.start)
            window = out[round((begin - start) * rate) : round((part.end - start) * rate)]
            fill_sound(media, begin - part.start, rate, window)
        return out

    def subtitles(self) -> list[Cue]:
        if self._subtitles is not None:
            return list(self._subtitles)
        return [
            cue
            for part, media in _readable(self.parts)
            for cue in read_subtitles(media, part.start)
            if cue.start < part.end
        ]

    def locate(self, time: float) -> tuple[Path, float]:
        """The file that holds `time`, and the offset in it."""
        part = self.part_at(time)
        return part.path, round(min(max(time - part.start, 0.0), part.duration), 6)

    def wall_time(self, time: float) -> datetime | None:
        """When `time` was recorded, in the local time zone, if that is known."""
        part = self.part_at(time) if self.parts else None
        if part is None or part.recorded is None:
            return None
        return datetime.fromtimestamp(part.recorded + time - part.start).astimezone()

    def time_of(self, moment: datetime) -> float | None:
        """The time that was recorded at `moment` (local, if naive), or None if none was."""
        for part in reversed(self.parts):
            if part.recorded is not None:
                offset = moment.timestamp() - part.recorded
                if -_SEAM <= offset <= part.duration:
                    return round(part.start + max(offset, 0.0), 6)
        return None

    def date(self, started: float) -> None:
        """Replace the files' own dates, given the POSIX time at which the first one began."""
        self.parts = [replace(part, recorded=started + part.start) for part in self.parts]

    def part_at(self, time: float) -> Part:
        """The last part with footage that starts by `time`, or else the first."""
        parts = self.parts
        split = bisect_right(parts, time, key=lambda part: part.start)
        for candidates in (range(split - 1, -1, -1), range(split, len(parts))):
            for index in candidates:
                if parts[index].duration:
                    return parts[index]
        raise FootageGone(f"{self.name} holds no footage.")


def _readable(parts: Iterable[Part]) -> Iterator[tuple[Part, Media]]:
    """Leaves out broken and deleted files, which `pictures` reports as gaps."""
    for part in parts:
        with suppress(InputError):
            yield part, part.media()


def _part_pictures(part: Part, start: float, limit: float) -> Iterator[Picture | Gap]:
    try:
        for item in Decoder(part.media(), part.start).pictures(start):
            if isinstance(item, Picture) and item.time >= limit:
                return  # The file holds more than it claims, and the next one has its place.
            yield item
    except InputError as error:
        yield Gap(part.start, part.end, str(error).removesuffix("."))


def open_source(
    location: str | Path,
    known: Sequence[Part] = (),
    *,
    subtitles: Sequence[Cue] | None = None,
    started: datetime | None = None,
) -> Source:
    """Open a file or a folder of recordings.

    `known` are a folder's parts from an earlier watch, which keep their places.
    `subtitles` replace those that the source has, and `started` its own dates.
    """
    if not str(location):
        raise InputError("Name a video file or a folder of recordings.")
    try:
        path = Path(location).expanduser().absolute()
        path.stat()
    except FileNotFoundError:
        raise InputError(f"{location}: no such file or folder.") from None
    except (OSError, ValueError, RuntimeError) as error:
        raise InputError(f"{location!s:.200} cannot be read: {error}.") from error

    is_folder = path.is_dir()
    if is_folder:
        path = path.resolve()
        parts = folder_parts(path, known)
    elif path.is_file():
        parts = [file_part(path)]
    else:
        raise InputError(f"{location} is neither a file nor a folder.")
    if not parts:
        raise InputError(f"{location} holds no video or sound files.")
    if not any(part.duration for part in parts):
        parts[0].media()  # Raises with the first file's problem.
        raise InputError(f"{location} holds no footage.")
    identity = path_id(path) if is_folder else parts[0].id
    source = Source(identity, path.name, str(path), parts, growing=is_folder, subtitles=subtitles)
    if started:
        source.date(started.timestamp())
    return source
