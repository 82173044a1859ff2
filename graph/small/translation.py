"""A question in another language as rough English, which the picture models and the rules need.

No translation model is loaded. The multilingual embedder gives a sentence and its translation
nearly one vector, so English words are added for as long as they bring the two closer.
"""

import re
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from backglance.graph.small.kinds import words_of
from backglance.graph.small.vectors import kept
from backglance.memory.english import textblob_en
from backglance.memory.words import FUNCTION_WORDS
from backglance.models.bundle import Models
from backglance.models.embedders import Vectors

OPENINGS = {
    "when": ("when does the", "when is the", "how long is the", "when does he mention"),
    "wait": ("tell me when a", "tell me when someone"),
    "count": ("how many",),
    "times": ("how many times does the", "how many times does he"),
    "order": ("which came first,", "who came first", "who came last"),
    "exists": ("is there a", "is the", "does the", "is he", "is it", "did anyone"),
    "look": ("what colour is the", "what is the", "what is he", "where is the", "who"),
    "direction": ("which way does the",),
    "said": ("what is said about", "what is said", "does he mention"),
    "written": ("what is written on the",),
    "fact": ("what is", "why", "how much", "what does", "who"),
    "search": ("", "a"),
    "summary": ("what happened",),
    "unusual": ("did anything unusual happen",),
}
VOCABULARY, CANDIDATES, MOST_WORDS = 9000, 14, 5
LOGIC = ("not", "without", "before", "after")  # Near to no word, and they change the answer.
LEAST_GAIN = 0.008
FAITHFUL = 0.9  # The likeness from which a translation is trusted.


class Translation(NamedTuple):
    text: str
    likeness: float  # The cosine between it and the question.


def translate(models: Models, question: str, kind: str) -> Translation:
    embedder = models.text_embedder
    mark = "?" * (kind != "search")
    wanted = embedder.texts([question])[0]
    words = _candidates(models, question)

    def best(tries: list[tuple[str, ...]]) -> tuple[tuple[str, ...], float]:
        scores = embedder.texts([" ".join(one).strip() + mark for one in tries]) @ wanted
        return tries[scores.argmax()], float(scores.max())

    openings = OPENINGS[kind]
    chosen, score = best([(opening,) for opening in openings])
    for _ in range(MOST_WORDS):
        places = range(1, len(chosen) + 1)
        fresh = [word for word in words if word not in chosen]
        tries = [(*chosen[:at], word, *chosen[at:]) for word in fresh for at in places]
        longer, _ = best([chosen, *tries])
        longer, better = best([(opening, *longer[1:]) for opening in openings])
        if better < score + LEAST_GAIN:
            break
        chosen, score = longer, better
    return Translation(" ".join(chosen).strip(), score)


def _candidates(models: Models, question: str) -> list[str]:
    """The English words nearest to the question and to each of its words."""
    words, vectors = _vocabulary(models)
    pairs = re.findall(r"(?=([\u3040-\u9fff]{2}))", question)
    parts = [*words_of(question.lower()), *pairs]
    whole, *each = models.text_embedder.texts([question, *parts[:40]]) @ vectors.T
    nearest = {int(place) for row in [whole, *each] for place in np.argsort(-row)[:3]}
    ranked = sorted(nearest, key=lambda place: -whole[place])[:CANDIDATES]
    return [*(words[place] for place in ranked), *LOGIC]


@lru_cache(maxsize=1)
def _vocabulary(models: Models) -> tuple[list[str], Vectors]:
    lexicon = textblob_en().lexicon
    known = (w for w in models.image_embedder.words() if w.islower() and w not in FUNCTION_WORDS)
    words = [word for word in known if lexicon.get(word, "").startswith(("NN", "VB", "JJ"))]
    embedder, words = models.text_embedder, words[:VOCABULARY]
    return words, kept(embedder, words, lambda: embedder.texts(words))
