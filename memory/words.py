"""Text as search terms, in any script."""

import re
import unicodedata
from collections.abc import Sequence
from functools import lru_cache

import snowballstemmer

from backglance.memory.records import Span
from backglance.video.clock import clock

_UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"
_INDIC = "[\u0900-\u0963\u0971-\u0dff]"  # Their vowel signs are no letters to `re`.
_TOKEN = re.compile(rf"([{_UNSPACED}]+)|(\d+(?:[.,]\d+)*|(?:[^\W\d_{_UNSPACED}]|{_INDIC})+)")
# What writers add or leave out at will: Greek accents, Hebrew and Arabic vowels, the Arabic
# stretch, and marks that only steer a font.
_OPTIONAL = re.compile(
    "(?<=[\u03b1-\u03c9])[\u0300-\u036f]+|[\u0591-\u05bd\u05bf\u05c1\u05c2\u05c7]"
    "|[\u0640\u064b-\u065f\u0670\u200c-\u200f]"
)
_STEMMERS = {"CYRILLIC": "russian", "GREEK": "greek", "ARABIC": "arabic", "DEVANAGARI": "hindi"}
# In capitals these cannot be told from Latin letters, and on screen are read as such.
_LATIN_TWINS = str.maketrans("авекмнорстухαβεζηικμνορτυχ", "abekmhopctyxabezhikmnoptyx")

FUNCTION_WORDS = frozenset(
    """a about after again all also an and any anybody anyone are as at be been before being but
    by can could did do does doing for from had has have he her here hers him his how i if in into
    is it its just many me much my of on one onto or our s she so some somebody someone t than that
    the their them then there these they this those to us was we were what whats when where which
    while who whom whose why will with would you your""".split()  # noqa: SIM905
)


@lru_cache(maxsize=20_000)
def _stem(word: str) -> str:
    language = _STEMMERS.get(unicodedata.name(word[0], "").partition(" ")[0], "english")
    # A stemmer keeps state, so threads cannot share one.
    return str(snowballstemmer.stemmer(language).stemWord(word)) or word


def _plain(text: str) -> str:
    apart = unicodedata.normalize("NFD", unicodedata.normalize("NFKC", text).casefold())
    return unicodedata.normalize("NFC", _OPTIONAL.sub("", apart))


def terms(text: str) -> list[str]:
    """Stems of the content words. Scripts without spaces give characters and their pairs."""
    found: list[str] = []
    for run, word in _TOKEN.findall(_plain(text)):
        if run:
            found += [*run, *(run[i : i + 2] for i in range(len(run) - 1))]
        elif word not in FUNCTION_WORDS:
            found.append(_stem(word.replace(",", "")))
            if (
                len(word) > 3
                and not word.isascii()
                and (twin := word.translate(_LATIN_TWINS)).isascii()
            ):
                found.append(_stem(twin))
    return found


def overlap(first: str, second: str) -> float:
    """Jaccard similarity of two texts' terms; two empty texts are alike."""
    a, b = set(terms(first)), set(terms(second))
    return len(a & b) / len(a | b) if a or b else 1.0


def first_few(lines: list[str], most: int, things: str) -> list[str]:
    """The first lines, and one that counts the rest."""
    return lines[:most] + [f"And {len(lines) - most} more {things}."] * (len(lines) > most)


def in_words(items: Sequence[str], most: int = 12) -> str:
    """As a sentence lists them: "a, b and c"."""
    items = list(dict.fromkeys(items))
    *firsts, last = items if len(items) <= most else [*items[:most], f"{len(items) - most} more"]
    return f"{', '.join(firsts)} and {last}" if firsts else last


def stretch(span: Span) -> str:
    start, end = clock(span.start), clock(span.end)
    return f"at {start}" if start == end else f"from {start} to {end}"


def lasting(span: Span) -> str:
    seconds = round(span.end - span.start)
    return f"{seconds} second{'s' * (seconds != 1)}, {stretch(span)}"


def shorten(text: str, limit: int) -> str:
    text = " ".join(text.split())
    return text if len(text) <= limit else text[: limit - 1] + "…"


def clipped(text: str, limit: int) -> str:
    """As `shorten`, but never in the middle of a word."""
    short = shorten(text, limit + 1)
    return f"{short.rpartition(' ')[0]}…" if short.endswith("…") and " " in short else short
