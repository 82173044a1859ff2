"""Find the scene first, then the moment inside it."""

from collections.abc import Sequence

import numpy as np

from backglance.memory.records import Layer, Span, Vector
from backglance.memory.scenes import scenes
from backglance.memory.view import Places
from backglance.tools.lens import Lens

# How many of the image embedder's logits a full match in words is worth.
WORDS: dict[Layer, float] = {"screen_text": 8.0, "speech": 8.0, "observations": 4.0}
APART = 1.5


def find_scene(lens: Lens, setting: str, target: str, within: Span) -> Span:
    """The scene that best fits the setting and the target together."""
    candidates = [
        Span(max(scene.start, within.start), min(scene.end, within.end))
        for scene in scenes(lens.view)
        if scene.end > within.start and scene.start < within.end
    ]
    if len(candidates) < 2 or not len(lens.view["frames"]):
        return within
    scores = scene_scores(lens, target, candidates)
    if setting:
        scores = scene_scores(lens, setting, candidates) + scores / 2
    return candidates[int(np.argmax(scores))]


def scene_scores(lens: Lens, text: str, candidates: Sequence[Span]) -> Vector:
    query, view = lens.query(text), lens.view
    edges = [scene.start for scene in candidates[1:]]

    def best(layer: Layer, values: Vector, floor: float) -> Vector:
        table = view[layer]
        places = table.within(Span(candidates[0].start, candidates[-1].end))
        middles = (table.start + table.end) / 2 if layer == "speech" else table.start
        found = np.full(len(candidates), floor, np.float32)
        np.maximum.at(found, np.searchsorted(edges, middles[places], "right"), values[places])
        return found

    scores = best("frames", query.logits, -20.0)
    for layer, worth in WORDS.items():
        scores += worth * best(layer, query.relevance(layer), 0.0)
    return scores


def curve(lens: Lens, text: str, span: Span) -> tuple[Places, Vector]:
    """The span's frames, and how well each fits the text: by its pixels and the words with it."""
    query, frames = lens.query(text), lens.view["frames"]
    places = frames.within(span)
    scores, times = query.logits[places].copy(), np.maximum(frames.start[places], span.start)
    for layer in ("screen_text", "speech"):
        table, words = lens.view[layer], np.zeros(len(places), np.float32)
        matched = query.keywords(layer)
        for place in table.within(span):
            if matched[place]:
                during = (times >= table.start[place]) & (times < table.end[place])
                words[during] = np.maximum(words[during], matched[place])
        scores += words * (WORDS[layer] if layer == "screen_text" else WORDS[layer] / 4)
    return places, scores


def moments(lens: Lens, hints: Sequence[str], span: Span, count: int) -> list[float]:
    """The best few frames for the first hint, best first. Any one of the others may add to it."""
    places, scores = curve(lens, hints[0], span)
    if not len(places):
        return [span.middle]
    if hints[1:]:
        scores = scores + np.max([curve(lens, hint, span)[1] for hint in hints[1:]], axis=0)
    times = np.maximum(lens.view["frames"].start[places], span.start)
    chosen: list[float] = []
    for time in times[np.argsort(-scores, kind="stable")].tolist():
        if all(abs(time - other) >= APART for other in chosen):
            chosen.append(time)
        if len(chosen) == count:
            break
    return chosen
