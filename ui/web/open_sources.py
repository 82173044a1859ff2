"""The library as the server holds it: its open sources, and the state of each."""

import logging
import shutil
import threading
from contextlib import suppress
from functools import lru_cache, partial
from pathlib import Path

from cachetools import LRUCache, cached

from backglance.api import Alert, Backglance, SourceInfo, Video
from backglance.errors import BackglanceError, InputError, StoreError
from backglance.memory.catalog import ORDER_FILE, store_folder
from backglance.memory.store import Store
from backglance.memory.tracks.reading import read_tracks
from backglance.memory.words import first_few
from backglance.memory.zones import FILE as ZONES
from backglance.ui.problems import UnknownSource, explain
from backglance.ui.web.orders import Order, load_orders
from backglance.ui.web.schemas import Listing, Timeline
from backglance.ui.web.tasks import REDRAW_SECONDS, Lookout, WatchTask
from backglance.video.identity import stamp_of
from backglance.video.live.sources import Camera, LiveSource
from backglance.watch.alerts.log import AlertLog, Bookmark
from backglance.watch.alerts.outbox import Outbox

log = logging.getLogger("backglance")

WATCHES_AT_ONCE = 2  # Of files and folders; a camera cannot wait its turn.
OPEN_SOURCES = 8
LAST_SENDING = 2.0  # Seconds for notifications on the way out. The rest wait for the next start.
UPLOADS, PARTIAL = "uploads", ".partial"


