"""Scenes and chapters, worked out from what a view holds and never stored.

A scene runs for as long as some later frame still looks like an earlier one, so cutting back and
forth between two cameras does not end it.
"""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from backglance.memory.records import Record, Span
from backglance.memory.view import View

REACH = 45  # How many frames back a likeness still ties a scene together.
ALIKE = 0.78
SHORTEST = 5.0
BLOCK = 256
EPISODES_A_CHAPTER = 8


class SuperEvent(NamedTuple):
    span: Span
    episodes: list[Record]


def scenes(view: View, alike_from: float = ALIKE) -> list[Span]:
    """They cover the view from end to end."""
    frames = view["frames"]
    earliest = np.arange(len(frames))
    for first in range(0, len(frames), BLOCK):
        places = np.arange(max(first - REACH, 0), min(first + BLOCK, len(frames)))
        vectors = frames.vectors(places)
        alike = (vectors @ vectors.T >= alike_from) & (places[:, None] - places <= REACH)
        earliest[first : places[-1] + 1] = places[alike.argmax(axis=1)][first - places[0] :]
    untied = np.minimum.accumulate(earliest[::-1])[::-1] == np.arange(len(frames))
    starts = [view.since]
    for time in frames.start[untied].tolist():
        if time - starts[-1] >= SHORTEST and view.at - time >= 1:
            starts.append(time)
    return [Span(*pair) for pair in pairwise([*starts, view.at])]


def chapters(view: View) -> list[SuperEvent]:
    """VideoTapestry's super events: the episodes of one scene, up to eight at a time."""
    episodes, found = view["episodes"], []
    for scene in scenes(view, _alike_in(view)):
        inside = episodes.within(scene)
        middles = (episodes.start[inside] + episodes.end[inside]) / 2
        own = inside[(middles >= scene.start) & (middles <= scene.end)]
        inside = own if len(own) else inside[:1]
        groups = np.array_split(inside, max(-(-len(inside) // EPISODES_A_CHAPTER), 1))
        starts = [scene.start, *(float(episodes.start[group[0]]) for group in groups[1:])]
        for group, edges in zip(groups, pairwise([*starts, scene.end]), strict=True):
            found.append(SuperEvent(Span(*edges), episodes.records(group)))
    return found


def _alike_in(view: View) -> float:
    """In footage of one style, such as slides or a cartoon, even unrelated frames look alike."""
    frames = view["frames"]
    if len(frames) < 2:
        return ALIKE
    sample = frames.vectors(np.linspace(0, len(frames) - 1, 200).astype(np.intp))
    return float(np.clip(np.percentile(sample @ sample.T, 25) + 0.16, ALIKE, 0.92))
