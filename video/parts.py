"""Files placed on a timeline, and how a folder's files get their places."""

import logging
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from backglance.errors import InputError
from backglance.video.identity import content_id, path_id, stamp_of
from backglance.video.media import Media, probe

_MEDIA_NAME = re.compile(
    r"\.(mp4|m4v|mov|3gp|mkv|webm|avi|ts|m2ts|mts|mpe?g|vob|flv|wmv|asf|ogv|mxf|dv|dav|gif"
    r"|h?26[45]|hevc|mjpe?g|m4a|mka|mp3|aac|wav|flac|ogg|opus|wma|amr)",
    re.IGNORECASE,
)


class FootageGone(InputError):
    """The pictures asked for were deleted, overwritten or never recorded."""


@dataclass(frozen=True)
class Part:
    """A file on the timeline. One that cannot be opened has no duration."""

    id: str
    path: Path
    start: float
    duration: float
    stamp: str = ""  # While the file's own stamp equals this, it need not be hashed again.
    recorded: float | None = None  # POSIX time of its first frame.

    @property
    def end(self) -> float:
        return round(self.start + self.duration, 6)

    def media(self) -> Media:
        path = self.path
        if not path.is_file():
            raise FootageGone(f"{path.name} is gone.")
        if stamp_of(path) != self.stamp and content_id(path) != self.id:
            raise FootageGone(f"{path.name} has been overwritten.")
        return probe(path)


def file_part(path: Path, start: float = 0.0) -> Part:
    stamp, media = stamp_of(path), probe(path)
    return Part(content_id(path), path, start, media.duration, stamp, media.recorded)


def folder_parts(folder: Path, known: Sequence[Part]) -> list[Part]:
    """The known parts in their places, then the folder's other files in recorded order."""
    unchanged = {(Path(part.path), part.stamp): part for part in known if part.duration}
    found: dict[str, Part] = {}
    for path in _media_files(folder):
        try:
            part = unchanged.get((path, stamp_of(path))) or file_part(path)
        except InputError:
            part = _broken_part(path)
        found.setdefault(part.id, replace(part, path=path))  # A copy is the same footage.

    parts = []
    for old in sorted(known, key=lambda part: (part.start, part.duration)):
        if now := found.pop(old.id, None):
            parts.append(replace(now, start=old.start, duration=old.duration))
        elif old.duration:
            parts.append(replace(old, path=Path(old.path)))
    latest = max((part.recorded or 0 for part in parts), default=0)
    if late := [p.path.name for p in found.values() if p.recorded and p.recorded < latest]:
        logging.getLogger("backglance").warning(
            f"{late[0]} is older than files already watched, but goes after them. "
            "To put the folder in recorded order, forget it and watch it again."
        )
    for part in _in_recorded_order(list(found.values())):
        parts.append(replace(part, start=parts[-1].end if parts else 0.0))
    return parts


def _broken_part(path: Path) -> Part:
    """Known by its path and stamp, so that it counts as new once it is finished or repaired."""
    stamp = ""
    with suppress(InputError):
        stamp = stamp_of(path)
    return Part(path_id(path / stamp), path, 0.0, 0.0, stamp)


def _media_files(folder: Path) -> list[Path]:
    """In the order of their names, with clip2 before clip10."""
    paths = [
        path
        for path in folder.rglob("*")
        if _MEDIA_NAME.fullmatch(path.suffix)
        and not any(name.startswith(".") for name in path.relative_to(folder).parts)
        and path.is_file()
    ]
    return sorted(
        paths, key=lambda p: (re.sub(r"\d+", lambda n: n[0].zfill(20), str(p).lower()), p)
    )


def _in_recorded_order(parts: list[Part]) -> list[Part]:
    """Dated files sort among themselves; undated ones keep the places that their names give."""
    dated = iter(sorted((p for p in parts if p.recorded), key=lambda part: part.recorded or 0))
    return [next(dated) if part.recorded else part for part in parts]
