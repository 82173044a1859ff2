"""OWL-ViT on a whole picture, or on only some of its patches at a tenth of the cost.

Shrinking the position embeddings to a smaller picture, which transformers offers, finds nothing.
"""

from functools import lru_cache
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from backglance.models.networks import Network, as_inputs, load_tokenizer
from backglance.models.runtime import read_config
from backglance.video.difference import Mask
from backglance.video.images import Box, Image, resize

PATCHES = 80
PROMPT_TOKENS, PADDING = 16, "!"


class Owl:
    def __init__(self, name: str) -> None:
        self._texts, self._patches = Network(name, "OwlTexts"), Network(name, "OwlPatches")
        self._tokenizer = load_tokenizer(name, PROMPT_TOKENS, PADDING)
        vision = read_config(name)["vision_config"]
        self._size = vision.get("patch_size", 32)
        self._side = vision.get("image_size", 768) // self._size
        scaling = read_config(name, "preprocessor_config.json")
        self._mean, self._spread = 255 * np.array(
            [scaling["image_mean"], scaling["image_std"]], np.float32
        )
        self._query = lru_cache(256)(self._encode)

    def detect(
        self, image: Image, prompts: list[str], threshold: float, where: Mask | None = None
    ) -> list[tuple[int, Box, float]]:
        """The best prompt, the box and the score of each patch that passes the threshold."""
        side, size = self._side, self._size
        kept = np.ones((side, side), bool) if where is None else _patches(where, side)
        rows, columns = np.nonzero(kept)
        high, wide = kept.shape
        tiles = resize(image, wide * size, high * size).reshape(high, size, wide, size, 3)
        logits, centred = self._patches(
            patches=((tiles[rows, :, columns] - self._mean) / self._spread).transpose(0, 3, 1, 2),
            places=rows * side + columns,
            queries=np.concatenate([self._query(prompt) for prompt in prompts]),
        )
        centres, halves = centred[:, :2], centred[:, 2:] / 2
        corners = np.hstack([centres - halves, centres + halves])
        boxes = (corners * ([side / wide, side / high] * 2)).clip(0, 1).tolist()
        scores = np.exp(-np.logaddexp(0, -logits.max(axis=1))).tolist()
        found = zip(logits.argmax(axis=1).tolist(), map(tuple, boxes), scores, strict=True)
        return [one for one in found if one[2] >= threshold]

    def _encode(self, prompt: str) -> NDArray[Any]:
        return self._texts(ids=as_inputs([self._tokenizer.encode(prompt)])["ids"])[0]


def _patches(where: Mask, side: int) -> Mask:
    """The finest grid on which the mask touches few enough patches, so small things gain."""
    height, width = where.shape
    for longest in range(side, 0, -2):
        wide, high = (max(round(longest * edge / max(where.shape)), 1) for edge in (width, height))
        shares = cv2.resize(where.astype(np.float32), (wide, high), interpolation=cv2.INTER_AREA)
        if (kept := shares > 0).sum() <= 0.8 * PATCHES:
            break
    # The rest go to the surroundings: from a handful of patches the model recognises nothing.
    distance = cv2.distanceTransform((~kept).view(np.uint8), cv2.DIST_L2, 3)
    kept.flat[np.argsort(distance, axis=None, kind="stable")[:PATCHES]] = True
    return kept
