"""Opening Chroma safely, embedded or as a server."""

import struct
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from urllib.parse import urlsplit

import chromadb
import httpx
from chromadb.api import ClientAPI
from chromadb.api.models.Collection import Collection
from chromadb.config import Settings
from chromadb.errors import ChromaError
from filelock import FileLock

from backglance.errors import StoreError

# An index's header begins: version, an offset, slots, slots in use, bytes in a slot.
_INDEX_HEADER = struct.Struct("<iQQQQ")


def _quiet() -> Settings:
    return Settings(anonymized_telemetry=False)


@contextmanager
def embedded(folder: Path) -> Iterator[ClientAPI]:
    """Lock, open, work, close: two processes in one embedded store corrupt it."""
    try:
        with FileLock(folder / "chroma.lock"):
            client = chromadb.PersistentClient(folder / "chroma", _quiet())
            try:
                yield client
            finally:
                client.close()  # type: ignore[attr-defined]
                for header in folder.glob("chroma/*/header.bin"):
                    _wipe_unused_slots(header)
    except (ChromaError, OSError) as error:
        raise StoreError(f"Cannot use the memory in {folder}: {error}") from error


def _wipe_unused_slots(header: Path) -> None:
    """Chroma writes an index's empty slots as malloc gave them, with any secret once held there."""
    fields = header.read_bytes()[: _INDEX_HEADER.size].ljust(_INDEX_HEADER.size, b"\0")
    version, _, _, used, slot_size = _INDEX_HEADER.unpack(fields)
    if version != 1:  # Half written, or laid out otherwise.
        return
    for name, size in {"data_level0.bin": slot_size, "length.bin": 4}.items():
        with suppress(FileNotFoundError), header.with_name(name).open("r+b") as file:
            file.seek(used * size)
            if (unused := file.read()).strip(b"\0"):
                file.seek(used * size)
                file.write(bytes(len(unused)))


@cache
def _connect(url: str) -> ClientAPI:
    address = urlsplit(url)
    secure = address.scheme == "https"
    port = address.port or (443 if secure else 80)
    try:
        return chromadb.HttpClient(address.hostname or url, port, secure, settings=_quiet())
    except ValueError as error:
        raise StoreError(f"Cannot reach the Chroma server at {address.hostname}:{port}.") from error


@contextmanager
def server(url: str) -> Iterator[ClientAPI]:
    try:
        yield _connect(url)
    except (ChromaError, httpx.HTTPError) as error:
        raise StoreError(f"The Chroma server failed: {error}") from error


def collection(client: ClientAPI, name: str) -> Collection:
    # Each opening replays the log since the last sync, so sync often.
    return client.get_or_create_collection(
        name,
        configuration={"hnsw": {"space": "cosine", "sync_threshold": 200}},
        embedding_function=None,
    )
