"""Times as people type and read them."""

import math
import re
from datetime import datetime

from backglance.errors import InputError

_TIME = re.compile(r"(\d+(:[0-5]\d){0,2})(\.\d*)?|\.\d+")


def parse_time(value: str | float) -> float:
    """Seconds from a number, `M:SS` or `H:MM:SS`."""
    seconds = math.nan
    if not isinstance(value, str):
        seconds = float(value)
    elif _TIME.fullmatch(value.strip()):
        fields = reversed(value.split(":"))
        seconds = sum(float(field) * 60**place for place, field in enumerate(fields))
    if not 0 <= seconds < math.inf:
        raise InputError(f"{value!r:.40} is not a time. Give seconds, M:SS or H:MM:SS.")
    return seconds


def parse_date(text: str, now: datetime | None = None) -> datetime | None:
    """A date and time in words or figures. It is local unless it names a zone."""
    import dateparser

    base = (now or datetime.now()).astimezone().replace(tzinfo=None)
    # Naming a zone only keeps the library from looking for one: what it returns stays naive.
    settings = {"RELATIVE_BASE": base, "TIMEZONE": "UTC", "PREFER_DATES_FROM": "past"}
    moment: datetime | None = dateparser.parse(text, languages=["en"], settings=settings)
    return moment and moment.astimezone()


def clock(seconds: float) -> str:
    """`1:05` or `1:02:03`, rounded down as a player does."""
    minutes, second = divmod(int(seconds), 60)
    hour, minute = divmod(minutes, 60)
    return f"{hour}:{minute:02}:{second:02}" if hour else f"{minute}:{second:02}"


def times_of(start: float, end: float) -> str:
    return clock(start) if clock(start) == clock(end) else f"{clock(start)} to {clock(end)}"


def stamp(time: float) -> str:
    """As WebVTT writes a time."""
    seconds, thousandths = divmod(round(time * 1000), 1000)
    return f"{seconds // 3600:02}:{seconds // 60 % 60:02}:{seconds % 60:02}.{thousandths:03}"
