"""The vision-language model, on a server or embedded: four ways to ask it something."""

from collections.abc import Sequence
from functools import cached_property
from typing import TypedDict, Unpack

from langchain_core.messages import AIMessage, BaseMessage
from langchain_core.tools import BaseTool, tool
from langchain_core.utils.function_calling import convert_to_openai_tool
from pydantic import BaseModel

from backglance.models.chat import replies
from backglance.models.chat.caller import Call, Caller
from backglance.models.chat.replies import Odds
from backglance.models.embedded.model import BATCH, EmbeddedModel
from backglance.models.identity import Identity, identify, named
from backglance.models.messages import Part, user
from backglance.settings import Settings

__all__ = ["Chat", "Odds", "Part", "open_chat", "user"]

Messages = Sequence[BaseMessage]

ASSUMED_CONTEXT = 32768
TOOL_TRIALS = ("Call the search_memory tool to look for a red van.", "Search the video for a dog.")


@tool
def search_memory(query: str) -> str:
    """Search the video for something."""
    return query


class How(TypedDict, total=False):
    think: bool  # It adds room of its own.
    background: bool  # Such a call waits while any other is waiting.


class Chat(Caller):
    """Every method is thread-safe, and raises ModelError once retries cannot help.

    `max_tokens` is for the reply alone.
    """

    @cached_property
    def identity(self) -> Identity:
        return named(self.name)

    @property
    def small(self) -> bool:
        """One whose size does not tell must show that it can act."""
        if self.identity.small is not None:
            return self.identity.small
        if self.dialect.known.calls_tools is None:
            tries = (self.call_tools([user(task)], [search_memory]) for task in TOOL_TRIALS)
            self.dialect.learn(calls_tools=any(reply.tool_calls for reply in tries))
        return not self.dialect.known.calls_tools

    def text(self, messages: Messages, *, max_tokens: int = 512, **how: Unpack[How]) -> str:
        """The reply, which is never empty, and ends early if it reaches `max_tokens`."""
        return self._run(Call(messages, max_tokens, **how), replies.read_text)

    def parse[T: BaseModel](
        self, messages: Messages, schema: type[T], *, max_tokens: int = 1024, **how: Unpack[How]
    ) -> T:
        """A reply constrained to the schema. The model sees the prompt only, not the schema."""
        call = Call(messages, max_tokens, {"json_schema": replies.json_schema(schema)}, **how)
        return self._run(call, lambda reply: replies.read_json(reply, schema))

    def odds(
        self, messages: Messages, labels: Sequence[str], *, max_tokens: int = 1, **how: Unpack[How]
    ) -> Odds:
        """How likely the reply is to start with each label. Labels differ in their first token."""
        call = Call(messages, max_tokens, {"logprobs": True}, **how)
        return self._run(call, lambda reply: replies.read_odds(reply, list(labels)))

    def call_tools(
        self,
        messages: Messages,
        tools: Sequence[BaseTool],
        *,
        max_tokens: int = 1024,
        **how: Unpack[How],
    ) -> AIMessage:
        """Calls or a final text. The caller answers unknown tools and `invalid_tool_calls`."""
        options = {"tools": [convert_to_openai_tool(tool) for tool in tools]} if tools else {}
        return self._run(Call(messages, max_tokens, options, **how), replies.read_tool_calls)

    def close(self) -> None:
        super().close()
        if isinstance(self.model, EmbeddedModel):
            self.model.close()

    def forget_frames(self) -> None:
        """Drop what the embedded model has cached, so that a timing starts cold."""
        if isinstance(self.model, EmbeddedModel):
            self.model.forget_frames()


def open_chat(settings: Settings, identity: Identity | None = None) -> Chat:
    """The model on `settings.base_url`, or else the embedded one, which loads at its first call."""
    name, _, server, context = identity = identity or identify(settings)
    folder = settings.home / "models"
    if not server:
        model = EmbeddedModel(source=name, adapter=settings.adapter)
        # A question takes the reserved place, and interrupts the batch that is running.
        width = min(BATCH, settings.concurrency)
        return Chat(model, name, model.context_length(), width, reserve=1, folder=folder)

    from backglance.models.chat.server import chat_model

    chat = Chat(
        chat_model(server, name),
        name,
        context or ASSUMED_CONTEXT,
        settings.concurrency,
        where=server.where,
        probe=server.models,
        timeout=settings.timeout,
        secrets=server.secrets,
        may_truncate=not context,
        folder=folder,
    )
    chat.identity = identity
    return chat
