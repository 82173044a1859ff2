"""What the HTTP API takes and gives, beyond the Python API's own results."""

from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field

from backglance.api import Alert, Chapter, Track, Unchecked

State = Literal["waiting", "glancing", "observing", "live", "ready", "paused", "failed"]


class Body(BaseModel):
    model_config = ConfigDict(extra="forbid", str_strip_whitespace=True)


class NewSource(Body):
    location: str = Field(description="A file or folder on the server, or a camera's address.")


class NewQuestion(Body):
    question: str
    at: float | str | None = Field(None, description="Answer as of this time; default the end.")
    options: list[str] | None = None
    thread: str | None = Field(None, description="Questions that share it are one conversation.")
    quick: bool = Field(False, description="Do not wait for the model's observations.")
    wait: bool = Field(True, description="If false, do not wait for the pictures either.")


class LibraryQuestion(Body):
    question: str
    limit: int = Field(3, description="How many sources to ask.")


class NewZone(Body):
    name: str
    points: list[tuple[float, float]] = Field(description="In shares of the picture.")
    ignore: bool = False


class Limits(BaseModel):
    upload: int = Field(description="Bytes in one file.")


class Conditions(Body):
    conditions: list[Annotated[str, Field(min_length=1, max_length=500)]] = Field(max_length=20)


class Listing(BaseModel):
    id: str
    name: str
    location: str
    uploaded: bool = Field(False, description="Whether the file is the library's own copy.")
    duration: float
    watched: float
    live: bool
    state: State
    progress: float | None = Field(None, description="Of the present state, from 0 to 1.")
    error: str | None = None
    problems: list[str] = Field([], description="Moved or damaged files, each with its remedy.")
    paused: bool = False
    conditions: list[str] = Field([], description="The standing alerts.")
    alerting: bool = Field(False, description="Whether they are still being looked for.")
    alert_error: str | None = None
    undelivered: list[str] = Field([], description="Why notifications are not getting out.")
    fired: int = 0
    last_alert: Alert | None = None
    revision: str = Field("", description="Changes when the timeline is worth fetching again.")


class PlaybackInfo(BaseModel):
    direct: bool = Field(description="Whether a browser should be able to play `/file`.")
    has_picture: bool
    piece_seconds: float


class Timeline(BaseModel):
    chapters: list[Chapter]
    alerts: list[Alert]
    unchecked: list[Unchecked]
    tracks: list[Track] = Field(description="Without their paths.")


class Problem(BaseModel):
    detail: str
