"""Objects found by free-text name."""

import math
import threading
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from backglance.models.boxes import area, share_inside
from backglance.models.embedders import ImageEmbedder
from backglance.models.owl import Owl
from backglance.models.runtime import Lazy, dtype, infer, load_model, pretrained, read_config
from backglance.video.difference import Mask
from backglance.video.images import Box, Image, crop, letterbox, shrink
from backglance.video.motion import region

OWLS = "owlvit", "owlv2"
# The families score on different scales.
OWL_THRESHOLD, FAINT = 0.1, 0.05
GROUNDING_THRESHOLD = 0.3
CLOSED_SET_THRESHOLD = 0.7
SHARE_OF_BEST = 0.3  # A box far weaker than the best of its name is a part, or a look-alike.
MATCH_LOGIT = -7.0  # SigLIP's odds are low even for true matches; below this there is none.

LONGEST_SIDE = 1333  # No detector looks at more.


@dataclass(frozen=True)
class Detection:
    name: str
    box: Box
    score: float


class Detector:
    """Any zero-shot detector of transformers, or a closed-set one helped by the image embedder."""

    def __init__(self, name: str, image_embedder: ImageEmbedder) -> None:
        self.name = name
        self._embedder = image_embedder
        self._model = Lazy(self._load)
        self._processor = Lazy(lambda: pretrained("AutoProcessor", name))
        self._owl = Lazy(lambda: Owl(name))
        self._lock = threading.Lock()  # Tokenizers are not thread-safe.

    def detect(self, image: Image, names: Sequence[str]) -> list[Detection]:
        """One detection for each object, best first, under the name that fits it best."""
        names = [name for name in dict.fromkeys(names) if name.strip()]
        if not names:
            return []
        image = shrink(image, LONGEST_SIDE)
        if self._family in OWLS:
            prompts = [_prompt(name) for name in names]
            found = [
                Detection(names[label], box, score)
                for label, box, score in self._run(image, prompts, OWL_THRESHOLD)
            ]
        elif _is_zero_shot(config := self._model().config):
            # These label a box with words cut from the prompt, so each name is asked alone.
            found = [
                Detection(name, box, score)
                for name in names
                for _, box, score in self._run(image, [name.lower()], GROUNDING_THRESHOLD)
            ]
        else:
            candidates = [
                Detection(config.id2label[label].lower(), box, score)
                for label, box, score in self._run(image, None, CLOSED_SET_THRESHOLD)
            ]
            labels = {label.lower() for label in config.id2label.values()}
            found = [one for name in names for one in self._choose(image, candidates, name, labels)]
        return distinct(found)

    def likeliest(self, image: Image, name: str) -> tuple[Box, float]:
        """Where the thing would be if it is there, and by how many logits that is a detection."""
        if self._family not in OWLS:  # The others rank nothing below their thresholds.
            found = self.detect(image, [name])
            return (found[0].box, 1.0) if found else ((0.0, 0.0, 1.0, 1.0), -1.0)
        rows = self._run(shrink(image, LONGEST_SIDE), [_prompt(name)], 0.0)
        _, box, score = max(rows, key=lambda row: row[2])
        return box, _logit(max(score, 0.002)) - _logit(OWL_THRESHOLD)

    def detect_where(self, image: Image, names: Sequence[str], where: Mask) -> list[Detection]:
        """The same for what the mask touches, weak ones too. OWL-ViT looks only there."""
        if self._family != "owlvit":
            return [one for one in self.detect(image, names) if region(where, one.box).any()]
        rows = self._owl().detect(image, list(map(_prompt, names)), FAINT, where)
        found = [Detection(names[label], box, score) for label, box, score in rows if area(box) > 0]
        return distinct(found, share_of_best=0.0)

    def _run(
        self, image: Image, prompts: list[str] | None, threshold: float
    ) -> list[tuple[Any, Box, float]]:
        """The model's label, box and score for all that pass the threshold."""
        if prompts and self._family == "owlvit":
            return [
                row for row in self._owl().detect(image, prompts, threshold) if area(row[1]) > 0
            ]
        model, processor = self._model(), self._processor()
        import torch

        height, width = image.shape[:2]
        text = {"text": [prompts], "truncation": True} if prompts else {}

        def look() -> list[tuple[Any, Box, float]]:
            pixels = torch.tensor(np.ascontiguousarray(image)).permute(2, 0, 1)
            inputs = processor(
                images=pixels, input_data_format="channels_first", return_tensors="pt", **text
            )
            outputs = model(**inputs.to(model.device, dtype=model.dtype))
            finish = (
                processor.post_process_grounded_object_detection
                if prompts
                else processor.post_process_object_detection
            )
            [result] = finish(outputs, threshold=threshold, target_sizes=[(height, width)])
            boxes = (result["boxes"].float().cpu().numpy() / ([width, height] * 2)).clip(0, 1)
            labels, scores = map(_plain, result["labels"]), result["scores"].tolist()
            return list(zip(labels, map(tuple, boxes.tolist()), scores, strict=True))

        with self._lock:
            return [row for row in infer(model, look) if area(row[1]) > 0]

    def _choose(
        self, image: Image, candidates: list[Detection], name: str, labels: set[str]
    ) -> list[Detection]:
        """The candidates of a closed-set model that go by `name`."""
        words = name.lower().strip().replace("people", "person")
        if label := labels & {words, words.removesuffix("s"), words.removesuffix("es")}:
            return [Detection(name, one.box, one.score) for one in candidates if one.name in label]
        if not candidates:
            return []
        crops = [letterbox(crop(image, one.box, margin=0.1), 224, 224) for one in candidates]
        seen = self._embedder.images(crops)
        texts = self._embedder.texts([_prompt(name), *(_prompt(one.name) for one in candidates)])
        as_named = self._embedder.logits(seen @ texts[0])
        as_labelled = self._embedder.logits((seen * texts[1:]).sum(axis=1))
        # The name must describe the crop about as well as the model's own label does.
        fits = as_named > np.maximum(as_labelled - 1, MATCH_LOGIT)
        return [Detection(name, candidates[i].box, candidates[i].score) for i in fits.nonzero()[0]]

    @cached_property
    def _family(self) -> str:
        return str(read_config(self.name).get("model_type"))

    def _load(self) -> Any:
        config = pretrained("AutoConfig", self.name)
        kind = "ZeroShotObjectDetection" if _is_zero_shot(config) else "ObjectDetection"
        precision = dtype() if self._family in OWLS else "float32"
        return load_model(f"AutoModelFor{kind}", self.name, dtype=precision)


