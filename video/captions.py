"""From cues as they are displayed to what was said, once, and by whom."""

import re
from collections import Counter
from dataclasses import dataclass, field, replace
from itertools import pairwise

_NAMED = re.compile(r"([^\W\d][\w.'’-]*(?:,? [\w.'’()/-]+){0,4}): (.+)")
_FIGURES = re.compile(r"-?\d+")
_TOUCHING = 0.5  # Seconds between two cues of one scroll.


@dataclass(frozen=True)
class Cue:
    start: float
    end: float
    text: str
    speaker: str | None = field(default=None, repr=False)  # Stored speech is keyed by the repr.


def spoken(displayed: list[Cue]) -> list[Cue]:
    """The cues come in time order, with their line breaks."""
    if _is_data(displayed):
        return []
    cues = [replace(cue, text=" ".join(cue.text.split())) for cue in _unscrolled(displayed)]
    # One "Note: ..." is no speaker, but meeting tools begin every line with a name.
    named = [None if cue.speaker else _NAMED.fullmatch(cue.text) for cue in cues]
    if sum(map(bool, named)) <= max(len(cues) / 2, 1):
        return cues
    return [
        replace(c, speaker=n[1], text=n[2]) if n else c for c, n in zip(cues, named, strict=True)
    ]


def _is_data(cues: list[Cue]) -> bool:
    """A drone's telemetry, or a player's thumbnails: one form, filled in with figures."""
    forms = Counter(_FIGURES.sub("0", cue.text) for cue in cues)
    return sum(n for form, n in forms.items() if n > 2 and form.count("0") > 3) > 0.8 * len(cues)


def _unscrolled(cues: list[Cue]) -> list[Cue]:
    """Captions that scroll, or grow word by word, begin with what the cue before ended with."""
    repeats = [0, *(len(_repeated(*pair)) for pair in pairwise(cues))]
    # Someone who says the same twice is not scrolling.
    if sum(0 < n < len(cue.text) for cue, n in zip(cues, repeats, strict=False)) <= len(cues) / 5:
        return cues
    lines: list[Cue] = []
    for cue, repeated in zip(cues, repeats, strict=True):
        rest = cue.text[repeated:]
        if rest.startswith(" "):
            lines[-1] = replace(lines[-1], end=cue.end, text=lines[-1].text + rest)
        elif rest:
            lines.append(replace(cue, text=rest))
    return lines


def _repeated(before: Cue, cue: Cue) -> str:
    lines = before.text.split("\n") if cue.start - before.end < _TOUCHING else []
    tails = ("\n".join(lines[first:]) for first in range(len(lines)))
    return next((t for t in tails if f"{cue.text}\n".startswith((f"{t}\n", f"{t} "))), "")
