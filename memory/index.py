"""A process's search index over one collection, rebuilt from Chroma and never stored.

Search is exact: an approximate index ranks differently once later records join it, which would
let the future into a past question. Text sits in a temporary SQLite file, so that only the
vectors and times take RAM.
"""

import shutil
import sqlite3
import tempfile
import threading
import weakref
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from backglance.errors import StoreError
from backglance.memory.records import Entry, Record, Vector
from backglance.memory.words import terms

SCHEMA = """
pragma cache_size = -500;
pragma journal_mode = off;
create table records (row integer primary key, id text unique, json text);
create table terms (key text, row integer, primary key (key, row)) without rowid;
create table links (key text, row integer, primary key (key, row)) without rowid;
"""
LEAST_ROOM = 100 * 10**6  # Bytes of disk under which the text is kept in RAM too.
FACTS = np.dtype([("start", "f8"), ("end", "f8"), ("known_at", "f8"), ("blank", "?")])


def _has_room() -> bool:
    try:
        return shutil.disk_usage(tempfile.gettempdir()).free > LEAST_ROOM
    except OSError:
        return False


class Index:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._db = sqlite3.connect("" if _has_room() else ":memory:", check_same_thread=False)
        self._db.executescript(SCHEMA)
        weakref.finalize(self, self._db.close)
        self._size = 0
        self._facts = np.zeros(0, FACTS)
        self._vectors = np.zeros((0, 0), np.float32)

    def arrays(self) -> tuple[NDArray[np.void], NDArray[np.float32]]:
        with self._lock:
            return self._facts[: self._size], self._vectors[: self._size]

    @property
    def nbytes(self) -> int:
        return self._facts.nbytes + self._vectors.nbytes

    def add(self, entries: Sequence[Entry]) -> None:
        try:
            with self._lock:
                for record, vector in entries:
                    self._put(record, vector)
        except sqlite3.Error as error:
            raise StoreError(
                f"Cannot keep the search index in a temporary file: {error}."
            ) from error

    def record(self, row: int) -> Record:
        (found,) = self._column("select json from records where row = ?", row)
        return Record.model_validate_json(str(found))

    def rows_named(self, record_id: str) -> list[int]:
        return self._column("select row from records where id = ?", record_id)

    def rows_holding(self, term: str) -> list[int]:
        return self._column("select row from terms where key = ?", term)

    def rows_above(self, child_id: str) -> list[int]:
        return self._column("select row from links where key = ?", child_id)

    def _column(self, query: str, value: str | int) -> list[int]:
        with self._lock:
            return [found for (found,) in self._db.execute(query, (value,))]

    def _put(self, record: Record, vector: Vector) -> None:
        """A row counts only once it is whole, so that Ctrl-C leaves the index usable."""
        run, text = self._db.execute, record.model_dump_json()
        known = run("select row, json from records where id = ?", (record.id,)).fetchone()
        row, old = known or (self._size, None)
        if row == len(self._facts):
            room = row + row // 2 + 64
            self._vectors = np.resize(self._vectors, (room, len(vector)))
            self._facts = np.resize(self._facts, room)
        if old != text:
            if old:
                self._link("delete from {} where key = ? and row = ?", old, row)
            self._link("replace into {} values (?, ?)", text, row)
            run("replace into records values (?, ?, ?)", (row, record.id, text))
        self._facts[row] = (record.start, record.end, record.known_at, not record.text)
        self._vectors[row] = vector
        self._size = max(self._size, row + 1)

    def _link(self, statement: str, text: str, row: int) -> None:
        record = Record.model_validate_json(text)
        for table, keys in (("terms", set(terms(record.text))), ("links", record.children)):
            self._db.executemany(statement.format(table), [(key, row) for key in keys])