def distinct(
    detections: Sequence[Detection], share_of_best: float = SHARE_OF_BEST
) -> list[Detection]:
    """Best first, without weak boxes and second boxes on one object."""
    best: dict[str, float] = {}
    kept: list[Detection] = []
    for one in sorted(detections, key=lambda one: -one.score):
        strong = one.score >= share_of_best * best.setdefault(one.name, one.score)
        if strong and not any(_same_object(one, other) for other in kept):
            kept.append(one)
    return kept


def _same_object(one: Detection, other: Detection) -> bool:
    less, more = sorted((share_inside(one.box, other.box), share_inside(other.box, one.box)))
    if one.name != other.name:  # A rider and a bicycle overlap, and are two.
        return less > 0.85
    return less > 0.6 or more > 0.85  # The same place; or a part of it, or a group around it.


def _prompt(name: str) -> str:
    words = name.lower().split()
    if words[0] not in ("a", "an", "the"):
        words.insert(0, "a")
    return "a photo of " + " ".join(words)


def _plain(label: Any) -> Any:
    return label if isinstance(label, str) else int(label)


def _logit(chance: float) -> float:
    return math.log(chance / (1 - chance + 1e-9))


def _is_zero_shot(config: Any) -> bool:
    return hasattr(config, "text_config")
