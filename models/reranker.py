"""A cross-encoder: it reads a question and a passage together, which an embedding cannot."""

import threading
from collections.abc import Sequence

from backglance.models.runtime import Lazy, device, load_model, pretrained


class Reranker:
    def __init__(self, name: str) -> None:
        kind = "AutoModelForSequenceClassification"
        self._model = Lazy(lambda: load_model(kind, name, dtype="float32"))
        self._tokenizer = Lazy(lambda: pretrained("AutoTokenizer", name))
        self._lock = threading.Lock()  # A tokenizer is not thread-safe.

    def scores(self, question: str, passages: Sequence[str]) -> list[float]:
        """The log-odds that each passage answers the question."""
        import torch

        model, tokenizer = self._model(), self._tokenizer()
        with self._lock, torch.no_grad():  # One at a time, since padding would double the cost.
            pairs = (
                tokenizer(question, passage, truncation=True, max_length=256, return_tensors="pt")
                for passage in passages
            )
            return [float(model(**pair.to(device())).logits[0, -1]) for pair in pairs]
