"""The graph's state: all that a run depends on, as ids and text. It never holds an image."""

from collections.abc import Sequence
from typing import Any, Literal, TypedDict

from pydantic import BaseModel, ConfigDict

from backglance.graph.contract import Contract
from backglance.graph.presets import CALLS_A_TURN
from backglance.graph.results import Answer, Status, Step
from backglance.memory.conflicts import Conflict
from backglance.memory.evidence import Evidence
from backglance.memory.records import Span, Writer
from backglance.memory.zones import Zone
from backglance.tools.base import Scanned

NeedKind = Literal["future", "conflict", "pixels", "finding", "citation", "range", "coverage"]


class Question(TypedDict, total=False):
    source: str
    question: str
    at: float | str | None  # None is the end, or the newest moment of a live source.
    options: list[str] | None
    since: float | None
    quick: bool | None


class Request(BaseModel):
    """A question once it is checked, with all that could change while it is answered."""

    model_config = ConfigDict(frozen=True)

    id: str
    source: str
    question: str
    at: float
    asked_at: float  # Differs from `at` past the end.
    options: list[str]
    since: float
    thread: str | None
    now: float  # The POSIX time of asking.
    live: bool  # Asked of a live source's present, which alone has a future.
    offline: str  # Why nobody is seeing that present, if so.
    zones: list[Zone]
    written: dict[Writer, float]  # How far memory had got.


class Finding(BaseModel):
    """An answer before it is held against the contract."""

    text: str = ""  # Empty if a small model's steps only gathered evidence for it to read.
    status: Status = "answered"
    guess: bool = False  # A small model's best answer, for which there is too little support.
    confirmed: bool = False  # The answer bears out a doubtful reading of the question.
    evidence: list[Evidence] = []
    count: int | None = None
    scores: list[float] | None = None  # One for each option.
    notes: list[str] = []
    advice: str = ""  # The last of the notes.
    unknown_labels: list[str] = []  # Cited, but not shown.
    spoilt_labels: list[str] = []  # Tiled or cut, to fit the request that gave it.
    says_never: bool = False


class Need(BaseModel):
    """Something that the contract asks for and the evidence lacks."""

    kind: NeedKind
    open: bool = True  # Whether another step may still meet it.
    conflict: Conflict | None = None
    frames: list[Evidence] = []
    spans: list[Span] = []
    labels: list[str] = []


class ToolCall(BaseModel):
    id: str
    name: str
    arguments: dict[str, Any] | None  # None if they were not valid JSON.
    result: str = ""
    ran: bool = False


class Turn(BaseModel):
    """What a capable model was given, and what it did. A turn is never changed once answered."""

    lead: str = ""
    evidence: dict[str, Evidence] = {}  # By label, in time order.
    frame_size: int = 0
    text: str = ""
    incomplete: bool = False  # Some of a scan's sightings had no room.
    said: str = ""
    calls: list[ToolCall] = []


class State(Question, total=False):
    dialogue: list[str]  # The ids of the thread's records. This alone outlasts a question.
    request: Request
    contract: Contract | None
    scene: Span | None  # Where a small model's retrieval settled.
    broad: bool  # Whether to refine.
    outline: list[str]
    evidence: list[Evidence]  # For a capable model, only what it has yet to be given.
    turns: list[Turn]
    shown: list[Evidence]
    scanned: list[Scanned]
    missing: list[float]  # Times whose footage is gone.
    corrections: list[Evidence]
    finding: Finding | None
    needs: list[Need]
    attempted: list[Need]
    notes: list[str]
    trace: list[Step]
    answer: Answer | None


def contract_of(state: State) -> Contract:
    contract = state["contract"]
    assert contract, "Only nodes after `plan` read the contract."
    return contract


def has_attempted(state: State, kind: NeedKind) -> bool:
    return any(need.kind == kind for need in state["attempted"])


def calls_spent(turns: Sequence[Turn]) -> int:
    return sum(min(len(turn.calls), CALLS_A_TURN) for turn in turns)
