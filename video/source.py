"""A source: one file or many on one timeline, read as pictures, sound and subtitles."""

import math
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from functools import lru_cache
from itertools import groupby
from pathlib import Path

import numpy as np

from backglance.errors import InputError
from backglance.video.captions import Cue
from backglance.video.clock import clock
from backglance.video.folder import folder_parts
from backglance.video.identity import path_id
from backglance.video.images import WHOLE, Box
from backglance.video.media import Media
from backglance.video.parts import SEAM, FootageGone, Part, file_part
from backglance.video.picture import Frame, Gap, Picture
from backglance.video.sound import SPEECH_RATE, Choice, Sound, fill_sound, mixed, separate
from backglance.video.subtitles import read_subtitles
from backglance.video.tiles import TiledPicture, without_overlaps

__all__ = ["Cue", "FootageGone", "Frame", "Gap", "Part", "Picture", "Source", "open_source"]


class Source:
    """Parts in rising order on one timeline, which may leave holes, or run at the same time.

    Every read opens its own files, so threads can share a source.
    """

    live = False
    choice = Choice()
    given_cues: Sequence[Cue] | None = None  # In place of its own subtitles.

    def __init__(
        self, id: str, name: str, location: str, parts: Sequence[Part], *, growing: bool = False
    ) -> None:
        self.id = id
        self.name = name
        self.location = location
        self.parts = list(parts)
        self.growing = growing
        self._cues_of = lru_cache(maxsize=16)(self._read_cues)

    @property
    def parts(self) -> list[Part]:
        return self._parts

    @parts.setter
    def parts(self, parts: list[Part]) -> None:
        self._parts, self._stretches = parts, without_overlaps(parts)

    @property
    def duration(self) -> float:
        """What the files claim; `pictures` finds out what they hold."""
        return self._stretches[-1].end if self._stretches else 0.0

    @property
    def has_picture(self) -> bool:
        return any(part.has_picture for part in self._stretches)

    @property
    def has_sound(self) -> bool:
        return any(part.tracks for part in self.parts if part.duration)

    @property
    def has_cameras(self) -> bool:
        """Whether several pictures ever run at once."""
        return any(one.files[1].has_picture for one in self._stretches if one.files[1:])

    @property
    def parts_alone(self) -> list[Part]:
        """Those that begin with the picture to themselves."""
        alone = (one for one in self._stretches if sum(p.has_picture for p in one.files) == 1)
        return [one.files[0] for one in alone if one.files[0].start == one.start]

    @property
    def unreadable(self) -> list[Gap]:
        """The files that cannot be opened, each where it belongs and just inside the timeline."""
        broken = [part for part in self.parts if part.problem]
        times = (min(max(part.start, SEAM), self.duration - SEAM) for part in broken)
        return [Gap(time, time, part.problem) for part, time in zip(broken, times, strict=True)]

    @property
    def started(self) -> datetime | None:
        return self.wall_time(0.0)

    def pictures(self, start: float = 0.0) -> Iterator[Picture | Gap]:
        """Every picture and gap in rising time, from the picture on screen at `start`."""
        parts = self._stretches
        first = max(bisect_right(parts, start, key=lambda part: part.start) - 1, 0)
        reached = parts[first].start if first else 0.0
        for index in range(first, len(parts)):
            part = parts[index]
            if part.start > reached + SEAM:
                yield Gap(reached, part.start, "nothing was recorded")
            reached, limit = (
                part.end,
                parts[index + 1].start if index + 1 < len(parts) else math.inf,
            )
            yield from part.pictures(max(start, part.start), limit)

    def frames_at(self, times: Iterable[float], longest: int | None = None) -> list[Frame]:
        """For each time the last frame at or before it, or the first if there is none yet.

        Sound alone has no frames, and gives an empty list.
        """
        times = list(times)
        found: dict[float, Frame] = {}
        for part, group in groupby(sorted(set(times)), key=self._stretch_at):
            wanted = list(group)
            if not self.has_picture:
                return []
            for time in wanted:
                if 0 <= time < self.duration and not part.start <= time <= part.end + SEAM:
                    raise FootageGone(f"Nothing was recorded at {clock(time)}.")
            frame = None
            for time, picture in zip(wanted, part.pictures_at(wanted), strict=True):
                if picture is None:
                    raise FootageGone(f"{part.path.name} has no readable picture.")
                if picture.time > time >= part.start > 0:  # The file begins unreadable.
                    frame = self.frames_at([part.start - 1e-6], longest)[0]
                elif frame is None or frame.time != picture.time:
                    frame = Frame(picture.time, picture.image(longest))
                found[time] = frame
        return [found[time] for time in times]

    def tiles_at(self, time: float) -> list[tuple[Part, Box]]:
        """The files on show at a time, each with its place in the picture."""
        if (stretch := self._stretch_at(time)).files[1:]:
            with suppress(FootageGone):
                if isinstance(picture := next(stretch.pictures_at([time])), TiledPicture):
                    return picture.tiles
        return [(stretch.files[0], WHOLE)]

    def sound(self, start: float, end: float) -> Sound:
        """16 kHz mono on the picture's clock, silent in holes, cut at the end of the source."""
        return self.sound_as(start, end, SPEECH_RATE, channels=1)[:, 0]

    def sound_as(self, start: float, end: float, rate: int, channels: int) -> Sound:
        """The same in any rate, as samples by channels (1 or 2)."""
        sounds = self._tracks(start, end, rate, channels)
        return mixed(sounds, (self._samples(start, end, rate), channels))

    def voices(self, start: float, end: float) -> list[Sound]:
        """The same for listening: a signal for each track or channel with sound of its own."""
        tracks = self._tracks(start, end, SPEECH_RATE, None)
        return separate([channel for sound in tracks for channel in sound.T])

    def subtitles(self, start: float = 0.0, end: float = math.inf) -> list[Cue]:
        """Those of the files that run in the range."""
        if self.given_cues is not None:
            return list(self.given_cues)
        read = (self._cues_of(part) for part in self.parts_in(start, end))
        # A meeting's video and its sound file share one transcript.
        cues = dict.fromkeys(cue for cues in read if not isinstance(cues, Gap) for cue in cues)
        return sorted(cues, key=lambda cue: cue.start)

    def unheard(self, start: float, end: float) -> list[Gap]:
        """The subtitles and the sound in the range that cannot be read."""
        parts = self.parts_in(start, end) if self.given_cues is None else []
        return [gap for gap in map(self._cues_of, parts) if isinstance(gap, Gap)]

    def parts_in(self, start: float, end: float) -> list[Part]:
        stretches = self._stretches
        first = bisect_right(stretches, start, key=lambda part: part.end)
        last = bisect_right(stretches, end - 1e-6, key=lambda part: part.start)
        return list(
            {id(part): part for one in stretches[first:last] for part in one.files}.values()
        )

    def locate(self, time: float, part: Part | None = None) -> tuple[Path, float]:
        """The file that holds `time`, and the offset in it. `part` chooses among cameras."""
        part = part or self.part_at(time)
        return part.path, round(min(max(time - part.start, 0.0), part.duration), 6)

    def wall_time(self, time: float) -> datetime | None:
        """When `time` was recorded, in the local time zone, if that is known."""
        part = self.part_at(time) if self._stretches else None
        if part is None or part.recorded is None:
            return None
        return datetime.fromtimestamp(part.recorded + time - part.start).astimezone()

    def date(self, started: float) -> None:
        """Set the POSIX time at which the first file began. Dated files keep their distances."""
        own = self.part_at(0.0).recorded

        def recorded(part: Part) -> float:
            return started + (part.recorded - own if own and part.recorded else part.start)

        self.parts = [replace(part, recorded=recorded(part)) for part in self.parts]

    def part_at(self, time: float) -> Part:
        """The last part with footage that starts by `time`, or else the first."""
        return self._stretch_at(time).files[0]

    def _stretch_at(self, time: float) -> Part:
        if not (stretches := self._stretches):
            raise FootageGone(f"{self.name} holds no footage.")
        return stretches[max(bisect_right(stretches, time, key=lambda part: part.start) - 1, 0)]

    def _samples(self, start: float, end: float, rate: int) -> int:
        return max(round((min(end, self.duration) - start) * rate), 0)

    def _tracks(self, start: float, end: float, rate: int, channels: int | None) -> list[Sound]:
        """The chosen tracks, mixed to `channels` or as they are. Files that follow share one."""
        lanes: list[tuple[float, Sound]] = []  # Each with the time from which it is free.
        for part, media in _readable(p for p in self.parts_in(start, end) if p.tracks):
            tracks = self.choice.among(media.tracks)
            if channels:  # A dubbing is not for playing along with the original.
                tracks = [track for track in tracks if track.language in ("", tracks[0].language)]
            for track in tracks:
                width, begin = channels or track.channels, max(start, part.start)
                free = [
                    place
                    for place, (since, lane) in enumerate(lanes)
                    if since < begin + SEAM and lane.shape[1] == width
                ]
                shape = self._samples(start, end, rate), width
                out = lanes.pop(free[0])[1] if free else np.zeros(shape, np.float32)
                window = out[round((begin - start) * rate) : round((part.end - start) * rate)]
                fill_sound(media, track, begin - part.start, rate, window)
                lanes.append((part.end, out))
        return [lane for _, lane in lanes]

    def _read_cues(self, part: Part) -> list[Cue] | Gap:
        for _, media in _readable([part]):
            try:
                cues = read_subtitles(media, part.start, self.choice.language)
                if media.undecodable and not cues:
                    raise InputError(f"{part.path.name} has sound that cannot be decoded.")
            except InputError as error:
                return Gap(part.start + SEAM, part.start + SEAM, str(error).removesuffix("."))
            return [replace(c, end=min(c.end, part.end)) for c in cues if c.start < part.end]
        return []


def _readable(parts: Iterable[Part]) -> Iterator[tuple[Part, Media]]:
    """Leaves out broken and deleted files, which `pictures` reports as gaps."""
    for part in parts:
        with suppress(InputError):
            yield part, part.media()


def open_source(location: str | Path, known: Sequence[Part] = ()) -> Source:
    """Open a file or a folder. `known` are a folder's parts from before, not read again."""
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
        raise InputError(f"{parts[0].problem or f'{location} holds no footage'}.")
    identity = path_id(path) if is_folder else parts[0].id
    return Source(identity, path.name, str(path), parts, growing=is_folder)
