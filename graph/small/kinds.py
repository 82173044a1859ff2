"""What kind of question it is, in any language: ridge regression over example phrasings.

Meaning carries a kind to languages that have no examples. Wording tells "how many" from "how
often", which meaning blurs.
"""

import re
from collections import Counter
from collections.abc import Collection
from functools import cache, lru_cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from backglance.graph.small.vectors import kept
from backglance.memory.english import textblob_en
from backglance.models.embedders import TextEmbedder, Vectors

RIDGE = 0.2
# An example scores about 1 for its own kind. Meaning alone, with no known word, must say more.
LEAST_SCORE, LEAST_BY_MEANING = 0.2, 0.45


class Example(NamedTuple):
    text: str
    kind: str
    foreign: bool


def read_kind(embedder: TextEmbedder, question: str, among: Collection[str] = ()) -> str | None:
    """A heading of phrasings.txt. None if nothing narrows the choice and no kind fits."""
    scores = _trained(embedder).scores(question)
    best = max(among or scores, key=scores.__getitem__)
    familiar = any(
        word in counts for counts in _word_counts() for word in words_of(question.lower())
    )
    least = LEAST_SCORE if familiar else LEAST_BY_MEANING
    return best if among or scores[best] >= least else None


def is_english(question: str) -> bool:
    """Each word votes, by the examples that hold it or else by an English dictionary."""
    lexicon = textblob_en().lexicon
    english, foreign = _word_counts()
    votes = 0.0
    for word in words_of(_plain(question)):
        if seen := english[word] + foreign[word]:
            votes += (english[word] - foreign[word]) / seen
        elif word.isalpha():
            votes += 0.5 if word in lexicon else -0.3 if word.isascii() else -1
    return votes > -0.5


class _Classifier:
    def __init__(self, embedder: TextEmbedder) -> None:
        self._embedder, self._kinds = embedder, sorted({one.kind for one in _examples()})
        self._columns = _columns()
        inputs = _examples(), RIDGE, [*WEIGHTS.values()], self._width
        self._weights = kept(embedder, inputs, self._fit)  # By wording, and then by meaning.

    @property
    def _width(self) -> int:
        return sum(map(len, self._columns))

    def scores(self, question: str) -> dict[str, float]:
        wording = self._wording(text := _plain(question))
        scores = self._embedder.texts([text])[0] @ self._weights[self._width :]
        scores += np.array([*wording.values()]) @ self._weights[[*wording]]
        return dict(zip(self._kinds, scores.tolist(), strict=True))

    def _wording(self, text: str) -> dict[int, float]:
        row: dict[int, float] = {}
        for (features, weight), known in zip(WEIGHTS.items(), self._columns, strict=True):
            places = sorted(known[one] for one in features(text) if one in known)
            row |= {place: (weight / len(places)) ** 0.5 for place in places}
        return row

    def _fit(self) -> Vectors:
        from scipy.sparse import csr_array  # Slow to import.

        texts, kinds, _ = zip(*_examples(), strict=True)
        cells = [(n, *cell) for n, text in enumerate(texts) for cell in self._wording(text).items()]
        rows, columns, values = zip(*cells, strict=True)
        wording, meaning = csr_array((values, (rows, columns))), self._embedder.texts(texts)
        alike = (wording @ wording.T).toarray() + meaning @ meaning.T
        wanted = np.equal.outer(kinds, self._kinds).astype(float)
        weights = np.linalg.solve(alike + RIDGE * np.eye(len(texts)), wanted)
        return np.vstack([wording.T @ weights, meaning.T @ weights], dtype=np.float32)


_trained = lru_cache(maxsize=2)(_Classifier)


@cache
def _examples() -> list[Example]:
    text = Path(__file__).with_name("phrasings.txt").read_text(encoding="utf-8")
    _, *parts = re.split(r"^\[(\w+)( foreign)?\]$", text, flags=re.MULTILINE)
    return [
        Example(_plain(example), kind, bool(foreign))
        for kind, foreign, examples in zip(parts[::3], parts[1::3], parts[2::3], strict=True)
        for example in re.split(r"[|\n]", examples.strip())
    ]


@cache
def _columns() -> list[dict[str, int]]:
    """For each sort of feature, the column of each one that an example has."""
    columns: list[dict[str, int]] = []
    for features in WEIGHTS:
        known = sorted(set().union(*(features(one.text) for one in _examples())))
        columns.append({one: n for n, one in enumerate(known, sum(map(len, columns)))})
    return columns


@cache
def _word_counts() -> tuple[Counter[str], Counter[str]]:
    counts = Counter[str](), Counter[str]()
    for example in _examples():
        counts[example.foreign].update(words_of(example.text))
    return counts


def _plain(text: str) -> str:
    return " ".join(re.sub(r"[?¿!.。？]", " ", text.lower().replace("’", "'")).split())


def words_of(text: str) -> list[str]:
    """A Chinese or Japanese character counts as a word."""
    return re.findall(r"[\u3040-\u9fff]|[^\W\u3040-\u9fff]+", text)


def _openings(text: str) -> set[str]:
    return {" ".join(words_of(text)[:n]) for n in (1, 2, 3)}


def _word_runs(text: str) -> set[str]:
    """Runs of up to three words, with the text's ends marked."""
    words = ["^", *words_of(text), "$"]
    runs = {" ".join(words[i : i + n]) for n in (1, 2, 3) for i in range(len(words) - n + 1)}
    return runs - {"^", "$"}


def _letter_runs(text: str) -> set[str]:
    """These survive a typo or another ending."""
    return {f" {text} "[i : i + n] for n in (4, 5) for i in range(len(text) + 3 - n)}


WEIGHTS = {_word_runs: 2.0, _letter_runs: 1.0, _openings: 0.3}
