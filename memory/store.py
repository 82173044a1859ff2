"""One source's collections in Chroma, written in batches that count only once marked."""

import json
import shutil
import uuid
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from typing import Any

import numpy as np
from chromadb.api import ClientAPI
from filelock import FileLock, Timeout

from backglance.errors import StoreError
from backglance.memory import catalog, chroma
from backglance.memory.catalog import CARD_COLLECTION, CARD_FILE, SourceInfo
from backglance.memory.records import Entry, Layer, Record, Watermark
from backglance.settings import Settings

PAGE = 2000
NO_VECTOR: Any = [[1.0]]  # Chroma wants a vector even for a mark or a card.


class Store:
    def __init__(self, settings: Settings, source_id: str) -> None:
        self.source_id = source_id
        self.folder = catalog.store_folder(settings, source_id)
        self._url = settings.chroma_url
        self._prefix = f"{source_id}-" if self._url else ""
        self._batches: dict[str, int] = {}  # Where this process left each watermark.

    def open(self) -> AbstractContextManager[ClientAPI]:
        return chroma.server(self._url) if self._url else chroma.embedded(self.folder)

    def card(self) -> SourceInfo | None:
        if self._url:
            return next(iter(catalog.server_cards(self._url, self.source_id)), None)
        path = self.folder / CARD_FILE
        return catalog.read_card(path) if path.exists() else None

    def save_card(self, card: SourceInfo) -> None:
        if self._url:
            with self.open() as client:
                cards = chroma.collection(client, CARD_COLLECTION)
                cards.upsert(card.id, NO_VECTOR, documents=card.model_dump_json())
        else:
            self._write_file(CARD_FILE, card.model_dump_json(indent=1))

    def revision(self) -> str | None:
        """Changes with every commit, so that readers can skip opening Chroma. None if unknown."""
        path = self.folder / "revision"
        return path.read_text() if not self._url and path.exists() else None

    def marks(self, client: ClientAPI) -> dict[str, Watermark]:
        found = chroma.collection(client, self._prefix + "marks").get()
        documents = found["documents"] or []
        return dict(zip(found["ids"], map(Watermark.model_validate_json, documents), strict=True))

    def read(
        self, client: ClientAPI, name: str, layer: Layer, writer: str, after: int, upto: int
    ) -> Iterator[list[Entry]]:
        """Pages of the writer's records from the batches in (after, upto]."""
        records = chroma.collection(client, self._prefix + name)
        # A filter is what makes Chroma slow, so a first read takes everything.
        where: Any = {"batch": {"$gt": after}} if after > 0 else None
        for offset in range(0, records.count(), PAGE):
            page: Any = records.get(
                where=where,
                limit=PAGE,
                offset=offset,
                include=["documents", "metadatas", "embeddings"],
            )
            if not page["ids"]:
                return
            rows = zip(
                page["ids"], page["documents"], page["metadatas"], page["embeddings"], strict=True
            )
            yield [
                Entry(_record(id_, layer, text, metadata), np.asarray(vector, np.float32))
                for id_, text, metadata, vector in rows
                if metadata["track"] == writer and metadata["batch"] <= upto
            ]

    def write(
        self,
        client: ClientAPI,
        writer: str,
        mark: Watermark,
        entries: Mapping[str, Sequence[Entry]],
        batch: int,
    ) -> str:
        """Store the records, then the mark that makes them count. Returns the new revision."""
        self._check_alone(client, writer)
        revision = uuid.uuid4().hex
        self._write_file("revision", revision)
        for name, group in entries.items():
            records = chroma.collection(client, self._prefix + name)
            for offset in range(0, len(group), PAGE):
                page = group[offset : offset + PAGE]
                records.upsert(
                    ids=[entry.record.id for entry in page],
                    embeddings=np.stack([entry.vector for entry in page]),
                    documents=[entry.record.text for entry in page],
                    metadatas=[self._metadata(entry.record, writer, batch) for entry in page],
                )
        marks = chroma.collection(client, self._prefix + "marks")
        marks.upsert(writer, NO_VECTOR, documents=mark.model_dump_json())
        self._batches[writer] = mark.batch
        return revision

    def _check_alone(self, client: ClientAPI, writer: str) -> None:
        """A lock holds within one home, and a server can have writers from several."""
        shared = self._url and writer in self._batches
        if shared and self.marks(client).get(writer, Watermark()).batch != self._batches[writer]:
            raise StoreError("Another machine is writing this source's memory. Let it finish.")

    def drop_unmarked(self, client: ClientAPI, name: str, writer: str, batch: int) -> None:
        """Remove what a writer stored just before it died."""
        where: Any = {"$and": [{"batch": {"$gt": batch}}, {"track": writer}]}
        chroma.collection(client, self._prefix + name).delete(where=where)
        self._batches[writer] = batch

    def lock(self, writer: str) -> FileLock:
        """Held by the one process that acts as this writer."""
        self._make_folder()
        return FileLock(self.folder / f"{writer}.lock")

    @contextmanager
    def _unused(self) -> Iterator[None]:
        locks = [FileLock(path) for path in self.folder.glob("*.lock") if path.stem != "chroma"]
        try:
            for lock in locks:
                lock.acquire(blocking=False)
            yield
        except Timeout:
            raise StoreError("This source is being watched. Stop that first.") from None
        finally:
            for lock in locks:
                lock.release()

    def delete(self) -> None:
        with self._unused():
            if self._url:
                with self.open() as client:
                    for found in client.list_collections():
                        if found.name.startswith(self._prefix):
                            client.delete_collection(found.name)
                    chroma.collection(client, CARD_COLLECTION).delete([self.source_id])
            if self.folder.exists():
                shutil.rmtree(self.folder)

    def _make_folder(self) -> None:
        try:
            self.folder.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            self.folder.mkdir(mode=0o700, exist_ok=True)
        except OSError as error:
            raise StoreError(f"Cannot keep memory in {self.folder}: {error.strerror}.") from error

    def _write_file(self, name: str, text: str) -> None:
        self._make_folder()
        draft = self.folder / f".{uuid.uuid4().hex}"
        try:
            draft.write_text(text, encoding="utf-8")
            draft.replace(self.folder / name)
        except OSError as error:
            draft.unlink(missing_ok=True)
            raise StoreError(f"Cannot write to {self.folder}: {error.strerror}.") from error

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
