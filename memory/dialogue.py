"""A conversation's own memory: its questions and answers, and corrections from replay."""

import hashlib
import math
from collections.abc import Sequence

from backglance.errors import StoreError
from backglance.memory.memory import Memory
from backglance.memory.records import Entry, Record, Vector, Watermark, record_id
from backglance.memory.view import View

WAIT = 60.0


def dialogue_id(thread: str, time: float, name: str) -> str:
    return record_id("dialogue", time, hashlib.sha256(f"{thread}/{name}".encode()).hexdigest()[:16])


def _own(view: View, thread: str | None, kind: str) -> list[tuple[int, Record]]:
    table = view["dialogue"]
    places = table.above(_thread_link(thread)).tolist() if thread else []
    found = [(place, table[place]) for place in places]
    own = [(place, record) for place, record in found if record.data["kind"] == kind]
    return sorted(own, key=lambda pair: pair[1].data["order"])


def turns(view: View, thread: str | None) -> list[Record]:
    """The thread's turns that are known by the view's time, in the order they were asked."""
    return [record for _, record in _own(view, thread, "turn")]


def nearest_turn(view: View, thread: str | None, cue: Vector) -> Record | None:
    own = _own(view, thread, "turn")
    if not own:
        return None
    scores = view["dialogue"].similarity(cue)
    return max(own, key=lambda pair: scores[pair[0]])[1]


def corrections(view: View, thread: str | None) -> dict[str, Record]:
    """Each correction, by the id of the record that it supersedes."""
    return {record.children[0]: record for _, record in _own(view, thread, "correction")}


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
