"""The evidence contract: what a question needs, settled once and then never changed."""

from pydantic import BaseModel, ConfigDict

from backglance.prompts.questions import EvidenceKind, Relation, Scope, Strategy


class Contract(BaseModel):
    model_config = ConfigDict(frozen=True)

    target: str  # What to look for, as a description of a picture or a line.
    setting: str = ""  # The scene in which to look.
    subject: str = ""  # The thing that the question takes to be there.
    kind: EvidenceKind = "look"
    scope: Scope = "past"
    strategy: Strategy = "search"
    point_of_view: str = "an onlooker"
    answerability: str = "unknown"
    events: list[str] = []  # To be put in order.

    # The time anchor: a range on the clock, then a place relative to an event inside it.
    start: float | None = None
    end: float | None = None
    partly_recorded: bool = False  # The time of day that was asked for reaches beyond the range.
    relation: Relation = "none"
    anchor: str = ""
    ordinal: int = 0  # Which occurrence: 1 is the first, -1 the last, 0 any.

    @property
    def counts(self) -> bool:
        return self.kind in ("count", "times")
