"""OASIS's event forest: episodes are its leaves, and merged events are pins above them."""

from collections.abc import Iterable, Sequence

import numpy as np

from backglance.memory.records import Record, Vector
from backglance.memory.view import View

MOST_ROOTS = 4
LEVEL_PENALTY = 0.1
KEYFRAMES = 16


def level(node: Record) -> int:
    return int(node.data.get("level", 0))


def vector_of(view: View, node: Record) -> Vector:
    table = view[node.layer]
    vector: Vector = table.vectors(table.named(node.id))[0]
    return vector


def best_pair(nodes: Sequence[Record], vectors: Sequence[Vector]) -> int:
    """Where the two neighbours to merge begin: alike, and not already abstract."""
    scores = [
        float(vectors[i] @ vectors[i + 1]) - LEVEL_PENALTY * (level(nodes[i]) + level(nodes[i + 1]))
        for i in range(len(nodes) - 1)
    ]
    return int(np.argmax(scores))


def merged_keyframes(first: Record, second: Record) -> list[float]:
    """Spread over the joint span, so that a short child does not get half of the frames."""
    times = np.array(first.data["keyframes"] + second.data["keyframes"])
    wanted = np.linspace(first.start, second.end, KEYFRAMES)
    return sorted({float(times[np.abs(times - time).argmin()]) for time in wanted})


def roots(view: View) -> list[Record]:
    """The tops of the forest, oldest first; more than the cap only while merging lags."""
    pins, episodes = view["pins"], view["episodes"]
    newest_first = (pins[place] for place in np.argsort(pins.known_at, kind="stable")[::-1])
    merges = (pin for pin in newest_first if level(pin))
    latest = next(merges, None)
    for other in merges if latest else ():
        if latest is None or other.known_at < latest.known_at:
            break
        latest = max(latest, other, key=lambda pin: pin.data["order"])
    tops = [top for name in latest.data["roots"] if (top := view.get(name))] if latest else []
    return tops + episodes.records(episodes.starting(tops[-1].end if tops else 0.0))


def prune_lineage(ranked: Iterable[Record], limit: int) -> list[Record]:
    """The best nodes, none an ancestor or a descendant of another.

    Only neighbours merge, so two nodes are of one lineage exactly when their spans overlap.
    """
    chosen: list[Record] = []
    for node in ranked:
        if all(node.end <= other.start or other.end <= node.start for other in chosen):
            chosen.append(node)
        if len(chosen) == limit:
            break
    return chosen
