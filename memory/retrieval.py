"""Fused search: pixels, screen text, speech and notes, by meaning and by keyword."""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from backglance.memory.records import Layer, Record, Span, Vector
from backglance.memory.view import View
from backglance.memory.words import terms
from backglance.memory.zones import is_masked
from backglance.models.bundle import Models

# DeltaStreamer's order of trust among notes; what was really written, said or seen comes first.
PRIORS: dict[Layer, float] = {
    "frames": 1.0,
    "crops": 1.0,
    "screen_text": 1.0,
    "speech": 1.0,
    "pins": 0.9,
    "episodes": 0.72,
    "observations": 0.6,
    "entities": 0.6,
}
WORDED: tuple[Layer, ...] = ("screen_text", "speech", "observations", "episodes")
SUPPORT = 0.25  # What agreement from each other layer adds to a hit.
APART = 4.0  # Seconds within which two hits show the same moment.
CANDIDATES = 40
SCENE = 60.0  # Seconds either side of a crop whose frames show its scene.
MOST_LIFT = 5.0  # Frames that fit better by more logits than this show something that stands still.

Mask = NDArray[np.bool_]


class Hit(NamedTuple):
    record: Record
    score: float


class Query:
    """A text, and how well each record of a view answers to it, from 0 to about 1."""

    def __init__(self, text: str, view: View, models: Models) -> None:
        self.text, self._view, self._models = text, view, models
        self._relevance: dict[Layer, Vector] = {}

    @cached_property
    def meaning(self) -> Vector:
        vector: Vector = self._models.text_embedder.texts([self.text])[0]
        return vector

    @cached_property
    def logits(self) -> Vector:
        """The image embedder's log-odds that each frame shows the text."""
        return self._logits("frames")

    @cached_property
    def crop_logits(self) -> Vector:
        return self._logits("crops")

    def _logits(self, layer: Layer) -> Vector:
        table, pictures = self._view[layer], self._models.image_embedder
        if not len(table):
            return np.zeros(0, np.float32)
        return pictures.logits(table.similarity(pictures.texts([self.text])[0]))

    @cached_property
    def _rarity(self) -> dict[str, float]:
        """Counted in this view alone, so that later words do not weigh on earlier ones."""
        tables = [self._view[layer] for layer in WORDED]
        total = sum(map(len, tables))
        counts = {t: sum(table.holding(t).sum() for table in tables) for t in terms(self.text)}
        # A word found nowhere counts as a merely rare one, or it would drown those that are found.
        return {term: float(np.log(1 + total / (count or 4))) for term, count in counts.items()}

    def keywords(self, layer: Layer) -> Vector:
        """The share of the query's words that each record holds, rare words counting for more."""
        table, whole = self._view[layer], sum(self._rarity.values())
        share = np.zeros(len(table), np.float32)
        for term, rarity in self._rarity.items() if whole else ():
            share += table.holding(term) * (rarity / whole)
        return share

    def relevance(self, layer: Layer) -> Vector:
        if layer not in self._relevance:
            table = self._view[layer]
            if layer == "frames":
                scores = _from_logits(self.logits)
            elif layer == "crops":
                scores = self._crop_relevance()
            elif len(table):
                meaning = np.clip(table.similarity(self.meaning) - 0.2, 0, None) / 0.8
                scores = (0.55 * meaning + 0.65 * self.keywords(layer)) * ~table.blank
            else:
                scores = np.zeros(0, np.float32)
            self._relevance[layer] = scores.astype(np.float32)
        return self._relevance[layer]

    def _crop_relevance(self) -> Vector:
        """Whole frames tell which scene, and crops tell when in it.

        A frame gains from all its background, so the best crop is lifted just above the best of
        the frames around it.
        """
        crops, frames, scores = self._view["crops"], self._view["frames"], self.crop_logits
        if not len(crops):
            return np.zeros(0, np.float32)
        around = frames.within(Span(*(crops.start[scores.argmax()] + np.array([-SCENE, SCENE]))))
        lift = self.logits[around].max(initial=-np.inf) + 1 - scores.max()
        return _from_logits(scores + (lift if 0 < lift < MOST_LIFT else 0))


def _from_logits(logits: Vector) -> Vector:
    scores: Vector = 1 / (1 + np.exp(-(logits + 2) / 3))
    return scores


def search(view: View, query: Query, layers: Sequence[Layer], span: Span, limit: int) -> list[Hit]:
    """The best records in the span, one for each moment."""
    hits = [
        hit for layer in layers for hit in best_in(view, query, layer, span, limit + CANDIDATES)
    ]
    varied: list[Hit] = []
    for hit in ranked(hits):
        if len(varied) < limit and not any(_repeats(hit.record, kept.record) for kept in varied):
            varied.append(hit)
    return varied


def ranked(hits: Sequence[Hit]) -> list[Hit]:
    """The best first, once other layers' agreement is counted."""
    return sorted((_supported(hit, hits) for hit in hits), key=lambda hit: -hit.score)


def best_in(
    view: View, query: Query, layer: Layer, span: Span, limit: int, among: Mask | None = None
) -> list[Hit]:
    table = view[layer]
    places = table.within(span)
    places = places if among is None else places[among[places]]
    if not len(places):
        return []
    scores = query.relevance(layer)[places]
    hits = [
        Hit(record := table[places[i]], float(scores[i]) * PRIORS[layer] * _boost(record))
        for i in np.argsort(-scores, kind="stable")[:limit]
        if scores[i] > 0
    ]
    if layer in ("frames", "crops"):
        hits = [hit for hit in hits if not is_masked(view.zones, hit.record.data["box"])]
    return sorted(hits, key=lambda hit: -hit.score)


def _boost(record: Record) -> float:
    """An observation of a change counts for half as much again."""
    return 1.5 if record.layer == "observations" and record.data["salience"] >= 1 else 1.0


def _supported(hit: Hit, hits: Sequence[Hit]) -> Hit:
    agreeing: dict[Layer, float] = {}
    for other in hits:
        if _witness(other.record) != _witness(hit.record) and near(hit.record, other.record):
            witness = _witness(other.record)
            agreeing[witness] = max(agreeing.get(witness, 0.0), min(other.score, hit.score))
    return Hit(hit.record, hit.score + SUPPORT * sum(agreeing.values()))


def _witness(record: Record) -> Layer:
    """The notes repeat one another, so together they are one witness."""
    if record.layer == "crops":
        return "frames"
    return record.layer if record.layer in ("frames", "screen_text", "speech") else "observations"


def near(first: Record, second: Record) -> bool:
    return first.start - APART <= second.end and second.start - APART <= first.end


def _repeats(record: Record, kept: Record) -> bool:
    if record.layer == kept.layer == "speech":
        return False
    if record.layer == kept.layer == "screen_text":
        return record.text == kept.text and near(record, kept)
    return _witness(record) == _witness(kept) and near(record, kept)
