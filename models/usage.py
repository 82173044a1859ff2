"""What a piece of work cost in chat-model calls."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from pydantic import BaseModel


class Usage(BaseModel):
    model_calls: int = 0
    images: int = 0
    prompt_tokens: int = 0
    output_tokens: int = 0
    seconds: float = 0.0

    def __add__(self, other: Usage) -> Usage:
        return Usage(**{name: value + getattr(other, name) for name, value in self})


_meters: ContextVar[tuple[Usage, ...]] = ContextVar("meters", default=())
_lock = threading.Lock()


@contextmanager
def metered() -> Iterator[Usage]:
    """Count the chat calls made in this context, and in workers that are given a copy of it."""
    usage, start = Usage(), time.perf_counter()
    token = _meters.set((*_meters.get(), usage))
    try:
        yield usage
    finally:
        usage.seconds = time.perf_counter() - start
        _meters.reset(token)


def count_call(images: int, prompt_tokens: int, output_tokens: int) -> None:
    with _lock:
        for usage in _meters.get():
            usage.model_calls += 1
            usage.images += images
            usage.prompt_tokens += prompt_tokens
            usage.output_tokens += output_tokens
