"""A process's search index over one collection, rebuilt from Chroma and never stored.

Search is exact: an approximate index ranks differently once later records join it, which would
let the future into a past question. Text sits in a temporary SQLite file, so that only the
vectors and times take RAM.
"""

import sqlite3
import threading
import weakref
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from backglance.memory.records import Entry, Record
from backglance.memory.words import terms

SCHEMA = """
pragma cache_size = -500;
pragma journal_mode = off;
create table records (row integer primary key, id text unique, json text);
create table terms (term text, row integer, primary key (term, row)) without rowid;
create table links (child text, row integer, primary key (child, row)) without rowid;
"""
FACTS = np.dtype([("start", "f8"), ("end", "f8"), ("known_at", "f8"), ("blank", "?")])


class Index:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._db = sqlite3.connect("", check_same_thread=False)
        self._db.executescript(SCHEMA)
        weakref.finalize(self, self._db.close)
        self._size = 0
        self._facts = np.zeros(0, FACTS)
        self._vectors = np.zeros((0, 0), np.float32)

    def arrays(self) -> tuple[NDArray[np.void], NDArray[np.float32]]:
        with self._lock:
            return self._facts[: self._size], self._vectors[: self._size]

    def add(self, entries: Sequence[Entry]) -> None:
        with self._lock, self._db:
            for record, vector in entries:
                known = self._db.execute("select row from records where id = ?", (record.id,))
                (row,) = known.fetchone() or (self._new_row(len(vector)),)
                self._facts[row] = (record.start, record.end, record.known_at, not record.text)
                self._vectors[row] = vector
                self._db.execute(
                    "replace into records values (?, ?, ?)",
                    (row, record.id, record.model_dump_json()),
                )
                self._db.executemany(
                    "replace into terms values (?, ?)",
                    [(term, row) for term in set(terms(record.text))],
                )
                self._db.executemany(
                    "replace into links values (?, ?)", [(child, row) for child in record.children]
                )

    def record(self, row: int) -> Record:
        (found,) = self._column("select json from records where row = ?", row)
        return Record.model_validate_json(str(found))

    def rows_named(self, record_id: str) -> list[int]:
        return self._column("select row from records where id = ?", record_id)

    def rows_holding(self, term: str) -> list[int]:
        return self._column("select row from terms where term = ?", term)

    def rows_above(self, child_id: str) -> list[int]:
        return self._column("select row from links where child = ?", child_id)

    def _column(self, query: str, value: str | int) -> list[int]:
        with self._lock:
            return [found for (found,) in self._db.execute(query, (value,))]

    def _new_row(self, dimensions: int) -> int:
        if self._size == len(self._facts):
            room = self._size + self._size // 2 + 64
            self._facts = np.resize(self._facts, room)
            self._vectors = np.resize(self._vectors, (room, dimensions))
        self._size += 1
        return self._size - 1
