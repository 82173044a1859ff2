"""The library as the server holds it: its open sources, and the state of each."""

import logging
import threading
from contextlib import suppress

from cachetools import LRUCache, cached

from backglance.api import Backglance, SourceInfo, Video
from backglance.errors import BackglanceError, InputError
from backglance.ui.problems import UnknownSource
from backglance.ui.web.schemas import Listing, Timeline
from backglance.ui.web.tasks import REDRAW_SECONDS, Lookout, WatchTask
from backglance.video.live.sources import Camera, LiveSource

log = logging.getLogger("backglance")

WATCHES_AT_ONCE = 2  # Of files and folders; a camera cannot wait its turn.
OPEN_SOURCES = 8


class OpenSources:
    def __init__(self, library: Backglance) -> None:
        self._library = library
        self._watches: dict[str, WatchTask] = {}
        self._lookouts: dict[str, Lookout] = {}
        self._turns = threading.Semaphore(WATCHES_AT_ONCE)
        self._changing = threading.RLock()
        # With a condition, those who ask for the same thing at once share one computation.
        self._open = cached(LRUCache(OPEN_SOURCES), condition=threading.Condition())(self._reopen)
        self._timeline = cached(LRUCache(OPEN_SOURCES), condition=threading.Condition())(self._draw)

    def listings(self) -> list[Listing]:
        cards = {card.id: card for card in self._library.sources()}
        found = [self._listing(id, cards.get(id)) for id in {*cards, *self._watches}]
        return sorted(filter(None, found), key=lambda one: (one.name.casefold(), one.id))

    def listing(self, id: str) -> Listing:
        if found := self._listing(id, self._card(id)):
            return found
        raise UnknownSource("The library has no such source.")

    def video(self, id: str) -> Video:
        """Takes only the library's ids, never a path."""
        if (watch := self._watches.get(id)) and watch.running:
            return watch.video
        if card := self._card(id):
            return self._open(id, None if card.live else (card.location, card.duration, card.clock))
        if watch:
            return watch.video
        raise UnknownSource("The library has no such source.")

    def add(self, location: str) -> Listing:
        return self._start(self._library.open(location))

    def resume(self, id: str) -> Listing:
        watch = self._watches.get(id)
        # Only the camera that was opened by its address knows its password.
        if watch and (watch.video.source.live or not self._card(id)):
            return self._start(watch.video)
        return self.add(self.listing(id).id)

    def pause(self, id: str) -> Listing:
        for task in (self._lookouts.pop(id, None), self._watches.get(id)):
            if task and task.running:
                task.end()
        listing, watch = self.listing(id), self._watches.get(id)
        if listing.state == "live" and not (watch and watch.running):
            raise InputError(f"Another Backglance is recording {listing.name}. Stop it there.")
        return listing

    def forget(self, id: str, footage: bool) -> None:
        with self._changing:
            if not footage and self.listing(id).live and isinstance(self.video(id).source, Camera):
                raise InputError("Forgetting a camera deletes its footage. Add footage=true.")
            if self.pause(id).state not in ("ready", "paused", "failed"):
                raise InputError("The watch is still saving its work. Try again in a moment.")
            self._watches.pop(id, None)
            if self._card(id):
                self._library.forget(id, footage=footage)
            self._open.cache_clear()
            self._timeline.cache_clear()

    def look_out(self, id: str, conditions: list[str]) -> Listing:
        with self._changing:
            video = self.video(id)
            if old := self._lookouts.pop(id, None):
                old.end()
            if conditions:
                self._lookouts[id] = Lookout(video, list(dict.fromkeys(conditions)))
        return self.listing(id)

    def timeline(self, id: str) -> str:
        """As JSON, worked out once for each revision."""
        return self._timeline(id, self.listing(id).revision)

    def close(self) -> None:
        tasks = [*self._lookouts.values(), *self._watches.values()]
        if any(task.running for task in tasks):
            log.info("Stopping, once what was watched is saved.")
        for task in tasks:
            task.stop.set()
        for task in tasks:
            task.end()

    def _start(self, video: Video) -> Listing:
        id = video.source.id
        with self._changing:
            if id not in self._watches or not self._watches[id].running:
                self._watches[id] = WatchTask(video, self._turns)
        return self.listing(id)

    def _card(self, id: str) -> SourceInfo | None:
        return next((card for card in self._library.sources() if card.id == id), None)

    def _listing(self, id: str, card: SourceInfo | None) -> Listing | None:
        watch, lookout = self._watches.get(id), self._lookouts.get(id)
        running = watch is not None and watch.running
        facts = watch.video.source if watch and (running or not card) else card
        if facts is None:
            return None
        watched = max(card.watched, 0.0) if card else 0.0
        whole = not facts.live and watched + 1 > facts.duration
        whole = whole and not (card and card.awaits_notes)
        listing = Listing(
            id=id,
            name=facts.name,
            duration=facts.duration,
            watched=watched,
            live=facts.live,
            state="ready" if whole and not (watch and watch.stop.is_set()) else "paused",
        )
        if watch and running:
            listing.state, listing.progress = watch.state, watch.progress
        elif card and card.live and (recording := self._recording(id)):
            listing.state, listing.duration = "live", recording.duration
        elif watch and watch.error:
            listing.state, listing.error = "failed", watch.error
        if lookout:
            listing.conditions, listing.alert_error = lookout.conditions, lookout.error
            listing.alerting = lookout.running
        reach = watched // REDRAW_SECONDS if listing.state == "live" else watched
        news = (watch.redrawn if watch else 0, lookout.news if lookout else 0)
        listing.revision = f"{listing.state} {reach} {bool(watched)} {news}"
        return listing

    def _recording(self, id: str) -> LiveSource | None:
        """The source, if a standing alert or another process is recording it."""
        with suppress(BackglanceError):
            source = self.video(id).source
            if isinstance(source, LiveSource) and source.watched:
                return source
        return None

    def _reopen(self, id: str, _version: object) -> Video:
        return self._library.open(id)

    def _draw(self, id: str, _revision: str) -> str:
        """Of what has been watched: looking at a source must neither start nor await a watch."""
        listing, video = self.listing(id), self.video(id)
        chapters = []
        if listing.watched > 0 and listing.state not in ("waiting", "glancing"):
            end = None if listing.state == "live" else listing.watched
            chapters = video.recap(end=end, quick=True)
        timeline = Timeline(chapters=chapters, alerts=video.fired(), unchecked=video.unchecked())
        return timeline.model_dump_json()
