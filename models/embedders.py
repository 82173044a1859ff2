"""Pictures and sentences as unit vectors."""

import threading
from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
from cachetools import LRUCache
from numpy.typing import NDArray

from backglance.errors import InputError
from backglance.models.runtime import Lazy, infer, load_model, pretrained
from backglance.video.images import Image, resize

if TYPE_CHECKING:
    import torch

Vectors = NDArray[np.float32]  # One row of length 1 for each input.

IMAGE_BATCH = 4
TEXT_BATCH = 32
CACHED_TEXTS = 1024


class _Embedder:
    """The half that both embedders have: texts, in batches, behind a cache."""

    _model: Lazy[Any]

    def __init__(self, name: str) -> None:
        self.name = name
        self._tokenizer = Lazy(lambda: pretrained("AutoTokenizer", name))
        self._cache: LRUCache[str, Vectors] = LRUCache(CACHED_TEXTS)
        self._text_lock = threading.Lock()  # Neither the cache nor a tokenizer is thread-safe.

    def texts(self, texts: Sequence[str]) -> Vectors:
        if not texts:
            return _no_vectors()
        with self._text_lock:
            known = {text: self._cache[text] for text in texts if text in self._cache}
            # Texts of like length share a batch, so that little of it is padding.
            new = sorted(dict.fromkeys(text for text in texts if text not in known), key=len)
            for start in range(0, len(new), TEXT_BATCH):
                batch = new[start : start + TEXT_BATCH]
                vectors = infer(self._model(), partial(self._encode, batch))
                known.update(zip(batch, vectors, strict=True))
            self._cache.update(known)
        return np.stack([known[text] for text in texts])

    def _encode(self, texts: list[str]) -> Vectors:
        raise NotImplementedError


class ImageEmbedder(_Embedder):
    """A SigLIP model: pictures and descriptions in one space."""

    def __init__(self, name: str) -> None:
        super().__init__(name)
        self._model = Lazy(self._load)

    def images(self, images: Sequence[Image]) -> Vectors:
        if not len(images):
            return _no_vectors()
        batches = (images[i : i + IMAGE_BATCH] for i in range(0, len(images), IMAGE_BATCH))
        return np.concatenate([infer(self._model(), partial(self._see, one)) for one in batches])

    def _see(self, images: Sequence[Image]) -> Vectors:
        import torch

        model = self._model()
        side = model.config.vision_config.image_size
        squares = np.stack([resize(image, side, side) for image in images])
        pixels = torch.from_numpy(squares).to(model.device).permute(0, 3, 1, 2) / 127.5 - 1
        return _unit_rows(model.vision_model(pixels.to(model.dtype)).pooler_output)

    def logits(self, cosines: NDArray[np.floating]) -> NDArray[np.float32]:
        """The log-odds that a picture and a text match, by the model's own scale and bias."""
        model = self._model()
        scale, bias = infer(model, lambda: (model.logit_scale.item(), model.logit_bias.item()))
        return np.asarray(np.asarray(cosines) * np.exp(scale) + bias, dtype=np.float32)

    def words(self) -> list[str]:
        """The whole words of its vocabulary, the commonest first."""
        pieces = sorted(self._tokenizer().get_vocab().items(), key=lambda piece: piece[1])
        return [piece[1:] for piece, _ in pieces if piece[0] == "▁" and piece[1:].isalpha()]

    def _encode(self, texts: list[str]) -> Vectors:
        model = self._model()
        # As in training: lower case, padded to the full length, and the padding not masked.
        tokens = self._tokenizer()(
            [text.lower() for text in texts],
            padding="max_length",
            max_length=model.config.text_config.max_position_embeddings,
            truncation=True,
            return_tensors="pt",
        )
        return _unit_rows(model.text_model(tokens.input_ids.to(model.device)).pooler_output)

    def _load(self) -> Any:
        model = load_model("AutoModel", self.name)
        if model.config.model_type != "siglip":
            raise InputError(f"Image embedder {self.name!r} is not a fixed-size SigLIP model.")
        return model


class TextEmbedder(_Embedder):
    """A sentence model: the mean of its token vectors."""

    def __init__(self, name: str) -> None:
        super().__init__(name)
        # As stored, the weights stay on disk, and most are words that will never come up.
        self._model = Lazy(lambda: load_model("AutoModel", name, dtype="float32"))

    def _encode(self, texts: list[str]) -> Vectors:
        model = self._model()
        tokens = self._tokenizer()(
            texts, padding=True, truncation=True, max_length=256, return_tensors="pt"
        ).to(model.device)
        states = model(**tokens).last_hidden_state.float()
        return _unit_rows(states.mul(tokens.attention_mask[..., None]).sum(dim=1))


def _unit_rows(rows: "torch.Tensor") -> Vectors:
    import torch

    return torch.nn.functional.normalize(rows.float(), dim=1).cpu().numpy()


def _no_vectors() -> Vectors:
    return np.empty((0, 0), dtype=np.float32)
