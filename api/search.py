"""Searching one source or many, by words or by a picture, for stretches that can be cut."""

import logging
import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from backglance.api.results import Match
from backglance.errors import InputError
from backglance.graph.cameras import cameras_of, names
from backglance.graph.nodes.observe import validate_text
from backglance.graph.presets import GLANCE_LAYERS, NOTE_LAYERS
from backglance.graph.search import (
    MEANING,
    PICTURES,
    PLAIN,
    WITHOUT,
    WORDS,
    in_english,
    matches,
    split_without,
)
from backglance.memory.captions import UNCHECKED
from backglance.memory.evidence import KINDS, from_record
from backglance.memory.reader import MemoryReader, ReaderCache
from backglance.memory.records import Record, Span, Vector
from backglance.memory.retrieval import PRIORS, Hit
from backglance.memory.scans.occurrences import RIVAL
from backglance.memory.view import View
from backglance.memory.zones import is_masked
from backglance.models.bundle import Models
from backglance.video.images import Image
from backglance.video.parts import SEAM
from backglance.video.source import Source

log = logging.getLogger("backglance")

CHECKED = 3  # Sources whose doubtful pictures get a close look, which takes seconds for each.
# Cosines between pictures: from which they are alike, and by which one may trail the best.
ALIKE, AS_ALIKE = 0.8, 0.05
SHORTEST, REACH = 2.0, 30.0  # Seconds: of a stretch, and either side of its best frame.
SEARCHED = sorted({KINDS[layer] for layer in GLANCE_LAYERS + NOTE_LAYERS})

Found = tuple[MemoryReader, Hit, Span]


class Promise(NamedTuple):
    """How well a source answers to a text, by its indexes alone."""

    picture: float  # The best log-odds.
    line: float  # The best relevance of a line that may match.
    overall: float


