"""An extractive reader: it marks the words of a passage that answer a question, if any do."""

from typing import NamedTuple

import numpy as np

from backglance.models.networks import Network, as_inputs, load_tokenizer
from backglance.models.runtime import Lazy

MOST_TOKENS, LONGEST_ANSWER = 384, 40


class Marked(NamedTuple):
    start: int  # In characters.
    end: int
    odds: float  # By how many logits these words beat "there is no answer".


class PassageReader:
    def __init__(self, name: str) -> None:
        self._network = Network(name, "Spans")
        self._tokenizer = Lazy(lambda: load_tokenizer(name, MOST_TOKENS))

    def mark(self, question: str, passage: str) -> Marked:
        pair = self._tokenizer().encode(question, passage)
        starts, ends = (logits[0] for logits in self._network(**as_inputs([pair])))
        inside = np.flatnonzero([part == 1 for part in pair.sequence_ids])
        if not len(inside):
            return Marked(0, 0, -np.inf)
        odds = starts[inside, None] + ends[inside] - starts[0] - ends[0]
        lengths = inside - inside[:, None]
        odds[(lengths < 0) | (lengths >= LONGEST_ANSWER)] = -np.inf
        first, last = inside[list(np.unravel_index(odds.argmax(), odds.shape))]
        return Marked(pair.offsets[first][0], pair.offsets[last][1], float(odds.max()))
