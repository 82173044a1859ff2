"""What every tool looks through: the footage and its memory, cut off at the question's time."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property

from cachetools import LRUCache

from backglance.memory.evidence import Evidence
from backglance.memory.records import Layer, Span, Vector
from backglance.memory.retrieval import Query
from backglance.memory.scenes import scenes
from backglance.memory.view import View
from backglance.models.bundle import Models
from backglance.models.chat import user
from backglance.prompts import render
from backglance.video.images import Image, crop, shrink
from backglance.video.source import FootageGone, Source


@dataclass
class Lens:
    source: Source
    view: View
    models: Models
    layers: Sequence[Layer]
    frame_size: int
    shown: list[Evidence] = field(default_factory=list)  # All that the model has been shown.
    missing: list[float] = field(default_factory=list)  # Times whose footage is gone.
    scanned: list[Span] = field(default_factory=list)  # Ranges of which every frame was scored.
    preamble: str = ""  # Stands before each yes-or-no question.
    closeups: dict[int, Vector] = field(default_factory=dict)  # By the frame's place.
    _queries: dict[str, Query] = field(default_factory=dict)
    _pictures: LRUCache[tuple[float, int | None], Image] = field(
        default_factory=lambda: LRUCache(96)
    )

    @cached_property
    def scenes(self) -> list[Span]:
        return scenes(self.view)

    def query(self, text: str) -> Query:
        if text not in self._queries:
            self._queries[text] = Query(text, self.view, self.models)
        return self._queries[text]

    def clamp(self, time: float) -> float:
        return min(max(time, self.view.since), self.view.at)

    def span(self, start: float | None = None, end: float | None = None) -> Span:
        first, last = self.clamp(start or 0.0), self.view.at if end is None else self.clamp(end)
        return Span(min(first, last), max(first, last))

    def pictures(self, times: Iterable[float], size: int | None) -> dict[float, Image]:
        """The frames at these times, leaving out those whose footage is gone."""
        times = list(times)
        found = {t: self._pictures[t, size] for t in times if (t, size) in self._pictures}
        wanted = [time for time in times if time not in found]
        try:
            found |= self._decode(wanted, size)
        except FootageGone:
            for time in wanted:
                with suppress(FootageGone):
                    found |= self._decode([time], size)
            self.missing += [time for time in wanted if time not in found]
        return {time: found[time] for time in times if time in found}

    def show(self, evidence: Sequence[Evidence]) -> list[tuple[Evidence, Image | None]]:
        """Each piece with its pixels, for a prompt. Only what passed through here can be cited."""
        frames = [piece for piece in evidence if piece.kind == "frame"]
        whole = self.pictures((p.moment for p in frames if not p.zoom), self.frame_size)
        full = self.pictures((p.moment for p in frames if p.zoom), None)
        shown: list[tuple[Evidence, Image | None]] = []
        for piece in evidence:
            if piece.kind != "frame":
                shown.append((piece, None))
            elif piece.zoom and piece.moment in full:
                shown.append((piece, shrink(crop(full[piece.moment], piece.zoom), self.frame_size)))
            elif not piece.zoom and piece.moment in whole:
                shown.append((piece, whole[piece.moment]))
        self.shown += [piece for piece, _ in shown]
        return shown

    def belief(self, piece: Evidence, question: str) -> float:
        """The model's probability that the answer to a question about one frame is yes."""
        images = [image for _, image in self.show([piece]) if image is not None]
        if not images:
            return 0.5
        request = [
            user(*filter(None, [self.preamble]), *images, render("yes_or_no", question=question))
        ]
        return self.models.chat.odds(request, ["Yes", "No"])[0]

    def _decode(self, times: Sequence[float], size: int | None) -> dict[float, Image]:
        frames = self.source.frames_at([self.clamp(time) for time in times], size) if times else []
        found = {time: frame.image for time, frame in zip(times, frames, strict=False)}
        if size is not None and size <= self.frame_size:
            self._pictures.update({(time, size): image for time, image in found.items()})
        return found
