"""The one type that every dataset is loaded into, and what asking it leaves behind."""

import re
from pathlib import Path
from string import ascii_uppercase
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, StringConstraints, model_validator

from backglance.graph.results import Answer

Seconds = Annotated[float, Field(ge=0, allow_inf_nan=False)]
Text = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]

ALERT_TOLERANCE = 2
FIRM = ("answered", "not_found")
RIGHT = "right"  # The key of an open question.


class Expected(BaseModel):
    """What the answer to an open question must hold. Patterns match from a word's start."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    no: bool = False
    cites: tuple[tuple[Seconds, Seconds], ...] = ()  # Its first citation lies mostly in one.
    count: tuple[int, int] | None = None
    has: tuple[re.Pattern[str], ...] = ()
    lacks: tuple[re.Pattern[str], ...] = ()

    @model_validator(mode="after")
    def _check(self) -> Self:
        if not (self.no or self.cites or self.count or self.has):
            raise ValueError("it needs no, cites, count or has")
        return self

    def holds(self, answer: Answer) -> bool:
        def found(pattern: str) -> bool:
            return bool(re.search(rf"(?<!\w)(?:{pattern})", answer.text, re.IGNORECASE))

        says_no = answer.status == "not_found" or found(r"^no(?:[.,]|$)")
        if answer.status not in FIRM or says_no != self.no:
            return False
        shares = (
            min(first.end, end + 1) - max(first.start, start - 1) - (first.end - first.start) / 2
            for first in answer.citations[:1]
            for start, end in self.cites
        )
        counted = answer.count is not None and self.count
        return (
            (not self.cites or max(shares, default=-1) >= 0)
            and (
                not self.count or bool(counted and counted[0] <= (answer.count or 0) <= counted[1])
            )
            and all(found(one.pattern) for one in self.has)
            and not any(found(one.pattern) for one in self.lacks)
        )


class EvalSample(BaseModel):
    """Only `question`, `options`, `before`, `at` and the footage may reach a method."""

    model_config = ConfigDict(frozen=True, coerce_numbers_to_str=True)

    id: Text
    video: Path
    question: Text
    form: Literal["choice", "yes_no", "count", "alert", "open"] = "choice"
    options: tuple[Text, ...] = ()
    letters: str = ascii_uppercase  # What the dataset calls each option; some repeat a letter.
    at: Seconds | None = None  # None is the end of the video.
    conversation: bool = False  # Follows on from the earlier questions about its video.
    before: tuple[Text, ...] = ()  # Asked first, in a conversation of its own, and not scored.
    subtitles: Path | None = None
    subtitles_start: float = 0  # The subtitles' clock at the first frame.

    key: str | None  # A letter, Yes or No, a count, or an alert's time; None where it is secret.
    expected: Expected | None = None
    evidence: tuple[tuple[Seconds, Seconds], ...] | None = None  # Empty: the thing is absent.
    tags: tuple[str, ...] = ()  # "section:name", each a line of the report.

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.form == "choice":
            if not 2 <= len(self.options) <= len(self.letters):
                raise ValueError(f"a question needs 2 to {len(self.letters)} options")
            if self.key is not None and self.key not in set(self.letters[: len(self.options)]):
                raise ValueError(f"the answer {self.key!r} is not the letter of an option")
        if any(end < start for start, end in self.evidence or ()):
            raise ValueError("an evidence span ends before it starts")
        return self

    def option(self, letter: str | None) -> str | None:
        return None if letter is None else self.options[self.letters.index(letter)]

    def is_right(self, response: str | None) -> bool:
        if response is None or self.key is None:
            return False
        if self.form == "alert":
            return abs(float(response) - float(self.key)) <= ALERT_TOLERANCE
        return response == self.key


class EvalRecord(BaseModel):
    """One question put to one method."""

    sample: EvalSample
    response: str | None = None  # In the form of the sample's key.
    correct: bool = False
    error: str | None = None
    seconds: float = 0
    answer: dict[str, Any] = {}  # The method's own: text, status, citations, usage, trace.


class WatchCost(BaseModel):
    """What it cost to bring one video's memory up to its last question."""

    video: Path
    duration: float
    watched: float
    model_calls: int
    seconds: float
    gaps: int


def letter(index: int | str) -> str:
    if not 0 <= int(index) < len(ascii_uppercase):
        raise ValueError(f"{index} is not the index of an option")
    return ascii_uppercase[int(index)]
