"""Short-term memory: which recent frames a question starts from. All follow from stream time."""

import math
import random

import numpy as np

from backglance.memory.records import Span
from backglance.memory.view import View

SHORT_TERM_FRAMES = 32


def evenly(span: Span, count: int) -> list[float]:
    """The middles of `count` equal parts."""
    step = (span.end - span.start) / count
    return sorted({round(span.start + step * (part + 0.5), 3) for part in range(count)})


def newest(span: Span, count: int, step: float) -> list[float]:
    times = (round(span.end - step * back, 3) for back in reversed(range(count)))
    return [time for time in times if time >= span.start]


def window_and_buffer(span: Span) -> list[float]:
    """OASIS: 16 frames at two a second, and 32 at one a second."""
    return sorted({*newest(span, 16, 0.5), *newest(span, 32, 1.0)})


def reservoir(span: Span, size: int = SHORT_TERM_FRAMES) -> list[float]:
    """An even chance for each second of an event. Seeded, so that it is the same at any replay."""
    chance = random.Random(span.start)
    kept: list[float] = []
    for seen, time in enumerate(np.arange(span.start, max(span.end, span.start + 1)).tolist()):
        if seen < size:
            kept.append(time)
        elif (slot := chance.randrange(seen + 1)) < size:
            kept[slot] = time
    return sorted(kept)


def event_wise(view: View, size: int = SHORT_TERM_FRAMES) -> list[float]:
    """EventMemAgent: the open event, and as many whole events before it as fit."""
    episodes = view["episodes"]
    opened = float(episodes.end.max(initial=view.since))
    starts: list[float] = episodes.start[-size:].tolist()
    starts += [opened] if opened < view.at or not starts else []
    ends = [*starts[1:], math.floor(view.at) + 1]
    times: list[float] = []
    for start, end in reversed(list(zip(starts, ends, strict=True))):
        frames = reservoir(Span(start, end), size)
        if len(times) + len(frames) > size:
            break
        times = frames + times
    return [min(time, view.at) for time in times]
