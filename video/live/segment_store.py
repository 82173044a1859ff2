"""A camera's own footage: short files under a disk cap, and the list that places them in time.

The list is two files, so that the long one is rewritten only when a segment closes.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import accumulate
from pathlib import Path

from pydantic import TypeAdapter

from backglance.video.clock import clock
from backglance.video.identity import stamp_of
from backglance.video.media import Media, Track
from backglance.video.parts import FootageGone, Part

PUBLISH_SECONDS = 0.25
ORIGIN = 10.0  # The timestamp of a segment's first picture; sound and decoding start earlier.
SHARES = 20  # A segment closes once it takes this part of the cap.
# The share of the cap for the newest footage, which may not have been watched yet. It outlasts
# cited footage, or a full registry of citations would leave no room to watch.
_FRESH = 0.25


@dataclass(frozen=True)
class Segment(Part):
    rate: float = 25.0
    sound: bool = False
    size: int = 0  # Bytes; 0 once it has expired.

    def media(self) -> Media:
        if not self.path.is_file():
            span = f"{clock(self.start)} to {clock(self.end)}"
            raise FootageGone(f"The footage from {span} has expired.")
        facts = ([Track()] * self.sound, self.rate, ORIGIN, self.duration)
        return Media(self.path, True, *facts, untimed=False, whole=True)


_SEGMENTS = TypeAdapter(list[Segment])


class SegmentStore:
    def __init__(self, folder: Path, cap: int) -> None:
        self.folder, self.cap = folder, cap
        self.tip, self._list = folder / "newest.json", folder / "segments.json"
        self.closed: list[Segment] = []
        self._open: list[Segment] = []
        self._stamp = ""

    @property
    def sound(self) -> bool:
        return any(segment.sound for segment in self._open)

    def read(self) -> list[Segment]:
        # The tip first: by the time it names a new segment, the list holds the one before.
        newest = self._load(self.tip)
        if self._list.exists() and (stamp := stamp_of(self._list)) != self._stamp:
            self.closed, self._stamp = self._load(self._list), stamp
        reached = self.closed[-1].end if self.closed else 0.0
        self._open = [segment for segment in newest if segment.start >= reached]
        return self.closed + self._open

    def cite(self, start: float, end: float) -> None:
        for segment in self.read():
            if segment.start <= end and segment.end >= start and segment.path.exists():
                _citation(segment).touch()

    def resume(self) -> None:
        """Become the writer, and close what an earlier one left open when it died."""
        self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        listed = {segment.path for segment in self.read()}
        for stray in set(self.folder.glob("*.nut")) - listed:
            stray.unlink()
        for segment in self._open:
            self.close(segment)

    def path_for(self, start: float) -> Path:
        return self.folder / f"{round(start * 1000):012d}.nut"

    def publish(self, growing: Segment) -> None:
        write_whole(self.tip, _SEGMENTS.dump_json([growing]))

    def close(self, segment: Segment) -> None:
        size = segment.path.stat().st_size if segment.path.exists() else 0
        self.closed = list(_joined(self._within_cap([*self.closed, replace(segment, size=size)])))
        write_whole(self._list, _SEGMENTS.dump_json(self.closed))

    def _within_cap(self, segments: list[Segment]) -> list[Segment]:
        """Delete the oldest footage, cited footage last, leaving room for the next segment."""
        excess = sum(segment.size for segment in segments) - self.cap * (1 - 3 / SHARES)
        cited = {path.stem for path in self.folder.glob("*.cited")}
        newest_bytes = accumulate(segment.size for segment in reversed(segments))
        fresh = len(segments) - max(sum(total <= self.cap * _FRESH for total in newest_bytes), 2)
        for place in sorted(
            range(len(segments)), key=lambda i: (i >= fresh, segments[i].path.stem in cited)
        ):
            if excess > 0 and (segment := segments[place]).size:
                segment.path.unlink(missing_ok=True)
                _citation(segment).unlink(missing_ok=True)
                excess -= segment.size
                segments[place] = replace(segment, size=0)
        return segments

    def _load(self, path: Path) -> list[Segment]:
        """Only names are trusted, so the folder can move and nothing outside it is ever deleted."""
        segments = _SEGMENTS.validate_json(path.read_bytes()) if path.exists() else []
        return [replace(segment, path=self.folder / segment.path.name) for segment in segments]


def write_whole(path: Path, content: bytes) -> None:
    """Readers see the old content or the new. For files with one writer."""
    draft = path.with_suffix(".draft")
    draft.write_bytes(content)
    draft.replace(path)


def _citation(segment: Segment) -> Path:
    return segment.path.with_suffix(".cited")


def _joined(segments: list[Segment]) -> Iterator[Segment]:
    """An unbroken run of expired segments becomes one, so the list stays short."""
    held, *later = segments
    for segment in later:
        drift = (segment.recorded or 0) - (held.recorded or 0) - held.duration
        if not held.size and not segment.size and segment.start == held.end and abs(drift) < 1:
            held = replace(held, duration=round(segment.end - held.start, 6))
        else:
            yield held
            held = segment
    yield held
