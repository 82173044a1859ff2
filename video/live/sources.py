"""Sources that grow while they are read. One process records; any number read along."""

import math
import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import replace
from itertools import takewhile
from pathlib import Path

from filelock import FileLock, Timeout

from backglance.video.identity import path_id
from backglance.video.live.address import Address
from backglance.video.live.recorder import record
from backglance.video.live.segment_store import PUBLISH_SECONDS, SegmentStore, write_whole
from backglance.video.source import Cue, Gap, Part, Picture, Source


class LiveSource(Source, ABC):
    live = True

    def __init__(self, id: str, name: str, location: str, folder: Path) -> None:
        super().__init__(id, name, location, [], growing=True)
        self.folder = folder
        self._refreshing = threading.Lock()

    def refresh(self) -> None:
        """Take in what has been recorded since."""
        with self._refreshing:
            self.parts = self._recorded()

    def lock(self) -> FileLock:
        """Held by the one process that records."""
        return FileLock(self.folder / "recorder.lock")

    @property
    def watched(self) -> bool:
        if not self.folder.exists():
            return False
        try:
            with self.lock().acquire(timeout=0.1):
                return False
        except Timeout:
            return True

    @property
    def finished(self) -> bool:
        """Whether nothing more can ever come."""
        return False

    @property
    def silence(self) -> float:
        """Seconds since footage last arrived."""
        try:
            return max(time.time() - self._tip.stat().st_mtime, 0.0)
        except FileNotFoundError:
            return 0.0

    def pictures(self, start: float = 0.0) -> Iterator[Picture | Gap]:
        end = self.duration  # The newest file already holds more than has been announced.
        return takewhile(
            lambda item: (item.start if isinstance(item, Gap) else item.time) < end,
            super().pictures(start),
        )

    def subtitles(self, start: float = 0.0, end: float = math.inf) -> list[Cue]:
        return []

    def unheard(self, start: float, end: float) -> list[Gap]:
        return []

    def keep(self, start: float, end: float) -> None:
        """Mark footage as cited, so that it is the last to go."""

    @abstractmethod
    def record(self, stop: threading.Event, until: float = math.inf) -> None:
        """Add footage until `stop`, `until` or the source's end. The caller holds the lock."""

    @abstractmethod
    def _recorded(self) -> list[Part]: ...

    @property
    @abstractmethod
    def _tip(self) -> Path:
        """The file that is rewritten whenever footage arrives."""


class Camera(LiveSource):
    """A stream or a webcam, read from the footage that is kept of it."""

    def __init__(
        self, address: Address, folder: Path, cap: int, trusted: Path | None = None
    ) -> None:
        """`trusted` has the certificates to verify it against, in place of the system's."""
        super().__init__(folder.name, address.name, address.shown, folder)
        self._address, self._store = address, SegmentStore(folder / "footage", cap)
        self._trusted = trusted
        self.refresh()

    @property
    def has_picture(self) -> bool:
        return True

    @property
    def has_sound(self) -> bool:
        return any(segment.sound for segment in self._store.closed) or self._store.sound

    def keep(self, start: float, end: float) -> None:
        self._store.cite(start, end)

    def record(self, stop: threading.Event, until: float = math.inf) -> None:
        own = SegmentStore(self._store.folder, self._store.cap)
        record(self._address, own, stop, until, self._trusted)

    def _recorded(self) -> list[Part]:
        return list(self._store.read())

    @property
    def _tip(self) -> Path:
        return self._store.tip


class Playback(LiveSource):
    """A file or a folder at real speed. It resumes where it stopped, and copies nothing."""

    def __init__(self, played: Source, folder: Path) -> None:
        super().__init__(playback_id(played), played.name, played.location, folder)
        self._played, self.choice, self.given_cues = played, played.choice, played.given_cues
        self.refresh()

    @property
    def has_picture(self) -> bool:
        return self._played.has_picture

    @property
    def has_sound(self) -> bool:
        return self._played.has_sound

    @property
    def finished(self) -> bool:
        return self.duration >= self._played.duration

    def subtitles(self, start: float = 0.0, end: float = math.inf) -> list[Cue]:
        return self._played.subtitles(start, end)

    def record(self, stop: threading.Event, until: float = math.inf) -> None:
        self.refresh()
        began = time.monotonic() - (reached := self.duration)
        while reached < until and not self.finished and not stop.wait(PUBLISH_SECONDS):
            reached = min(time.monotonic() - began, until)
            write_whole(self._tip, str(reached).encode())
            self.refresh()

    def _recorded(self) -> list[Part]:
        reached = float(self._tip.read_text()) if self._tip.exists() else 0.0
        return [
            replace(part, duration=min(part.duration, reached - part.start))
            for part in self._played.parts
            if part.start < reached
        ]

    @property
    def _tip(self) -> Path:
        return self.folder / "played"


def camera_id(address: Address) -> str:
    return path_id(Path(address.shown))


def playback_id(played: Source) -> str:
    return path_id(Path("realtime", played.id))
