"""The vision-language model, on a server or embedded: four ways to ask it something."""

import re
from collections.abc import Sequence
from functools import cached_property
from typing import TypeVar

from langchain_core.messages import AIMessage, BaseMessage
from langchain_core.tools import BaseTool
from langchain_core.utils.function_calling import convert_to_openai_tool
from pydantic import BaseModel

from backglance.models.chat import replies
from backglance.models.chat.caller import Call, Caller
from backglance.models.embedded.model import BATCH, EmbeddedModel
from backglance.models.messages import Part, user
from backglance.settings import EMBEDDED_MODEL, Settings

__all__ = ["Chat", "Part", "is_small", "open_chat", "user"]

T = TypeVar("T", bound=BaseModel)

# "8B" or "500M", but not the active size in "30B-A3B", the "4bit" of a quantised model,
# or a context length of "1M".
SIZE = re.compile(r"(?<![a-z\d.])e?(?:(\d+)x)?(\d+(?:\.\d+)?b|\d{2,}m)(?![a-z\d])")


def is_small(name: str) -> bool:
    """Whether the name shows a model of under four billion parameters."""
    name = name.lower()
    billions = [
        int(experts or 1) * float(size[:-1]) / (1000 if size[-1] == "m" else 1)
        for experts, size in SIZE.findall(name)
    ]
    return max(billions) < 4 if billions else "smolvlm" in name or "moondream" in name


class Chat(Caller):
    """Every method is thread-safe, and raises ModelError once retries cannot help.

    `max_tokens` is for the reply alone: `think` adds room of its own. A `background` call
    waits while any other is waiting.
    """

    @cached_property
    def small(self) -> bool:
        return is_small(self.name)

    def text(
        self,
        messages: Sequence[BaseMessage],
        *,
        max_tokens: int = 512,
        think: bool = False,
        background: bool = False,
    ) -> str:
        """The reply, which is never empty, and ends early if it reaches `max_tokens`."""
        return self._run(Call(messages, max_tokens, think, background), replies.read_text)

    def parse(
        self,
        messages: Sequence[BaseMessage],
        schema: type[T],
        *,
        max_tokens: int = 1024,
        think: bool = False,
        background: bool = False,
    ) -> T:
        """A reply constrained to the schema. The model sees the prompt only, not the schema."""
        options = {"response_format": replies.response_format(schema)}
        call = Call(messages, max_tokens, think, background, options)
        return self._run(call, lambda reply: replies.read_json(reply, schema))

    def odds(
        self,
        messages: Sequence[BaseMessage],
        labels: Sequence[str],
        *,
        max_tokens: int = 1,
        think: bool = False,
        background: bool = False,
    ) -> list[float]:
        """How likely the reply is to start with each label. Labels differ in their first token."""
        call = Call(messages, max_tokens, think, background, {"logprobs": True, "top_logprobs": 20})
        return self._run(call, lambda reply: replies.read_odds(reply, list(labels)))

    def call_tools(
        self,
        messages: Sequence[BaseMessage],
        tools: Sequence[BaseTool],
        *,
        max_tokens: int = 1024,
        think: bool = False,
        background: bool = False,
    ) -> AIMessage:
        """Calls or a final text. The caller answers unknown tools and `invalid_tool_calls`."""
        options = {"tools": [convert_to_openai_tool(tool) for tool in tools]} if tools else {}
        call = Call(messages, max_tokens, think, background, options)
        return self._run(call, replies.read_tool_calls)

    def close(self) -> None:
        super().close()
        if isinstance(self.model, EmbeddedModel):
            self.model.close()

    def forget_frames(self) -> None:
        """Drop what the embedded model has cached, so that a timing starts cold."""
        if isinstance(self.model, EmbeddedModel):
            self.model.forget_frames()


def open_chat(settings: Settings) -> Chat:
    """The model on `settings.base_url`, or else the embedded one, which loads at its first call."""
    if not settings.base_url:
        name = settings.model or EMBEDDED_MODEL
        model = EmbeddedModel(source=name, adapter=settings.adapter)
        # A question takes the reserved place, and interrupts the batch that is running.
        return Chat(
            model, name, model.context_length(), min(BATCH, settings.concurrency), reserve=1
        )

    from backglance.models.chat.server import Server

    server = Server(settings.base_url, settings)
    served = server.choose(settings.model)
    chat = Chat(
        server.chat_model(served.id),
        served.id,
        served.context,
        settings.concurrency,
        where=server.where,
        probe=server.models,
        silence=settings.timeout / 12,
        secrets=server.secrets,
    )
    chat.small = is_small(f"{served.id} {served.root or ''}")
    return chat
