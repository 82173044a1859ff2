"""Opening Chroma safely, embedded or as a server."""

import os
import struct
import time
from base64 import b64encode
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from json import JSONDecodeError
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import unquote, urlsplit

import httpx
from filelock import FileLock

from backglance.errors import InputError, StoreError, one_line
from backglance.models.detached import detached
from backglance.settings import http_address

if TYPE_CHECKING:  # Chroma takes half a second to import, and a search does not open it.
    from chromadb.api import ClientAPI
    from chromadb.api.models.Collection import Collection

CONNECT_SECONDS, REPLY_SECONDS = 10.0, 45.0
SYNC = 200  # Changes to a collection after which Chroma moves them from its log to its files.

# An index's header begins: version, an offset, slots, slots in use, bytes in a slot.
_INDEX_HEADER = struct.Struct("<iQQQQ")


@contextmanager
def embedded(folder: Path) -> Iterator[ClientAPI]:
    """Lock, open, work, close: two processes in one embedded store corrupt it."""
    import chromadb
    from chromadb.api.shared_system_client import SharedSystemClient

    try:
        with FileLock(folder / "chroma.lock"):
            wiped = folder / "wiped"
            since = min(wiped.stat().st_mtime, time.time()) - 2 if wiped.exists() else 0.0
            # Chroma keeps a client that failed to start, as on a full disk, and trips over it.
            SharedSystemClient._identifier_to_system.pop(str(folder / "chroma"), None)
            quiet = chromadb.config.Settings(anonymized_telemetry=False)
            client = chromadb.PersistentClient(folder / "chroma", quiet)
            try:
                yield client
            finally:
                client.close()  # type: ignore[attr-defined]
                for index in os.scandir(folder / "chroma"):
                    with suppress(FileNotFoundError, NotADirectoryError):
                        if os.stat(f"{index.path}/data_level0.bin").st_mtime >= since:  # noqa: PTH116
                            _wipe_unused_slots(Path(index, "header.bin"))
                wiped.touch()
    except (chromadb.errors.ChromaError, OSError) as error:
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


def _address(url: str) -> tuple[str, str]:
    """The address without its login, and the login as an Authorization header."""
    parts = http_address(url, "chroma_url", "http://127.0.0.1:8001")
    name, password = unquote(parts.username or ""), unquote(parts.password or "")
    if not name and not (password.isascii() and password.isprintable()):
        raise InputError("The token in setting chroma_url holds characters that no token has.")
    basic = b64encode(f"{name}:{password}".encode()).decode()
    login = f"Basic {basic}" if name else password and f"Bearer {password}"
    path = unquote(parts.path).rstrip("/").removesuffix("/api/v2")
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{path}", login


def _check(response: httpx.Response) -> None:
    """Chroma raises its own errors by name, but a proxy's as a bare Exception with no status."""
    import chromadb

    if not response.is_success:
        response.read()
        with suppress(ValueError, TypeError, LookupError):
            if response.json()["error"] in chromadb.errors.error_types:
                return
        response.raise_for_status()


@cache
def _connect(address: str, login: str) -> ClientAPI:
    import chromadb

    quiet = chromadb.config.Settings(anonymized_telemetry=False)
    headers = {"Authorization": login} if login else {}
    timeout = httpx.Timeout(REPLY_SECONDS, connect=CONNECT_SECONDS)
    # The client has no timeout until it is made, and making it hides why a request failed.
    _check(httpx.get(f"{address}/api/v2/heartbeat", headers=headers, timeout=CONNECT_SECONDS))
    making = detached(lambda: chromadb.HttpClient(address, headers=headers, settings=quiet))
    try:
        client = making.result(REPLY_SECONDS)
    except Exception as error:
        raise httpx.HTTPError(str(error) or "timed out") from None
    session: httpx.Client = client._server._session  # type: ignore[attr-defined]
    session.timeout, session.event_hooks = timeout, {"response": [_check]}
    return client


@contextmanager
def server(url: str) -> Iterator[ClientAPI]:
    import chromadb

    address, login = _address(url)
    try:
        yield _connect(address, login)
    except (chromadb.errors.ChromaError, httpx.HTTPError, JSONDecodeError) as error:
        cause = str(error)
        if isinstance(error, httpx.HTTPStatusError):
            cause = f"HTTP {error.response.status_code}: {error.response.text}"
        password = urlsplit(url).password or ""
        cause = one_line(cause, (login.partition(" ")[2], password, unquote(password)))
        failed = "Cannot reach" if isinstance(error, httpx.TransportError) else "Cannot use"
        raise StoreError(f"{failed} the Chroma server at {address} ({cause}).") from None


def collection(client: ClientAPI, name: str) -> Collection:
    # Each opening replays the log since the last sync, so sync often. Nothing here searches
    # Chroma's graph of neighbours, so little is spent on it.
    return client.get_or_create_collection(
        name,
        configuration={"hnsw": {"space": "cosine", "sync_threshold": SYNC, "ef_construction": 16}},
        embedding_function=None,
    )


def settle(records: Collection) -> None:
    """Sync a full collection: what it left in the log would slow every later write."""
    if records.count():  # There is no call for it, but deleting what is not there counts too.
        records.delete([str(number) for number in range(SYNC)])