class OpenSources:
    def __init__(self, library: Backglance) -> None:
        self.library, self._settings = library, library.settings
        self.outbox = Outbox(library.settings)
        self._orders = load_orders(library.settings)
        self._stalled: dict[str, str] = {}  # Why an order could not be taken up.
        self._closed = False
        self._watches: dict[str, WatchTask] = {}
        self._lookouts: dict[str, Lookout] = {}
        self._turns = threading.Semaphore(WATCHES_AT_ONCE)
        self._changing = threading.RLock()
        # With a condition, those who ask for the same thing at once share one computation.
        self._open = cached(LRUCache(OPEN_SOURCES), condition=threading.Condition())(self._reopen)
        self._timeline = cached(LRUCache(OPEN_SOURCES), condition=threading.Condition())(self._draw)
        self._fired = lru_cache(4096)(self._count_fired)

    def listings(self) -> list[Listing]:
        cards = {card.id: card for card in self.library.sources()}
        found = [self._listing(id, cards.get(id)) for id in {*cards, *self._orders}]
        return sorted(filter(None, found), key=lambda one: (one.name.casefold(), one.id))

    def listing(self, id: str) -> Listing:
        if found := self._listing(id, self._card(id)):
            return found
        raise UnknownSource("The library has no such source.")

    def video(self, id: str) -> Video:
        """Takes only the library's ids, never a path."""
        # Only the camera that was opened by its address knows its password.
        if (watch := self._watches.get(id)) and (watch.running or watch.video.source.live):
            return watch.video
        if card := self._card(id):
            return self._open(id, None if card.live else (card.location, card.duration, card.clock))
        if watch:
            return watch.video
        if order := self._orders.get(id):
            return self._open(order.location, None)
        raise UnknownSource("The library has no such source.")

    def start(self) -> None:
        """Go on with what the last server was doing. Opening a large file takes a while."""
        for folder in self._settings.home.glob(f"{UPLOADS}/*{PARTIAL}"):  # Left by a kill.
            shutil.rmtree(folder, ignore_errors=True)
        self.outbox.start()
        threading.Thread(target=self._resume_all, daemon=True).start()

    def add(self, location: str) -> Listing:
        video = self.library.open(location)
        secret = "://" in location and location.strip() != video.source.location
        with self._changing:
            self._order(video, watching=True, paused=False, secret=secret)
            self._carry_out(video)
        return self.listing(video.source.id)

    def resume(self, id: str) -> Listing:
        video = self._connectable(id)
        with self._changing:
            self._order(video, watching=True, paused=False)
            self._carry_out(video)
        return self.listing(id)

    def pause(self, id: str) -> Listing:
        with self._changing:
            if order := self._orders.get(id):
                order.paused = True
                order.save(self._settings)
            self._stalled.pop(id, None)
            for task in (self._lookouts.pop(id, None), self._watches.get(id)):
                if task and task.running:
                    task.end()
        listing, watch = self.listing(id), self._watches.get(id)
        if listing.state == "live" and not (watch and watch.running):
            raise InputError(f"Another Backglance is recording {listing.name}. Stop it there.")
        return listing

    def forget(self, id: str, footage: bool) -> None:
        with self._changing:
            listing = self.listing(id)
            source = self.video(id).source if listing.live and not footage else None
            if isinstance(source, Camera) and source.parts:
                raise InputError("Forgetting a camera deletes its footage. Add footage=true.")
            if self.pause(id).state not in ("ready", "paused", "failed"):
                raise InputError("The watch is still saving its work. Try again in a moment.")
            if self._card(id):
                self.library.forget(id, footage=footage)
            else:
                Store(self._settings, id).delete()
            if listing.uploaded and footage:
                shutil.rmtree(Path(listing.location).parent, ignore_errors=True)
            self._watches.pop(id, None)
            self._orders.pop(id, None)
            for cache in (self._open, self._timeline, self._fired):
                cache.cache_clear()

    def look_out(self, id: str, conditions: list[str]) -> Listing:
        """Setting a condition ends a pause. Removing one does not."""
        with self._changing:
            before = self.listing(id)
            paused = before.paused and set(conditions) <= set(before.conditions)
            self._order(self.video(id), conditions=list(dict.fromkeys(conditions)), paused=paused)
            if old := self._lookouts.pop(id, None):
                old.end()
            if not conditions:
                AlertLog(store_folder(self._settings, id)).set_bookmark(Bookmark())
            self._take_up(id)
        return self.listing(id)

    def timeline(self, id: str) -> str:
        """As JSON, worked out once for each revision."""
        return self._timeline(id, self.listing(id).revision)

    def store(self, id: str) -> Store:
        return Store(self._settings, self.listing(id).id)

    def close(self) -> None:
        with self._changing:
            self._closed = True
        tasks = [*self._lookouts.values(), *self._watches.values()]
        if any(task.running for task in tasks):
            log.info("Stopping, once what was watched is saved.")
        for task in tasks:
            task.stop.set()
        for task in tasks:
            task.end()
        self.outbox.close(LAST_SENDING)

    def _order(self, video: Video, **changes: object) -> None:
        source = video.source
        facts = {
            key: getattr(source, key) for key in ("id", "name", "location", "live", "duration")
        }
        old = self._orders.get(source.id) or Order(**facts)
        order = old.model_copy(update=facts | changes)
        order.save(self._settings)
        self._orders[source.id] = order

    def _resume_all(self) -> None:
        for order in sorted(self._orders.values(), key=lambda order: not order.live):
            self._take_up(order.id)

    def _take_up(self, id: str) -> None:
        order = self._orders.get(id)
        if not order or order.paused or not (order.watching or order.conditions):
            self._stalled.pop(id, None)
            return
        try:
            video = self._connectable(id)
            with self._changing:
                if id in self._orders and not self._orders[id].paused:
                    self._carry_out(video)
        except Exception as error:
            self._stalled[id] = explain(error)
            self._raise_alarm(order, self._stalled[id])

    def _connectable(self, id: str) -> Video:
        order, watch = self._orders.get(id), self._watches.get(id)
        if watch and watch.video.source.live:
            return watch.video
        if order and order.secret:
            raise InputError(
                "Its address holds a secret, which is not stored. Add it again. To have it resume "
                "by itself, set BACKGLANCE_CAMERA_NAME to the address and add camera:name."
            )
        return self.library.open(id if self._card(id) else self.listing(id).location)

    def _carry_out(self, video: Video) -> None:
        """Start whatever its order asks for and is not under way."""
        if self._closed:
            return
        order = self._orders[id := video.source.id]
        self._stalled.pop(id, None)
        for task in (self._watches.get(id), self._lookouts.get(id)):
            if task and task.error:
                task.end()
        alarm = partial(self._raise_alarm, order)
        if order.watching and not (id in self._watches and self._watches[id].running):
            self._watches[id] = WatchTask(video, self._turns, alarm, partial(self._finished, id))
        if order.conditions and not (id in self._lookouts and self._lookouts[id].running):
            self._lookouts[id] = Lookout(self.library, video, order.conditions, self.outbox, alarm)

    def _finished(self, id: str) -> None:
        if order := self._orders.get(id):
            order.watching = False
            order.save(self._settings)

    def _raise_alarm(self, order: Order, problem: str) -> None:
        log.warning(f"{order.name} is not being watched: {problem}")
        if order.live or self._orders.get(order.id, order).conditions:
            with suppress(StoreError):  # A full disk must not end the retries.
                self.outbox.warn(order.id, order.name, problem)

    def _card(self, id: str) -> SourceInfo | None:
        return next((card for card in self.library.sources() if card.id == id), None)

    def _listing(self, id: str, card: SourceInfo | None) -> Listing | None:
        watch, lookout = self._watches.get(id), self._lookouts.get(id)
        running = watch is not None and watch.running
        order = self._orders.get(id)
        if order and not (store_folder(self._settings, id) / ORDER_FILE).exists():
            self._orders.pop(id, None)  # A command has forgotten it.
            order = None
        # A moved file's order knows of its new place before its card does.
        moved = card and order and not card.live and not Path(card.location).exists()
        if (named := order if moved else card or order) is None:
            return None
        facts = watch.video.source if watch and running else named
        watched = max(card.watched, 0.0) if card else 0.0
        whole = not facts.live and watched + 1 > facts.duration
        whole = whole and not (card and card.awaits_notes)
        listing = Listing(
            id=id,
            name=named.name,
            location=named.location,
            uploaded=Path(named.location).parent.parent == self._settings.home / UPLOADS,
            problems=_problems(named.location, card) if card else [],
            duration=facts.duration,
            watched=watched,
            live=facts.live,
            undelivered=self.outbox.problems,
            state="ready" if whole and not (watch and watch.stop.is_set()) else "paused",
        )
        if error := self._stalled.get(id) or (watch and not watch.stop.is_set() and watch.error):
            listing.state, listing.error = "failed", error
        elif watch and running:
            listing.state, listing.progress = watch.state, watch.progress
        elif card and card.live and (recording := self._recording(id)):
            listing.state, listing.duration = "live", recording.duration
        elif order and order.watching and not order.paused and not watch:
            listing.state = "waiting"
        if order:
            listing.conditions, listing.paused = order.conditions, order.paused
        if lookout:
            listing.alert_error = lookout.error
            listing.alerting = lookout.running and not listing.alert_error
        size = AlertLog(store_folder(self._settings, id)).size
        listing.fired, listing.last_alert = self._fired(id, size)
        reach = watched // REDRAW_SECONDS if listing.state == "live" else watched
        news = (watch.redrawn if watch else 0, lookout.news if lookout else 0, size)
        zones = store_folder(self._settings, id) / ZONES  # A mask hides tracks and events.
        masked = zones.exists() and stamp_of(zones)
        listing.revision = f"{listing.state} {reach} {bool(watched)} {news} {masked}"
        return listing

    def _recording(self, id: str) -> LiveSource | None:
        """The source, if a standing alert or another process is recording it."""
        with suppress(BackglanceError):
            source = self.video(id).source
            if isinstance(source, LiveSource) and source.watched:
                return source
        return None

    def _count_fired(self, id: str, _size: int) -> tuple[int, Alert | None]:
        fired = AlertLog(store_folder(self._settings, id)).read()
        return len(fired), fired[-1] if fired else None

    def _reopen(self, id: str, _version: object) -> Video:
        return self.library.open(id)

    def _draw(self, id: str, _revision: str) -> str:
        """Of what has been watched: looking at a source must neither start nor await a watch."""
        listing, video = self.listing(id), self.video(id)
        chapters, tracks = [], []
        if listing.watched > 0 and listing.state not in ("waiting", "glancing"):
            end = None if listing.state == "live" else listing.watched
            chapters = video.recap(end=end, quick=True)
            view = video.reader().view
            tracks = read_tracks(view, view.span)
        timeline = Timeline(
            chapters=chapters, alerts=video.fired(), unchecked=video.unchecked(), tracks=tracks
        )
        return timeline.model_dump_json(exclude={"tracks": {"__all__": {"path"}}})


def _problems(location: str, card: SourceInfo) -> list[str]:
    if not card.live and not Path(location).exists():
        return [f"{location} was moved or deleted. Put it back, or add it from its new place."]
    broken = [part["problem"] for part in card.details.get("parts", []) if part.get("problem")]
    return first_few([f"{one}. Replace it, then press Update." for one in broken], 3, "files")
