"""Pictures and sentences as unit vectors."""

import string
import threading
from collections.abc import Sequence
from functools import cached_property
from itertools import groupby
from typing import Any

import numpy as np
from cachetools import LRUCache
from numpy.typing import NDArray
from tokenizers import Encoding, Tokenizer

from backglance.errors import InputError
from backglance.models.networks import Network, as_inputs, load_tokenizer
from backglance.models.runtime import Lazy, read_config
from backglance.video.images import Image, resize

Vectors = NDArray[np.float32]  # One row of length 1 for each input.

TEXT_BATCH = 16
CACHED_TEXTS = 1024
_NO_PUNCTUATION = str.maketrans("", "", string.punctuation)


class _Embedder:
    """The half that both embedders have: texts, in batches, behind a cache."""

    _tokenizer: Lazy[Tokenizer]

    def __init__(self, name: str) -> None:
        self.name = name
        self._cache: LRUCache[str, Vectors] = LRUCache(CACHED_TEXTS)
        self._cache_lock = threading.Lock()

    def texts(self, texts: Sequence[str]) -> Vectors:
        if not texts:
            return _no_vectors()
        with self._cache_lock:
            known = {text: self._cache[text] for text in texts if text in self._cache}
            tokens = {text: self._tokens(text) for text in texts if text not in known}
            # Only texts of one length share a batch, so that none needs padding.
            by_length = sorted(tokens, key=lambda text: len(tokens[text]))
            for _, (*alike,) in groupby(by_length, key=lambda text: len(tokens[text])):
                for start in range(0, len(alike), TEXT_BATCH):
                    batch = alike[start : start + TEXT_BATCH]
                    vectors = self._encode([tokens[text] for text in batch])
                    known.update(zip(batch, vectors, strict=True))
            self._cache.update(known)
        return np.stack([known[text] for text in texts])

    def _tokens(self, text: str) -> Encoding:
        return self._tokenizer().encode(text)

    def _encode(self, texts: list[Encoding]) -> Vectors:
        raise NotImplementedError


class ImageEmbedder(_Embedder):
    """A SigLIP model: pictures and descriptions in one space."""

    def __init__(self, name: str) -> None:
        super().__init__(name)
        self._pictures, self._texts = Network(name, "SiglipPictures"), Network(name, "SiglipTexts")
        self._tokenizer = Lazy(self._load_tokenizer)

    def images(self, images: Sequence[Image]) -> Vectors:
        if not len(images):
            return _no_vectors()
        side = self._sizes[0]
        return np.concatenate([self._pictures(pixels=resize(one, side, side))[0] for one in images])

    def logits(self, cosines: NDArray[np.floating]) -> NDArray[np.float32]:
        """The log-odds that a picture and a text match, by the model's own scale and bias."""
        scale, bias = self._calibration
        return np.asarray(np.asarray(cosines) * scale + bias, dtype=np.float32)

    def words(self) -> list[str]:
        """The whole words of its vocabulary, the commonest first."""
        pieces = sorted(self._tokenizer().get_vocab().items(), key=lambda piece: piece[1])
        return [piece[1:] for piece, _ in pieces if piece[0] == "▁" and piece[1:].isalpha()]

    def _tokens(self, text: str) -> Encoding:
        """As in training: lower case, and for the first SigLIP no punctuation."""
        bare = self._spelling.get("tokenizer_class") == "SiglipTokenizer"
        return super()._tokens(text.lower().translate(_NO_PUNCTUATION if bare else {}))

    def _encode(self, texts: list[Encoding]) -> Vectors:
        vectors, scale, bias = self._texts(ids=as_inputs(texts)["ids"])
        self._calibration = scale.item(), bias.item()
        return vectors

    @cached_property
    def _calibration(self) -> tuple[float, float]:
        self._encode([self._tokens("")])
        return self._calibration

    @cached_property
    def _sizes(self) -> tuple[int, int]:
        """A picture's side and a text's length. A config leaves out what is usual."""
        config = read_config(self.name)
        if config.get("model_type") != "siglip":
            raise InputError(f"Image embedder {self.name!r} is not a fixed-size SigLIP model.")
        side = config["vision_config"].get("image_size", 224)
        return side, config["text_config"].get("max_position_embeddings", 64)

    @cached_property
    def _spelling(self) -> dict[str, Any]:
        return read_config(self.name, "tokenizer_config.json")

    def _load_tokenizer(self) -> Tokenizer:
        """As in training, a text is padded to the full length, and the padding is not masked."""
        length = self._sizes[1]
        return load_tokenizer(self.name, length, self._spelling["pad_token"])


class TextEmbedder(_Embedder):
    """A sentence model: the mean of its token vectors."""

    def __init__(self, name: str) -> None:
        super().__init__(name)
        self._network = Network(name, "Sentences")
        self._tokenizer = Lazy(lambda: load_tokenizer(name, 256))

    def _encode(self, texts: list[Encoding]) -> Vectors:
        return self._network(**as_inputs(texts))[0]


def _no_vectors() -> Vectors:
    return np.empty((0, 0), dtype=np.float32)
