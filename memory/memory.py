"""A source's memory as one model sees it: the shared glance layers and that model's notes."""

import re
import threading
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from typing import get_args

from chromadb.api import ClientAPI
from filelock import Timeout

from backglance.errors import StoreError
from backglance.memory.index import Index
from backglance.memory.records import WRITER_LAYERS, Entry, Layer, Watermark, Writer
from backglance.memory.store import Outdated, Store
from backglance.memory.view import View, Written
from backglance.memory.zones import load_zones
from backglance.video.source import Gap

LAYERS: tuple[Layer, ...] = get_args(Layer)
NOTED = {"notes", "forest", *WRITER_LAYERS["notes"]}
_UNOPENED = re.compile(" cannot be (opened|read)")


class Memory:
    def __init__(self, store: Store, notes_key: str, speech_key: str, clock: int = 0) -> None:
        self.store, self.speech_key, self._clock = store, speech_key, clock
        self.unreadable: list[Gap] = []  # The source's files that cannot be opened just now.
        self._keys = dict.fromkeys(NOTED, notes_key) | {"speech": speech_key}
        self._indexes = {layer: Index() for layer in LAYERS}
        self._marks: dict[Writer, Watermark] = {}
        self._revision: str | None = None
        self._lock = threading.RLock()

    @property
    def has_read(self) -> bool:
        return bool(self._marks)

    @property
    def index_bytes(self) -> int:
        """The RAM that grows with the video's length: each record's vector and times."""
        return sum(index.nbytes for index in self._indexes.values())

    def mark(self, writer: Writer) -> Watermark:
        return self._marks.get(writer, Watermark())

    def written(self) -> dict[Writer, float]:
        """How far each of the watch's writers has got."""
        return {name: self.mark(name).through for name in WRITER_LAYERS if name != "dialogue"}

    def view(self, at: float, since: float = 0.0, written: Written | None = None) -> View:
        seen = self.mark("glance")
        # Format 1 stored the unreadable files too, though they may have been finished since.
        gaps = [gap for gap in seen.gaps if gap.start < gap.end or not _UNOPENED.search(gap.reason)]
        # At the end, the gaps include what a truncated file lacks.
        if seen.ended_at is None or at < seen.through:
            # The glance learns of a gap at the first whole second after its start.
            known = [gap for gap in gaps if gap.start // 1 + 1 <= at]
            gaps = [Gap(gap.start, min(gap.end, at), gap.reason) for gap in known]
        gaps += [gap for gap in (*self.unreadable, *self.mark("speech").gaps) if gap.start < at]
        return View(
            self._indexes,
            at,
            since,
            gaps,
            written=written,
            zones=partial(load_zones, self.store.folder),
        )

    def refresh(self) -> None:
        """Take in what other writers have committed."""
        with self._lock:
            revision = self.store.revision()
            if (revision is None or revision != self._revision) and self.store.card():
                # What was read before still fits the clock that this process has.
                with self.store.reading() as client, suppress(*[Outdated] * self.has_read):
                    self._load(client)

    @contextmanager
    def writing(self, writer: Writer, wait: float = 0.0) -> Iterator[bool]:
        """Become this writer; False if another still is after `wait` seconds."""
        lock = self.store.lock(self._stored_name(writer))
        try:
            lock.acquire(timeout=wait)
        except Timeout:
            yield False
            return
        except OSError as error:
            raise StoreError(f"Cannot write to {self.store.folder}: {error.strerror}.") from error
        try:
            with self._lock, self.store.open() as client:
                self._load(client)
                for layer in WRITER_LAYERS[writer]:
                    names = self._stored_name(layer), self._stored_name(writer)
                    self.store.drop_unmarked(client, *names, self.mark(writer).batch)
            yield True
        finally:
            lock.release()

    def stage(self, entries: Sequence[Entry]) -> None:
        """Let this process see records ahead of their commit."""
        for layer, group in _by_layer(entries).items():
            self._indexes[layer].add(group)

    def commit(self, writer: Writer, entries: Sequence[Entry], mark: Watermark) -> None:
        old = self.mark(writer)
        kept = {"batch": old.batch + 1, "rewrites": old.rewrites, "ahead": old.ahead}
        if old.ahead:
            mark = mark.model_copy(update={"through": min(mark.through, old.ahead[0][0])})
            mark.ended_at = None
        self._write(writer, entries, mark.model_copy(update=kept), old.batch + 1)

    def skip(self, writer: Writer, duration: float) -> None:
        """Take the writer past the next stretch that it has written already."""
        self._write(writer, [], self.mark(writer).skipping(writer, duration), 0)

    def fill(self, writer: Writer, entries: Sequence[Entry]) -> None:
        """Replace blank records. Batch 0 always counts, so a crash here cannot lose them."""
        # An episode goes in after what hangs on it: a crash in between leaves it still blank.
        entries = sorted(entries, key=lambda entry: entry.record.layer == "episodes")
        mark = self.mark(writer)
        self._write(writer, entries, mark.model_copy(update={"rewrites": mark.rewrites + 1}), 0)

    def _write(self, writer: Writer, entries: Sequence[Entry], mark: Watermark, batch: int) -> None:
        groups = {self._stored_name(layer): group for layer, group in _by_layer(entries).items()}
        with self._lock, self.store.open() as client:
            self._load(client)
            self._revision = self.store.write(
                client, self._stored_name(writer), mark, groups, batch
            )
            self.stage(entries)
            self._marks[writer] = mark

    def _load(self, client: ClientAPI) -> None:
        revision = self.store.revision()
        if revision is not None and revision == self._revision:
            return
        if (card := self.store.card()) and (
            card.clock != self._clock or card.details.get("retiming")
        ):
            raise Outdated(f"A late file has changed the times in {card.name}. Try again.")
        marks = self.store.marks(client)
        for writer, layers in WRITER_LAYERS.items():
            name = self._stored_name(writer)
            seen, mark = self.mark(writer), marks.get(name, Watermark())
            if mark == seen:
                continue
            after = seen.batch if mark.rewrites == seen.rewrites else 0
            for layer in layers:
                collection = self._stored_name(layer)
                for page in self.store.read(client, collection, layer, name, after, mark.batch):
                    self._indexes[layer].add(page)
            self._marks[writer] = mark
        self._revision = revision

    def _stored_name(self, name: str) -> str:
        return f"{name}-{self._keys[name]}" if name in self._keys else name


def _by_layer(entries: Sequence[Entry]) -> dict[Layer, list[Entry]]:
    groups: dict[Layer, list[Entry]] = defaultdict(list)
    for entry in entries:
        groups[entry.record.layer].append(entry)
    return groups
