"""From a location to its footage and memory, under one method and one set of models."""

import hashlib
import threading
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

from cachetools import LRUCache

from backglance.errors import InputError
from backglance.graph.footage import PARTS, Footage
from backglance.graph.presets import Method, Profile, check_names, method_named
from backglance.memory.catalog import Card, cards, store_folder
from backglance.memory.memory import Memory
from backglance.memory.store import Store
from backglance.models.bundle import Models
from backglance.settings import Settings
from backglance.video.address import address_of
from backglance.video.clock import parse_date
from backglance.video.identity import path_id
from backglance.video.live import Camera, Playback, camera_id, playback_id
from backglance.video.source import Cue, Part, Source, open_source
from backglance.watch.allocator import share_one_heap

OPEN_MEMORIES = 8


class Shelf:
    def __init__(self, settings: Settings, models: Models | None = None) -> None:
        check_names(settings.method, settings.ablate)
        share_one_heap()  # Not at the first watch: a server has started its threads by then.
        self.settings = settings
        self.models, self._owns_models = models or Models(settings), models is None
        self._memories: LRUCache[tuple[str, str], Memory] = LRUCache(OPEN_MEMORIES)
        self._lock = threading.Lock()

    @cached_property
    def profile(self) -> Profile:
        return self.settings.profile or ("small" if self.models.chat.small else "capable")

    @cached_property
    def method(self) -> Method:
        return method_named(self.settings.method, self.profile, self.settings.ablate)

    def open(self, location: str | Path, subtitles: Sequence[Cue] | None = None) -> Footage:
        """A file, a folder, a stream, or the id or old path of a source that memory knows."""
        return self._open(location, subtitles, self.settings.realtime)

    def _open(
        self, location: str | Path, subtitles: Sequence[Cue] | None, realtime: bool
    ) -> Footage:
        source: Source
        if address := address_of(location):
            folder = store_folder(self.settings, camera_id(address))
            source = Camera(address, folder, self.settings.footage_cap, self.settings.ca_file)
            self._card(source.id)
            return Footage(source, self, self._speech_key(source))
        try:
            source = open_source(location, self._known_parts(location), subtitles=subtitles)
            speech_key = self._speech_key(source)
        except InputError:
            if (card := self._card_of_missing(location)) is None:
                raise
            if card.location != str(location) and (card.live or self._is_at(card)):
                return self._open(card.location, None, card.live)
            parts = PARTS.validate_python(card.details["parts"])
            source = Source(card.id, card.name, card.location, parts)
            speech_key, realtime = card.details["speech"], False
        source_id = playback_id(source) if realtime else source.id
        if (start := self._start(self._card(source_id))) is not None:
            source.date(start)
        if realtime:
            source = Playback(source, store_folder(self.settings, source_id))
        return Footage(source, self, speech_key, start)

    def forget(self, location: str | Path) -> list[Card]:
        """Delete the memory of a source, and of any file that stood at its path before."""
        if address := address_of(location):
            location = address.shown
        ids = {str(location)}
        try:
            ids.add(camera_id(address) if address else open_source(location).id)
        except InputError:
            ids.add(path_id(Path(location).expanduser().resolve()))
        path = _absolute(location)
        found = [card for card in cards(self.settings) if card.id in ids or card.location == path]
        if not found:
            raise InputError(f"Nothing is remembered of {location}.")
        for card in found:
            Store(self.settings, card.id).delete()
        self._drop_memories()
        return found

    def close(self) -> None:
        self._drop_memories()
        if self._owns_models:  # Or Python's exit would wait for the calls in flight.
            self.models.close()

    def _drop_memories(self) -> None:
        with self._lock:
            self._memories.clear()

    def memory(self, source_id: str, speech_key: str) -> Memory:
        store, card = Store(self.settings, source_id), self._card(source_id)
        notes_key = _digest(self.models.chat.name, self.profile, self.method.recipe)
        with self._lock:
            key = (source_id, speech_key)
            # Without a card, what this process holds was forgotten by another.
            if key not in self._memories or (not card and self._memories[key].has_read):
                self._memories[key] = Memory(store, notes_key, speech_key)
            return self._memories[key]

    def _card(self, source_id: str) -> Card | None:
        card = Store(self.settings, source_id).card()
        if card:
            card.check(self.settings)
        return card

    def _start(self, card: Card | None) -> float | None:
        """When a recording began: as the user says now, or else as they said before."""
        if (text := self.settings.start) is None:
            return card.details.get("start") if card else None
        if (moment := parse_date(text)) is None:
            raise InputError(f'The start {text!r:.60} is not a date. Try "2026-03-01 14:30".')
        return moment.timestamp()

    def _speech_key(self, source: Source) -> str:
        """Speech is heard afresh when the speech model, or a file's subtitles, change."""
        if not self.settings.hearing:
            return "none"
        subtitles = [] if source.growing else source.subtitles()
        return _digest(subtitles or self.settings.speech_model)

    def _known_parts(self, location: str | Path) -> list[Part]:
        folder = Path(location).expanduser()
        card = (
            Store(self.settings, path_id(folder.resolve())).card() if _is_folder(folder) else None
        )
        return PARTS.validate_python(card.details["parts"]) if card else []

    def _card_of_missing(self, location: str | Path) -> Card | None:
        path = _absolute(location)
        known = [c for c in cards(self.settings) if str(location) == c.id or path == c.location]
        usable = [card for card in known if str(location) == card.id or not Path(path).exists()]
        # Of several files that stood at one path, none can be told to be the one meant.
        return usable[0] if len(usable) == 1 else None

    def _is_at(self, card: Card) -> bool:
        try:
            return open_source(card.location).id == card.id
        except InputError:
            return False


def _is_folder(path: Path) -> bool:
    try:
        return path.is_dir()
    except OSError:  # Such as a name that is too long; opening it names the cause.
        return False


def _absolute(location: str | Path) -> str:
    return str(Path(location).expanduser().absolute())


def _digest(*values: object) -> str:
    return hashlib.sha256(repr(values).encode()).hexdigest()[:10]
