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
    # Stored vectors differ in their last digits, which must not break a tie.
    return int(np.argmax(np.round(scores, 4)))


def merged_keyframes(first: Record, second: Record) -> list[float]:
    """Spread over the joint span, so that a short child does not get half of the frames."""
    times = np.array(first.data["keyframes"] + second.data["keyframes"])
    wanted = np.linspace(first.start, second.end, KEYFRAMES)
    return sorted({float(times[np.abs(times - time).argmin()]) for time in wanted})


def roots(view: View) -> list[Record]:
    """The tops of the forest, oldest first; more than the cap only while merging lags."""
    pins, episodes = view["pins"], view["episodes"]
    merges = np.flatnonzero(pins.start < pins.end)
    start = np.append(episodes.start, pins.start[merges])
    end = np.append(episodes.end, pins.end[merges])
    # A root is a node that no other covers: in this order, one that ends after all before it.
    order = np.lexsort((-end, start))
    tops = order[np.diff(np.maximum.accumulate(end[order]), prepend=-np.inf) > 0]
    leaves = len(episodes)
    return [episodes[top] if top < leaves else pins[merges[top - leaves]] for top in tops]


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
