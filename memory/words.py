"""Text as search terms, in any script."""

import re
import unicodedata
from functools import lru_cache

import snowballstemmer

_UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"
_TOKEN = re.compile(rf"([{_UNSPACED}]+)|(\d+(?:[.,]\d+)*|(?:[^\W\d_{_UNSPACED}]|[\u0900-\u0dff])+)")

FUNCTION_WORDS = frozenset(
    """a about after again all also an and any anybody anyone are as at be been before being but
    by can could did do does doing for from had has have he her here hers him his how i if in into
    is it its just many me much my of on one onto or our s she so some somebody someone t than that
    the their them then there these they this those to us was we were what whats when where which
    while who whom whose why will with would you your""".split()  # noqa: SIM905
)


@lru_cache(maxsize=20_000)
def _stem(word: str) -> str:
    # A stemmer keeps state, so threads cannot share one.
    return str(snowballstemmer.stemmer("english").stemWord(word))


def terms(text: str) -> list[str]:
    """Stems of the content words. Scripts without spaces give characters and their pairs."""
    found: list[str] = []
    for run, word in _TOKEN.findall(unicodedata.normalize("NFKC", text).casefold()):
        if run:
            found += [*run, *(run[i : i + 2] for i in range(len(run) - 1))]
        elif word not in FUNCTION_WORDS:
            found.append(_stem(word.replace(",", "")))
    return found


def overlap(first: str, second: str) -> float:
    """Jaccard similarity of two texts' terms; two empty texts are alike."""
    a, b = set(terms(first)), set(terms(second))
    return len(a & b) / len(a | b) if a or b else 1.0


def shorten(text: str, limit: int) -> str:
    text = " ".join(text.split())
    return text if len(text) <= limit else text[: limit - 1] + "…"
