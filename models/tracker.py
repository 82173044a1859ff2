"""Detections in successive frames, linked into the paths of objects.

At a few frames a second an object's boxes often do not overlap, so linking goes by the distance
from where the object was heading, by its size and by its colours.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from backglance.models.boxes import area, centre, clear_of_edges
from backglance.models.detector import Detection
from backglance.video.images import Box

Sightings = list[tuple[float, Box]]

PATIENCE = 1.5  # Seconds for which a hidden object is waited for.
HEADING = 1.1  # Seconds of path that say where it is heading.
# What each difference adds to the cost of a link. From 1 there is none.
SPREAD, SPREAD_A_SECOND, UNKNOWN_SPEED = 0.8, 0.5, 6.0  # In the object's own sizes.
SPREAD_BY_SPEED, SIZE_WEIGHT = 0.4, 0.6


@dataclass(frozen=True)
class Track:
    name: str
    path: Sightings
    lost_at: float | None = None  # The first frame after the last sighting, if there was one.

    @property
    def start(self) -> float:
        return self.path[0][0]

    @property
    def end(self) -> float:
        return self.path[-1][0]

    @property
    def direction(self) -> str:
        return direction_of(self.path)


def direction_of(path: Sightings) -> str:
    """From first sighting to last, as seen in the picture."""
    boxes = [box for _, box in path]
    across, down = np.subtract(centre(boxes[-1]), centre(boxes[0]))
    # A box cut by the picture's edge grows and shrinks without coming any nearer.
    whole = [box for box in boxes if clear_of_edges(box)] or boxes[:1]
    first, last = size_of(whole[0]), size_of(whole[-1])
    if max(first, last) > 1.4 * min(first, last) and abs(across) < 3 * abs(last - first):
        return "towards the camera" if last > first else "away from the camera"
    if math.hypot(across, down) < max(0.03, 0.25 * first):
        return "still"
    if abs(across) >= abs(down):
        return "right" if across > 0 else "left"
    return "down" if down > 0 else "up"


def size_of(box: Box) -> float:
    return max(math.sqrt(area(box)), 1e-3)


def expected(path: Sightings, time: float) -> Box:
    """Where an object will be if it keeps its recent speed."""
    seen, last = path[-1]
    before, first = min([*path[-2:], *(point for point in path if point[0] >= seen - HEADING)])
    ahead = min(time - seen, PATIENCE) / (seen - before) if seen > before else 0.0
    across, down = np.subtract(centre(last), centre(first)) * ahead
    return last[0] + across, last[1] + down, last[2] + across, last[3] + down


def link_cost(path: Sightings, time: float, box: Box) -> float:
    guess, waited = expected(path, time), min(time - path[-1][0], 2 * PATIENCE)
    spread = SPREAD + waited * (SPREAD_A_SECOND if len(path) > 1 else UNKNOWN_SPEED)
    size = max(size_of(guess), size_of(box))
    # An object that changes speed more often stops than leaps.
    distance = min(
        math.dist(centre(guess), centre(box)),
        0.3 * size + math.dist(centre(path[-1][1]), centre(box)),
    )
    spread += SPREAD_BY_SPEED * math.dist(centre(guess), centre(path[-1][1])) / size
    return distance / (size * spread) + SIZE_WEIGHT * abs(math.log(size_of(box) / size_of(guess)))


def assign(costs: Sequence[Sequence[float]]) -> dict[int, int]:
    """The cheapest links that cost under 1, from row to column."""
    if not len(costs):
        return {}
    from scipy.optimize import linear_sum_assignment  # Slow to import.

    capped = np.minimum(costs, 1.0)
    return {
        int(r): int(c)
        for r, c in zip(*linear_sum_assignment(capped), strict=True)
        if capped[r, c] < 1
    }


def follow(detections: Sequence[tuple[float, list[Detection]]]) -> list[Track]:
    """The track of each object in the frames of one shot, in order of appearance.

    Give every frame that was looked at, empty ones too: they tell when an object was lost.
    """
    frames = sorted(dict(detections).items())
    following = dict(pairwise(time for time, _ in frames))
    paths: list[tuple[str, Sightings]] = []
    for time, found in frames:
        waiting = [(name, p) for name, p in paths if time - following[p[-1][0]] <= PATIENCE]
        links = assign(
            [
                [link_cost(path, time, one.box) + (name != one.name) for name, path in waiting]
                for one in found
            ]
        )
        for number, one in enumerate(found):
            if number in links:
                waiting[links[number]][1].append((time, one.box))
            else:
                paths.append((one.name, [(time, one.box)]))
    tracks = [Track(name, path, following.get(path[-1][0])) for name, path in paths]
    return sorted(tracks, key=lambda track: (track.path[0], track.name))
