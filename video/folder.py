"""A folder's files: which of them are new, which have grown, and which are gone."""

import os
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from backglance.errors import InputError
from backglance.video.identity import path_id, size_in, stamp_of
from backglance.video.layout import laid_out
from backglance.video.names import camera_of, date_of, name_order
from backglance.video.parts import Part, file_part
from backglance.video.subtitles import SUFFIXES, sidecars

_MEDIA_NAME = re.compile(
    r"\.(mp4|m4v|mov|3gp|mkv|webm|avi|ts|m2ts|mts|mpe?g|vob|flv|wmv|asf|ogv|mxf|dv|dav|gif"
    r"|h?26[45]|hevc|mjpe?g|m4a|mka|mp3|aac|wav|flac|ogg|opus|wma|amr)\Z",
    re.IGNORECASE,
)
_RENAMED = 16  # A recorder may rename a file as it closes it. That is one of the newest.


def folder_parts(folder: Path, known: Sequence[Part]) -> list[Part]:
    """The folder's files in their places. Those of `known` that are gone keep theirs."""
    parts = {part.id: part for part in known if part.duration}
    unchanged = {(str(part.path), part.stamp): part for part in parts.values() if part.sample}
    found, changed, subtitled = {}, [], set()
    for entry in _entries(folder):
        if entry.name.lower().endswith(SUFFIXES):
            subtitled.add(entry.path.rpartition(os.sep)[0])
        elif _MEDIA_NAME.search(entry.name):
            with suppress(InputError):  # Deleted this moment.
                if part := unchanged.get((entry.path, stamp_of(entry))):
                    found[part.id] = part
                else:
                    changed.append(Path(entry.path))

    missing = [part for part in parts.values() if part.id not in found]
    stood_at = defaultdict(list)
    for part in sorted(missing, key=lambda part: -size_in(part.stamp)):
        stood_at[part.path].append(part)
    for path in sorted(changed, key=lambda path: name_order(str(path))):
        name = path.relative_to(folder).as_posix()
        try:
            candidates = stood_at.get(path, []) + [p for p in missing[-_RENAMED:] if p.sample]
            earlier = [old for old in candidates if old.goes_on_in(path)]
            part = file_part(path, *earlier[:1])
            for old in earlier:  # Format 1 has a part for each look at a growing file.
                if old.id != part.id:
                    parts.pop(old.id, None)
            if not earlier and part.id in parts:  # Renamed.
                part = file_part(path, parts[part.id])
        except InputError as error:
            part = _unreadable(path, str(error))
        if part.id not in found:  # A copy is the same footage.
            found[part.id] = part if part.name else replace(part, name=name, camera=camera_of(name))

    for part in found.values():
        if part.sidecars or str(part.path).rpartition(os.sep)[0] in subtitled:
            stamps = (
                f"{path.name}:{stamp_of(path).rpartition(':')[0]}" for path in sidecars(part.path)
            )
            found[part.id] = replace(part, sidecars=" ".join(stamps))
    return laid_out([_named(part, folder) for part in (parts | found).values()])


def _entries(folder: str | Path) -> Iterator[os.DirEntry[str]]:
    with suppress(OSError), os.scandir(folder) as entries:
        for entry in entries:
            if entry.name.startswith("."):
                continue
            if entry.is_dir(follow_symlinks=False):
                yield from _entries(entry.path)
            elif entry.is_file():
                yield entry


def _unreadable(path: Path, problem: str) -> Part:
    date = date_of(path, {}, 0.0)
    return Part(path_id(path), path, 0.0, 0.0, date=date, problem=problem.removesuffix("."))


def _named(part: Part, folder: Path) -> Part:
    """A file of format 1 that is gone cannot be read again for what it lacks."""
    if part.name:
        return part
    name = Path(os.path.relpath(part.path, folder)).as_posix()
    date = part.date._replace(time=part.recorded, tagged=True)
    return replace(part, name=name, camera=camera_of(name), date=date)
