"""A small model's captions, cut down to the things that the pixels bear out.

Its sentences invent, even those that fit their frame well as a whole. So none is ever shown.
"""

from collections.abc import Iterable

import numpy as np

from backglance.memory.phrases import noun_phrases
from backglance.memory.records import Span
from backglance.memory.view import View
from backglance.memory.words import in_words, terms
from backglance.models.embedders import ImageEmbedder

BORNE_OUT = -5.5  # The logit from which a frame shows a thing that is named alone.
MOST_NAMED, MOST_KEPT = 8, 5
UNCHECKED = "Unchecked guess: "
QUOTED = "On screen: "  # How a note begins that only quotes a page's title.


def things_shown(view: View, embedder: ImageEmbedder, captions: Iterable[str], span: Span) -> str:
    """As a list in words, the clearest first. Empty if none holds."""
    named = [phrase for caption in captions for phrase in noun_phrases(caption.lower())]
    names, places = list(dict.fromkeys(named))[:MOST_NAMED], view["frames"].within(span)
    if not names or not len(places):
        return ""
    sample = view["frames"].vectors(places[:: -(-len(places) // 200)])
    fits = embedder.logits(embedder.texts(names) @ sample.T).max(axis=1)
    kept: dict[str, str] = {}
    for place in np.argsort(-fits, kind="stable"):
        if fits[place] >= BORNE_OUT:
            kept.setdefault(terms(names[place])[-1], names[place])  # One for each head noun.
    return in_words(list(kept.values())[:MOST_KEPT]) if kept else ""


def checked(view: View, embedder: ImageEmbedder, note: str, span: Span) -> str:
    """What may be shown of a note. The papers' methods keep no frames to check theirs against."""
    if note.startswith(QUOTED) or not note:
        return note
    if not len(view["frames"]):
        return UNCHECKED + note
    things = things_shown(view, embedder, [note], span)
    return f"In view: {things}." if things else "Nothing that I can name."
