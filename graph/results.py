"""What a question returns. Times are seconds on the source's clock."""

from datetime import datetime
from typing import Any, Literal

from pydantic import BaseModel

from backglance.graph.contract import Contract
from backglance.memory.evidence import Evidence
from backglance.models.usage import Usage

Status = Literal["answered", "not_found", "unsure", "not_watched"]


class Citation(Evidence):
    file: str | None = None
    offset: float | None = None  # Where the citation starts in that file.
    camera: str | None = None  # In a folder of several; all that ran, if it is not clear which.
    recorded: datetime | None = None
    expired: bool = False  # Its footage is gone.


class Step(BaseModel):
    node: str
    tool: str | None = None
    arguments: dict[str, Any] = {}
    result: str = ""
    shown: list[Evidence] = []  # What this step put before the model, in order.
    usage: Usage = Usage()


class Answer(BaseModel):
    text: str
    choice: str | None = None
    status: Status
    count: int | None = None
    citations: list[Citation] = []
    notes: list[str] = []  # What limits the answer: gaps, unfinished observation, lost footage.
    at: float = 0.0
    contract: Contract | None = None
    usage: Usage = Usage()
    trace: list[Step] = []
