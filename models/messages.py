"""Messages of text and images, in the form that OpenAI-compatible servers take."""

import base64
import io
from collections.abc import Sequence
from typing import Any

import PIL.Image
from langchain_core.messages import AIMessage, BaseMessage, HumanMessage

from backglance.video.images import Image, to_jpeg

Part = str | Image
Block = dict[str, Any]
END_OF_THOUGHT = "</think>"


def user(*parts: Part) -> HumanMessage:
    """A user's message with the parts in the order given."""
    return HumanMessage([to_block(part) for part in parts])


def to_block(part: Part) -> Block:
    if isinstance(part, str):
        return {"type": "text", "text": part}
    url = "data:image/jpeg;base64," + base64.b64encode(to_jpeg(part)).decode()
    return {"type": "image_url", "image_url": {"url": url}}


def blocks_of(message: BaseMessage) -> list[Block]:
    content = [message.content] if isinstance(message.content, str) else message.content
    return [to_block(block) if isinstance(block, str) else block for block in content]


def is_image(block: Block) -> bool:
    return bool(block["type"] == "image_url")


def images_in(messages: Sequence[BaseMessage]) -> list[Block]:
    return [block for message in messages for block in blocks_of(message) if is_image(block)]


def open_image(block: Block) -> PIL.Image.Image:
    """The block's picture. Its size is known at once; its pixels are decoded when first used."""
    return PIL.Image.open(io.BytesIO(base64.b64decode(block["image_url"]["url"].partition(",")[2])))


def with_note(messages: Sequence[BaseMessage], note: str) -> list[BaseMessage]:
    """Add a last word from the user, keeping the turns alternating as some templates demand."""
    *earlier, last = messages
    if isinstance(last, HumanMessage):
        return [*earlier, HumanMessage([*blocks_of(last), to_block(f"\n\n{note}")])]
    return [*messages, user(note)]


def resendable(message: BaseMessage) -> BaseMessage:
    """Empty the arguments of unparseable tool calls: servers refuse a history that holds them."""
    if not (isinstance(message, AIMessage) and message.invalid_tool_calls):
        return message
    emptied: list[dict[str, Any]] = [
        {"name": call["name"] or "unknown", "args": {}, "id": call["id"]}
        for call in message.invalid_tool_calls
    ]
    return AIMessage(message.content, tool_calls=[*message.tool_calls, *emptied])
