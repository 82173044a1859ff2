"""A faster engine for SmolVLM, which neither encodes an image nor reads a prefix twice."""

import hashlib
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import PIL.Image
import torch
from cachetools import LRUCache
from torch.nn.functional import pad
from transformers import AttentionInterface, DynamicCache

from backglance.models.embedded.engine import Draft, Engine
from backglance.models.messages import Block, open_image

CACHED_IMAGES = 128
CACHED_PROMPTS = 2

Layers = list[tuple[torch.Tensor, torch.Tensor]]


@dataclass(eq=False)
class Prefix:
    """A prompt that has been read, with each layer's keys and values."""

    # Token ids, but an image's digest for each of its tokens, whose ids are all alike.
    symbols: list[int | bytes]
    layers: Layers

    def shared(self, symbols: list[int | bytes]) -> int:
        pairs = list(zip(self.symbols, symbols, strict=False))
        return next((index for index, (a, b) in enumerate(pairs) if a != b), len(pairs))


def attend_by_head(
    _module: Any,
    queries: torch.Tensor,
    keys: torch.Tensor,
    values: torch.Tensor,
    *_mask: Any,
    scaling: float,
    **_options: Any,
) -> tuple[torch.Tensor, None]:
    """Attention over one unpadded image.

    One head's scores stay in the CPU's cache and in bfloat16, which beats torch's fused kernel.
    """
    heads = zip(queries[0] * scaling, keys[0], values[0], strict=True)
    return torch.stack([(q @ k.T).softmax(-1) @ v for q, k, v in heads], dim=1)[None], None


AttentionInterface.register("by_head", attend_by_head)


class SmolVLMEngine(Engine):
    def __init__(self, model: Any, processor: Any, context: int) -> None:
        super().__init__(model, processor, context)
        self._features: LRUCache[bytes, torch.Tensor] = LRUCache(CACHED_IMAGES)
        self._prefixes: list[Prefix] = []
        if model.device.type == "cpu" and model.dtype == torch.bfloat16:
            model.set_attn_implementation({"vision_config": "by_head"})

    def forget_frames(self) -> None:
        self._features.clear()
        self._prefixes.clear()

    def tokenize(self, draft: Draft) -> list[int]:
        """As the processor would, but without touching the pixels."""
        names = self.processor
        slots = names.image_token * names.image_seq_len
        image = f"{names.fake_image_token}<global-img>{slots}{names.fake_image_token}"
        return list(self.tokenizer.encode(draft.prompt.replace(names.image_token, image)))

    def generate(self, arriving: Iterable[Draft], pause: Callable[[], None]) -> list[Draft]:
        # Prompts are read one by one, which is no slower than padded and lets the batch fill.
        drafts, unfinished = [], {}
        for draft in arriving:
            layers = self._read_prompt(draft)
            drafts.append(draft)
            if not draft.ended:
                unfinished[draft] = layers
            pause()
        if unfinished:
            self._decode(unfinished, pause)
        return drafts

    def _read_prompt(self, draft: Draft) -> Layers:
        """Read what no cached prompt shares with this one, and choose the first token."""
        size, slot = self.processor.image_seq_len, self.processor.image_token_id
        digests = [
            hashlib.sha256(block["image_url"]["url"].encode()).digest() for block in draft.images
        ]
        slots = (digest for digest in digests for _ in range(size))
        symbols = [next(slots) if token == slot else token for token in draft.prompt_ids]

        best = max(self._prefixes, key=lambda old: old.shared(symbols), default=Prefix([], []))
        known = best.shared(symbols[:-1])  # The last token is always read, for its logits.
        cache = self._cache([(k[:, :, :known], v[:, :, :known]) for k, v in best.layers if known])

        ids = torch.tensor(draft.prompt_ids[known:], device=self.model.device)
        embeddings = self.model.get_input_embeddings()(ids)
        if unread := int((ids == slot).sum()):
            images = list(zip(digests, draft.images, strict=True))[-unread // size :]
            embeddings[ids == slot] = torch.cat([self._encode(*image) for image in images])[
                -unread:
            ]
        draft.extend(self._step(cache, inputs_embeds=embeddings[None])[0])

        layers = [(layer.keys, layer.values) for layer in cache.layers]
        # A stream of captions must not push a question's frames out.
        if not draft.call.background or draft.call.options.get("logprobs"):
            superseded = best if 2 * known > len(best.symbols) else None
            others = [prefix for prefix in self._prefixes if prefix is not superseded]
            self._prefixes = [*others, Prefix(symbols, layers)][-CACHED_PROMPTS:]
        return layers

    def _encode(self, digest: bytes, block: Block) -> torch.Tensor:
        if digest not in self._features:
            # The processor would reach the same square by way of a 2048-pixel enlargement.
            prepare = self.processor.image_processor
            side = prepare.max_image_size["longest_edge"]
            square = open_image(block).resize((side, side), PIL.Image.Resampling.LANCZOS)
            pixels = prepare([[square]], do_resize=False, return_tensors="pt")["pixel_values"]
            encoded = self.model.get_image_features(pixels.to(self.model.device), return_dict=True)
            self._features[digest] = encoded.pooler_output[0]
        return self._features[digest]

    def _decode(self, prompts: dict[Draft, Layers], pause: Callable[[], None]) -> None:
        """Write the replies side by side: a step costs little more for eight than for one."""
        drafts, device = list(prompts), self.model.device
        lengths = torch.tensor([[len(draft.prompt_ids)] for draft in drafts], device=device)
        longest = int(lengths.max())

        def stack(rows: Iterable[torch.Tensor]) -> torch.Tensor:
            return torch.cat([pad(row, (0, 0, longest - row.shape[2], 0)) for row in rows])

        cache = self._cache(
            [
                (stack(keys for keys, _ in rows), stack(values for _, values in rows))
                for rows in zip(*prompts.values(), strict=True)
            ]
        )
        prompts.clear()
        mask = torch.arange(longest, device=device) >= longest - lengths
        while rows := [row for row, draft in enumerate(drafts) if not draft.ended]:
            if len(rows) < len(drafts):  # One long reply must not carry the finished ones along.
                cache.batch_select_indices(torch.tensor(rows, device=device))
                drafts, mask = [drafts[row] for row in rows], mask[rows]
            mask = pad(mask, (0, 1), value=True)
            logits = self._step(
                cache,
                input_ids=torch.tensor([draft.tokens[-1:] for draft in drafts], device=device),
                attention_mask=mask,
                position_ids=mask.sum(1, keepdim=True) - 1,
            )
            for draft, row in zip(drafts, logits, strict=True):
                draft.extend(row)
            pause()

    def _cache(self, layers: Layers) -> Any:
        cache = DynamicCache(config=self.model.config)
        for index, (keys, values) in enumerate(layers):
            cache.update(keys, values, index)
        return cache

    def _step(self, cache: Any, **inputs: torch.Tensor) -> Any:
        """Each row's logits at its last position."""
        hidden = self.model.model.text_model(
            cache=cache, use_cache=True, **inputs
        ).last_hidden_state
        return self.model.lm_head(hidden[:, -1])
