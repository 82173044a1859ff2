"""A piece of evidence: a frame or a line of text, with its place in the video."""

from typing import Literal

from pydantic import BaseModel, ConfigDict

from backglance.memory.records import Layer, Record, Span
from backglance.memory.words import shorten
from backglance.video.images import Box

Kind = Literal[
    "frame",
    "screen_text",
    "speech",
    "observation",
    "episode",
    "pin",
    "entity",
    "correction",
    "track",
    "sighting",  # What a scan reported of some frames. It is cited as those frames.
]
KINDS: dict[Layer, Kind] = {
    "frames": "frame",
    "crops": "frame",
    "screen_text": "screen_text",
    "speech": "speech",
    "observations": "observation",
    "episodes": "episode",
    "pins": "pin",
    "entities": "entity",
    "dialogue": "correction",
}
LONGEST_TEXT = 2000


class Evidence(BaseModel):
    model_config = ConfigDict(frozen=True)

    kind: Kind
    start: float
    end: float
    text: str = ""
    time: float | None = None  # The frame to look at; a frame may stand for a longer span.
    zoom: Box | None = None
    boxes: list[Box] = []
    marks: list[str] = []  # If given, the boxes are drawn for the model, under these names.
    record: str | None = None

    @property
    def span(self) -> Span:
        return Span(self.start, self.end)

    @property
    def moment(self) -> float:
        return self.span.middle if self.time is None else self.time

    @property
    def is_picture(self) -> bool:
        return self.kind == "frame"


def frame(time: float, text: str = "", span: Span | None = None) -> Evidence:
    span = span or Span(time, time)
    return Evidence(kind="frame", start=span.start, end=span.end, time=time, text=text)


def from_record(record: Record) -> Evidence:
    if record.layer == "frames":
        return frame(record.start)
    if record.layer == "crops":
        return frame(record.start).model_copy(update={"boxes": [tuple(record.data["box"])]})
    text = shorten(record.text.replace("\n", " | "), LONGEST_TEXT)
    return Evidence(
        kind=KINDS[record.layer],
        start=record.start,
        end=record.end,
        text=text,
        time=record.start if record.layer == "screen_text" else None,
        record=record.id,
    )


def timeline(note: Record) -> list[Evidence]:
    """A note on a window as its scene and its timed actions. Any other note as it stands."""
    if "times" not in note.data:
        return [from_record(note)]
    lines = [(note.end, note.data["scene"])]
    lines += zip(note.data["times"], note.data["actions"], strict=True)
    return [
        Evidence(kind="observation", start=time, end=time, text=text, record=note.id)
        for time, text in lines
    ]


def corrected(evidence: list[Evidence], corrections: list[Evidence]) -> list[Evidence]:
    """Each note with its corrections, which take the place of what it said of their moment."""
    found: list[Evidence] = []
    for piece in evidence:
        own = [one for one in corrections if one.record == piece.record]
        refuted = piece.kind != "correction" and any(one.moment == piece.moment for one in own)
        found += own if refuted else [piece, *own]
    return dedupe(found)


def dedupe(*groups: list[Evidence]) -> list[Evidence]:
    """In order, each piece once."""
    return list({piece.model_dump_json(): piece for group in groups for piece in group}.values())
