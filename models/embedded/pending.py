"""A call to the embedded model, between its caller and the engine that answers it."""

from concurrent.futures import Future
from dataclasses import dataclass, field
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage


@dataclass(eq=False)
class PendingCall:
    messages: list[BaseMessage]
    options: dict[str, Any]
    background: bool
    reply: Future[AIMessage] = field(default_factory=Future)
