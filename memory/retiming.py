"""Moving a folder's records to their places on its new clock.

The moved records are first written beside the old ones. Saving the card is what makes them count,
and what follows can be done again, so a crash at any point loses nothing.
"""

import math
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple, cast

from backglance.memory.catalog import SourceInfo
from backglance.memory.records import Entry, Layer, Record, Watermark, record_id
from backglance.memory.store import Store
from backglance.video.moves import Move, carried, new_time
from backglance.video.parts import SEAM
from backglance.video.source import Gap

if TYPE_CHECKING:
    from chromadb.api import ClientAPI


A_LOOK = 0.01  # Seconds.
_STAGED, _ASIDE = "moved-", "was-"
_TIMES = {"previous", "frames", "times", "keyframes", "began", "time", "start", "end", "cited"}
_TRACKED = ("tracks", "former_tracks", "crops")
_TIMED_PAIRS = {"changes", "path"}


class Retiming(NamedTuple):
    seen: list[Move]  # What looks as it did.
    heard: list[Move]
    footage: list[Move]  # All that is still there, though another camera may have joined it.
    gone: list[Move]  # Of that, the files that cannot be read again.
    lost: list[Move]  # Of those, where no other camera is left to follow the same things again.
    duration: float
    clock: int  # The number of the old one.

    @property
    def first(self) -> float:
        """Up to here nothing changes."""
        return min(
            moves[0].end if moves and not (moves[0].start or moves[0].shift) else 0.0
            for moves in (self.seen, self.heard)
        )


def retime(store: Store, card: SourceInfo, change: Retiming, files: dict[str, str]) -> None:
    """`card` has the new clock, and so have `files`, which are by their paths in the store."""
    with store.open() as client:
        _drop_staged(store, client)
        for name in store.names(client):
            layer = cast(Layer, name.partition("-")[0])
            for page in store.rows(client, name, layer, change.first) if name != "marks" else ():
                moved = [
                    (Entry(new, entry.vector), writer, batch)
                    for entry, writer, batch in page
                    for new in _moved(entry.record, change)
                ]
                for kind in {row[0].record.layer for row in moved}:
                    own = [row for row in moved if row[0].record.layer == kind]
                    store.put(client, _STAGED + name.replace(layer, kind, 1), own)
        marks = {name: _rewound(name, mark, change) for name, mark in store.marks(client).items()}
    pending = {"first": change.first, "files": files}
    pending["marks"] = {name: mark.model_dump_json() for name, mark in marks.items()}
    reach = {
        key: min(getattr(card, key), change.first)
        for key in ("watched", "observed")
        if getattr(card, key)
    }
    store.save_card(
        card.model_copy(update=reach).with_details(clock=card.clock + 1, retiming=pending)
    )
    finish_retiming(store)


def finish_retiming(store: Store) -> None:
    if not (card := store.card()) or not (pending := card.details.get("retiming")):
        return
    with store.open() as client:
        for name in {name.removeprefix(_STAGED) for name in store.names(client)} - {"marks"}:
            store.drop_from(client, name, pending["first"])
            layer = cast(Layer, name.partition("-")[0])
            for page in store.rows(client, _STAGED + name, layer, 0.0):
                store.put(client, name, page)
        store.replace_marks(client, pending["marks"])
    for name, text in pending["files"].items():
        store.write_file(name, text)
    store.save_card(card.with_details(retiming=None))
    with store.open() as client:
        _drop_staged(store, client)


def _drop_staged(store: Store, client: ClientAPI) -> None:
    store.drop(client, [name for name in store.names(client) if name.startswith(_STAGED)])


def _rewound(name: str, mark: Watermark, change: Retiming) -> Watermark:
    """A writer goes back to the first change, and will skip what it has written beyond that."""
    writer = name.partition("-")[0]
    if writer == "dialogue" or (mark.through < change.first and not mark.ahead):
        return mark
    if writer == "forest":  # Other episodes are neighbours now.
        return Watermark(through=change.first - SEAM, batch=mark.batch, volume=mark.volume)
    moves = change.heard if writer == "speech" else change.seen
    kept = moves
    if writer == "glance":  # It looks once where a file has moved to: what stood before is gone.
        kept = [move._replace(start=move.start + A_LOOK * bool(move.shift)) for move in moves]
    done = carried([(0.0, mark.position), *mark.ahead], kept)
    gaps = [
        Gap(
            max(gap.start, move.start) + move.shift, min(gap.end, move.end) + move.shift, gap.reason
        )
        for gap in mark.gaps
        for move in moves
        if gap.start < move.end and (gap.end > move.start or gap.start == move.start)
    ]
    rewound = mark.model_copy(update={"through": -1.0, "ahead": done, "gaps": gaps})
    return rewound.skipping(writer, change.duration, stretch=bool(done) and not done[0][0])


