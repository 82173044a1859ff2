"""Every stretch in which something is seen, in time order. A top-k search cannot count."""

from typing import NamedTuple

import numpy as np

from backglance.memory.records import Span
from backglance.tools.evidence import Evidence, frame
from backglance.tools.lens import Lens
from backglance.tools.moments import curve

CONTRAST = 2.5  # Logits between a thing's best frame and its worst, below which it is always there.
DEEPEST = 9.0  # How far under its best frame the level of "not there" may lie.
BRIDGE = 2.5  # Seconds of doubt that do not split one occurrence into two.


class Occurrence(NamedTuple):
    span: Span
    peak: float  # The time of its clearest frame.
    score: float

    def evidence(self, text: str = "") -> Evidence:
        return frame(self.peak, text, self.span)


def occurrences(lens: Lens, text: str, span: Span) -> list[Occurrence]:
    """Runs of frames that fit the text better than halfway from its worst to its best."""
    places, scores = curve(lens, text, span)
    if not len(places):
        return []
    frames = lens.view["frames"]
    starts = np.maximum(frames.start[places], span.start)
    ends = np.minimum(frames.end[places], span.end)
    top = float(scores.max())
    low = max(float(np.percentile(scores, 10, method="lower")), top - DEEPEST)
    level = (top + low) / 2 if top - low >= CONTRAST else -np.inf

    runs: list[list[int]] = []
    for place in np.flatnonzero(scores >= level).tolist():
        if runs and starts[place] - ends[runs[-1][-1]] < BRIDGE:
            runs[-1].append(place)
        else:
            runs.append([place])
    found = []
    for run in runs:
        best = max(run, key=lambda place: scores[place])
        if scores[best] >= level + (top - level) / 4 or level == -np.inf:
            whole = Span(float(starts[run[0]]), float(ends[run[-1]]))
            found.append(Occurrence(whole, float(starts[best]), float(scores[best])))
    return found


def pick(found: list[Occurrence], ordinal: int) -> Occurrence | None:
    """The nth occurrence, the last for -1, or the clearest for 0."""
    if not found or ordinal > len(found):
        return None
    return found[ordinal - (ordinal > 0)] if ordinal else max(found, key=lambda one: one.score)
