"""All sources at once, as far as each has been watched. Nothing here watches."""

import re
import threading
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from datetime import datetime

from backglance.api.results import Activity, Digest
from backglance.errors import BackglanceError, InputError
from backglance.memory.catalog import SourceInfo, cards, store_folder
from backglance.memory.recap import recap
from backglance.memory.records import Span
from backglance.memory.view import View
from backglance.memory.words import first_few
from backglance.models.embedders import ImageEmbedder
from backglance.video.clock import clock
from backglance.video.live.sources import LiveSource
from backglance.video.source import Source
from backglance.watch.alerts.log import AlertLog
from backglance.watch.registry import SourceRegistry
from backglance.watch.source import WatchedSource

_WHICH = re.compile(
    r"(?:(?:on|in) )?(?:which|what)(?: of (?:my|the))? (?:camera|source|video|recording|file)s? "
    r"(?:saw|sees?|shows?|showed|has|have|caught|recorded|filmed|is there|is|was) "
    r"(?:the )?(.+?)\W*",
    re.IGNORECASE,
)
_AWAY = re.compile(r"\bwhile (?:I|we) (?:was|were) (?:away|out|gone)\b", re.IGNORECASE)


class Shelf:
    """Keeps every source's indexes loaded, so that only the first search waits for them."""

    def __init__(self, registry: SourceRegistry) -> None:
        self._registry, self._lock = registry, threading.Lock()
        self._open: dict[str, tuple[SourceInfo, WatchedSource]] = {}

    def views(
        self, has_model: bool, note: Callable[[str], None], only: Sequence[str] = ()
    ) -> Iterator[tuple[Source, View]]:
        """A source that is unreadable or not all watched gets a `note`, and hides no other."""
        known = {card.id: card for card in cards(self._registry.settings)}
        with self._lock:
            self._open = {id: held for id, held in self._open.items() if id in known}
        for card in known.values():
            if only and card.id not in only:
                continue
            if not card.live and card.watched + 1 < card.duration:
                note(f"{card.name} is watched only up to {clock(max(card.watched, 0))}.")
            if card.watched > 0:
                try:
                    watched = self._watched(card, has_model)
                    watched.refresh()
                    yield watched.source, watched.memory.view(card.watched)
                except BackglanceError as error:
                    note(f"Left out {card.name}: {error}")

    def clear(self) -> None:
        self._open = {}

    def digest(self, since: datetime, has_model: bool, checker: ImageEmbedder | None) -> Digest:
        found, undated, notes = [], [], list[str]()
        for source, view in self.views(has_model, notes.append):
            dated = [part for part in source.parts if part.recorded is not None and part.duration]
            lead = ((part, since.timestamp() - (part.recorded or 0)) for part in dated)
            starts = [part.start + max(late, 0) for part, late in lead if late < part.duration]
            undated += [source.name] * (not dated)
            if isinstance(source, LiveSource) and not source.watched:
                notes.append(f"Nobody is recording {source.name}.")
            if not starts:
                if dated and source.growing and not source.live:
                    notes.append(f"Files that {source.name} has gained are left out until watched.")
                continue
            start, alerts = min(starts), AlertLog(store_folder(self._registry.settings, source.id))
            chapters = recap(view, Span(start, view.at), checker=checker) if start < view.at else []
            activity = Activity(
                source=source.id,
                name=source.name,
                start=start,
                recorded=source.wall_time(start),
                events=[one for part in chapters for one in part.events if one.kind != "idle"],
                alerts=[one for one in alerts.read() if one.time >= start],
                unchecked=[one for one in alerts.unchecked() if one.end >= start],
            )
            found.append(activity)
        notes += first_few(
            [f"{name} has no date, so it is left out." for name in undated], 3, "more"
        )
        return Digest(since=since, sources=found, notes=notes)

    def _watched(self, card: SourceInfo, has_model: bool) -> WatchedSource:
        with self._lock:
            old, watched = self._open.get(card.id, (None, None))
            same = old and watched and (old.clock, watched.has_model) == (card.clock, has_model)
            if not (old and watched and same and old.details == card.details):
                before, watched = watched, self._registry.remembered(card)
                watched = replace(watched, has_model=has_model)
                if before and same and before.speech_key == watched.speech_key:
                    vars(watched)["memory"] = before.memory  # A folder has only grown.
            self._open[card.id] = card, watched
            return watched


def for_each(question: str) -> tuple[str, str]:
    """A question about the library as one for each source, and what to rank the sources by."""
    if _AWAY.search(question):
        raise InputError(
            "That depends on when you left. Use `backglance away WHEN`, or Catch up on the page."
        )
    if not (which := _WHICH.fullmatch(question)):
        return question, question
    counted = re.match(r"(?:an?|any\w*|some\w*)\b", which[1], re.IGNORECASE)
    return f"Is there {'' if counted else 'a '}{which[1]}?", which[1]
