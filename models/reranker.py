"""A cross-encoder: it reads a question and a passage together, which an embedding cannot."""

from collections.abc import Sequence

from backglance.models.networks import Network, as_inputs, load_tokenizer
from backglance.models.runtime import Lazy


class Reranker:
    def __init__(self, name: str) -> None:
        self._network = Network(name, "Relevance")
        self._tokenizer = Lazy(lambda: load_tokenizer(name, 256))

    def scores(self, question: str, passages: Sequence[str]) -> list[float]:
        """The log-odds that each passage answers the question."""
        pairs = (self._tokenizer().encode(question, passage) for passage in passages)
        return [self._network(**as_inputs([pair]))[0].item() for pair in pairs]
