"""How a method watches. Notes are stored under a key made from this."""

from dataclasses import dataclass, fields
from typing import Literal

# Notes stay valid when these change, so a source is not described, and paid for, twice.
UNKEYED = ("snapshot", "windows", "tracks")


@dataclass(frozen=True)
class WatchConfig:
    glance: bool = True
    observe: Literal["changes", "every_second", "never"] = "changes"
    spacing: float = 1.0  # Only part of the key.
    structured: bool = True  # The full schemas, or plain sentences.
    delta: bool = True
    cut: Literal["pictures", "observations", "fixed", "histogram", "never"] = "pictures"
    summary_frames: int = 8  # 0: an episode's summary is put together from its observations.
    summary_words: int = 120
    entities: bool = True
    forest: bool = True
    frame_size: int = 768
    snapshot: bool = True  # Whether the observer sees earlier notes.
    tracks: bool = False  # Follow what moves before a steady camera.
    windows: bool = False  # Changes are observed some seconds to a call, or else not at all.

    @property
    def key(self) -> str:
        """What stored notes are filed under. It is part of the store's format."""
        names = (field.name for field in fields(self) if field.name not in UNKEYED)
        return f"Recipe({', '.join(f'{name}={getattr(self, name)!r}' for name in names)})"

    @property
    def takes_notes(self) -> bool:
        return self.observe != "never" or self.cut != "never"
