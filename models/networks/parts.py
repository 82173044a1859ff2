"""The parts of the models that Backglance runs, each with an input to trace it on."""

from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn.functional import normalize

from backglance.models.runtime import infer, load_model, pretrained

SENTENCE = "At 9:41 a woman in a red coat parks her bicycle, looks around and opens the door. Why?"

Inputs = dict[str, Tensor]


class Part(nn.Module):
    kind: ClassVar[str] = "AutoModel"  # The transformers class that loads the whole model.
    fused: ClassVar[bool] = False  # Its attention is plain enough for `export.attend`.
    smoothed: ClassVar[bool] = False  # Its example shows which channels are always large.
    free: ClassVar[Mapping[str, list[int]]] = {}  # The axes of each input that vary in length.

    def __init__(self, model: Any) -> None:
        super().__init__()
        self.model = model

    @property
    def device(self) -> torch.device:
        return next(self.parameters()).device

    @property
    def dtype(self) -> torch.dtype:
        return next(self.parameters()).dtype

    def example(self, name: str) -> Inputs:
        raise NotImplementedError

    def run(self, inputs: dict[str, NDArray[Any]]) -> list[NDArray[Any]]:
        def placed(array: NDArray[Any]) -> Tensor:
            precision = self.dtype if array.dtype == np.float32 else None
            return torch.tensor(array).to(self.device, precision)

        def work() -> list[NDArray[Any]]:
            outputs = self(**{key: placed(array) for key, array in inputs.items()})
            return [output.float().cpu().numpy() for output in outputs]

        return infer(self, work)


def on_device(name: str, part: str) -> Part:
    kind: type[Part] = globals()[part]
    return kind(load_model(kind.kind, name))


class SiglipPictures(Part):
    fused = True

    def __init__(self, model: Any) -> None:
        super().__init__(model.vision_model)

    def forward(self, pixels: Tensor) -> tuple[Tensor]:
        return (normalize(self.model(_centred(pixels, self.dtype)).pooler_output, dim=1),)

    def example(self, name: str) -> Inputs:
        return {"pixels": _black(self.model.config.image_size)}


