"""The evidence contract: what a question needs, settled once and then never changed."""

from pydantic import BaseModel, ConfigDict

from backglance.memory.records import Layer
from backglance.prompts.questions import EvidenceKind, QuestionPart, Relation, Scope, Strategy


class Contract(BaseModel):
    model_config = ConfigDict(frozen=True)

    target: str  # What to look for, as a description of a picture or a line.
    parts: list[QuestionPart] = []  # As a capable model wrote them. The first is the target.
    setting: str = ""  # The scene in which to look.
    subject: str = ""  # The thing that the question takes to be there.
    kind: EvidenceKind = "look"
    scope: Scope = "past"
    strategy: Strategy = "search"
    point_of_view: str = "an onlooker"
    answerability: str = "unknown"
    events: list[str] = []  # To be put in order.

    # How the small profile read the question.
    question: str = ""  # Its first part, as a direct question in English.
    further: list[str] = []  # The other parts, as they were put.
    translated: bool = False
    doubt: str = ""  # Why this reading may be wrong. No answer to it is firm.

    # The time anchor: a range on the clock, then a place relative to an event inside it.
    start: float | None = None
    end: float | None = None
    partly_recorded: bool = False  # The time of day that was asked for reaches beyond the range.
    relation: Relation = "none"
    anchor: str = ""
    ordinal: int = 0  # Which occurrence: 1 is the first, -1 the last, 0 any.

    @property
    def layers(self) -> list[Layer]:
        """Where the evidence is: what must be examined before a "none" or a count."""
        media = {part.medium for part in self.parts} or {"picture"}
        wanted: dict[Layer, set[str]] = {
            "frames": {"picture", "both"},
            "speech": {"speech", "both"},
        }
        return [layer for layer, names in wanted.items() if media & names]

    @property
    def counts(self) -> bool:
        return self.kind in ("count", "times")
