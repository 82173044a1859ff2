"""Keeping a folder's memory on the folder's clock, as files come, grow and arrive late."""

import logging
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from backglance.errors import InputError, StoreError
from backglance.memory.catalog import SourceInfo
from backglance.memory.records import Watermark
from backglance.memory.retiming import Retiming, finish_retiming, retime
from backglance.memory.store import Store
from backglance.video import moves
from backglance.video.parts import SEAM, Part
from backglance.video.source import Source, open_source
from backglance.watch.alerts.log import AlertLog
from backglance.watch.source import PARTS, stored

log = logging.getLogger("backglance")

PATIENCE = 2.0  # Seconds that another watch is given to finish its step.


def open_folder(folder: Path, store: Store) -> Source:
    """The folder as it is now, with its memory brought onto its clock."""
    if not store.card():
        return open_source(folder)
    with store.card_lock():
        finish_retiming(store)
        card = store.card()
        known = PARTS.validate_python(card.details["parts"]) if card else []
        if card and card.details.get("start"):  # Format 1 wrote it over the files' own dates.
            known = [part if part.name else replace(part, recorded=None) for part in known]
        source = open_source(folder, known)
        if card and source.parts != known:
            try:
                _adopt(store, card, known, source)
            except StoreError as error:
                finish_retiming(store)
                log.warning(f"The changes in {source.name} have to wait: {error}")
                source.parts = _with_pending(known, source.parts)
    return source


def _adopt(store: Store, card: SourceInfo, known: list[Part], source: Source) -> None:
    end, new = max(part.end for part in known), source.parts
    if new[: len(known)] == known and new[len(known)].start >= end - SEAM:
        parts = card.details["parts"] + stored(new[len(known) :])
        store.save_card(card.with_details(parts=parts))
        return
    card = card.with_details(parts=stored(new))
    if start := card.details.get("start"):
        card = card.with_details(start=start - _lead(known, source))
    old = _as_far_as_written(store, known, new)
    seen, heard = (moves.unchanged(old, new, mark) for mark in (moves.seen, moves.heard))
    deleted = [part for part in new if _is_gone(part)]
    gone, lost = moves.moved(known, deleted), moves.moved(known, deleted, every_camera=True)
    change = Retiming(seen, heard, moves.moved(known, new), gone, lost, source.duration, card.clock)
    if change.first >= end - SEAM:
        store.save_card(card)
        return
    with store.unused(PATIENCE):
        retime(store, card, change, AlertLog(store.folder).moved(change.footage))


def _is_gone(part: Part) -> bool:
    with suppress(InputError):
        return not part.goes_on_in(part.path)
    return True


def _lead(known: list[Part], source: Source) -> float:
    """Seconds by which the folder now begins before the file that the user dated."""
    first = next(part.id for part in known if part.duration)
    counted = Source(source.id, source.name, source.location, source.parts)
    counted.date(0.0)
    return next((part.recorded or 0.0 for part in counted.parts if part.id == first), 0.0)


def _as_far_as_written(store: Store, known: list[Part], new: list[Part]) -> list[Part]:
    """A file that was half written held less than it claimed. It is watched from its gap on."""
    stamps = {part.id: part.stamp for part in new if part.grown}
    grown = {part.id for part in known if stamps.get(part.id, part.stamp) != part.stamp}
    if not grown:
        return known
    with store.open() as client:
        gaps = store.marks(client).get("glance", Watermark()).gaps

    def held(part: Part) -> Part:
        named = (gap for gap in gaps if gap.reason.startswith(f"{part.path.name} "))
        own = (gap.start for gap in named if part.start <= gap.start < part.end)
        return replace(part, duration=min(own, default=part.end) - part.start)

    return [held(part) if part.id in grown else part for part in known]


def _with_pending(known: list[Part], new: list[Part]) -> list[Part]:
    """The old clock, with a gap for each file that has more to show than it has room for."""
    lengths, end = {part.id: part.duration for part in known}, max(part.end for part in known)
    pending = [part for part in new if part.duration > lengths.get(part.id, -1.0)]
    return [part for part in known if part.duration] + [
        replace(part, start=end, duration=0.0, problem=f"{part.path.name} has yet to be watched")
        for part in pending
    ]
