"""A file on a timeline."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from backglance.errors import InputError
from backglance.video.decoder import Decoder
from backglance.video.identity import content_id, sample_id, size_in, stamp_of
from backglance.video.media import Media, probe
from backglance.video.names import Date
from backglance.video.picture import Gap, Picture

SEAM = 0.001  # Parts that lie closer than this, in seconds, have no hole between them.


class FootageGone(InputError):
    """The pictures asked for were deleted, overwritten or never recorded."""


@dataclass(frozen=True)
class Part:
    """One that cannot be opened has no duration."""

    id: str  # A hash of its bytes when it was first seen. It keeps that as it grows.
    path: Path
    start: float
    duration: float
    stamp: str = ""  # While the file's own stamp equals this, it need not be read again.
    recorded: float | None = None  # POSIX time of its first frame.
    date: Date = Date()  # noqa: RUF009  What the file alone says. Its neighbours may know better.
    clock_read: bool = False  # Whether its pictures have been searched for a burnt-in clock.
    sample: str = ""  # Tells it again once it has grown. Format 1 has none, nor what follows.
    grown: bool = False
    has_picture: bool = True
    tracks: int = 1  # Of sound.
    name: str = ""  # Its path within its folder, when it was first seen.
    camera: str = ""
    sidecars: str = ""  # Changes with the subtitle files beside it.
    problem: str = ""  # Why it cannot be opened.

    @property
    def end(self) -> float:
        return round(self.start + self.duration, 6)

    @property
    def files(self) -> tuple[Part, ...]:
        return (self,)

    def media(self) -> Media:
        path = self.path
        if not path.is_file():
            raise FootageGone(f"{path.name} is gone.")
        if not self.goes_on_in(path):
            raise FootageGone(f"{path.name} has been overwritten.")
        return probe(path)

    def goes_on_in(self, path: Path) -> bool:
        """Whether a file holds this recording, and perhaps more of it."""
        size, now = size_in(self.stamp), size_in(stamp_of(path))
        if now < size or (path, stamp_of(path)) == (self.path, self.stamp):
            return now == size
        # One that has grown is known by its first bytes alone, so only a sample can tell it.
        if self.sample and (now > size or self.grown):
            return sample_id(path, size) == self.sample
        return content_id(path, size) == self.id

    def pictures(self, start: float, limit: float) -> Iterator[Picture | Gap]:
        """From the picture on screen at `start`, up to where the next part has its place."""
        try:
            media = self.media()
            if self.sample and media.duration > self.duration:  # It has grown since.
                limit = min(limit, self.end)
            for item in Decoder(media, self.start).pictures(start):
                if isinstance(item, Picture) and item.time >= limit:
                    return
                yield item
        except InputError as error:
            yield Gap(self.start, self.end, str(error).removesuffix("."))

    def pictures_at(self, times: Iterable[float]) -> Iterator[Picture | None]:
        return Decoder(self.media(), self.start).pictures_at(min(t, self.end) for t in times)


def file_part(path: Path, earlier: Part | None = None) -> Part:
    """`earlier` is the same recording, as it was last seen."""
    stamp, media = stamp_of(path), probe(path)
    part = earlier or Part(content_id(path), path, 0.0, 0.0)
    date = part.date if part.sample else media.date
    return replace(
        part,
        path=path,
        duration=media.duration,
        stamp=stamp,
        recorded=date.time,
        date=date,
        sample=sample_id(path, size_in(stamp)),
        grown=part.grown or size_in(stamp) > size_in(part.stamp) > 0,
        has_picture=media.has_picture,
        tracks=len(media.tracks),
    )
