"""What all sources share: the settings, the models, the way of watching, and open memories."""

import hashlib
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property

from cachetools import LRUCache

from backglance.errors import ModelUnavailableError
from backglance.memory.catalog import SourceInfo
from backglance.memory.memory import Memory
from backglance.memory.store import Store
from backglance.models.bundle import Models
from backglance.settings import Profile, Settings
from backglance.video.source import Source
from backglance.watch.config import WatchConfig

OPEN_MEMORIES = 8


class WatchSetup:
    """The profile may depend on the model server, so nothing asks for it until it is needed."""

    def __init__(
        self, settings: Settings, models: Models, config_for: Callable[[Profile], WatchConfig]
    ) -> None:
        self.settings, self.models, self.config_for = settings, models, config_for
        self._memories: LRUCache[tuple[str, str, str, int], Memory] = LRUCache(OPEN_MEMORIES)
        self._lock = threading.Lock()

    @cached_property
    def profile(self) -> Profile:
        if self.settings.profile:
            return self.settings.profile
        small = self.models.identity.small
        return "small" if (self.models.chat.small if small is None else small) else "capable"

    @property
    def known_profile(self) -> Profile | None:
        """None while the model's server cannot be reached."""
        with suppress(ModelUnavailableError):
            return self.profile if self.models.identity.name else None
        return None

    @cached_property
    def config(self) -> WatchConfig:
        return self.config_for(self.profile)

    def info(self, source_id: str) -> SourceInfo | None:
        info = Store(self.settings, source_id).card()
        if info:
            info.check(self.settings)
        return info

    def memory(self, source_id: str, speech_key: str, clock: int = 0, model: bool = True) -> Memory:
        """Without `model`, the notes are those that reach furthest, whoever wrote them."""
        store, info = Store(self.settings, source_id), self.info(source_id)
        notes_key = self._notes_key if model else _fullest_notes(store)
        with self._lock:
            key = (source_id, notes_key, speech_key, clock)
            # Without a card, what this process holds was forgotten by another.
            if key not in self._memories or (not info and self._memories[key].has_read):
                self._memories[key] = Memory(store, notes_key, speech_key, clock)
            return self._memories[key]

    @property
    def _notes_key(self) -> str:
        return _digest(f"({self.models.identity.name!r}, {self.profile!r}, {self.config.key})")

    def speech_key(self, source: Source) -> str:
        """Speech is heard afresh when its settings, or a file's subtitles, change."""
        settings = self.settings
        if not settings.hearing:
            return "none"
        hints: list[object] = [settings.language, settings.vocabulary]
        hints *= any(hints)  # Without any, the key is the one that older stores have.
        if settings.audio_track:
            hints.append(settings.audio_track)
        if not source.growing and (cues := source.subtitles()):
            hints += [cues, [cue.speaker for cue in cues], source.given_cues is None]
        if not source.growing and source.parts[0].tracks > 1:
            hints.append("every track")
        if not source.growing and (gaps := source.unheard(0.0, source.duration)):
            hints.append(gaps)
        return _digest(repr((settings.speech_model, *hints)))

    def drop_memories(self) -> None:
        with self._lock:
            self._memories.clear()


def _fullest_notes(store: Store) -> str:
    if not store.card():
        return "none"
    with store.reading() as client:
        marks = store.marks(client)
    reach = {name: mark.through for name, mark in marks.items() if name.startswith("notes-")}
    return max(reach, key=reach.__getitem__, default="none").removeprefix("notes-")


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:10]
