"""Which option an answer means: by its times, its number, its words or its sense."""

import re
from collections.abc import Sequence
from difflib import SequenceMatcher
from string import ascii_uppercase

import numpy as np

from backglance.graph.amounts import NUMBERS, number_in, span_in
from backglance.memory.records import Span, Vector
from backglance.memory.words import terms
from backglance.models.bundle import Models

REFUSALS = ["It cannot be determined.", "I do not know.", "There is none.", "It is not shown."]
REFUSING = 0.45  # The similarity from which a text means the same as one of those.


def letter(scores: Sequence[float] | Vector) -> str:
    return ascii_uppercase[int(np.argmax(scores))]


def refusing(models: Models, texts: Sequence[str]) -> Vector:
    """How far each text is beyond the point where it declines to answer; negative if it answers."""
    vectors = models.text_embedder.texts([*REFUSALS, *texts])
    likeness: Vector = (vectors[len(REFUSALS) :] @ vectors[: len(REFUSALS)].T).max(axis=1)
    return likeness - REFUSING


def quoted_share(options: Sequence[str], text: str) -> Vector:
    """How much of each option stands in the text, counting only what sets the options apart."""
    words = [dict.fromkeys(_terms(option)) for option in options]
    common = set.intersection(*map(set, words)) if len(options) > 1 else set()
    present = set(_terms(text))
    run_together = re.sub(r"\W", "", text.casefold())  # OCR often drops spaces.
    shares = []
    for own in words:
        telling = [word for word in own if word not in common] or list(own)
        found = [word in present or (len(word) > 4 and word in run_together) for word in telling]
        shares.append(np.mean(found) if found else 0.0)
    return np.array(shares, np.float32)


def span_scores(options: Sequence[str], span: Span) -> Vector | None:
    """For options that are times: overlap with the span, or failing that nearness to it."""
    spans = [span_in(option) for option in options]
    if sum(map(bool, spans)) < 2:
        return None
    return np.array([_closeness(span, other) if other else -1e9 for other in spans], np.float32)


def number_scores(options: Sequence[str], number: float) -> Vector | None:
    numbers = [number_in(option) for option in options]
    if sum(n is not None for n in numbers) < 2:
        return None
    return np.array([-1e9 if n is None else -abs(n - number - 0.1) for n in numbers], np.float32)


def match(
    models: Models, text: str, status: str, count: int | None, options: Sequence[str]
) -> Vector:
    """Scores for the options, given an answer that was made without them."""
    declining = refusing(models, options)
    numbers = None if count is None else number_scores(options, count)
    if numbers is not None and numbers.max() > -0.5:
        return numbers
    if (
        status in ("not_found", "not_watched") or refusing(models, [text])[0] > 0.1
    ) and declining.max() > 0:
        return declining
    if numbers is not None:
        return numbers
    if (span := span_in(text)) and (scores := span_scores(options, span)) is not None:
        return scores
    lead = re.split(r"(?<=[.!?]) ", text)[0]  # The answer proper; the rest is its grounds.
    whole, first, *offered = models.text_embedder.texts([text, lead, *options])
    sense = np.array(offered) @ (first + whole / 2)
    # Meaning does not tell "left to right" from "right to left".
    sense += [SequenceMatcher(None, _terms(lead), _terms(one)).ratio() / 2 for one in options]
    total: Vector = sense + quoted_share(options, lead) + quoted_share(options, text) / 2
    return total


def _terms(text: str) -> list[str]:
    spelt = re.sub(r"[a-z]+", lambda word: str(NUMBERS.get(word[0], word[0])), text.casefold())
    return terms(spelt)


def _closeness(first: Span, second: Span) -> float:
    shared = min(first.end, second.end) - max(first.start, second.start)
    whole = max(first.end, second.end) - min(first.start, second.start)
    return shared / (whole or 1) if shared > 0 else shared
