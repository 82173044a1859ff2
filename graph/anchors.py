"""Times in words, resolved by code: "at 12:30", "in the last two minutes", "10 s ago"."""

import re
from collections.abc import Callable

from num2words import num2words

from backglance.memory.records import Span
from backglance.video.clock import parse_time

NUMBERS = {str(num2words(n)): n for n in range(100)} | {"once": 1, "twice": 2, "none": 0}
ORDINALS = {str(num2words(n, to="ordinal")): n for n in range(1, 13)}
ORDINALS |= {str(num2words(n, to="ordinal_num")): n for n in range(1, 13)}
ORDINALS |= {"last": -1, "final": -1}
AROUND = 2.0  # Seconds either side of a moment that is named.

_WORDS = "|".join(sorted(NUMBERS, key=len, reverse=True))
_VAGUE = {"a": 1.0, "an": 1.0, "few": 5.0, "couple of": 2.0, "half a": 0.5, "half an": 0.5}
_AMOUNT = rf"\d+(?:\.\d+)?|{_WORDS}|half an?|couple of|few|an?"
_UNIT = r"(?:s|secs?|seconds?|mins?|minutes?|h|hours?)\b"
_LENGTH = rf"(?:a )?(?:(?:{_AMOUNT}) ?)?\b{_UNIT}|\d+(?:\.\d+)?{_UNIT}"
_CLOCK = r"\d{1,3}:[0-5]\d(?::[0-5]\d)?(?:\.\d+)?"
_MIXED = r"\d+ ?m(?:in(?:ute)?s?)?,? ?(?:and )?\d+ ?(?:s|secs?|seconds?)\b"
_POINT = rf"{_CLOCK}|{_MIXED}|\d+(?:\.\d+)? ?{_UNIT}|(?:second|minute) \d+"
_RANGE = rf"({_POINT}|\d+(?:\.\d+)?) ?(?:-|–|to|and|until) ?({_POINT})"


def seconds(text: str, unit_from: str = "") -> float:
    """A clock time, or an amount with its unit."""
    if ":" in text:
        return parse_time(text)
    if re.fullmatch(_MIXED, text):
        minutes, rest = re.findall(r"\d+", text)
        return 60 * float(minutes) + float(rest)
    found = re.search(rf"\b(?:{_AMOUNT})(?=\b|{_UNIT})", text.removeprefix("a few").strip())
    word = (
        "few" if "few" in text else "couple of" if "couple" in text else found[0] if found else "a"
    )
    amount = _VAGUE.get(word) or float(NUMBERS.get(word, word))
    unit = re.search(rf"(?<![a-z]){_UNIT}", f"{text} {unit_from}")
    return amount * {"s": 1, "m": 60, "h": 3600}[unit[0][0] if unit else "s"]


def span_in(text: str) -> Span | None:
    """The time or the range that a short text, such as an option, names."""
    if found := re.search(_RANGE, text, re.IGNORECASE):
        return Span(seconds(found[1].lower(), found[2].lower()), seconds(found[2].lower()))
    if found := re.search(_POINT, text, re.IGNORECASE):
        return Span(seconds(found[0].lower()), seconds(found[0].lower()))
    return None


def number_in(text: str) -> float | None:
    found = re.search(rf"\d+(?:\.\d+)?|\b(?:{_WORDS})\b", text.lower())
    return float(NUMBERS.get(found[0], found[0])) if found else None


def clock_anchor(question: str, now: float) -> tuple[Span | None, str]:
    """The range that a question names, and the question without those words."""
    forms: list[tuple[str, Callable[..., Span]]] = [
        (rf"(?:between|from) {_RANGE}", lambda a, b: Span(seconds(a, b), seconds(b))),
        (
            rf"(?:in|during|over|for) the (?:last|past) ({_LENGTH})",
            lambda n: Span(now - seconds(n), now),
        ),
        (rf"(?:in|during|for) the first ((?!(?:a )?few){_LENGTH})", lambda n: Span(0, seconds(n))),
        (rf"({_LENGTH}) ago", lambda n: _around(now - seconds(n), seconds(n) / 5)),
        (rf"({_POINT}) in(?:to the \w+|(?=\W*$)|(?=,))", lambda t: _around(seconds(t))),
        (rf"(?:after|since) ({_POINT})", lambda t: Span(seconds(t), max(now, seconds(t)))),
        (rf"(?:before|until) ({_POINT})", lambda t: Span(0, seconds(t))),
        (
            rf"(?:at|around|near)(?: about| around| the)? {_RANGE}",
            lambda a, b: Span(seconds(a, b), seconds(b)),
        ),
        (
            rf"(?:at|around|near)(?: about| around| the)? ({_POINT})(?: mark)?",
            lambda t: _around(seconds(t)),
        ),
    ]
    for pattern, resolve in forms:
        if found := re.search(rf"\b{pattern}", question, re.IGNORECASE):
            span = resolve(*(group.lower() for group in found.groups()))
            rest = question[: found.start()] + question[found.end() :]
            other, rest = clock_anchor(" ".join(rest.split()), now)
            edges = [span.start, span.end, *([other.start, other.end] if other else [])]
            if other and other.start < span.end and span.start < other.end:  # "after A, before B"
                edges = sorted(edges)[1:3]
            # A range that ends before the video began stays there, and so was not watched.
            return Span(min(max(min(edges), 0.0), max(edges)), max(edges)), rest
    return None, question


def _around(time: float, slack: float = 0.0) -> Span:
    return Span(time - max(slack, AROUND), time + max(slack, AROUND))
