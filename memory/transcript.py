"""What was said, line by line."""

from pydantic import BaseModel

from backglance.memory.records import Record, Span
from backglance.memory.view import View


class Utterance(BaseModel):
    start: float
    end: float
    text: str
    speaker: str | None = None  # Only subtitles name one.


def spoken_in(view: View, span: Span) -> list[Record]:
    """Every line that the span touches, whole."""
    speech = view["speech"]
    return [r for r in speech.records(speech.within(span)) if r.start < span.end]


def transcript(view: View, span: Span) -> list[Utterance]:
    lines = []
    for record in spoken_in(view, span):
        speaker = record.data.get("speaker")
        text = record.text.removeprefix(f"{speaker}: ") if speaker else record.text
        lines.append(Utterance(start=record.start, end=record.end, text=text, speaker=speaker))
    return lines
