"""Detections in successive frames, linked into the paths of objects.

At a few frames a second an object's boxes often do not overlap, so linking goes by the distance
from where the object was heading (trackpy), and not by overlap.
"""

import math
import threading
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from backglance.models.boxes import area
from backglance.models.detector import Detection
from backglance.models.runtime import Lazy
from backglance.video.images import Box

Sightings = list[tuple[float, Box]]

PATIENCE = 1.5  # Seconds for which a hidden object is waited for.
REACH = 2.5  # How far from its expected place an object may turn up, in its own sizes,
REACH_LIMITS = (0.1, 0.35)  # and at least and at most, as shares of the picture.

_LINK_LOCK = threading.Lock()  # trackpy numbers its tracks with a global counter.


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
        """From first sighting to last, as seen in the picture."""
        boxes = [box for _, box in self.path]
        across, down, _ = _place(boxes[-1]) - _place(boxes[0])
        # A box cut by the picture's edge grows and shrinks without coming any nearer.
        whole = [box for box in boxes if min(box) > 0.01 and max(box) < 0.99] or boxes[:1]
        first, last = _place(whole[0])[2], _place(whole[-1])[2]
        if max(first, last) > 1.4 * min(first, last) and abs(across) < 3 * abs(last - first):
            return "towards the camera" if last > first else "away from the camera"
        if math.hypot(across, down) < max(0.03, 0.25 * first):
            return "still"
        if abs(across) >= abs(down):
            return "right" if across > 0 else "left"
        return "down" if down > 0 else "up"


def follow(detections: Sequence[tuple[float, list[Detection]]]) -> list[Track]:
    """The track of each object in the frames of one shot, in order of appearance.

    Give every frame that was looked at, empty ones too: they tell when an object was lost.
    """
    frames = sorted(dict(detections).items())
    times = [time for time, _ in frames]
    following = dict(pairwise(times))
    tracks = [
        Track(name, path, following.get(path[-1][0]))
        for name in {one.name for _, found in frames for one in found}
        for path in _link(
            times, [[one.box for one in found if one.name == name] for _, found in frames]
        )
    ]
    return sorted(tracks, key=lambda track: (track.path[0], track.name))


def _link(times: list[float], boxes: list[list[Box]]) -> list[Sightings]:
    places = [np.reshape([_place(box) for box in frame], (-1, 3)) for frame in boxes]
    reach = float(np.clip(REACH * np.median(np.concatenate(places)[:, 2]), *REACH_LIMITS))
    step = np.median(np.diff(times)) if len(times) > 1 else PATIENCE
    paths: defaultdict[int, Sightings] = defaultdict(list)

    def predict(frame: int, points: list[Any]) -> list[NDArray[np.float64]]:
        return [_expected(paths[point.track.id], times[frame]) for point in points]

    trackpy = _trackpy()
    with _LINK_LOCK:
        for frame, ids in trackpy.link_iter(
            places,
            reach,
            memory=max(round(PATIENCE / step), 1),
            predictor=predict,
            adaptive_stop=reach / 1000,  # In a crowd, reach less far.
            link_strategy="recursive",
        ):
            for track, box in zip(ids, boxes[frame], strict=True):
                paths[track].append((times[frame], box))
    return list(paths.values())


def _expected(path: Sightings, time: float) -> NDArray[np.float64]:
    """Where an object will be if it keeps its recent speed."""
    (before, first), (seen, last) = path[-4:][0], path[-1]
    if seen == before:
        return _place(last)
    return _place(last) + (_place(last) - _place(first)) * (time - seen) / (seen - before)


def _place(box: Box) -> NDArray[np.float64]:
    """The centre, and the size, which stands for nearness."""
    return np.array([(box[0] + box[2]) / 2, (box[1] + box[3]) / 2, math.sqrt(area(box))])


@Lazy
def _trackpy() -> Any:
    import trackpy

    trackpy.quiet()
    return trackpy
