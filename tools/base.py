"""What the tools share. Each takes a `MemoryReader` first, and the model reads its docstring."""

import math
from dataclasses import dataclass, field
from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field
from pydantic.json_schema import SkipJsonSchema

from backglance.errors import InputError
from backglance.memory.evidence import Evidence
from backglance.memory.reader import MemoryReader
from backglance.memory.records import Span
from backglance.video.images import Box, Image

Seconds = Annotated[float, Field(allow_inf_nan=False)]
OptionalSeconds = Seconds | SkipJsonSchema[None]
Region = Annotated[list[float], Field(min_length=4, max_length=4)]

NO_PICTURE = "There is no picture at that time."


class Scanned(BaseModel):
    """A stretch of which a tool examined all the pictures, all the speech, or all the cycles."""

    what: Literal["frames", "speech", "cycles"]
    span: Span
    count: int | None = None  # Of the cycles.


@dataclass
class Found:
    """A tool's artifact."""

    evidence: list[Evidence] = field(default_factory=list)
    items: list[Any] = field(default_factory=list)  # The occurrences, detections or tracks.
    scanned: list[Scanned] = field(default_factory=list)


Result = tuple[str, Found]


def full_picture(reader: MemoryReader, time: float) -> Image:
    for image in reader.pictures([time], None).values():
        return image
    raise InputError(NO_PICTURE)


def to_box(region: list[float]) -> Box:
    left, top, right, bottom = (edge / 1000 for edge in region)
    if not (0 <= left < right <= 1 and 0 <= top < bottom <= 1):
        raise InputError("The box is empty. Give [left, top, right, bottom], each from 0 to 1000.")
    return left, top, right, bottom


def to_region(box: Box) -> list[int]:
    left, top, right, bottom = (min(max(edge, 0.0), 1.0) * 1000 for edge in box)
    return [math.floor(left), math.floor(top), math.ceil(right), math.ceil(bottom)]
