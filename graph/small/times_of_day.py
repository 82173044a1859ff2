"""Times of day in English words: "at 9:50 yesterday".

Dates count from today in the user's time zone. A time with no date is the latest one that the
source can hold, so "at 3 pm" works on last week's recording too.
"""

import re
from datetime import date, datetime, time, timedelta

from backglance.graph.time_range import recorded_dates, recorded_stretches
from backglance.memory.records import Span
from backglance.prompts.questions import TimeRange
from backglance.video.clock import parse_date, parse_time
from backglance.video.source import Source

ROUGHLY = 300.0  # Seconds either side of "around 9:50" and of "at 3 pm".

_HALF = r"[ap]\.?m\b\.?"
_TIME = rf"noon|midnight|(?:2[0-3]|[01]?\d)(?::[0-5]\d){{0,2}}(?: ?{_HALF}| o'clock)?"
_END = r"(?![\w:]| ?(?:s|secs?|seconds?|mins?|minutes?|h|hours?)\b)"
_MONTH = r"(?:jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?|sep(?:t|tember)?|(?:octo|novem|decem)ber|oct|nov|dec)"  # noqa: E501
_NTH = r"\d\d?(?:st|nd|rd|th)?"
_DAYPARTS = {"morning": (5, 12), "afternoon": (12, 18), "evening": (18, 24), "night": (18, 30)}
_PART = "|".join(_DAYPARTS)
_DAY = re.compile(
    r"\b(?:(?:on |last )?(?P<day>(?:the )?day before yesterday|yesterday|today|\d+ days ago"
    r"|(?<=on )\w+day|(?<=last )\w+day|\d{4}-\d\d-\d\d"
    rf"|(?<=on )(?:(?:the )?{_NTH} (?:of )?{_MONTH}|{_MONTH} {_NTH})(?:,? \d{{4}})?)"
    rf"(?: (?P<part>{_PART}))?|this (?P<today>{_PART})|(?P<night>last night|tonight))\b(?!')",
    re.IGNORECASE,
)
_WHEN = re.compile(
    rf"\b(?:(?:between|from) (?P<first>{_TIME}) ?(?:and|to|until|-|–) ?(?P<last>{_TIME})"
    rf"|(?P<how>(?:at )?(?:around|about)|at|after|since|before|until) (?P<only>{_TIME})){_END}",
    re.IGNORECASE,
)
_AHEAD = re.compile(r"\b(?:will|shall|going to)\b|'ll\b", re.IGNORECASE)


def time_of_day(question: str, source: Source, now: datetime) -> tuple[TimeRange, str] | None:
    """The range that a question names by the wall clock, and the question without those words."""
    if (dates := recorded_dates(source)) is None:
        return None
    day = _DAY.search(question)
    rest = _without(question, day)
    when = _WHEN.search(rest)
    if when and not day and not _is_time_of_day(when, source):
        when = None
    if not when and (not day or _is_the_speakers_day(day, question, source)):
        return None
    if not (posix := _posix(when, day, now, now.timestamp() if source.live else dates.end, source)):
        return None
    start, end = (
        datetime.fromtimestamp(t).astimezone().isoformat() for t in (posix.start, posix.end)
    )
    return TimeRange(unit="date", start=start, end=end), _without(rest, when)


def _is_the_speakers_day(day: re.Match[str], question: str, source: Source) -> bool:
    """Of one recording, or of what is yet to come, "today" means the day on which it was made."""
    today = day["today"] or day[0].lower() in ("today", "tonight")
    return bool(today and (_AHEAD.search(question) or not (source.live or source.growing)))


def _is_time_of_day(when: re.Match[str], source: Source) -> bool:
    """A bare "12:30" is the video's own time, unless the source is live or too short for it."""
    times = [text for text in when.group("first", "last", "only") if text]
    if any(re.search("[a-z]", text, re.IGNORECASE) for text in times):
        return True
    clocks = [parse_time(text) for text in times if ":" in text]
    return bool(clocks) and (source.live or min(clocks) > source.duration)


def _posix(
    when: re.Match[str] | None,
    day: re.Match[str] | None,
    now: datetime,
    latest: float,
    source: Source,
) -> Span | None:
    if day is None:
        newest = datetime.fromtimestamp(latest).date()
        dates, hours = [newest, newest - timedelta(1)], (0, 24)
    else:
        words = day["day"] or ("yesterday" if "last" in day[0].lower() else "today")
        if (named := parse_date(words.lower().removeprefix("the "), now)) is None:
            return None
        part = day["part"] or day["today"] or ("night" if day["night"] else "")
        dates, hours = [named.date()], _DAYPARTS.get(part.lower(), (0, 24))
    window = Span(_at(dates[-1], hours[0] * 3600), _at(dates[0], hours[1] * 3600))
    if when is None:
        return window
    readings = [Span(_at(d, a), _at(d, b)) for d in dates for a, b in _readings(when, hours)]
    # Of the ways to read it, the latest that has begun; one that was recorded, if there is one.
    best = max(
        readings, key=lambda r: (bool(recorded_stretches(source, r)), r.start <= latest, r.start)
    )
    match (when["how"] or "").lower():
        case "after" | "since":
            open_ended = day is None or when["how"].lower() == "since"
            return Span(best.start, max(latest if open_ended else window.end, best.start))
        case "before" | "until":
            first = source.started.timestamp() if source.started and not day else window.start
            return Span(min(first, best.start), best.start)
    return best


def _readings(when: re.Match[str], hours: tuple[int, int]) -> list[tuple[float, float]]:
    """Ranges in seconds after midnight: "9:50" may be in the morning or in the evening."""
    if only := when["only"]:
        how, precision = when["how"].lower(), only.count(":")
        before, after = [(ROUGHLY, ROUGHLY), (0, 60), (2, 2)][precision]
        if how != "at":
            before, after = (ROUGHLY, ROUGHLY) if re.search("around|about", how) else (0, 60)
        found = [(second - before, second + after) for second in _seconds(only)]
    else:
        ranges = [
            (first, last + 86400 * (last <= first))
            for first in _seconds(when["first"])
            for last in _seconds(when["last"])
        ]
        shortest = min(last - first for first, last in ranges)
        found = [(first, last) for first, last in ranges if last - first == shortest]
    shifted = [(a + day, b + day) for a, b in found for day in (0, 86400)]
    return [(a, b) for a, b in shifted if hours[0] <= (a + b) / 7200 < hours[1]] or found


def _seconds(text: str) -> list[float]:
    """The times of day that a text can mean."""
    plain = text.lower().removesuffix(" o'clock")
    moment = parse_date(f"{plain}:00" if plain.isdigit() else plain) or datetime.min
    second = moment.hour * 3600.0 + moment.minute * 60 + moment.second
    ambiguous = re.fullmatch(r"(?:[1-9]|1[0-2])(?::\d\d)*", plain)
    return [second % 43200, second % 43200 + 43200] if ambiguous else [second]


def _at(day: date, seconds: float) -> float:
    """Counted on the local clock's face, so that days with a change of clocks come out right."""
    return (datetime.combine(day, time()) + timedelta(seconds=seconds)).timestamp()


def _without(text: str, found: re.Match[str] | None) -> str:
    return " ".join((text[: found.start()] + text[found.end() :]).split()) if found else text
