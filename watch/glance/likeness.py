"""Embedding only the frames that could come out differently.

When two frames embed alike, what differed between them was no news: a presenter's hands, leaves,
far traffic. A later frame that differs no more than that, in each place, shares their vector.
"""

from typing import Any

import cv2
import numpy as np

from backglance.memory.records import Vector
from backglance.video.change import Kept
from backglance.video.images import resize
from backglance.watch.run import WatchRun

GRID = 24, 14
ALIKE = 0.99
SMALL = 0.1  # The share of the picture from which a change is always embedded.
SLACK, NOISE = 1.5, 3  # How far a place may go beyond what it was seen to do: times, plus levels.
NET_NOISE = 50  # Levels, summed over the grid.
LONGEST_SHARING = 15.0


class Likeness:
    def __init__(self, run: WatchRun, state: dict[str, Any] | None) -> None:
        self._embedder = run.models.image_embedder
        self._time: float = state["time"] if state else 0.0
        self._net: float = state["net"] if state else 0.0
        self._grid, self._harmless, self._vector = (
            np.array(state[name] if state else 0, np.float32)
            for name in ("grid", "harmless", "vector")
        )

    def state(self) -> dict[str, Any]:
        arrays = {"grid": self._grid, "harmless": self._harmless, "vector": self._vector}
        return {"time": self._time, "net": self._net} | {
            name: array.tolist() for name, array in arrays.items()
        }

    def embed(self, frames: list[Kept]) -> list[tuple[Vector, bool]]:
        """Each frame's vector, and whether it is like the one before."""
        sure = [one for one in frames if one.change >= SMALL or one.brief]
        vectors = self._embedder.images([one.image for one in sure])
        ready = {one.time: vector for one, vector in zip(sure, vectors, strict=True)}
        return [self._next(frame, ready.get(frame.time)) for frame in frames]

    def _next(self, frame: Kept, vector: Vector | None) -> tuple[Vector, bool]:
        grid = resize(frame.image[::4, ::4], *GRID).astype(np.float32)
        moved, small = np.abs(grid - self._grid).max(axis=2), vector is None
        # Moving about leaves the picture's sum much as it was. Coming and going do not.
        net = float(np.abs((grid - self._grid).sum(axis=(0, 1))).max())
        if vector is None:
            recent = self._harmless.any() and frame.time - self._time < LONGEST_SHARING
            within = (moved <= SLACK * self._harmless + NOISE).all()
            if recent and within and net <= SLACK * self._net + NET_NOISE:
                return self._vector, True
            vector = self._embedder.images([frame.image])[0]
        alike = small and float((vector * self._vector).sum()) >= ALIKE
        around = cv2.dilate(moved, np.ones((3, 3), np.uint8))
        self._harmless = np.maximum(self._harmless, around) if alike else np.zeros_like(moved)
        self._net = max(self._net, net) if alike else 0.0
        self._time, self._grid, self._vector = frame.time, grid, vector
        return vector, alike
