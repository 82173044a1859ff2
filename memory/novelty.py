"""DeltaStreamer's novelty and salience: how much an observation adds to the recent ones."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from backglance.memory.words import overlap

FIELD_WEIGHTS = {
    "delta": 0.35,
    "actions": 0.25,
    "actors": 0.15,
    "objects": 0.10,
    "text": 0.10,
    "scene": 0.05,
}
HISTORY = 12
CHANGE = 0.3
BACKGROUND = 0.5  # The salience of an observation that shows nothing new.

NO_CHANGE = "no change"
_NOTHING = re.compile(r"\W*(?:no (?:\w+ )?changes?(?: \w+ed)?|none|nothing(?: changed)?)\W*", re.I)

Fields = Mapping[str, Any]


def is_change(delta: str) -> bool:
    return bool(delta.strip()) and not _NOTHING.fullmatch(delta)


def _text(fields: Fields, name: str) -> str:
    value = fields.get(name, "")
    return value if isinstance(value, str) else " ".join(value)


def novelty(fields: Fields, recent: Sequence[Fields]) -> float:
    """Weighted Jaccard distance from the nearest recent observation, over the filled fields."""
    filled = {name: weight for name, weight in FIELD_WEIGHTS.items() if _text(fields, name)}
    distance = 0.0
    for name, weight in filled.items():
        likeness = (overlap(_text(fields, name), _text(old, name)) for old in recent[-HISTORY:])
        distance += weight * (1 - max(likeness, default=0.0))
    return distance / sum(filled.values()) if filled else 0.0


def salience(fields: Fields, recent: Sequence[Fields]) -> float:
    delta, score = _text(fields, "delta"), novelty(fields, recent)
    if recent and delta and not is_change(delta):
        return BACKGROUND
    repeats = sum(overlap(delta, _text(old, "delta")) == 1 for old in recent[-8:]) if delta else 0
    return 1 + score / 2 if score >= CHANGE and repeats < 2 else BACKGROUND
