"""From a location to its footage and memory, under one method and one set of models."""

import hashlib
import logging
import threading
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from cachetools import LRUCache
from pydantic import TypeAdapter

from backglance.errors import InputError
from backglance.graph.presets import Method, Profile, check_names, method_named
from backglance.memory.catalog import Card, cards
from backglance.memory.memory import Memory
from backglance.memory.store import Store
from backglance.models.bundle import Models
from backglance.settings import Settings
from backglance.video.identity import path_id
from backglance.video.source import Cue, Part, Source, open_source
from backglance.watch import watcher
from backglance.watch.job import Job

log = logging.getLogger("backglance")

OPEN_MEMORIES = 8
PARTS = TypeAdapter(list[Part])


@dataclass(frozen=True)
class Footage:
    source: Source
    memory: Memory
    shelf: "Shelf"

    @property
    def gone(self) -> bool:
        return not self.source.live and not Path(self.source.location).exists()

    def job(self, **details: Any) -> Job:
        shelf = self.shelf
        recipe, hearing = shelf.method.recipe, shelf.settings.hearing
        return Job(self.source, self.memory, shelf.models, recipe, hearing, **details)

    def catch_up(self, job: Job, quick: bool = False, retry: bool = False) -> None:
        """Watch as far as the job says. `quick` stops after the glance."""
        recipe = job.recipe
        if self.gone or not (recipe.glance or recipe.takes_notes):
            return self.memory.refresh()
        self._update_card()
        try:
            watcher.glance_at(job) if quick else watcher.watch(job, retry)
        finally:
            self._update_card()

    def _update_card(self) -> None:
        settings, source, store = self.shelf.settings, self.source, self.memory.store
        old = store.card()
        observers, model = old.observers if old else [], self.shelf.models.chat.name
        if observers and model not in observers:
            log.info(f"Observing {source.name} afresh with {model}. Earlier notes are kept.")
        watched = max(self.memory.mark("glance").through, self.memory.mark("notes").through)
        card = Card(
            id=source.id,
            name=source.name,
            location=source.location,
            duration=watcher.end_of(self.job()),
            watched=max(watched, old.watched if old else 0.0),
            live=source.live,
            image_embedder=settings.image_embedder,
            text_embedder=settings.text_embedder,
            observers=list(dict.fromkeys([*observers, model])),
            details={
                "parts": PARTS.dump_python(source.parts, mode="json"),
                "speech": self.memory.speech_key,
            },
        )
        if card != old:
            store.save_card(card)


class Shelf:
    def __init__(self, settings: Settings, models: Models | None = None) -> None:
        check_names(settings.method, settings.ablate)
        self.settings = settings
        self.models = models or Models(settings)
        self._memories: LRUCache[tuple[str, str], Memory] = LRUCache(OPEN_MEMORIES)
        self._lock = threading.Lock()

    @cached_property
    def profile(self) -> Profile:
        return self.settings.profile or ("small" if self.models.chat.small else "capable")

    @cached_property
    def method(self) -> Method:
        return method_named(self.settings.method, self.profile, self.settings.ablate)

    def open(self, location: str | Path, subtitles: Sequence[Cue] | None = None) -> Footage:
        """A file, a folder, or the id or old path of a source that memory knows."""
        try:
            source = open_source(location, self._known_parts(location), subtitles=subtitles)
            speech_key = self._speech_key(source)
        except InputError:
            if (card := self._card_of_missing(location)) is None:
                raise
            if card.location != str(location) and self._is_at(card):
                return self.open(card.location)
            parts = PARTS.validate_python(card.details["parts"])
            source = Source(card.id, card.name, card.location, parts)
            speech_key = card.details["speech"]
        return Footage(source, self._memory(source, speech_key), self)

    def forget(self, location: str | Path) -> list[Card]:
        """Delete the memory of a source, and of any file that stood at its path before."""
        ids = {str(location)}
        try:
            ids.add(open_source(location).id)
        except InputError:
            ids.add(path_id(Path(location).expanduser().resolve()))
        path = _absolute(location)
        found = [card for card in cards(self.settings) if card.id in ids or card.location == path]
        if not found:
            raise InputError(f"Nothing is remembered of {location}.")
        for card in found:
            Store(self.settings, card.id).delete()
        self.close()
        return found

    def close(self) -> None:
        with self._lock:
            self._memories.clear()

    def _memory(self, source: Source, speech_key: str) -> Memory:
        store = Store(self.settings, source.id)
        card = store.card()
        if card:
            card.check(self.settings)
        notes_key = _digest(self.models.chat.name, self.profile, self.method.recipe)
        with self._lock:
            key = (source.id, speech_key)
            # Without a card, what this process holds was forgotten by another.
            if key not in self._memories or (not card and self._memories[key].has_read):
                self._memories[key] = Memory(store, notes_key, speech_key)
            return self._memories[key]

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