def _moved(record: Record, change: Retiming) -> Iterator[Record]:
    if record.layer == "dialogue":
        yield _placed(record, partial(new_time, change.footage), record.id, record.children)
        return
    if record.layer == "pins" and record.start < record.end:
        return
    worded = record.layer in ("observations", "episodes")
    moves = change.heard if record.layer == "speech" else change.seen
    reach = record.end if worded else record.start
    holding = [move for move in moves if move.start <= reach and record.start < move.end]
    holding = [move for move in holding if move.start < reach or record.start == reach]
    yield from (_within(record, move) for move in holding)
    kept_aside = record.layer in ("pins", *_TRACKED) and _ASIDE in record.id
    if kept_aside or (worded and record.text):
        aside = change.footage
    elif record.layer == "crops" or (record.layer == "tracks" and record.data["things"]):
        aside = change.lost
    else:
        aside = change.gone if record.layer in ("frames", "screen_text", "speech") else []
    for move in () if holding else aside:
        if move.start <= record.start < move.end:
            moved = _within(record, move)
            yield (
                _former(moved, move, change)
                if record.layer in _TRACKED
                else _set_aside(moved, record.id)
            )


def _within(record: Record, move: Move) -> Record:
    """The part of a record that is about this footage."""

    def renamed(name: str) -> str:
        layer, millis, *suffix = name.split(":", 2)
        return record_id(cast(Layer, layer), move.place(int(millis) / 1000), *suffix)

    data = record.data
    if "times" in data:
        own = [move.start <= time < move.end for time in data["times"]]
        kept = ("times", "actions")
        data = data | {k: [v for v, ours in zip(data[k], own, strict=True) if ours] for k in kept}
    children = list(dict.fromkeys(map(renamed, record.children)))
    whole = record.model_copy(update={"data": data})
    moved = _placed(whole, move.place, renamed(record.id), children, renamed)
    last = round(move.end + move.shift, 6)
    end = last if record.layer == "episodes" and record.end >= move.end else moved.end
    known_at = min(max(math.ceil(record.known_at + move.shift - SEAM), end), last)
    return moved.model_copy(update={"end": end, "known_at": float(known_at)})


def _set_aside(note: Record, was: str) -> Record:
    """A record of one of several cameras. It stays beside those that are made of them all."""
    if note.layer == "speech":  # Its id tells it by its words.
        return note
    suffix = f"{_ASIDE}{zlib.crc32(was.encode()):x}"
    if note.layer != "episodes":
        return note.model_copy(update={"id": record_id(note.layer, note.end, suffix)})
    return Record(
        **note.model_dump(include={"start", "known_at", "text"}),
        id=record_id("pins", note.start, suffix),
        layer="pins",
        end=note.start,
        data={"salience": 0.0, "claims": []},
    )


def _former(record: Record, move: Move, change: Retiming) -> Record:
    """Tracks get a layer of their own, since a record of `tracks` lists all that is in view."""

    def marked(name: str) -> str:
        return name if _ASIDE in name else f"{name}:{_ASIDE}{change.clock}"

    if record.layer != "tracks":
        return record.model_copy(update={"id": marked(record.id)})
    closed = {"layer": "former_tracks", "data": record.data | {"end": move.end + move.shift}}
    return _placed(
        record.model_copy(update=closed), float, f"former_{marked(record.id)}", [], marked
    )


def _placed(
    record: Record,
    place: Callable[[float], float],
    name: str,
    children: Sequence[str],
    renamed: Callable[[str], str] = str,
) -> Record:
    def walk(value: Any, key: str = "") -> Any:
        if isinstance(value, dict):
            return {inner: walk(one, inner) for inner, one in value.items()}
        if key in _TIMED_PAIRS and isinstance(value, list):
            with suppress(TypeError, ValueError):  # A model's own list may have the same name.
                return [[place(time), what] for time, what in value]
        if isinstance(value, list):
            return [walk(one, key) for one in value]
        if key == "record" and value:
            return renamed(value)
        return place(value) if key in _TIMES and isinstance(value, int | float) else value

    times = {key: place(getattr(record, key)) for key in ("start", "end", "known_at")}
    named = {"id": name, "children": list(children), "data": walk(record.data)}
    return record.model_copy(update=times | named)
