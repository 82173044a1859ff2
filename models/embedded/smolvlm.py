"""A faster engine for SmolVLM, which neither encodes an image nor reads a prefix twice."""

import hashlib
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import PIL.Image
from cachetools import LRUCache
from jinja2.sandbox import ImmutableSandboxedEnvironment
from numpy.typing import NDArray

from backglance.models.embedded.engine import Draft, Engine
from backglance.models.embedded.prompt import Prompter
from backglance.models.messages import Block, open_image
from backglance.models.networks import Network, load_tokenizer
from backglance.models.runtime import fetch, on_cpu, read_config

CACHED_IMAGES = 128
CACHED_PROMPTS = 2
CHUNK = 256  # Tokens read at once, so that attention over a long prompt stays small.
HIDDEN = -1e9  # Added to the attention score of what a token may not see.
TEMPLATE = "chat_template.json"

Past = NDArray[np.float32]  # Keys and values, by layer, row, head, token and channel.


def suits(source: str) -> bool:
    """Whether the model is as its makers publish it, and has no GPU to run on."""
    published = (Path(fetch(source)) / TEMPLATE).is_file()
    return published and read_config(source).get("model_type") == "smolvlm" and on_cpu()


@dataclass(eq=False)
class Prefix:
    """A prompt that has been read."""

    # Token ids, but an image's digest for each of its tokens, whose ids are all alike.
    symbols: list[int | bytes]
    past: Past

    def shared(self, symbols: list[int | bytes]) -> int:
        pairs = list(zip(self.symbols, symbols, strict=False))
        return next((index for index, (a, b) in enumerate(pairs) if a != b), len(pairs))


class SmolVLMEngine(Engine):
    def __init__(self, source: str, context: int) -> None:
        config, tokenizer = read_config(source), load_tokenizer(source)
        text, template = config["text_config"], read_config(source, TEMPLATE)["chat_template"]
        render = ImmutableSandboxedEnvironment().from_string(template).render
        prompter = Prompter(lambda turns, **more: render(more, messages=turns), template, tokenizer)
        stops = set(tokenizer.encode("<end_of_utterance>").ids)
        super().__init__(tokenizer, prompter, stops, text["vocab_size"], context)
        self._pictures, self._text = Network(source, "SmolPictures"), Network(source, "SmolText")
        for network in self._pictures, self._text:
            network.load()  # Now, or a failure would pass for that of one call.
        self._side, self._slot = config["vision_config"]["image_size"], config["image_token_id"]
        self._slots = read_config(source, "processor_config.json")["image_seq_len"]
        self._width = text["hidden_size"]
        heads = text.get("num_key_value_heads", self._width // text["head_dim"])
        shape = 2 * text["num_hidden_layers"], 1, heads, 0, text["head_dim"]
        self._nothing = Prefix([], np.empty(shape, np.float32))
        self._features: LRUCache[bytes, NDArray[Any]] = LRUCache(CACHED_IMAGES)
        self._prefixes: list[Prefix] = []

    def forget_frames(self) -> None:
        self._features.clear()
        self._prefixes.clear()

    def tokenize(self, draft: Draft) -> list[int]:
        """As the processor would, but without touching the pixels."""
        edge = "<fake_token_around_image>"
        image = f"{edge}<global-img>{'<image>' * self._slots}{edge}"
        return list(self.tokenizer.encode(draft.prompt.replace("<image>", image)).ids)

    def generate(self, arriving: Iterable[Draft], pause: Callable[[], None]) -> list[Draft]:
        # Prompts are read one by one, which is no slower than padded and lets the batch fill.
        drafts, unfinished = [], {}
        for draft in arriving:
            past = self._read_prompt(draft)
            drafts.append(draft)
            if not draft.ended:
                unfinished[draft] = past
            pause()
        if unfinished:
            self._decode(unfinished, pause)
        return drafts

    def _read_prompt(self, draft: Draft) -> Past:
        """Read what no cached prompt shares with this one, and choose the first token."""
        digests = [
            hashlib.sha256(block["image_url"]["url"].encode()).digest() for block in draft.images
        ]
        slots = (digest for digest in digests for _ in range(self._slots))
        symbols = [next(slots) if token == self._slot else token for token in draft.prompt_ids]

        best = max(self._prefixes, key=lambda old: old.shared(symbols), default=self._nothing)
        known = best.shared(symbols[:-1])  # The last token is always read, for its logits.
        past, ids = best.past[..., :known, :], np.array([draft.prompt_ids[known:]], np.int64)
        seen = np.zeros((*ids.shape, self._width), np.float32)
        if unread := int((ids == self._slot).sum()):
            images = list(zip(digests, draft.images, strict=True))[-unread // self._slots :]
            seen[ids == self._slot] = np.vstack([self._encode(*one) for one in images])[-unread:]
        for start in range(0, ids.shape[1], CHUNK):
            chunk = np.s_[:, start : start + CHUNK]
            logits, past = self._step(ids[chunk], seen[chunk], past, np.zeros(1, np.int64))
        draft.extend(logits[0])

        # A stream of captions must not push a question's frames out.
        if not draft.call.background or draft.call.options.get("logprobs"):
            superseded = best if 2 * known > len(best.symbols) else None
            others = [prefix for prefix in self._prefixes if prefix is not superseded]
            self._prefixes = [*others, Prefix(symbols, past)][-CACHED_PROMPTS:]
        return past

    def _encode(self, digest: bytes, block: Block) -> NDArray[Any]:
        if digest not in self._features:
            # The processor would reach the same square by way of a 2048-pixel enlargement.
            square = open_image(block).resize((self._side,) * 2, PIL.Image.Resampling.LANCZOS)
            self._features[digest] = self._pictures(pixels=np.asarray(square))[0]
        return self._features[digest]

    def _decode(self, prompts: dict[Draft, Past], pause: Callable[[], None]) -> None:
        """Write the replies side by side: a step costs little more for eight than for one."""
        drafts = list(prompts)
        lengths = np.array([len(draft.prompt_ids) for draft in drafts], np.int64)
        padding = lengths.max() - lengths
        widths = ([(0, 0)] * 3 + [(before, 0), (0, 0)] for before in map(int, padding))
        padded = zip(prompts.values(), widths, strict=True)
        past = np.hstack([np.pad(prompt, width) for prompt, width in padded])
        prompts.clear()
        while rows := [row for row, draft in enumerate(drafts) if not draft.ended]:
            if len(rows) < len(drafts):  # One long reply must not carry the finished ones along.
                drafts, past, padding = [drafts[row] for row in rows], past[:, rows], padding[rows]
            ids = np.array([draft.tokens[-1:] for draft in drafts], np.int64)
            seen = np.zeros((*ids.shape, self._width), np.float32)
            logits, past = self._step(ids, seen, past, padding)
            for draft, row in zip(drafts, logits, strict=True):
                draft.extend(row)
            pause()

    def _step(
        self, ids: NDArray[Any], seen: NDArray[Any], past: Past, padding: NDArray[Any]
    ) -> tuple[NDArray[Any], Past]:
        """Each row's logits at its last token, and the longer past. Rows begin with `padding`."""
        places = np.arange(past.shape[3] + ids.shape[1], dtype=np.int64)
        new = places[past.shape[3] :]
        visible = (places <= new[:, None]) & (places >= padding[:, None, None, None])
        mask = np.where(visible, np.float32(0), np.float32(HIDDEN))
        positions = new - padding[:, None]
        logits, added = self._text(ids=ids, seen=seen, positions=positions, mask=mask, past=past)
        return logits, np.concatenate([past, added], axis=3)
