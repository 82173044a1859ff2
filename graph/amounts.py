"""Numbers, lengths of time and clock times, as they are written in English."""

import re

from num2words import num2words

from backglance.memory.records import Span
from backglance.video.clock import parse_time

NUMBERS = {str(num2words(n)): n for n in range(100)} | {"once": 1, "twice": 2, "none": 0}
ORDINALS = {str(num2words(n, to="ordinal")): n for n in range(1, 13)}
ORDINALS |= {str(num2words(n, to="ordinal_num")): n for n in range(1, 13)}
ORDINALS |= {"last": -1, "final": -1}

_WORDS = "|".join(sorted(NUMBERS, key=len, reverse=True))
_RANKS = ORDINALS | {str(num2words(n, to="ordinal")): n for n in range(13, 100)}
_RANK = rf"{'|'.join(_RANKS)}|\d{{1,6}}(?:st|nd|rd|th)"
_VAGUE = {"a": 1.0, "an": 1.0, "few": 5.0, "couple of": 2.0, "half a": 0.5, "half an": 0.5}
_AMOUNT = rf"\d+(?:\.\d+)?|{_WORDS}|half an?|couple of|few|an?"
_UNIT = r"(?:s|secs?|seconds?|mins?|minutes?|h|hours?)\b"
LENGTH = rf"(?:a )?(?:(?:{_AMOUNT}) ?)?\b{_UNIT}|\d+(?:\.\d+)?{_UNIT}"
_CLOCK = r"\d{1,3}:[0-5]\d(?::[0-5]\d)?(?:\.\d+)?"
_MIXED = r"\d+ ?m(?:in(?:ute)?s?)?,? ?(?:and )?\d+ ?(?:s|secs?|seconds?)\b"
POINT = rf"{_CLOCK}|{_MIXED}|\d+(?:\.\d+)? ?{_UNIT}|(?:second|minute) \d+"
RANGE = rf"({POINT}|\d+(?:\.\d+)?) ?(?:-|–|to|and|until) ?({POINT})"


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
    if found := re.search(RANGE, text, re.IGNORECASE):
        return Span(seconds(found[1].lower(), found[2].lower()), seconds(found[2].lower()))
    if found := re.search(POINT, text, re.IGNORECASE):
        return Span(seconds(found[0].lower()), seconds(found[0].lower()))
    return None


def number_in(text: str) -> float | None:
    found = re.search(rf"\d+(?:\.\d+)?|\b(?:{_WORDS})\b", text.lower())
    return float(NUMBERS.get(found[0], found[0])) if found else None


def place_of(thing: str, text: str) -> tuple[int | None, str]:
    """Which thing is meant, as in "third slide" or "slide 3", and the text without those words.

    The last is -1, and the one before it -2.
    """
    ranked = rf"({_RANK}|next(?=.(?:to.)?last))([ -](?:(?:to|from)[ -])?(?:the )?last)? {thing}"
    numbered = (
        rf"{thing} (?:number |no\.? ?|#)?(\d{{1,6}}(?![:.]?\d)|(?!once|twice|none)(?:{_WORDS}))"
    )
    if not (found := re.search(rf"\b(?:{ranked}|{numbered})\b", text)):
        return None, text
    word = found[1] or found[3]
    place = (_RANKS | NUMBERS | {"next": 2}).get(word) or int(re.sub(r"\D", "", word) or 0)
    return -abs(place) if found[2] else place, text.replace(found[0], "")
