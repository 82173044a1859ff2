"""A cross-encoder: it reads a question and a passage together, which an embedding cannot."""

import threading
from collections.abc import Sequence

from backglance.models.runtime import Lazy, infer, load_model, pretrained


class Reranker:
    def __init__(self, name: str) -> None:
        kind = "AutoModelForSequenceClassification"
        self._model = Lazy(lambda: load_model(kind, name, dtype="float32"))
        self._tokenizer = Lazy(lambda: pretrained("AutoTokenizer", name))
        self._lock = threading.Lock()  # A tokenizer is not thread-safe.

    def scores(self, question: str, passages: Sequence[str]) -> list[float]:
        """The log-odds that each passage answers the question."""
        model, tokenizer = self._model(), self._tokenizer()

        def score(passage: str) -> float:
            pair = tokenizer(
                question, passage, truncation=True, max_length=256, return_tensors="pt"
            )
            return infer(model, lambda: float(model(**pair.to(model.device)).logits[0, -1]))

        with self._lock:  # One at a time, since padding would double the cost.
            return list(map(score, passages))
