"""The page's conversation with each source, kept with that source's memory."""

import threading
import uuid

from pydantic import BaseModel, Field

from backglance.api import Answer
from backglance.memory.store import Store

FILE = "conversation.json"
MOST_TURNS = 100

_changing = threading.RLock()


class Turn(BaseModel):
    question: str
    at: float | str | None
    answer: Answer


class Conversation(BaseModel):
    thread: str = Field(default_factory=lambda: uuid.uuid4().hex)
    turns: list[Turn] = []


def load(store: Store) -> Conversation:
    with _changing:
        return _read(store) or save(store, Conversation())


def save(store: Store, conversation: Conversation) -> Conversation:
    with _changing:
        store.write_file(FILE, conversation.model_dump_json())
    return conversation


def add(store: Store, thread: str | None, turn: Turn) -> None:
    """Other threads are other clients' own."""
    with _changing:
        if (kept := _read(store)) and kept.thread == thread:
            save(store, Conversation(thread=thread, turns=[*kept.turns, turn][-MOST_TURNS:]))


def _read(store: Store) -> Conversation | None:
    try:
        return Conversation.model_validate_json((store.folder / FILE).read_bytes())
    except FileNotFoundError, ValueError:
        return None
