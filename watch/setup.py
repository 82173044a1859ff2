"""What all sources share: the settings, the models, the way of watching, and open memories."""

import hashlib
import threading
from collections.abc import Callable
from functools import cached_property

from cachetools import LRUCache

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
        self.settings, self.models, self._config_for = settings, models, config_for
        self._memories: LRUCache[tuple[str, str], Memory] = LRUCache(OPEN_MEMORIES)
        self._lock = threading.Lock()

    @cached_property
    def profile(self) -> Profile:
        return self.settings.profile or ("small" if self.models.chat.small else "capable")

    @cached_property
    def config(self) -> WatchConfig:
        return self._config_for(self.profile)

    def info(self, source_id: str) -> SourceInfo | None:
        info = Store(self.settings, source_id).card()
        if info:
            info.check(self.settings)
        return info

    def memory(self, source_id: str, speech_key: str) -> Memory:
        store, info = Store(self.settings, source_id), self.info(source_id)
        notes_key = _digest(f"({self.models.chat.name!r}, {self.profile!r}, {self.config.key})")
        with self._lock:
            key = (source_id, speech_key)
            # Without a card, what this process holds was forgotten by another.
            if key not in self._memories or (not info and self._memories[key].has_read):
                self._memories[key] = Memory(store, notes_key, speech_key)
            return self._memories[key]

    def speech_key(self, source: Source) -> str:
        """Speech is heard afresh when its settings, or a file's subtitles, change."""
        if not self.settings.hearing:
            return "none"
        subtitles = [] if source.growing else source.subtitles()
        hints = [self.settings.language, self.settings.vocabulary]
        hints = [cue.speaker for cue in subtitles] or hints
        # Without hints the key is the one that older stores have.
        return _digest(repr((subtitles or self.settings.speech_model, *hints * any(hints))))

    def drop_memories(self) -> None:
        with self._lock:
            self._memories.clear()


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:10]
