"""A source with its memory, and bringing the one up to the other."""

import logging
import time
from collections.abc import Generator
from contextlib import closing
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter

from backglance.memory import zones
from backglance.memory.catalog import SourceInfo, store_folder
from backglance.memory.memory import Memory
from backglance.video.live.sources import LiveSource
from backglance.video.source import Part, Source
from backglance.watch import live, watcher
from backglance.watch.run import WatchRun
from backglance.watch.setup import WatchSetup

log = logging.getLogger("backglance")

PARTS = TypeAdapter(list[Part])
CARD_SECONDS = 2.0


@dataclass(frozen=True)
class WatchedSource:
    source: Source
    setup: WatchSetup
    speech_key: str
    start: float | None = None  # The POSIX time that the user gave for its beginning.

    @cached_property
    def memory(self) -> Memory:
        """Notes are kept by model, so this is the first thing that needs the model server."""
        return self.setup.memory(self.source.id, self.speech_key)

    @property
    def folder(self) -> Path:
        return store_folder(self.setup.settings, self.source.id)

    @property
    def gone(self) -> bool:
        return not self.source.live and not Path(self.source.location).exists()

    @property
    def end(self) -> float:
        """Where a recording ends, or how far a live source has been watched."""
        run = self.run()
        return max(live.present(run), 0.0) if self.source.live else watcher.end_of(run)

    def run(self, **details: Any) -> WatchRun:
        setup = self.setup
        config, hearing = setup.config, setup.settings.hearing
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
        """Zones and conversations can come before any footage."""
        return (self.folder / zones.FILE).exists() or self.memory.mark("dialogue").batch > 0

    def _update_card(self) -> None:
        settings, source, store = self.setup.settings, self.source, self.memory.store
        old = store.card()
        observers, model = old.observers if old else [], self.setup.models.chat.name
        if observers and model not in observers:
            log.info(f"Observing {source.name} afresh with {model}. Earlier notes are kept.")
        watched = max(self.memory.mark("glance").through, self.memory.mark("notes").through)
        observed = old.observed if old else None
        if self.setup.config.takes_notes and source.has_picture:
            observed = max(self.memory.mark("notes").through, observed or 0.0)
        card = SourceInfo(
            id=source.id,
            name=source.name,
            location=source.location,
            duration=self.end,
            watched=max(watched, old.watched if old else 0.0),
            observed=observed,
            live=source.live,
            image_embedder=settings.image_embedder,
            text_embedder=settings.text_embedder,
            observers=list(dict.fromkeys([*observers, model])),
            details={
                "parts": [] if source.live else PARTS.dump_python(source.parts, mode="json"),
                "speech": self.speech_key,
                "start": self.start,
            },
        )
        if card != old:
            store.save_card(card)
