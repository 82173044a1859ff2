"""Code owns times: one that the model typed is taken out before anyone reads it."""

import re

_CLOCK = r"\d{1,3}[:：]\d{2}(?:[:：]\d{2})?(?:\.\d+)?"
_UNIT = r"(?:s|secs?|seconds?|mins?|minutes?|hours?)"
_COUNTED = rf"(?:\d+[hm] ?)*\d+(?:\.\d+)?[ -]?{_UNIT}\b(?:,? (?:and )?\d+ ?{_UNIT}\b)?"
_HAN = r"(?:\d+分)?\d+(?:\.\d+)?秒"
_LEAD = r"\b(?:at|from|between|around|near|by|until|since|after|before|t ?=)"
_HEDGE = r"(?: ?(?:about|around|approximately|roughly|the|time|timestamp|~))*"
_RANGE = r" ?(?:-|–|to|and|until) ?"
_NUMBER = r"\d+(?:\.\d+)?"
_TAIL = r"(?: (?:mark|in(?:to the (?:video|clip))?(?=\W|$)))?"
TYPED_TIME = re.compile(
    rf"(?:{_LEAD}{_HEDGE} ?)?(?<![\d:]){_CLOCK}(?:{_RANGE}{_CLOCK})?(?!\d)(?: mark)?"
    rf"|{_LEAD}{_HEDGE} ?(?:{_NUMBER}(?: ?{_UNIT})?{_RANGE})?{_COUNTED}{_TAIL}"
    rf"|{_LEAD} (?:second|minute) {_NUMBER}"
    rf"|{_COUNTED} (?:mark|into the (?:video|clip)|in(?=[.,;]|$)|ago)"
    rf"|(?<![\w.]){_NUMBER}(?: ?(?:-|–|to) ?{_NUMBER})? s\b"
    rf"|{_LEAD} [a-z-]+ seconds\b|\b(?:bei|a los|à|aos|a) {_NUMBER} se[ckg][ou]nd\w+"
    rf"|(?:在第?|第){_HAN}[时处]?|{_HAN}[时处]",
    re.IGNORECASE,
)
_VALUE = re.compile(f"{_CLOCK}|{_COUNTED}|{_HAN}", re.IGNORECASE)


def without_times(text: str, quoted: str = "") -> str:
    """The text less its times, apart from those that stand in `quoted`: words from the video."""

    def keep_if_quoted(match: re.Match[str]) -> str:
        values = set(_VALUE.findall(match[0]))
        return match[0] if values and values <= set(_VALUE.findall(quoted)) else ""

    cleaned = TYPED_TIME.sub(keep_if_quoted, text)
    if cleaned == text:
        return text.strip()
    cleaned = re.sub(r"[(\[][\s,]*[)\]]", "", cleaned)
    cleaned = re.sub(r"[\s,]+([.,;:!?])", r"\1", " ".join(cleaned.split())).lstrip(".,;: ")
    return cleaned[:1].upper() + cleaned[1:]
