"""Files of the same time, shown as one picture with a named tile for each camera."""

import heapq
import math
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import groupby, pairwise, repeat

import av
import cv2

from backglance.errors import InputError
from backglance.video.images import Box, Image, grid, resize
from backglance.video.parts import SEAM, FootageGone, Part
from backglance.video.picture import Gap, Picture

_SHORTEST = 0.5  # Seconds. Files seldom end on the very same frame, and tiles must not flicker.
_TILE_SIDE = 1280
_SAME_VIEW = 24  # Levels by which two copies of a picture may differ, in any spot of a thumbnail.


class TiledPicture(Picture):
    """It is put together only if it is looked at."""

    def __init__(self, time: float, duration: float, shown: list[tuple[Part, Picture]]) -> None:
        self.time, self.duration, self._shown = time, duration, shown

    @cached_property
    def _views(self) -> list[tuple[Part, Image]]:
        """A smaller copy of a recording is no camera of its own."""
        kept: list[tuple[Part, Image, Image]] = []
        for part, picture in sorted(self._shown, key=lambda pair: -pair[1].frame.width):
            small = resize(image := picture.image(_TILE_SIDE), 32, 18)
            if all(cv2.norm(small, other, cv2.NORM_INF) > _SAME_VIEW for *_, other in kept):
                kept.append((part, image, small))
        return sorted(((part, image) for part, image, _ in kept), key=lambda view: view[0].camera)

    @property
    def _columns(self) -> int:
        height, width = self._views[0][1].shape[:2]
        return min(max(round(math.sqrt(len(self._views) * height / width)), 1), len(self._views))

    @property
    def tiles(self) -> list[tuple[Part, Box]]:
        wide, high = 1 / self._columns, 1 / math.ceil(len(self._views) / self._columns)
        corners = (divmod(place, self._columns) for place in range(len(self._views)))
        boxes = [(x * wide, y * high, (x + 1) * wide, (y + 1) * high) for y, x in corners]
        return [(part, box) for (part, _), box in zip(self._views, boxes, strict=True)]

    @cached_property
    def frame(self) -> av.VideoFrame:  # type: ignore[override]
        views = self._views
        images = [_named(image, part.camera) if views[1:] else image for part, image in views]
        return av.VideoFrame.from_ndarray(grid(images, self._columns))


@dataclass(frozen=True)
class Stretch(Part):
    """A time in which the same files run."""

    members: tuple[Part, ...] = ()

    @property
    def files(self) -> tuple[Part, ...]:
        return self.members

    @property
    def cameras(self) -> list[Part]:
        return [part for part in self.members if part.has_picture]

    def pictures(self, start: float, limit: float) -> Iterator[Picture | Gap]:
        """A camera's gap has no length while another may still see."""
        cameras, start = self.cameras, max(start, self.start)
        streams = [zip(repeat(p), p.pictures(max(start, p.start), self.end)) for p in cameras]
        shown: dict[str, tuple[Part, Picture]] = {}
        held: Picture | None = None

        def begins(pair: tuple[Part, Picture | Gap]) -> float:
            return max(pair[1].start if isinstance(pair[1], Gap) else pair[1].time, start)

        for time, group in groupby(heapq.merge(*streams, key=begins), key=begins):
            if time >= self.end:
                break
            if held:
                held.duration = min(held.duration, time - held.time)
                yield held
            gaps = []
            for part, item in group:
                shown.pop(part.id, None)
                if isinstance(item, Gap):
                    gaps.append(item)
                else:
                    shown[part.id] = part, item
            held = self._tiled(list(shown.values()))
            for gap in gaps:
                begin = max(gap.start, self.start)
                yield Gap(begin, begin if held else min(gap.end, self.end), gap.reason)
        if held:
            yield held

    def pictures_at(self, times: Iterable[float]) -> Iterator[Picture | None]:
        times, columns = list(times), []
        for part in self.cameras:
            with suppress(InputError):
                columns.append(zip(repeat(part), part.pictures_at(times)))
        if self.cameras and not columns:
            raise FootageGone(f"{self.path.name} is gone.")
        for row in zip(*columns, strict=True) if columns else repeat((), len(times)):
            yield self._tiled([(part, picture) for part, picture in row if picture])

    def _tiled(self, shown: list[tuple[Part, Picture]]) -> Picture | None:
        if not shown:
            return None
        time = max(self.start, *(picture.time for _, picture in shown))
        if len(self.cameras) == 1:
            return replace(shown[0][1], time=time, duration=self.end - time)
        return TiledPicture(time, self.end - time, shown)


def without_overlaps(parts: Sequence[Part]) -> list[Part]:
    """The parts with footage, and stretches in place of those that overlap."""
    clusters: list[list[Part]] = []
    reach = -math.inf
    for part in parts:
        if part.duration:
            if part.start > reach - SEAM:
                clusters.append([])
            clusters[-1].append(part)
            reach = max(reach, part.start + part.duration)
    return [one for group in clusters for one in (_stretches(group) if group[1:] else group)]


def _stretches(parts: list[Part]) -> Iterator[Stretch]:
    first, *inner, last = sorted({edge for part in parts for edge in (part.start, part.end)})
    edges = [first]
    for edge in inner:
        if edges[-1] + _SHORTEST <= edge <= last - _SHORTEST:
            edges.append(edge)
    running: list[Part] = []
    coming = parts[::-1]
    for start, end in pairwise([*edges, last]):
        while coming and coming[-1].start <= (start + end) / 2:
            running.append(coming.pop())
        running = [part for part in running if part.end > (start + end) / 2] or running
        members = tuple(sorted(running, key=lambda part: not part.has_picture))
        lead, length = members[0], round(end - start, 6)
        yield Stretch(
            lead.id, lead.path, start, length, has_picture=lead.has_picture, members=members
        )


def _named(image: Image, name: str) -> Image:
    """So that a model can tell the cameras apart."""
    image, scale = image.copy(), image.shape[1] / 900
    corner = round(10 * scale), image.shape[0] - round(14 * scale)
    for colour, thickness in (((0, 0, 0), 4), ((255, 255, 255), 1)):
        cv2.putText(image, name, corner, cv2.FONT_HERSHEY_SIMPLEX, scale, colour, thickness)
    return image
