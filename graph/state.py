"""The graph's state: ids and text, never images."""

from typing import Any, TypedDict

from pydantic import BaseModel, ConfigDict

from backglance.graph.contract import Contract
from backglance.graph.results import Answer, Step
from backglance.memory.conflicts import Conflict
from backglance.memory.evidence import Evidence
from backglance.memory.records import Span
from backglance.prompts.questions import Status


class Question(TypedDict, total=False):
    source: str
    question: str
    at: float | str | None  # None is the end, or the newest moment of a live source.
    options: list[str] | None
    since: float | None
    quick: bool | None


class Request(BaseModel):
    """A question once it is checked and its time is fixed."""

    model_config = ConfigDict(frozen=True)

    id: str
    source: str
    question: str
    at: float
    asked_at: float  # Differs from `at` past the end, and while waiting for what is to come.
    options: list[str]
    since: float
    thread: str | None


class Finding(BaseModel):
    """What the contract's default steps make of the evidence. A small model's last word."""

    text: str = ""  # Empty if the steps only gathered evidence, for the model to read.
    status: Status = "answered"
    evidence: list[Evidence] = []
    count: int | None = None
    scores: list[float] | None = None  # One for each option.


class ToolUse(BaseModel):
    id: str
    name: str
    arguments: dict[str, Any]
    result: str
    evidence: list[Evidence] = []


class State(Question, total=False):
    request: Request
    contract: Contract | None
    scene: Span | None  # Where retrieval settled.
    evidence: list[Evidence]
    context: list[str]  # Text that is not evidence: the snapshot, the dialogue, a refined outline.
    finding: Finding | None
    conflicts: list[Conflict]
    rounds: list[list[ToolUse]]
    done: list[str]  # The duties that this question has already seen to.
    route: str
    trace: list[Step]
    answer: Answer | None
