"""A source with its memory, and bringing the one up to the other."""

import logging
import time
from collections.abc import Generator
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter

from backglance.errors import InputError, ModelUnavailableError
from backglance.memory import zones
from backglance.memory.catalog import ORDER_FILE, SourceInfo, store_folder
from backglance.memory.memory import Memory
from backglance.video.live.sources import LiveSource
from backglance.video.source import Part, Source
from backglance.watch import live, watcher
from backglance.watch.config import WatchConfig
from backglance.watch.glance.clocks import with_clocks_read
from backglance.watch.run import WatchRun
from backglance.watch.setup import WatchSetup

log = logging.getLogger("backglance")

PARTS = TypeAdapter(list[Part])
CARD_SECONDS = 2.0
SET_START = "Set the time with --start."


def stored(parts: list[Part]) -> Any:
    return PARTS.dump_python(parts, mode="json", exclude_defaults=True)


def is_in_place(card: SourceInfo) -> bool:
    """Whether a single file is still where its card says."""
    with suppress(InputError):
        return any(part.media() for part in PARTS.validate_python(card.details["parts"]))
    return False


@dataclass(frozen=True)
class WatchedSource:
    source: Source
    setup: WatchSetup
    speech_key: str
    start: float | None = None  # The POSIX time that the user gave for its beginning.
    clock: int = 0  # As on its card, when it was opened.
    has_model: bool = True

    @cached_property
    def memory(self) -> Memory:
        """Notes are kept by model, so this is the first thing that needs the model server."""
        memory = self.setup.memory(self.source.id, self.speech_key, self.clock, self.has_model)
        memory.unreadable = self.source.unreadable
        return memory

    @property
    def config(self) -> WatchConfig:
        return self.setup.config if self.has_model else self.setup.config_for("capable")

    def for_glancing(self) -> WatchedSource:
        """For work that calls no language model, and so can do without its server."""
        try:
            self.memory  # noqa: B018
        except ModelUnavailableError as error:
            log.warning(f"Going on without the model: {error}")
            return replace(self, has_model=False)
        return self

    @property
    def folder(self) -> Path:
        return store_folder(self.setup.settings, self.source.id)

    @property
    def gone(self) -> bool:
        return not self.source.live and not Path(self.source.location).exists()

    @property
    def doubts(self) -> list[str]:
        """For each file whose time of day is ambiguous, why."""
        doubted = [part for part in self.source.parts if part.date.doubt and self.start is None]
        return [
            f"The time of {p.path.name} is in doubt: {p.date.doubt}. {SET_START}" for p in doubted
        ]

    @property
    def end(self) -> float:
        """Where a recording ends, or how far a live source has been watched."""
        run = self.run()
        return max(live.present(run), 0.0) if self.source.live else watcher.end_of(run)

    def run(self, **details: Any) -> WatchRun:
        setup = self.setup
        config, hearing = self.config, setup.settings.hearing
        return WatchRun(self.source, self.memory, setup.models, config, hearing, **details)

    def refresh(self) -> None:
        """Take in what others have written: memory first, so that all of it has its footage."""
        self.memory.refresh()
        if isinstance(self.source, LiveSource):
            self.source.refresh()

    def catch_up(self, run: WatchRun, quick: bool = False, retry: bool = False) -> None:
        """Watch a recording as far as the run says. `quick` stops after the glance.

        Of a live source this only reads what its watcher has written.
        """
        config = run.config
        if self.gone or self.source.live or not (config.glance or config.takes_notes):
            return self.refresh()
        self._update_card()
        try:
            if run.patient:
                watcher.glance_at(run) if quick else watcher.watch(run, retry)
            elif config.glance:
                watcher.listen(run)
            self._read_clocks(run)
        finally:
            self._update_card()

    def listen(self, run: WatchRun) -> None:
        """Bring the speech up to the run's time, and nothing else."""
        if self.gone or self.source.live:
            self.refresh()
        else:
            self._update_card()
            watcher.listen(run)

    def follow(self, run: WatchRun, quick: bool = False) -> Generator[float]:
        """Record and watch a live source, yielding its present as that moves on."""
        assert isinstance(self.source, LiveSource)
        self.refresh()
        self._update_card()
        due = 0.0
        try:
            with closing(live.following(run, quick)) as moments:
                for now in moments:
                    if time.monotonic() >= due:
                        self._update_card()
                        due = time.monotonic() + CARD_SECONDS
                    yield now
        finally:
            self.refresh()
            self._update_card()
            if not (self.source.parts or self.source.watched or self._holds_user_data()):
                self.memory.store.delete()  # A mistyped address leaves nothing behind.

    def _holds_user_data(self) -> bool:
        """Zones, conversations and the page's orders can come before any footage."""
        kept = any((self.folder / name).exists() for name in (zones.FILE, ORDER_FILE))
        return kept or self.memory.mark("dialogue").batch > 0

    def _read_clocks(self, run: WatchRun) -> None:
        source, store = self.source, self.memory.store
        if self.start is not None:
            return
        # In a picture of several cameras it is not known whose clock is whose.
        alone = [part for part in source.parts_alone if not part.clock_read]
        view = run.memory.view(run.memory.mark("glance").through)
        read = {part.id: part for part in with_clocks_read(alone, view, run.finished("glance"))}
        if not read:
            return
        source.parts = [read.get(part.id, part) for part in source.parts]
        with store.card_lock():
            if source.growing and (card := store.card()):
                news = {
                    id: {"date": list(one.date), "clock_read": True} for id, one in read.items()
                }
                parts = [part | news.get(part["id"], {}) for part in card.details["parts"]]
                store.save_card(card.with_details(parts=parts))

    def _update_card(self) -> None:
        store = self.memory.store
        with store.card_lock():
            old = store.card()
            if (card := self._card(old)) != old:
                store.save_card(card)

    def _card(self, old: SourceInfo | None) -> SourceInfo:
        settings, source = self.setup.settings, self.source
        if old and old.clock != self.clock:
            return old
        observers = old.observers if old else []
        if self.has_model and (model := self.setup.models.identity.name) not in observers:
            if observers:
                log.info(f"Observing {source.name} afresh with {model}. Earlier notes are kept.")
            observers = [*observers, model]
        watched = max(self.memory.mark("glance").through, self.memory.mark("notes").through)
        observed = old.observed if old else None
        if self.config.takes_notes and source.has_picture:
            observed = max(self.memory.mark("notes").through, observed or 0.0)
        details = (old.details if old else {}) | {"speech": self.speech_key, "start": self.start}
        if not (old and source.growing):  # A folder's parts are saved as it is opened.
            details["parts"] = stored([] if source.live else source.parts)
        named: Source | SourceInfo = source
        if old and old.location != source.location and not source.growing and is_in_place(old):
            named, details = old, old.details | {"start": self.start}  # This is a copy of it.
        return SourceInfo(
            id=source.id,
            name=named.name,
            location=named.location,
            duration=self.end,
            watched=max(watched, old.watched if old else 0.0),
            observed=observed,
            live=source.live,
            image_embedder=settings.image_embedder,
            text_embedder=settings.text_embedder,
            observers=observers,
            details=details,
        )
