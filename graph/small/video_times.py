"""Times of the video in English words: "at 12:30", "in the last two minutes", "10 s ago"."""

import re
from collections.abc import Callable

from backglance.graph.amounts import LENGTH, ORDINALS, POINT, RANGE, seconds
from backglance.graph.time_range import AROUND
from backglance.prompts.questions import TimeRange

_SHARES = {"half": 2, "third": 3, "quarter": 4}
# A range follows a preposition, or is what is to be summed up.
_DURING = (
    r"(?:(?:in|during|over|for) |(?<=summari[sz]e )|(?<=sum up )|(?<=recap )|(?<=describe )"
    r"|(?<=transcribe )|(?:(?<=summary )|(?<=recap )|(?<=gist )|(?<=dr ))of )"
)
_OF_FILM = r"(?: of (?:the|this) (?:video|clip|recording|footage)\b|(?! of)\b)"
_UP_TO = r"(?:up to|to|and|until|till)"
_START, _END = (rf"the (?:very )?(?:{edge}){_OF_FILM}" for edge in ("start|beginning", "end"))


def video_times(question: str) -> tuple[list[TimeRange], str]:
    """The ranges that a question names, and the question without those words."""
    near = r"(?:at|around|near)(?: about| around| the)?"
    forms: list[tuple[str, Callable[..., TimeRange]]] = [
        (rf"(?:between|from) {RANGE}", lambda a, b: _between(seconds(a, b), seconds(b))),
        (
            rf"(?:between|from) ({POINT})(?: {_UP_TO} {_END}| onwards?| on(?=\W*$|,))",
            lambda t: _between(seconds(t), None),
        ),
        (rf"(?:between|from) {_START} {_UP_TO} ({POINT})", lambda t: _between(None, seconds(t))),
        (rf"{_DURING}the (?:last|past|final) ({LENGTH})", lambda n: _ago(seconds(n), 0)),
        (rf"{_DURING}the first ((?!(?:a )?few){LENGTH})", lambda n: _between(0, seconds(n))),
        (rf"{_DURING}the ({'|'.join(ORDINALS)}) ({'|'.join(_SHARES)}){_OF_FILM}", _share),
        (rf"({LENGTH}) ago", lambda n: _roughly_ago(seconds(n))),
        (
            rf"({POINT}) in(?:to the \w+|(?=\W*$)|(?=,))",
            lambda t: _between(seconds(t), seconds(t)),
        ),
        (rf"(?:after|since) ({POINT})", lambda t: _between(seconds(t), None)),
        (rf"(?:before|until) ({POINT})", lambda t: _between(None, seconds(t))),
        (rf"{near} {RANGE}", lambda a, b: _between(seconds(a, b), seconds(b))),
        (rf"{near} ({POINT})(?: mark)?", lambda t: _between(seconds(t), seconds(t))),
    ]
    for pattern, read in forms:
        if found := re.search(rf"\b{pattern}", question, re.IGNORECASE):
            rest = question[: found.start()] + question[found.end() :]
            others, rest = video_times(" ".join(rest.split()))
            return [read(*(group.lower() for group in found.groups())), *others], rest
    return [], question


def _between(start: float | None, end: float | None) -> TimeRange:
    return TimeRange(unit="seconds", start=start, end=end)


def _ago(start: float, end: float) -> TimeRange:
    return TimeRange(unit="seconds_ago", start=start, end=end)


def _roughly_ago(elapsed: float) -> TimeRange:
    slack = max(elapsed / 5, AROUND)
    return _ago(elapsed + slack, elapsed - slack)


def _share(ordinal: str, share: str) -> TimeRange:
    parts = _SHARES[share]
    place = ORDINALS[ordinal] if ORDINALS[ordinal] > 0 else parts
    return TimeRange(unit="percent", start=100 * (place - 1) / parts, end=100 * place / parts)
