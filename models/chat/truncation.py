"""Notices a server that drops the start of a long prompt, where others refuse it.

It drops whole parts until the rest fits. So a prompt was read whole if the server can read as many
tokens as it reported, and the largest part besides. Padding the prompt's end shows whether it can,
and costs little, since the server has the rest in its cache.
"""

from collections.abc import Callable, Sequence

from langchain_core.messages import BaseMessage

from backglance.models.chat.fitting import block_weight
from backglance.models.messages import blocks_of, images_in, is_image, with_note

LEAST_CONTEXT = 2048
IMAGE_TOKENS = 1100  # Some servers enlarge every image to about this.
PADDING_WORDS = 64  # In each part. Small parts are dropped, where one long part would be refused.


class TruncatedError(Exception):
    def __init__(self, context: int) -> None:
        super().__init__(f"The server drops the start of a prompt of over about {context} tokens")
        self.context = context
        self.images = max(int(0.75 * context / IMAGE_TOKENS), 1)


class TruncationCheck:
    def __init__(self, needed: bool) -> None:
        self.needed = needed
        # Tokens read for certain, by the prompt's images: a server may overrate those as it cuts.
        self._read = {1: LEAST_CONTEXT}

    def verify(
        self,
        messages: Sequence[BaseMessage],
        tokens: int,
        count: Callable[[Sequence[BaseMessage]], int],
    ) -> None:
        """Raise unless `tokens` is all of the prompt. `count` has the server count another."""
        if not self.needed:
            return
        largest = max(
            max(1.3 * block_weight(block), IMAGE_TOKENS * is_image(block))
            for message in messages
            for block in blocks_of(message)
        )
        images, read = len(images_in(messages)), dict(self._read)
        if any(most >= tokens + largest for seen, most in read.items() if seen >= images):
            return
        parts = int(1.1 * largest / PADDING_WORDS) + 1
        padded = count(with_note(messages, *[" the" * PADDING_WORDS] * parts))
        if padded >= tokens + largest:
            self._read[images] = max(padded, read.get(images, 0))
        elif padded >= LEAST_CONTEXT / 2:
            raise TruncatedError(max(tokens, padded, *read.values()))
        else:  # Its counts mean nothing.
            self.needed = False
