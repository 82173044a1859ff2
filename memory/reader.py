"""A source's footage and memory, cut off at a question's time."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field

from cachetools import LRUCache

from backglance.memory.evidence import Evidence
from backglance.memory.records import Layer, Span, Vector
from backglance.memory.retrieval import Query
from backglance.memory.scenes import scenes
from backglance.memory.slides import Slide, slides
from backglance.memory.topics import Topic, topics
from backglance.memory.view import View
from backglance.models.bundle import Models
from backglance.video.images import Image, crop, enlarge, shrink, with_boxes
from backglance.video.source import FootageGone, Source

LEAST_CLOSE_UP = 448  # Models spend tokens by the pixel, and see nothing in a handful.


@dataclass
class ReaderCache:
    """Saves work and nothing else: no result may depend on what it holds."""

    queries: dict[str, Query] = field(default_factory=dict)
    close_ups: dict[int, Vector] = field(default_factory=dict)  # By the frame's place.
    scenes: list[Span] = field(default_factory=list)
    slides: list[Slide] | None = None
    topics: list[Topic] | None = None
    pictures: LRUCache[tuple[float, int | None], Image] = field(
        default_factory=lambda: LRUCache(96)
    )


@dataclass
class MemoryReader:
    source: Source
    view: View
    models: Models
    layers: Sequence[Layer] = ()  # What a search covers.
    frame_size: int = 768
    missing: list[float] = field(default_factory=list)  # Times whose footage is gone.
    cache: ReaderCache = field(default_factory=ReaderCache)

    @property
    def scenes(self) -> list[Span]:
        self.cache.scenes = self.cache.scenes or scenes(self.view)
        return self.cache.scenes

    @property
    def slides(self) -> list[Slide]:
        if self.cache.slides is None:
            self.cache.slides = slides(self.view)
        return self.cache.slides

    @property
    def topics(self) -> list[Topic]:
        if self.cache.topics is None:
            self.cache.topics = topics(self.view)
        return self.cache.topics

    def query(self, text: str) -> Query:
        if text not in self.cache.queries:
            self.cache.queries[text] = Query(text, self.view, self.models)
        return self.cache.queries[text]

    def clamp(self, time: float) -> float:
        return min(max(time, self.view.since), self.view.at)

    def span(self, start: float | None = None, end: float | None = None) -> Span:
        first, last = self.clamp(start or 0.0), self.view.at if end is None else self.clamp(end)
        return Span(min(first, last), max(first, last))

    def pictures(self, times: Iterable[float], size: int | None) -> dict[float, Image]:
        """The frames at these times, leaving out those whose footage is gone."""
        times, cached = list(times), self.cache.pictures
        found = {time: cached[time, size] for time in times if (time, size) in cached}
        wanted = [time for time in times if time not in found]
        try:
            found |= self._decode(wanted, size)
        except FootageGone:
            for time in wanted:
                with suppress(FootageGone):
                    found |= self._decode([time], size)
            self.missing += [time for time in wanted if time not in [*found, *self.missing]]
        return {time: found[time] for time in times if time in found}

    def with_pixels(
        self, evidence: Sequence[Evidence], size: int | None = None
    ) -> list[tuple[Evidence, Image | None]]:
        """Each piece with its picture, if it is one. Pictures that are gone are left out."""
        size, pictures = size or self.frame_size, [p for p in evidence if p.is_picture]
        whole = self.pictures((p.moment for p in pictures if not p.zoom), size)
        full = self.pictures((p.moment for p in pictures if p.zoom), None)
        found: list[tuple[Evidence, Image | None]] = []
        for piece in evidence:
            if not piece.is_picture:
                found.append((piece, None))
            elif piece.zoom and piece.moment in full:
                close_up = enlarge(crop(full[piece.moment], piece.zoom), LEAST_CLOSE_UP)
                found.append((piece, shrink(close_up, size)))
            elif not piece.zoom and piece.moment in whole:
                marked = dict(zip(piece.marks, piece.boxes, strict=False))
                found.append((piece, with_boxes(whole[piece.moment], marked)))
        return found

    def _decode(self, times: Sequence[float], size: int | None) -> dict[float, Image]:
        frames = self.source.frames_at([self.clamp(time) for time in times], size) if times else []
        found = {time: frame.image for time, frame in zip(times, frames, strict=False)}
        if size is not None and size <= self.frame_size:
            self.cache.pictures.update({(time, size): image for time, image in found.items()})
        return found