@dataclass(frozen=True)
class Search:
    models: Models
    text: str = ""
    like: Image | None = None
    limit: int = 10
    kinds: Sequence[str] = ()
    small: bool = True  # Whether the notes may be a small model's.

    def __post_init__(self) -> None:
        if self.like is not None and self.text:
            raise InputError("Search by a text or by a picture, not by both.")
        if self.like is None:
            object.__setattr__(self, "text", validate_text(self.text, "search text"))
        if self.limit < 1:
            raise InputError("The limit must be at least 1.")
        if not set(self.kinds) <= set(SEARCHED):
            raise InputError(f"The kinds of match are {', '.join(SEARCHED)}.")

    def reader(self, source: Source, view: View) -> MemoryReader:
        # A small model's captions invent things. They are searched only where no frames are kept.
        layers = GLANCE_LAYERS + NOTE_LAYERS * (not self.small or not len(view["frames"]))
        unwanted = [one for one in layers if self.kinds and KINDS[one] not in self.kinds]
        return MemoryReader(source, view.without(unwanted), self.models, layers, 512)

    def run(self, readers: Sequence[MemoryReader]) -> list[Match]:
        found = self._alike(readers) if self.like is not None else self._worded(readers)
        best = sorted(found, key=lambda one: -one[1].score)[: self.limit]
        return [self._match(*one) for one in best]

    def promise(self, reader: MemoryReader) -> Promise:
        lines, seen = [0.0], reader.query(self._pictured)
        overall = [float(seen.relevance("frames").max(initial=0.0))]
        query = reader.query(self.text)
        for layer in reader.layers:
            if layer not in PICTURES and len(table := reader.view[layer]):
                scores = query.relevance(layer) * PRIORS[layer]
                close = table.similarity(query.meaning) >= MEANING
                matching = scores[close | (query.keywords(layer) >= WORDS)]
                lines.append(float(matching.max(initial=0.0)))
                overall.append(float(scores.max()))
        picture = np.append(seen.logits, seen.crop_logits).max(initial=-math.inf)
        return Promise(float(picture), float(max(lines)), float(max(overall)))

    @cached_property
    def _pictured(self) -> str:
        """What of the text the image embedder is to find."""
        return in_english(self.models, split_without(self.text)[0])[0]

    def _worded(self, readers: Sequence[MemoryReader]) -> Iterator[Found]:
        for reader in self._shortlist(readers) if readers[1:] else readers:
            taken: list[Span] = []
            for hit in matches(reader, self.text, self.limit):
                record, span = hit.record, Span(hit.record.start, hit.record.end)
                # What a picture lacks was checked in that frame alone.
                if record.layer not in PICTURES or re.search(WITHOUT, self.text, re.IGNORECASE):
                    yield reader, hit, span
                elif not any(one.start <= record.start < one.end for one in taken):
                    query = reader.query(self._pictured)
                    fits = query.logits if record.layer == "frames" else query.crop_logits
                    frames = reader.view["frames"]
                    whole = frames.within(Span(record.start, record.start))[-1:]
                    # Crops end when a thing stops, so frames that show it know better.
                    if len(whole) and query.logits[whole[0]] >= PLAIN:
                        span = _stretch(reader.view, frames[whole[0]], query.logits, RIVAL, taken)
                    else:
                        span = _stretch(reader.view, record, fits, RIVAL, taken)
                    taken.append(span)
                    yield from _by_file(reader, hit, fits, span)

    def _shortlist(self, readers: Sequence[MemoryReader]) -> list[MemoryReader]:
        """Those worth searching. Where only words can match, the pictures are left out."""
        promises = list(map(self.promise, readers))
        places = range(len(readers))
        seen = sorted(places, key=lambda place: -promises[place].picture)
        said = sorted(places, key=lambda place: -promises[place].line)[: self.limit]
        plain = [
            place
            for place in seen[: self.limit]
            if readers[place].query(self._pictured).logits.max(initial=-math.inf) >= PLAIN
        ]
        looked = dict.fromkeys([*seen[:CHECKED], *plain])
        if not plain and readers[CHECKED:]:
            log.info(f"Only the {CHECKED} likeliest sources had a close look at their pictures.")
        return [readers[place] for place in looked] + [
            replace(reader, view=reader.view.without(PICTURES), cache=ReaderCache())
            for reader in (readers[p] for p in said if promises[p].line and p not in looked)
        ]

    def _alike(self, readers: Sequence[MemoryReader]) -> Iterator[Found]:
        assert self.like is not None
        wanted = self.models.image_embedder.images([self.like])[0]
        scored = [
            (r, layer, r.view[layer].similarity(wanted)) for r in readers for layer in PICTURES
        ]
        scored.sort(key=lambda one: -one[2].max(initial=-1.0))
        taken: dict[str, list[Span]] = {}
        for reader, layer, fits in scored[: 2 * self.limit]:
            own, table = taken.setdefault(reader.source.id, []), reader.view[layer]
            left = np.where(fits >= ALIKE, fits, 0)
            for _ in range(2 * self.limit):
                for span in own:
                    left[(table.start >= span.start - SHORTEST) & (table.start <= span.end)] = 0
                if not left.any():
                    break
                record, score = table[left.argmax()], float(left.max())
                left[left.argmax()] = 0
                if not is_masked(reader.view.zones, record.data["box"]):
                    own.append(_stretch(reader.view, record, fits, AS_ALIKE, own))
                    yield from _by_file(reader, Hit(record, score), fits, own[-1])

    def _match(self, reader: MemoryReader, hit: Hit, span: Span) -> Match:
        source, piece = reader.source, from_record(hit.record)
        cameras = cameras_of(source, self.models, piece, self.text)
        part = (cameras or [source.part_at(piece.moment)])[0] if source.parts else None
        # A camera's files are only pieces of one recording.
        first, last = (part.start, part.end) if part and not source.live else (0.0, math.inf)
        start, last = max(span.start, first), min(last, reader.view.at)
        end = min(max(span.end, start + SHORTEST * (span.end < start + 1)), last)
        start = start if end > start + SEAM else max(end - 1, first)
        path, offset = source.locate(start, None if source.live else part) if part else (None, None)
        untrusted = self.small and hit.record.layer in NOTE_LAYERS
        return Match(
            **piece.model_dump(exclude={"start", "end", "text"}),
            start=start,
            end=end,
            text=UNCHECKED * untrusted + piece.text,
            source=source.id,
            name=source.name,
            file=path and str(path),
            offset=offset,
            camera=names(cameras),
            recorded=source.wall_time(start),
            expired=not (path and path.exists()),
            score=round(hit.score, 3),
        )


def _stretch(view: View, record: Record, fits: Vector, slack: float, taken: Sequence[Span]) -> Span:
    """The run of pictures around a hit that fit about as well, short of other hits' stretches."""
    layer = record.layer
    table, time = view[layer], record.start
    low = max([time - REACH, *(span.end for span in taken if span.end <= time)])
    high = min([time + REACH, *(span.start for span in taken if span.start > time)])
    least = fits[table.named(record.id)].max() - slack
    good = np.flatnonzero((fits >= least) & (table.start >= low) & (table.start < high))
    start = end = time
    step = SEAM if layer == "frames" else SHORTEST  # A frame stands until the next; crops do not.
    for place in good[table.start[good] >= time]:
        end = max(end, table.end[place]) if table.start[place] <= end + step else end
    for place in good[table.start[good] < time][::-1]:
        start = table.start[place] if table.end[place] >= start - step else start
    if layer == "crops":  # One a second.
        end = max(end + 1, start + SHORTEST)
    return Span(float(start), float(min(end, high)))


def _by_file(reader: MemoryReader, hit: Hit, fits: Vector, span: Span) -> Iterator[Found]:
    """The hit, and the best picture of each other file that its stretch runs into."""
    yield reader, hit, span
    source, table = reader.source, reader.view[hit.record.layer]
    for part in [] if source.live else source.parts_in(span.start, span.end):
        places = table.starting(max(part.start, span.start), min(part.end, span.end))
        elsewhere = not part.start <= hit.record.start < part.end
        if elsewhere and len(places) and source.part_at(table.start[places[0]]) is part:
            yield reader, Hit(table[places[fits[places].argmax()]], hit.score), span
