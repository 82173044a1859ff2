"""A source's memory as one model sees it: the shared glance layers and that model's notes."""

import re
import threading
import uuid
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, get_args

from filelock import Timeout

from backglance.errors import StoreError
from backglance.memory.catalog import FORMAT
from backglance.memory.index import LAYOUT, Index, State
from backglance.memory.records import WRITER_LAYERS, Entry, Layer, Watermark, Writer
from backglance.memory.store import Outdated, Store
from backglance.memory.view import View, Written
from backglance.memory.zones import load_zones
from backglance.video.source import Gap

if TYPE_CHECKING:
    from chromadb.api import ClientAPI

LAYERS: tuple[Layer, ...] = get_args(Layer)
NOTED = {"notes", "forest", *WRITER_LAYERS["notes"]}
_UNOPENED = re.compile(" cannot be (opened|read)")


class Memory:
    def __init__(self, store: Store, notes_key: str, speech_key: str, clock: int = 0) -> None:
        self.store, self.speech_key, self._clock = store, speech_key, clock
        self.unreadable: list[Gap] = []  # The source's files that cannot be opened just now.
        self._keys = dict.fromkeys(NOTED, notes_key) | {"speech": speech_key}
        self._names = {layer: self._stored_name(layer) for layer in LAYERS}
        self._index, self._state = Index(), State()
        self._lock = threading.RLock()

    @property
    def has_read(self) -> bool:
        return bool(self._state.marks)

    def mark(self, writer: Writer) -> Watermark:
        return self._state.marks.get(self._stored_name(writer), Watermark())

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
        zones = partial(load_zones, self.store.folder)
        return View(self._index, self._names, at, since, gaps, (), written or {}, zones)

    def refresh(self) -> None:
        """Take in what other writers have committed."""
        # What was read before still fits the clock that this process has.
        with self._lock, suppress(*[Outdated] * self.has_read):
            revision = self.store.revision()
            if (revision and revision == self._state.revision) or not self.store.card():
                return
            if self.store.local:
                with suppress(StoreError):
                    self._share()
                    return
            with self.store.reading() as client:  # From a server, or a disk that is full.
                self._load(client, None)

    @contextmanager
    def writing(self, writer: Writer, wait: float = 0.0) -> Iterator[bool]:
        """Become this writer; False if another still is after `wait` seconds."""
        if (card := self.store.card()) and card.format < FORMAT:
            with self.store.card_lock():
                self.store.save_card(self.store.card() or card)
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
                self._load(client, self._index_file())
                self.store.drop_unmarked(client, self._stored_name(writer), self.mark(writer))
            yield True
        finally:
            lock.release()

    def stage(self, entries: Sequence[Entry]) -> None:
        """Let this process see records ahead of their commit."""
        self._index.stage(self._by_name(entries))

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
        name, groups = self._stored_name(writer), self._by_name(entries)
        with self._lock, self.store.open() as client:
            self._load(client, self._index_file())
            mark = mark.model_copy(update={"volume": self.mark(writer).volume})
            marks = self._state.marks | {name: self.store.write(client, name, mark, groups, batch)}
            self._index.add(groups, state := State(revision=self.store.revision(), marks=marks))
            self._state = state

    def _index_file(self) -> Path | None:
        """No name is used twice, or a process that holds a deleted file would take the journal
        of the new one. A server's records get no file, which `forget` elsewhere would leave."""
        stem, folder = f"index-{LAYOUT}-{self._clock}-", self.store.folder
        new = folder / f"{stem}{uuid.uuid4().hex}.db"
        return min(folder.glob(f"{stem}*.db"), default=new) if self.store.local else None

    def _index_at(self, path: Path | None) -> Index:
        return self._index if path == self._index.path else Index(path)

    def _share(self) -> None:
        """Writers keep the shared index up to date, so this seldom has to open Chroma."""
        if (path := self._index_file()) and path.exists():
            state = (index := self._index_at(path)).state()
            if state.revision and state.revision == self.store.revision():
                self._index, self._state = index, state
                return
        with self.store.open() as client:
            self._load(client, self._index_file())

    def _load(self, client: ClientAPI, path: Path | None) -> None:
        """Bring the index up to Chroma's watermarks, for every model's notes."""
        if (card := self.store.card()) and (
            card.clock != self._clock or card.details.get("retiming")
        ):
            raise Outdated(f"A late file has changed the times in {card.name}. Try again.")
        for old in path.parent.glob("index-*") if path and not path.exists() else ():
            old.unlink(missing_ok=True)
        index = self._index_at(path)
        now = State(revision=self.store.revision(), marks=self.store.marks(client))
        held = index.state()
        if any(now.marks.get(n, Watermark()).batch < one.batch for n, one in held.marks.items()):
            index.clear()  # Chroma has gone back, as to a backup.
            held = State()
        for writer, mark in now.marks.items():
            for page in self.store.read(client, writer, held.marks.get(writer, Watermark()), mark):
                index.add(page)
        if now != held:
            index.add({}, now)
        self._index, self._state = index, now

    def _by_name(self, entries: Sequence[Entry]) -> dict[str, list[Entry]]:
        groups = defaultdict(list)
        for entry in entries:
            groups[self._names[entry.record.layer]].append(entry)
        return groups

    def _stored_name(self, name: str) -> str:
        return f"{name}-{self._keys[name]}" if name in self._keys else name