class SiglipTexts(Part):
    """Also gives the scale and the bias that turn a cosine into log-odds."""

    fused, free = True, {"ids": [0]}

    def __init__(self, model: Any) -> None:
        super().__init__(model.text_model)
        self.scale, self.bias = model.logit_scale, model.logit_bias

    def forward(self, ids: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        return normalize(self.model(ids).pooler_output, dim=1), self.scale.exp(), self.bias + 0

    def example(self, name: str) -> Inputs:
        length = self.model.config.max_position_embeddings
        return {"ids": _ids(name, padding="max_length", max_length=length)}


class _Text(Part):
    """Takes texts of one length, and so needs no mask."""

    free: ClassVar = {"ids": [0, 1], "types": [0, 1]}

    def read(self, ids: Tensor, types: Tensor) -> Any:
        typed = getattr(self.model.config, "type_vocab_size", 1) > 1
        return self.model(input_ids=ids, **({"token_type_ids": types} if typed else {}))

    def example(self, name: str) -> Inputs:
        return {"ids": (ids := _ids(name)), "types": torch.zeros_like(ids)}


class Sentences(_Text):
    def forward(self, ids: Tensor, types: Tensor) -> tuple[Tensor]:
        return (normalize(self.read(ids, types).last_hidden_state.sum(dim=1), dim=1),)


class Relevance(_Text):
    kind = "AutoModelForSequenceClassification"

    def forward(self, ids: Tensor, types: Tensor) -> tuple[Tensor]:
        return (self.read(ids, types).logits[:, -1],)


class FirstWord(Part):
    """The logits with which an encoder and a decoder would begin their reply."""

    kind, free = "AutoModelForSeq2SeqLM", {"ids": [1]}

    def forward(self, ids: Tensor) -> tuple[Tensor]:
        start = ids.new_full((1, 1), self.model.config.decoder_start_token_id)
        return (self.model(input_ids=ids, decoder_input_ids=start, use_cache=False).logits[0, 0],)

    def example(self, name: str) -> Inputs:
        return {"ids": _ids(name)}


class WhisperEncoder(Part):
    fused = True

    def __init__(self, model: Any) -> None:
        super().__init__(model.encoder)

    def forward(self, features: Tensor) -> tuple[Tensor]:
        return (self.model(features).last_hidden_state,)

    def example(self, name: str) -> Inputs:
        shape = self.model.config.num_mel_bins, 2 * self.model.config.max_source_positions
        return {"features": torch.zeros(1, *shape)}


class OwlTexts(Part):
    kind = "AutoModelForZeroShotObjectDetection"

    def __init__(self, model: Any) -> None:
        super().__init__(model.owlvit.text_model)
        self.projection = model.owlvit.text_projection

    def forward(self, ids: Tensor) -> tuple[Tensor]:
        return (self.projection(self.model(ids).pooler_output),)

    def example(self, name: str) -> Inputs:
        length = self.model.config.max_position_embeddings
        return {"ids": _ids(name, padding="max_length", max_length=length, truncation=True)}


class OwlPatches(Part):
    """A vision transformer takes any subset of its patches, if each keeps its own position."""

    kind, fused = OwlTexts.kind, True
    free: ClassVar = {"patches": [0], "places": [0], "queries": [0]}

    def __init__(self, model: Any) -> None:
        super().__init__(model.owlvit.vision_model)
        self.norm, self.classes, self.boxes = model.layer_norm, model.class_head, model.box_head
        self.box_bias = nn.Buffer(model.box_bias)

    def forward(self, patches: Tensor, places: Tensor, queries: Tensor) -> tuple[Tensor, Tensor]:
        """Each patch's logit for each query, and its box as a centre and a size."""
        first, positions = self.model.embeddings, self.model.embeddings.position_embedding.weight
        seen = patches.flatten(1) @ first.patch_embedding.weight.flatten(1).T
        tokens = torch.cat([first.class_embedding + positions[:1], seen + positions[1 + places]])
        hidden = self.model.encoder(inputs_embeds=self.model.pre_layernorm(tokens[None]))
        hidden = self.model.post_layernorm(hidden.last_hidden_state)
        features = self.norm(hidden[:, 1:] * hidden[:, :1])
        boxes = (self.boxes(features)[0] + self.box_bias[places]).sigmoid()
        return self.classes(features, queries[None], None)[0][0], boxes

    def example(self, name: str) -> Inputs:
        size = self.model.config.patch_size
        return {
            "patches": torch.zeros(4, 3, size, size),
            "places": torch.arange(4),
            "queries": torch.ones(2, self.classes.dense0.out_features),
        }


class SmolPictures(Part):
    kind, fused = "AutoModelForImageTextToText", True

    def __init__(self, model: Any) -> None:
        super().__init__(model.model.vision_model)
        self.connector = model.model.connector

    def forward(self, pixels: Tensor) -> tuple[Tensor]:
        first = self.model.embeddings
        patches = first.patch_embedding(_centred(pixels, self.dtype)).flatten(2).transpose(1, 2)
        hidden = self.model.encoder(inputs_embeds=patches + first.position_embedding.weight)
        return (self.connector(self.model.post_layernorm(hidden.last_hidden_state))[0],)

    def example(self, name: str) -> Inputs:
        return {"pixels": _black(self.model.config.image_size)}


class SmolText(Part):
    kind, fused, smoothed = SmolPictures.kind, True, True
    free: ClassVar = {
        "ids": [0, 1],
        "seen": [0, 1],
        "positions": [0, 1],
        "mask": [0, 2, 3],
        "past": [1, 3],
    }

    def __init__(self, model: Any) -> None:
        super().__init__(model.model.text_model)
        self.head, self.slot = model.lm_head, model.config.image_token_id

    def forward(
        self, ids: Tensor, seen: Tensor, positions: Tensor, mask: Tensor, past: Tensor
    ) -> tuple[Tensor, Tensor]:
        """Each row's last logits, and the new keys and values.

        `seen` stands in for the tokens of images. `past` has each layer's keys, then its values.
        """
        hidden = torch.where((ids == self.slot)[..., None], seen, self.model.embed_tokens(ids))
        angles, cache = self.model.rotary_emb(hidden, positions), _Cache(past)
        for layer in self.model.layers:
            hidden = layer(hidden, attention_mask=mask, position_embeddings=angles, cache=cache)
        return self.head(self.model.norm(hidden[:, -1])), torch.stack(cache.new)

    def example(self, name: str) -> Inputs:
        config, ids = self.model.config, _ids(name).repeat(2, 1)
        length, layers = ids.shape[1], 2 * config.num_hidden_layers
        mask = torch.full((length, length), -1e9).triu(1).expand(2, 1, -1, -1)
        return {
            "ids": ids,
            "seen": torch.zeros(2, length, config.hidden_size),
            "positions": torch.arange(length).repeat(2, 1),
            "mask": torch.cat([torch.full((2, 1, length, 3), -1e9), mask], dim=3),
            "past": torch.zeros(layers, 2, config.num_key_value_heads, 3, config.head_dim),
        }


class _Cache:
    def __init__(self, past: Tensor) -> None:
        self._past = past
        self.new: list[Tensor] = []

    def update(self, keys: Tensor, values: Tensor, layer: int, **_: Any) -> tuple[Tensor, ...]:
        self.new += [keys, values]
        pair = enumerate([keys, values], 2 * layer)
        return tuple(torch.cat([self._past[row], new], dim=2) for row, new in pair)


def _centred(pixels: Tensor, precision: torch.dtype) -> Tensor:
    return (pixels.float().permute(2, 0, 1)[None] / 127.5 - 1).to(precision)


def _ids(name: str, **options: Any) -> Tensor:
    return torch.tensor(pretrained("AutoTokenizer", name)([SENTENCE], **options).input_ids)


def _black(side: int) -> Tensor:
    return torch.zeros(side, side, 3, dtype=torch.uint8)
