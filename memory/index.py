"""A source's search index: one SQLite file that all processes share, rebuildable from Chroma.

Search is exact: an approximate index ranks differently once later records join it, which would
let the future into a past question. Vectors are read a block at a time, so they take no RAM.
"""

import secrets
import shutil
import sqlite3
import tempfile
import threading
import weakref
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel

from backglance.errors import StoreError
from backglance.memory.records import Entry, Record, Vector, Watermark
from backglance.memory.words import terms

LAYOUT = 1  # Raise it when this file's tables or `terms` change, and every index is built again.
TABLES = {  # A name is a layer's, with its key.
    "records": "(name, row, json, primary key (name, row)) without rowid",
    "keys": "(name, kind, key, row, primary key (name, kind, key, row)) without rowid",
    "facts": "(name, block, data, unique (name, block))",
    "vectors": "(name, block, data, unique (name, block))",
    "state": "(json)",
}
BLOCK = 128  # Rows.
PATIENCE = 120.0  # Seconds to wait for another process.
LEAST_ROOM = 100 * 10**6  # Bytes of disk under which a private index is kept in RAM.
FACTS = np.dtype(
    [("start", "f8"), ("end", "f8"), ("known_at", "f8"), ("blank", "?"), ("owner", "u4")]
)
COMMITTED = 1  # As an owner. An unused row has 0, and a staged one the number of who staged it.

Kind = Literal["id", "term", "child"]


class State(BaseModel):
    """How much of Chroma an index holds."""

    revision: str | None = None
    marks: dict[str, Watermark] = {}


def _has_room() -> bool:
    try:
        return shutil.disk_usage(tempfile.gettempdir()).free > LEAST_ROOM
    except OSError:
        return False


class Index:
    """Without a path it is private, and nothing of it outlives the process."""

    def __init__(self, path: Path | None = None) -> None:
        self.path, self._lock = path, threading.RLock()
        self._owner = COMMITTED + 1 + secrets.randbits(31)
        tables = "".join(f"create table if not exists {n} {rest};" for n, rest in TABLES.items())
        with self._using():
            place = path or ("" if _has_room() else ":memory:")
            self._db = sqlite3.connect(place, timeout=PATIENCE, check_same_thread=False)
            weakref.finalize(self, self._db.close)
            self._db.executescript(
                f"pragma page_size = 16384; pragma cache_size = -1000; begin; {tables} commit;"
            )

    def state(self) -> State:
        found = self._column("select json from state")
        return State.model_validate_json(found[0]) if found else State()

    def facts(self, name: str) -> NDArray[np.void]:
        """By row. One that is unused, or that another has staged, is never known."""
        blocks = self._column("select data from facts where name = ? order by block", name)
        facts = np.frombuffer(bytearray().join(blocks), FACTS)
        facts["known_at"][(facts["owner"] != COMMITTED) & (facts["owner"] != self._owner)] = np.nan
        return facts

    def vectors(self, name: str, rows: NDArray[np.intp], query: Vector | None = None) -> Vector:
        """The rows' vectors or, with a query, only each one's product with it."""
        order = np.argsort(rows, kind="stable")
        parts = np.split(rows[order], np.flatnonzero(np.diff(rows[order] // BLOCK)) + 1)
        found, select = [], "select data from vectors where name = ? and block = ?"
        for part in parts:  # With no rows, the first block still gives the width.
            for data in self._column(select, name, int(part.max(initial=0)) // BLOCK):
                block = np.frombuffer(data, np.float32).reshape(BLOCK, -1)
                # Row by row, unlike a matrix product, so that later rows cannot change rounding.
                found.append((block if query is None else np.vecdot(block, query))[part % BLOCK])
        return np.concatenate(found)[np.argsort(order)] if found else np.zeros((0, 0), np.float32)

    def record(self, name: str, row: int) -> Record:
        (found,) = self._column("select json from records where name = ? and row = ?", name, row)
        return Record.model_validate_json(found)

    def rows(self, name: str, kind: Kind, key: str) -> list[int]:
        query = "select row from keys where name = ? and kind = ? and key = ?"
        return self._column(query, name, kind, key)

    def add(self, groups: Mapping[str, Sequence[Entry]], state: State | None = None) -> None:
        """Committed records, and with the last of them the state that they bring it to."""
        with self._changing() as run:
            self._put(groups, COMMITTED)
            if state:
                run("replace into state (rowid, json) values (1, ?)", (state.model_dump_json(),))

    def stage(self, groups: Mapping[str, Sequence[Entry]]) -> None:
        """Records that only this object shows, until they are added."""
        with self._changing():
            self._put(groups, self._owner)

    def clear(self) -> None:
        with self._changing() as run:
            for table in TABLES:
                run(f"delete from {table}")

    @contextmanager
    def _using(self) -> Iterator[None]:
        try:
            with self._lock:
                yield
        except sqlite3.Error as error:
            if self.path and type(error) is sqlite3.DatabaseError:  # Damaged, so built again.
                with suppress(OSError):
                    self.path.unlink()
            raise StoreError(f"Cannot use {self.path or 'the search index'}: {error}.") from error

    @contextmanager
    def _changing(self) -> Iterator[Callable[..., object]]:
        with self._using(), self._db:
            self._db.execute("begin immediate")
            yield self._db.execute

    def _column(self, query: str, *values: str | int) -> list[Any]:
        with self._using():
            return [found for (found,) in self._db.execute(query, values)]

    def _put(self, groups: Mapping[str, Sequence[Entry]], owner: int) -> None:
        """A record that is replaced keeps its row, and so its place among those of its time."""
        for name, entries in groups.items():
            (last,) = self._column("select ifnull(max(row), -1) from records where name = ?", name)
            for record, vector in entries:
                (row,) = self.rows(name, "id", record.id) or [last + 1]
                if row <= last:
                    if owner != COMMITTED and self.facts(name)["owner"][row] == COMMITTED:
                        continue
                    old = "delete from keys where (name, kind, key, row) = (?, ?, ?, ?)"
                    self._db.executemany(old, _keys(name, self.record(name, row), row))
                last, text = max(last, row), record.model_dump_json()
                self._db.execute("replace into records values (?, ?, ?)", (name, row, text))
                self._db.executemany("insert into keys values (?,?,?,?)", _keys(name, record, row))
                facts = record.start, record.end, record.known_at, not record.text, owner
                self._write("facts", name, row, np.array(facts, FACTS).tobytes())
                self._write("vectors", name, row, np.asarray(vector, np.float32).tobytes())

    def _write(self, table: str, name: str, row: int, data: bytes) -> None:
        run, block = self._db.execute, (name, row // BLOCK)
        found = run(f"select rowid from {table} where name = ? and block = ?", block).fetchone()
        new = f"insert into {table} values (?, ?, zeroblob({BLOCK * len(data)}))"
        rowid = found[0] if found else run(new, block).lastrowid
        with self._db.blobopen(table, "data", rowid or 0) as blob:
            blob.seek(row % BLOCK * len(data))
            blob.write(data)


def _keys(name: str, record: Record, row: int) -> set[tuple[str, str, str, int]]:
    keys = {"id": [record.id], "term": terms(record.text), "child": record.children}
    return {(name, kind, key, row) for kind, own in keys.items() for key in own}
