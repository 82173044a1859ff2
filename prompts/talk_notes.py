"""The reply to `talk_notes`."""

from pydantic import BaseModel


class TalkNote(BaseModel):
    line: int
    text: str


class TalkNotes(BaseModel):
    title: str
    notes: list[TalkNote]
