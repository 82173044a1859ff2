"""Replies to the prompts that answer a question. None has a field for a time."""

from typing import Literal

from pydantic import BaseModel, Field

EvidenceKind = Literal[
    "look", "exists", "direction", "when", "order", "count", "times", "said", "written", "summary"
]
Scope = Literal["past", "now", "future", "mixed"]
Strategy = Literal["search", "scan", "newest", "overview"]
Relation = Literal["none", "before", "after", "during"]
Status = Literal["answered", "not_found", "unsure", "not_watched"]


class Plan(BaseModel):
    """Reply to plan.txt."""

    target: str
    setting: str
    subject: str
    kind: EvidenceKind
    scope: Scope
    strategy: Strategy
    point_of_view: str
    answerability: Literal["likely", "doubtful"]
    events: list[str] = Field(max_length=6)
    relation: Relation
    anchor: str
    ordinal: int
    keep_range: bool = True


class Sight(BaseModel):
    label: str
    value: str


class Ruling(BaseModel):
    """Reply to conflict.txt."""

    frames: list[Sight] = Field(max_length=8)


class Verdict(BaseModel):
    """Reply to answer.txt."""

    evidence: list[str] = Field(max_length=64)
    status: Literal["answered", "not_found", "unsure"]
    text: str
    choice: str = ""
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
