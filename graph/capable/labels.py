"""Labels: the model points at evidence with them, and code turns them into times.

A label is a kind and a time, as in `frame@12.5`, so labels are in order however they arrive.
"""

import re
from collections.abc import Iterable, Mapping
from datetime import datetime
from itertools import count

from backglance.memory.evidence import Evidence
from backglance.video.clock import clock, times_of
from backglance.video.images import Image
from backglance.video.source import Source

NAMES = {
    "frame": "frame",
    "sighting": "seen",
    "track": "track",
    "screen_text": "text",
    "speech": "speech",
    "observation": "note",
    "pin": "note",
    "entity": "note",
    "episode": "event",
    "correction": "checked",
}
NOTES = ("observation", "pin", "entity", "episode", "track")

_NAME = "|".join(["zoom", "boxes", *sorted(set(NAMES.values()))])
_LABEL = rf"(?<![A-Za-z0-9])(?:{_NAME})@\d+(?:\.\d+)?(?:#\d+)?(?!\d|\.?[A-Za-z]{{2}})"
LABEL = re.compile(_LABEL)
POINTER = re.compile(rf"({_LABEL})(?: ?[-–] ?({_LABEL}))?")

Labelled = Mapping[str, Evidence]


def label_all(pieces: Iterable[Evidence], known: Labelled) -> dict[str, Evidence]:
    """The pieces by label, in time order. One that is `known` keeps its label."""
    labelled: dict[str, Evidence] = {}
    for piece in sorted(pieces, key=_time):
        name = "zoom" if piece.zoom else "boxes" if piece.marks else NAMES[piece.kind]
        stem = f"{name}@{_time(piece):.1f}"
        for number in count(1):
            label = stem if number == 1 else f"{stem}#{number}"
            holder = labelled.get(label) or known.get(label) or piece
            same_picture = piece.is_picture and holder.zoom == piece.zoom
            if same_picture or holder == piece:
                labelled[label] = holder
                break
    return labelled


def rows(
    source: Source, labelled: Labelled, shown: Iterable[tuple[Evidence, Image | None]]
) -> list[tuple[str, Evidence, datetime | None, Image | None]]:
    """What the `evidence` prompt lists."""
    labels = {id(piece): label for label, piece in labelled.items()}
    return [
        (
            labels[id(piece)],
            piece,
            source.wall_time(piece.start) if piece.is_picture else None,
            image,
        )
        for piece, image in shown
    ]


def cited(pointers: Iterable[str], citable: Labelled) -> tuple[list[Evidence], list[str]]:
    """The evidence that these texts point at, and the labels in them that cannot be cited."""
    found, unknown = [], []
    for pointer in (match for text in pointers for match in POINTER.finditer(text)):
        ends = {label: citable.get(_normal(label)) for label in pointer.groups() if label}
        unknown += [label for label, piece in ends.items() if piece is None]
        if pieces := sorted(filter(None, ends.values()), key=_time):
            found.append(_citation(pieces[0], pieces[-1]))
    return found, list(dict.fromkeys(unknown))


def with_times(text: str, citable: Labelled) -> str:
    """The text with a time in place of each label that was shown. Nothing else changes."""

    def time_of(pointer: re.Match[str]) -> str:
        pieces = [citable.get(_normal(label)) for label in pointer.groups() if label]
        times = [_time(piece) for piece in pieces if piece]
        if len(times) < len(pieces):
            return pointer[0]
        return times_of(*times) if len(times) > 1 else clock(times[0])

    return POINTER.sub(time_of, text)


def _time(piece: Evidence) -> float:
    return piece.moment if piece.is_picture else piece.start


def _normal(label: str) -> str:
    """A model may write `frame@12` for `frame@12.0`."""
    return re.sub(r"(?<=@)[\d.]+", lambda time: f"{float(time[0]):.1f}", label)


def _citation(first: Evidence, last: Evidence) -> Evidence:
    changes: dict[str, object] = {"kind": "frame"} if first.kind == "sighting" else {}
    if last is not first:
        changes |= {"end": max(first.end, last.end), "time": first.moment, "text": ""}
    return first.model_copy(update=changes)
