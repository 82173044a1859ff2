"""What the API returns, beyond the graph's answers and memory's own types."""

from datetime import datetime

from pydantic import BaseModel

from backglance.graph.results import Answer, Citation
from backglance.memory.recap import Event
from backglance.models.usage import Usage
from backglance.video.source import Gap
from backglance.watch.alerts.scan import Alert, Unchecked


class Report(BaseModel):
    duration: float
    gaps: list[Gap]
    failed_calls: int  # Model calls that failed; the next watch retries them, unless it is live.
    usage: Usage
    notes: list[str] = []  # Times of day that are in doubt.


class Match(Citation):
    """A stretch within one file, which can be cut as it is."""

    source: str  # Its id.
    name: str
    score: float


class SourceAnswer(Answer):
    source: str
    name: str


class Answers(BaseModel):
    """Of the sources that were asked, the likeliest first."""

    question: str  # As it was put to each.
    answers: list[SourceAnswer]
    notes: list[str]


class Activity(BaseModel):
    """What one source recorded from `start` on."""

    source: str
    name: str
    start: float
    recorded: datetime | None  # When `start` was.
    events: list[Event]
    alerts: list[Alert]
    unchecked: list[Unchecked]


class Digest(BaseModel):
    since: datetime
    sources: list[Activity]
    notes: list[str]
