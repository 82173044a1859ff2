"""A conversation's own memory: its questions and answers, and corrections from replay."""

import hashlib
import math
from collections.abc import Sequence

from backglance.errors import StoreError
from backglance.memory.memory import Memory
from backglance.memory.records import Entry, Record, Watermark, record_id
from backglance.memory.view import View

WAIT = 60.0


def dialogue_id(thread: str, time: float, name: str) -> str:
    return record_id("dialogue", time, hashlib.sha256(f"{thread}/{name}".encode()).hexdigest()[:16])


def thread_ids(view: View, thread: str) -> list[str]:
    """The thread's records that are known by the view's time, in the order they were written."""
    records = view["dialogue"].records(view["dialogue"].above(_thread_link(thread)))
    return [record.id for record in sorted(records, key=lambda record: record.data["order"])]


def turns(view: View, ids: Sequence[str]) -> list[Record]:
    return _of_kind(view, ids, "turn")


def corrections(view: View, ids: Sequence[str]) -> dict[str, Record]:
    """Each correction, by the id of the record that it supersedes."""
    return {record.children[0]: record for record in _of_kind(view, ids, "correction")}


def _of_kind(view: View, ids: Sequence[str], kind: str) -> list[Record]:
    return [record for record in map(view.get, ids) if record and record.data["kind"] == kind]


def remember(memory: Memory, thread: str, entries: Sequence[Entry]) -> None:
    with memory.writing("dialogue", WAIT) as ours:
        if not ours:
            raise StoreError("Another process has been writing this conversation for a minute.")
        order = len(memory.view(math.inf)["dialogue"])
        linked = [
            Entry(
                record.model_copy(
                    update={
                        "children": [*record.children, _thread_link(thread)],
                        "data": record.data | {"order": order},
                    }
                ),
                vector,
            )
            for record, vector in entries
        ]
        memory.commit("dialogue", linked, Watermark())


def _thread_link(thread: str) -> str:
    """A link like any other, so that the index finds a thread's records without a scan."""
    return dialogue_id(thread, 0, "")
