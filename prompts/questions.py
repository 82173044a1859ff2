"""Replies to the prompts that answer a question."""

from datetime import datetime
from typing import Literal, Self

from pydantic import BaseModel, Field, model_validator

from backglance.errors import InputError
from backglance.video.clock import parse_time

EvidenceKind = Literal[
    "look", "exists", "direction", "when", "order", "count", "times", "said", "written", "summary"
]
Scope = Literal["past", "now", "future", "mixed"]
Strategy = Literal["search", "scan", "newest", "overview"]
Relation = Literal["none", "before", "after", "during"]


class TimeRange(BaseModel):
    """A range as a question names it. None leaves that end open."""

    unit: Literal["seconds", "seconds_ago", "percent", "date"]
    start: float | str | None
    end: float | str | None

    @model_validator(mode="after")
    def _is_readable(self) -> Self:
        self.edges()
        return self

    def edges(self) -> list[float | None]:
        """The start and the end as numbers. A date is POSIX time."""
        start, end = (
            None if edge is None else self._number(edge) for edge in (self.start, self.end)
        )
        whole_day = self.unit == "date" and len(str(self.end)) == len("YYYY-MM-DD")
        return [start, end + 86400 if end and whole_day else end]

    def _number(self, edge: float | str) -> float:
        if self.unit == "date":
            return datetime.fromisoformat(str(edge)).timestamp()
        try:
            return parse_time(edge.removesuffix("%") if isinstance(edge, str) else max(edge, 0.0))
        except InputError as error:
            raise ValueError(str(error)) from None


class QuestionPart(BaseModel):
    target: str
    kind: EvidenceKind
    medium: Literal["picture", "speech", "both"] = "picture"


class Plan(BaseModel):
    """Reply to plan.txt."""

    parts: list[QuestionPart] = Field(min_length=1, max_length=4)
    scope: Scope = "past"
    range: TimeRange | None = None
    relation: Relation = "none"
    anchor: str = ""
    strategy: Strategy = "search"
    point_of_view: str = ""
    answerability: Literal["likely", "doubtful"] = "likely"


class Sighting(BaseModel):
    first: int
    last: int
    what: str


class ScanReport(BaseModel):
    """Reply to scan.txt."""

    sightings: list[Sighting] = Field(max_length=40)
    doubt: str = ""
    unusable: bool = False


class SeenValue(BaseModel):
    frame: int
    value: str


class Ruling(BaseModel):
    """Reply to conflict.txt."""

    wrong: list[SeenValue] = Field(max_length=8)


class Verdict(BaseModel):
    """Give the final answer."""

    evidence: list[str]
    status: Literal["answered", "not_found", "unsure"]
    text: str
    says_never: bool = False
    choice: str | None = None
    count: int | None = None


class Inspection(BaseModel):
    """Reply to refine_plan.txt."""

    nodes: list[str] = Field(max_length=8)
    instruction: str
    transcript: list[str] = Field(default=[], max_length=3)


class Rewrite(BaseModel):
    node: str
    text: str


class Update(BaseModel):
    """Reply to refine_update.txt."""

    rewrites: list[Rewrite] = Field(max_length=12)


class Decision(BaseModel):
    """Reply to refine_decide.txt."""

    descend: list[str] = Field(max_length=4)
    instruction: str = ""
