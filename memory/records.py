"""What memory holds. A record never changes meaning once written; later ones build on it."""

from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict

from backglance.video.parts import SEAM
from backglance.video.source import Gap

Vector = NDArray[np.float32]
Layer = Literal[
    "frames",
    "screen_text",
    "speech",
    "observations",
    "episodes",
    "pins",
    "entities",
    "dialogue",
    "tracks",
    "crops",
    "former_tracks",
]
Writer = Literal["glance", "speech", "tracks", "notes", "forest", "dialogue"]

# Each writer has its own watermark.
WRITER_LAYERS: dict[Writer, tuple[Layer, ...]] = {
    "glance": ("frames", "screen_text"),
    "speech": ("speech",),
    "tracks": ("tracks", "crops", "former_tracks"),
    "notes": ("observations", "episodes", "pins", "entities"),
    "forest": ("pins",),
    "dialogue": ("dialogue",),
}


class Record(BaseModel):
    model_config = ConfigDict(frozen=True)

    id: str
    layer: Layer
    start: float
    end: float
    known_at: float  # The latest stream time among the record's inputs.
    text: str = ""
    children: list[str] = []
    data: dict[str, Any] = {}

    def failed(self, reason: str) -> Record:
        """The blank that stands for this note when its model call fails or is skipped."""
        return self.model_copy(update={"text": "", "data": self.data | {"failure": reason}})


class Entry(NamedTuple):
    record: Record
    vector: Vector


class Watermark(BaseModel):
    """A writer's watermark. Saving it is what makes a batch count."""

    through: float = -1.0
    ended_at: float | None = None  # The source's stated length when the writer reached its end.
    batch: int = 0
    rewrites: int = 0
    volume: int = 0  # Which of each layer's collections the next batch goes into.
    gaps: list[Gap] = []
    state: dict[str, Any] = {}
    ahead: list[tuple[float, float]] = []  # Written already, before a late file came in between.

    @property
    def position(self) -> float:
        """Where the writer goes on."""
        return float(self.state.get("cursor", self.through))

    def skipping(self, writer: str, duration: float, stretch: bool = True) -> Watermark:
        """Past the next stretch that is written already, with nothing in mind from before it."""
        through = self.ahead[0][1] if stretch else self.through
        states = {
            "glance": {
                "screen": {"time": 0.0, "lines": [], "text": None},
                "lacked": self.state.get("lacked", []),
            },
            "speech": {"cursor": max(through, 0.0)},
            "tracks": {"scene": {"last_id": self.state.get("scene", {}).get("last_id", 0)}},
        }
        ended_at = duration if through > duration - SEAM else None
        moved = {"through": through, "ended_at": ended_at, "ahead": self.ahead[stretch:]}
        return self.model_copy(update=moved | {"state": states.get(writer, {})})


@dataclass(frozen=True, order=True)
class Span:
    start: float
    end: float

    @property
    def middle(self) -> float:
        return (self.start + self.end) / 2


def record_id(layer: Layer, time: float, suffix: str = "") -> str:
    """Ids follow from layer and time, so writing a batch twice stores it once."""
    return f"{layer}:{round(time * 1000):012d}" + (f":{suffix}" if suffix else "")
