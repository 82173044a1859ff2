"""What a file's tags, name and folders say of when it was recorded, and by which camera."""

import re
from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import PurePath
from typing import NamedTuple

AGREEING = 90.0  # Seconds by which two clocks may differ and still tell the same time.

_DATE_TAGS = ("com.apple.quicktime.creationdate", "creation_time")
_DAY = r"(?<!\d)(20\d\d)\D?([01]\d)\D?([0-3]\d)"
_IN_NAME = re.compile(
    _DAY
    + r"\D{0,4}?(?<![a-ce-su-z])"  # Of letters, only the D of a day or a T comes before an hour.
    + r"(\d\d|\d(?=\D))\D?([0-5]\d)(?:\D?([0-5]\d)|(?<=[-.:h]\d\d)(?!\d))(?:\s?([AP])M\b)?",
    re.I,
)
_IN_FOLDERS = re.compile(_DAY + r"\D*(\d\d)\D*([0-5]\d)\D*([0-5]\d)(?!\d)")
_EPOCH = re.compile(r"(?<![\da-z])(1[4-9]\d{8})(?:\d{3})?(?![\da-z])", re.I)
_IN_UTC = re.compile(r"(?:GMT|UTC|PXL)[_ -]?20\d\d|\d\d(?:Z|[_ -]?UTC)(?![a-z])")
_FIGURES = re.compile(r"(?:\d+[YMDHS]?[-_. ]?)+")
_COUNTER = re.compile(r"\D*(?:000\d{3}|[a-z]\d)", re.I)
_AFTER_MIDNIGHT = re.compile(_DAY + r"\D?(?P<number>00\d{4})(?!\d)")
_GOPRO = re.compile(r"\bG(?:OPR|[A-Z](\d\d))(\d{4})(?=\.)")
_VIEW = re.compile(
    r"(?<![a-z])(?:front|rear|back|left|right|inside|interior|cabin|(?:cam(?:era)?|ch(?:annel)?)"
    r"[-_ ]?\d{1,3}(?!\d))(?![a-z])|(?<=\d)_?[FRBI]$",
    re.I,
)
_SIZE = re.compile(r"[-_ .]?(?:gallery_|avo_|as_)?\d{2,4}x\d{2,4}")
_MEDIUM = re.compile(r"[-_ .]?(?:audio(?:_only)?|video|proxy)", re.I)


class Date(NamedTuple):
    time: float | None = None  # POSIX time of the first frame.
    tagged: bool = False  # Only a tag says so, and a tag may tell when the file was made.
    doubt: str = ""  # What speaks against it.


def date_of(path: PurePath, tags: Mapping[str, str], duration: float) -> Date:
    """A name outranks a tag: copying and converting rewrite tags, and their zone is often wrong."""
    tag, named = _tagged({name.lower(): value for name, value in tags.items()}), _named(path)
    if tag is None and number_in(path.name) == 1:
        return Date(named, doubt="the 000001 in its name may only count the files")
    if tag is None or named is None:
        return Date(named or tag, tagged=named is None and tag is not None)
    if abs(tag - named) < 1:
        return Date(tag)
    if -AGREEING < tag - named < duration + AGREEING:  # Phones tag the end.
        return Date(named)
    said = f"{datetime.fromtimestamp(tag):%Y-%m-%d %H:%M:%S}"
    return Date(named, doubt=f"it is dated by its name, but its tag says {said}")


def number_in(name: str) -> int | None:
    """The figures after a date, where they could be a counter as well as a time after midnight."""
    return int(found["number"]) if (found := _AFTER_MIDNIGHT.search(name)) else None


def camera_of(name: str) -> str:
    """A path within a folder, less all that differs between one camera's files."""
    *folders, stem = _GOPRO.sub("GoPro", name).rpartition(".")[0].split("/")
    folders = [one for one in folders if not _FIGURES.fullmatch(one)]
    # Figures before a date number the camera. Those after it count its files.
    before, after = (
        (stem[: at.start()], stem[at.end() :]) if (at := _IN_NAME.search(stem)) else ("", stem)
    )
    view = "".join(found[0] for found in _VIEW.finditer(after) if found[0][-1].isdigit())
    words = [*folders, before, view or re.sub(r"\d+(?:x\d+|[YMDHS](?![a-z]))?", "", after)]
    return " ".join(re.findall(r"[^\W_]+", " ".join(words)))


def take_of(name: str) -> str:
    """What the files of one recording have in common: its cameras, its sizes, its sound alone."""
    return _MEDIUM.sub("", without_size(_VIEW.sub("", name.rpartition(".")[0])))


def names_a_view(name: str) -> bool:
    return bool(_VIEW.search(name.rpartition(".")[0]))


def without_size(stem: str) -> str:
    return _SIZE.sub("", stem)


def name_order(name: str) -> str:
    """clip2 before clip10. A GoPro puts the chapter before the recording's number."""
    name = _GOPRO.sub(lambda found: f"G{found[2]}-{found[1] or 0}", name)
    return re.sub(r"\d+", lambda number: number[0].zfill(20), name.lower())


def _tagged(tags: Mapping[str, str]) -> float | None:
    for name in _DATE_TAGS:
        with suppress(ValueError):
            moment = datetime.fromisoformat(tags.get(name, ""))
            if moment.year > 1980:  # A clock that was never set says 1904, 1970 or 1980.
                return moment.timestamp()
    return None


def _named(path: PurePath) -> float | None:
    stem = _VIEW.sub("", without_size(path.stem))
    with suppress(ValueError):
        if found := _IN_NAME.search(stem):
            year, month, day, hour, minute, second = (int(n or 0) for n in found.groups()[:6])
            hour = hour % 12 + 12 * (found[7].upper() == "P") if found[7] else hour
            zone = UTC if _IN_UTC.search(path.stem) else None
            return datetime(year, month, day, hour, minute, second, tzinfo=zone).timestamp()
    if found := _EPOCH.search(path.stem):
        return float(found[1])
    # As in DATE/HOUR/CAMERA/MINUTE.SECOND.mp4. A name like 000012 or GX010023 only counts.
    figures = _FIGURES.search(stem)
    if figures and not _COUNTER.match(stem):
        folders = filter(_FIGURES.fullmatch, path.parts[-7:-1])
        with suppress(ValueError):
            if found := _IN_FOLDERS.search("/".join([*folders, figures[0]])):
                return datetime.strptime("".join(found.groups()), "%Y%m%d%H%M%S").timestamp()
    return None
