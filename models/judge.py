"""A small instruction-tuned text model, asked only for a yes or a no."""

import numpy as np

from backglance.models.networks import Network, load_tokenizer
from backglance.models.runtime import Lazy

MOST_TOKENS = 512


class Judge:
    def __init__(self, name: str) -> None:
        self._network = Network(name, "FirstWord")
        self._tokenizer = Lazy(lambda: load_tokenizer(name, MOST_TOKENS))

    def odds(self, prompt: str) -> float:
        """The log-odds of a yes."""
        encode = self._tokenizer().encode
        logits = self._network(ids=np.array([encode(prompt).ids], np.int64))[0]
        yes, no = (
            np.logaddexp(*(logits[encode(form).ids[0]] for form in (word, word.title())))
            for word in ("yes", "no")
        )
        return float(yes - no)
