"""Makes a request smaller without dropping a frame: shrink, tile, and only then trim text."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field

import numpy as np
import PIL.Image
import PIL.ImageDraw
import PIL.ImageOps
from langchain_core.messages import BaseMessage

from backglance.models.messages import (
    PIXELS_PER_TOKEN,
    Block,
    blocks_of,
    images_in,
    is_image,
    open_image,
    to_block,
    with_note,
)

BYTES_PER_TOKEN = 3
LEAST_IMAGE_TOKENS = 32
LARGEST_GRID = 2048
SHORTEST_TEXT = 200
CUT = "\n[... cut to fit ...]\n"
NOTICE = "To fit, pictures were tiled or text was cut. Cite neither, and claim nothing of them."


@dataclass
class Loss:
    """What a request did not show as it was written."""

    tiled: list[int] = field(default_factory=list)  # Places among the request's images.
    cut: str = ""

    def __bool__(self) -> bool:
        return bool(self.tiled or self.cut)


_loss: ContextVar[Loss | None] = ContextVar("loss", default=None)


@contextmanager
def losses() -> Iterator[Loss]:
    """What the last request made in this context lost."""
    loss = Loss()
    token = _loss.set(loss)
    try:
        yield loss
    finally:
        _loss.reset(token)


def weigh(messages: Sequence[BaseMessage]) -> float:
    """A rough count of tokens. Only ratios between weights are relied on."""
    return sum(block_weight(block) for message in messages for block in blocks_of(message))


def fit(
    messages: Sequence[BaseMessage], max_images: int | None, budget: float | None
) -> Sequence[BaseMessage]:
    """The messages with at most `max_images` images and a weight of about `budget`."""
    images = images_in(messages)
    share, loss = 1.0, _loss.get()
    loss = Loss() if loss is None else loss
    loss.tiled, loss.cut = [], ""
    if budget and (excess := weigh(messages) - budget) > 0:
        weight = sum(map(block_weight, images))
        spare = max(0, weight - min(LEAST_IMAGE_TOKENS * len(images), budget / 4))
        share = 1 - min(excess, spare) / weight if images else 1.0
        messages, loss.cut = _trim(messages, excess - spare)
    # Some models charge the same for any size of image, so deep cuts lower the count too.
    count = min(len(images), max_images or len(images), math.ceil(2 * share * len(images)))
    if count < len(images) or share < 1:
        places = _regroup(images, count, math.sqrt(share))
        loss.tiled = [number for number, place in enumerate(places) if not is_image(place[0])]
        messages = _replace_images(messages, places)
    return with_note(messages, NOTICE) if loss else messages


def block_weight(block: Block) -> float:
    if is_image(block):
        return math.prod(open_image(block).size) / PIXELS_PER_TOKEN
    return len(block.get("text", "").encode()) / BYTES_PER_TOKEN


def _regroup(images: list[Block], count: int, scale: float) -> list[list[Block]]:
    """What stands in each image's place once neighbours share `count` pictures."""
    places: list[list[Block]] = []
    for group in np.array_split(np.arange(len(images)), count):
        pictures = [open_image(images[index]) for index in group]
        if len(group) == 1:
            places.append([_scaled(pictures[0], scale) if scale < 1 else images[group[0]]])
            continue
        names = [f"tile {index + 1}" for index in group]
        places += [[to_block(f"[{name} in the next picture]\n")] for name in names]
        places[-1].append(to_block(np.asarray(_grid(pictures, names, scale))))
    return places


def _scaled(picture: PIL.Image.Image, scale: float) -> Block:
    return to_block(np.asarray(PIL.ImageOps.scale(picture, max(scale, 1 / min(picture.size)))))


def _grid(pictures: list[PIL.Image.Image], names: list[str], scale: float) -> PIL.Image.Image:
    """The pictures in reading order, each under its name so that the name hides nothing."""
    columns = math.ceil(math.sqrt(len(pictures)))
    rows = math.ceil(len(pictures) / columns)
    width, height = np.max([picture.size for picture in pictures], axis=0)
    scale = min(scale, LARGEST_GRID / max(columns * width, rows * height))
    width, height = max(32, int(width * scale)), max(32, int(height * scale))
    band = max(12, height // 12)
    grid = PIL.Image.new("RGB", (columns * width, rows * (band + height)))
    for index, (picture, name) in enumerate(zip(pictures, names, strict=True)):
        left, top = index % columns * width, index // columns * (band + height)
        PIL.ImageDraw.Draw(grid).text((left + 2, top), name, font_size=band * 0.85)
        grid.paste(PIL.ImageOps.pad(picture, (width - 2, height)), (left, top + band))
    return grid


def _replace_images(
    messages: Sequence[BaseMessage], places: list[list[Block]]
) -> list[BaseMessage]:
    upcoming = iter(places)
    return [
        _rewritten(
            message,
            [
                new
                for old in blocks_of(message)
                for new in (next(upcoming) if is_image(old) else [old])
            ],
        )
        for message in messages
    ]


def _trim(messages: Sequence[BaseMessage], excess: float) -> tuple[list[BaseMessage], str]:
    """Cut the middle out of the longest texts: instructions and questions stand at the ends."""
    contents = [[dict(block) for block in blocks_of(message)] for message in messages]
    texts = [block for content in contents for block in content if "text" in block]
    cut = ""
    for block in sorted(texts, key=block_weight, reverse=True):
        text, before = block["text"], block_weight(block)
        if excess <= 0 or len(text) <= SHORTEST_TEXT + len(CUT):
            continue
        half = int(max(SHORTEST_TEXT, len(text) * (1 - excess / before) - len(CUT))) // 2
        block["text"] = text[:half] + CUT + text[-half:]
        # From the start of the line that is broken, so that its label counts as cut too.
        cut += text[text.rfind("\n", 0, half) + 1 : -half] + "\n"
        excess -= before - block_weight(block) + 1
    return [
        _rewritten(message, content) for message, content in zip(messages, contents, strict=True)
    ], cut


def _rewritten(message: BaseMessage, blocks: list[Block]) -> BaseMessage:
    content = blocks[0]["text"] if isinstance(message.content, str) else blocks
    return message.model_copy(update={"content": content})
