"""Messages of text and images, in the form that OpenAI-compatible servers take.

LangChain is imported with the first message, since a search may never write one.
"""

import base64
import io
import json
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import PIL.Image

from backglance.video.images import Image, to_jpeg

if TYPE_CHECKING:
    from langchain_core.messages import BaseMessage, HumanMessage

Part = str | Image
Block = dict[str, Any]
PIXELS_PER_TOKEN = 32 * 32
END_OF_THOUGHT = "</think>"
# What a server wants back with a tool call, such as a thought's signature, travels in the call's
# id after this mark: the id is the one field that every holder of a conversation keeps.
ECHO = "#echo="


def user(*parts: Part) -> HumanMessage:
    """A user's message with the parts in the order given."""
    from langchain_core.messages import HumanMessage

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


def with_note(messages: Sequence[BaseMessage], *notes: str) -> list[BaseMessage]:
    """Add a last word from the user, keeping the turns alternating as some templates demand."""
    *earlier, last = messages
    if last.type == "human":
        added = [to_block(f"\n\n{note}") for note in notes]
        return [*earlier, last.model_copy(update={"content": [*blocks_of(last), *added]})]
    return [*messages, user(*notes)]


def schema_in_words(schema: Mapping[str, Any]) -> str:
    return f"Reply with only a JSON object of this schema: {json.dumps(schema)}"


def tools_in_words(
    messages: Sequence[BaseMessage], tools: Sequence[Mapping[str, Any]]
) -> list[BaseMessage]:
    """The tools, their calls and their results as plain turns, for a model that knows no others."""
    from langchain_core.messages import AIMessage, HumanMessage

    turns: list[BaseMessage] = []
    if tools:
        listing = "\n".join(json.dumps(tool["function"]) for tool in tools)
        how = '<tool_call>{"name": NAME, "arguments": {...}}</tool_call>'
        turns.append(user(f"You may call these tools:\n{listing}\nTo call one, write {how}\n"))
    for message in messages:
        if isinstance(message, AIMessage):
            calls = (
                {"name": call["name"], "arguments": call["args"]} for call in message.tool_calls
            )
            written = "".join(f"<tool_call>{json.dumps(call)}</tool_call>" for call in calls)
            turns.append(AIMessage(message.text + written))
        elif message.type == "system":
            turns.insert(0, message)
        else:
            before = blocks_of(turns.pop()) if turns and turns[-1].type == "human" else []
            result = [to_block(f"Result: {message.text}\n")] if message.type == "tool" else []
            turns.append(HumanMessage([*before, *(result or blocks_of(message))]))
    return turns


def resendable(message: BaseMessage) -> BaseMessage:
    """Empty the arguments of unparseable tool calls: servers refuse a history that holds them."""
    from langchain_core.messages import AIMessage

    if not (isinstance(message, AIMessage) and message.invalid_tool_calls):
        return message
    emptied: list[dict[str, Any]] = [
        {"name": call["name"] or "unknown", "args": {}, "id": call["id"]}
        for call in message.invalid_tool_calls
    ]
    return AIMessage(message.content, tool_calls=[*message.tool_calls, *emptied])
