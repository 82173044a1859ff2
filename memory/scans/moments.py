"""Find the scene first, then the moment inside it."""

from collections.abc import Sequence

import numpy as np

from backglance.memory.reader import MemoryReader
from backglance.memory.records import Layer, Span, Vector
from backglance.memory.scans.closeups import closeup_logits
from backglance.memory.view import Places

# Scores are in the image embedder's logits. These say what a full match in words is worth.
SCENE_WORDS = 12.0
FRAME_WORDS: dict[Layer, float] = {"screen_text": 8.0, "speech": 2.0}
NEXT_DOOR = 2.5  # How much worse a neighbour may fit the setting, or must better fit the target.
TARGET_SHARE = 0.3
FITS = -6.0
APART = 1.5
REDUNDANT = 3.0
MOST_WEIGHED = 10_000  # Of more frames only the best are chosen from: their vectors take RAM.


def find_scene(
    reader: MemoryReader, setting: str, target: str, within: Span, spoken: bool = False
) -> Span:
    """The scene that best fits the setting and the target together.

    What a person calls one scene may be several to us, a title card and what follows it, say.
    So neighbours that fit the setting as well, or the target better, are taken in.
    """
    candidates = [  # The frame at a scene's end is the first of the next.
        Span(
            max(scene.start, within.start),
            within.end if scene.end >= within.end else scene.end - 0.001,
        )
        for scene in reader.scenes
        if scene.end > within.start and scene.start < within.end
    ]
    if len(candidates) < 2 or not len(reader.view["frames"]):
        return within
    scores = scene_scores(reader, target, candidates)
    if spoken:  # Pictures say little about what is said over them.
        said, speech = reader.query(target).relevance("speech"), reader.view["speech"]
        middles = (speech.start + speech.end) / 2
        inside = ((middles >= scene.start) & (middles < scene.end) for scene in candidates)
        scores = scores / 4 + 2 * SCENE_WORDS * np.array(
            [said[own].max(initial=0) for own in inside]
        )
    if not setting:
        return candidates[int(np.argmax(scores))]
    own = scene_scores(reader, setting, candidates)
    first = last = best = int(np.argmax(own + TARGET_SHARE * scores))
    alike = own >= own[best] - NEXT_DOOR
    alike[max(best - 1, 0) : best + 2] |= (scores > scores[best] + NEXT_DOOR)[
        max(best - 1, 0) : best + 2
    ]
    while first > 0 and alike[first - 1]:
        first -= 1
    while last + 1 < len(candidates) and alike[last + 1]:
        last += 1
    return Span(candidates[first].start, candidates[last].end)


def scene_scores(reader: MemoryReader, text: str, candidates: Sequence[Span]) -> Vector:
    query, view = reader.query(text), reader.view

    def best(layer: Layer, values: Vector, floor: float) -> Vector:
        """Mostly the top value, but a scene is not carried by one lucky frame."""
        tops = (np.sort(values[view[layer].within(scene)])[-3:] for scene in candidates)
        deep = layer == "frames"
        found = [
            ((top[-1] + top.mean()) / 2 if deep else top[-1]) if len(top) else floor for top in tops
        ]
        return np.array(found, np.float32)

    written, said = (best(one, query.relevance(one), 0.0) for one in ("screen_text", "speech"))
    words = np.maximum(written, said) ** 2
    scores: Vector = best("frames", query.logits, -20.0) + SCENE_WORDS * words
    return scores


def picture_logits(reader: MemoryReader, text: str, places: Places) -> Vector:
    """By the whole frames, and if none of them fits, by close-ups of their tiny changes too."""
    logits = reader.query(text).logits[places]
    if logits.max(initial=-np.inf) >= FITS:
        return logits
    return np.maximum(logits, closeup_logits(reader, text, places))


def curve(reader: MemoryReader, text: str, span: Span) -> tuple[Places, Vector]:
    """The span's frames, and how well each fits the text: by its pixels and the words with it."""
    query, frames = reader.query(text), reader.view["frames"]
    places = frames.within(span)
    scores, times = (
        picture_logits(reader, text, places),
        np.maximum(frames.start[places], span.start),
    )
    for layer, worth in FRAME_WORDS.items():
        table, words = reader.view[layer], np.zeros(len(places), np.float32)
        matched = query.keywords(layer)
        for place in (inside := table.within(span))[matched[inside] > 0]:
            during = slice(*times.searchsorted([table.start[place], table.end[place]]))
            words[during] = np.maximum(words[during], matched[place])
        scores += words * worth
    return places, scores


def moments(
    reader: MemoryReader, hints: Sequence[str], span: Span, count: int, setting: str = ""
) -> list[float]:
    """The best few frames for the first hint, best first. Any one of the others may add to it."""
    places, scores = curve(reader, hints[0], span)
    if not len(places):
        return [span.middle]
    if hints[1:]:
        scores += np.max([curve(reader, hint, span)[1] for hint in hints[1:]], axis=0)
    if setting:
        scores += reader.query(setting).logits[places] / 4
    kept = np.sort(np.argpartition(-scores, min(len(scores), MOST_WEIGHED) - 1)[:MOST_WEIGHED])
    frames, places, scores = reader.view["frames"], places[kept], scores[kept]
    times, vectors = np.maximum(frames.start[places], span.start), frames.vectors(places)
    chosen: list[float] = []
    while len(chosen) < count and np.isfinite(scores).any():
        best = int(scores.argmax())
        chosen.append(float(times[best]))
        # A frame like one already chosen adds little.
        scores -= REDUNDANT * np.clip((vectors @ vectors[best] - 0.9) * 10, 0, 1)
        scores[np.abs(times - times[best]) < APART] = -np.inf
    return chosen
