"""One source's collections in Chroma, written in batches that count only once marked."""

import json
import os
import shutil
import uuid
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any, cast

import numpy as np
from filelock import FileLock, Timeout

from backglance.errors import StoreError
from backglance.memory import catalog, chroma
from backglance.memory.catalog import CARD_COLLECTION, CARD_FILE, FORMAT, NO_VECTOR, SourceInfo
from backglance.memory.records import WRITER_LAYERS, Entry, Layer, Record, Watermark, Writer
from backglance.settings import Settings

if TYPE_CHECKING:
    from chromadb.api import ClientAPI
    from chromadb.api.models.Collection import Collection


PAGE = 2000
# Chroma loads a collection's vectors whole to add one. From this many, a writer begins new ones.
VOLUME = 4000

Row = tuple[Entry, str, int]  # With its writer and its batch.


class Outdated(StoreError):
    """A folder's records were moved in time after this process had opened it."""


def _roomiest() -> str | None:
    """Of the usual places for temporary files."""
    places = filter(os.path.isdir, [os.environ.get("TMPDIR", ""), "/tmp", "/dev/shm"])
    return max(places, key=lambda place: shutil.disk_usage(place).free, default=None)


class Store:
    def __init__(self, settings: Settings, source_id: str) -> None:
        self.source_id, self._settings = source_id, settings
        self.folder = catalog.store_folder(settings, source_id)
        self._url, self.local = settings.chroma_url, not settings.chroma_url
        self._prefix = f"{source_id}-" if self._url else ""
        self._batches: dict[str, int] = {}  # Where this process left each watermark.

    def open(self) -> AbstractContextManager[ClientAPI]:
        return chroma.server(self._url) if self._url else chroma.embedded(self.folder)

    @contextmanager
    def reading(self) -> Iterator[ClientAPI]:
        """Chroma writes even to open, so on a full disk a copy is read from where there is room."""
        with ExitStack() as stack:
            try:
                client = stack.enter_context(self.open())
            except StoreError as error:
                if self._url:
                    raise
                try:
                    copy = Path(stack.enter_context(TemporaryDirectory(dir=_roomiest())))
                    with FileLock(self.folder / "chroma.lock"):
                        shutil.copytree(self.folder / "chroma", copy / "chroma")
                    client = stack.enter_context(chroma.embedded(copy))
                except OSError, StoreError:
                    raise error from None
            yield client

    def card(self) -> SourceInfo | None:
        if self._url:
            return next(iter(catalog.server_cards(self._url, self.source_id)), None)
        path = self.folder / CARD_FILE
        return catalog.read_card(path) if path.exists() else None

    def save_card(self, card: SourceInfo) -> None:
        self._make_folder()
        catalog.save_card(self._settings, card.model_copy(update={"format": FORMAT}))

    def revision(self) -> str | None:
        """Changes with every commit, so that readers can skip opening Chroma. None if unknown."""
        path = self.folder / "revision"
        return path.read_text() if not self._url and path.exists() else None

    def marks(self, client: ClientAPI) -> dict[str, Watermark]:
        found = chroma.collection(client, self._prefix + "marks").get()
        documents = found["documents"] or []
        return dict(zip(found["ids"], map(Watermark.model_validate_json, documents), strict=True))

    def read(
        self, client: ClientAPI, writer: str, seen: Watermark, mark: Watermark
    ) -> Iterator[dict[str, list[Entry]]]:
        """Pages of what a writer stored between two watermarks, by its layers' names."""
        # A filter is what makes Chroma slow, so a first read takes everything.
        only_new = seen.batch and mark.rewrites == seen.rewrites
        where = {"batch": {"$gt": seen.batch}} if only_new else None
        for volume in range(seen.volume, mark.volume + 1) if mark != seen else ():
            for layer, name in _layers(writer).items():
                for page in self._pages(client, _in_volume(name, volume), layer, where):
                    yield {name: [e for e, by, n in page if by == writer and n <= mark.batch]}

    def rows(self, client: ClientAPI, name: str, layer: Layer, since: float) -> Iterator[list[Row]]:
        """Pages of all writers' records that are known from a time on."""
        return self._pages(client, name, layer, {"known_at": {"$gte": since}})

    def put(self, client: ClientAPI, name: str, rows: Sequence[Row]) -> None:
        records = chroma.collection(client, self._prefix + name)
        rows = list({row[0].record.id: row for row in rows}.values())
        for offset in range(0, len(rows), PAGE):
            page = rows[offset : offset + PAGE]
            records.upsert(
                ids=[entry.record.id for entry, *_ in page],
                embeddings=np.stack([entry.vector for entry, *_ in page]),
                documents=[entry.record.text for entry, *_ in page],
                metadatas=[self._metadata(entry.record, by, batch) for entry, by, batch in page],
            )

    def names(self, client: ClientAPI) -> list[str]:
        found = (one.name for one in client.list_collections())
        return [name.removeprefix(self._prefix) for name in found if name.startswith(self._prefix)]

    def drop(self, client: ClientAPI, names: Sequence[str]) -> None:
        for name in names:
            client.delete_collection(self._prefix + name)

    def drop_from(self, client: ClientAPI, name: str, since: float) -> None:
        where: Any = {"known_at": {"$gte": since}}
        chroma.collection(client, self._prefix + name).delete(where=where)

    def replace_marks(self, client: ClientAPI, documents: Mapping[str, str]) -> None:
        self.write_file("revision", uuid.uuid4().hex)
        for writer, document in documents.items():
            marks = chroma.collection(client, self._prefix + "marks")
            marks.upsert(writer, NO_VECTOR, documents=document)

    def _pages(self, client: ClientAPI, name: str, layer: Layer, where: Any) -> Iterator[list[Row]]:
        records = chroma.collection(client, self._prefix + name)
        fields: Any = ["documents", "metadatas", "embeddings"]
        for offset in range(0, records.count(), PAGE):
            page: Any = records.get(where=where, limit=PAGE, offset=offset, include=fields)
            if not page["ids"]:
                return
            rows = zip(page["ids"], *(page[field] for field in fields), strict=True)
            yield [
                (
                    Entry(_record(id_, layer, text, metadata), np.asarray(vector, np.float32)),
                    metadata["track"],
                    metadata["batch"],
                )
                for id_, text, metadata, vector in rows
            ]

    def write(
        self,
        client: ClientAPI,
        writer: str,
        mark: Watermark,
        entries: Mapping[str, Sequence[Entry]],
        batch: int,
    ) -> Watermark:
        """Store the records, then the mark that makes them count. Returns that mark as stored."""
        self._check_alone(client, writer)
        self.write_file("revision", uuid.uuid4().hex)
        for name, group in entries.items():
            self.put(client, _in_volume(name, mark.volume), [(one, writer, batch) for one in group])
        if any(one.count() >= VOLUME for one in self._volume(client, entries, mark)):
            for one in self._volume(client, _layers(writer).values(), mark):
                chroma.settle(one)
            mark = mark.model_copy(update={"volume": mark.volume + 1})
        marks = chroma.collection(client, self._prefix + "marks")
        marks.upsert(writer, NO_VECTOR, documents=mark.model_dump_json())
        self._batches[writer] = mark.batch
        return mark

    def _volume(self, client: ClientAPI, names: Iterable[str], mark: Watermark) -> list[Collection]:
        return [chroma.collection(client, self._prefix + _in_volume(n, mark.volume)) for n in names]

    def _check_alone(self, client: ClientAPI, writer: str) -> None:
        """A lock holds within one home, and a server can have writers from several."""
        shared = self._url and writer in self._batches
        if shared and self.marks(client).get(writer, Watermark()).batch != self._batches[writer]:
            raise StoreError("Another machine is writing this source's memory. Let it finish.")

    def drop_unmarked(self, client: ClientAPI, writer: str, mark: Watermark) -> None:
        """Remove what a writer stored just before it died."""
        where: Any = {"$and": [{"batch": {"$gt": mark.batch}}, {"track": writer}]}
        for records in self._volume(client, _layers(writer).values(), mark):
            records.delete(where=where)
        self._batches[writer] = mark.batch

    def lock(self, writer: str) -> FileLock:
        """Held by the one process that acts as this writer."""
        self._make_folder()
        return FileLock(self.folder / f"{writer}.lock")

    def card_lock(self) -> FileLock:
        """Held from reading the card to saving it."""
        return self.lock("card")

    @contextmanager
    def unused(self, wait: float = 0.0) -> Iterator[None]:
        """Keep all writers out."""
        paths = [path for path in self.folder.glob("*.lock") if path.stem not in ("chroma", "card")]
        locks = list(map(FileLock, paths))
        try:
            for lock in locks:
                lock.acquire(timeout=wait)
            yield
        except Timeout:
            raise StoreError("This source is being watched. Stop that first.") from None
        finally:
            for lock in locks:
                lock.release()

    def delete(self) -> None:
        with self.unused():
            if self._url:
                with self.open() as client:
                    self.drop(client, self.names(client))
                    chroma.collection(client, CARD_COLLECTION).delete([self.source_id])
            if self.folder.exists():
                shutil.rmtree(self.folder)

    def _make_folder(self) -> None:
        try:
            self.folder.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            self.folder.mkdir(mode=0o700, exist_ok=True)
        except OSError as error:
            raise StoreError(f"Cannot keep memory in {self.folder}: {error.strerror}.") from error

    def write_file(self, name: str, text: str) -> None:
        self._make_folder()
        catalog.write_file(self.folder / name, text)

    def _metadata(self, record: Record, writer: str, batch: int) -> dict[str, str | float | int]:
        return {
            "source": self.source_id,
            "start": record.start,
            "end": record.end,
            "known_at": record.known_at,
            "children": json.dumps(record.children),
            "data": json.dumps(record.data),
            "track": writer,  # The key's name in stores that exist.
            "batch": batch,
        }


def _layers(writer: str) -> dict[Layer, str]:
    """A writer's layers, by names that end in its own key."""
    kind, dash, key = writer.partition("-")
    return {layer: layer + dash + key for layer in WRITER_LAYERS[cast(Writer, kind)]}


def _in_volume(name: str, volume: int) -> str:
    return f"{name}-{volume}" if volume else name


def _record(id_: str, layer: Layer, text: str | None, metadata: Mapping[str, Any]) -> Record:
    return Record(
        id=id_,
        layer=layer,
        text=text or "",
        start=metadata["start"],
        end=metadata["end"],
        known_at=metadata["known_at"],
        children=json.loads(metadata["children"]),
        data=json.loads(metadata["data"]),
    )
