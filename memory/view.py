"""Memory as it stood at one stream time. All reading goes through a view, so none sees later."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from backglance.memory.index import FACTS, Index, Kind
from backglance.memory.records import WRITER_LAYERS, Entry, Layer, Record, Span, Vector, Writer
from backglance.memory.words import terms
from backglance.memory.zones import Zone
from backglance.video.source import Gap

# A picture, or the text on it, stands until the next one replaces it.
STANDING: tuple[Layer, ...] = ("frames", "screen_text")

Places = NDArray[np.intp]
Written = Mapping[Writer, float]  # How far writers had got. What they add later stays out.


def _reach(layer: Layer, facts: NDArray[np.void], written: Written) -> float | NDArray[np.float64]:
    writer = next(name for name, layers in WRITER_LAYERS.items() if layer in layers)
    reach = written.get(writer, np.inf)
    if layer == "pins":  # Those with a length are the forest's.
        return np.where(facts["start"] < facts["end"], written.get("forest", np.inf), reach)
    return reach


class Table:
    """One layer's records in time order, addressed by place. `unsaved` ones come last."""

    def __init__(self, view: View, layer: Layer) -> None:
        self._index, self._name = view.index, view.names.get(layer, "")
        self._unsaved = [entry for entry in view.unsaved if entry.record.layer == layer]
        facts, since, at = self._index.facts(self._name), view.since, view.at
        reach = np.minimum(at, _reach(layer, facts, view.written))
        rows = np.flatnonzero(facts["known_at"] <= reach)
        starts = facts["start"][rows]
        if (starts[1:] < starts[:-1]).any():
            rows = rows[np.argsort(starts, kind="stable")]
        if since > 0:
            standing = np.searchsorted(facts["start"][rows], since, "right") - 1
            begun = np.searchsorted(facts["start"][rows], since)
            rows = rows[max(standing, 0) if layer in STANDING else begun :]
        extra = [(r.start, r.end, r.known_at, not r.text, 0) for r, _ in self._unsaved]

        def column(name: str) -> NDArray[Any]:
            return np.concatenate([facts[name][rows], np.array(extra, FACTS)[name]])

        self._rows = rows
        self.start: NDArray[np.float64] = np.maximum(column("start"), since)
        self.end: NDArray[np.float64] = column("end")
        self.known_at: NDArray[np.float64] = column("known_at")
        self.blank: NDArray[np.bool_] = column("blank")
        if layer in STANDING and len(rows):
            self.end = np.append(self.start[1:], at)

    def __len__(self) -> int:
        return len(self.start)

    def __getitem__(self, place: int | np.intp) -> Record:
        place = range(len(self))[place]
        if place >= len(self._rows):
            return self._unsaved[place - len(self._rows)].record
        span = {"start": float(self.start[place]), "end": float(self.end[place])}
        return self._index.record(self._name, int(self._rows[place])).model_copy(update=span)

    def __iter__(self) -> Iterator[Record]:
        return (self[place] for place in range(len(self)))

    def records(self, places: Iterable[int | np.intp]) -> list[Record]:
        return [self[place] for place in places]

    def latest(self, count: int) -> list[Record]:
        return self.records(np.flatnonzero(~self.blank)[-count:])

    def within(self, span: Span) -> Places:
        """Places of the records that overlap the span, or begin in it."""
        reached, to_come = self._bounds
        first, last = reached.searchsorted(span.start), to_come.searchsorted(span.end, "right")
        start, end = self.start[first:last], self.end[first:last]
        inside = (start <= span.end) & ((start >= span.start) | (end > span.start))
        return first + np.flatnonzero(inside)

    @cached_property
    def _bounds(self) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """By place: the latest time up to it, and the earliest start from it on."""
        latest = np.maximum.accumulate(np.maximum(self.start, self.end))
        return latest, np.minimum.accumulate(self.start[::-1])[::-1].copy()

    def starting(self, start: float, end: float = np.inf) -> Places:
        return np.flatnonzero((self.start >= start) & (self.start < end))

    def vectors(self, places: Places | Sequence[int]) -> Vector:
        """Vectors of stored records."""
        return self._index.vectors(self._name, self._rows[np.asarray(places, np.intp)])

    def similarity(self, query: Vector) -> Vector:
        stored = self._index.vectors(self._name, self._rows, query)
        return np.append(stored, [vector @ query for _, vector in self._unsaved]).astype(np.float32)

    def holding(self, term: str) -> NDArray[np.bool_]:
        stored = self._with("term", term)
        return np.append(stored, [term in terms(r.text) for r, _ in self._unsaved]).astype(bool)

    def named(self, record_id: str) -> Places:
        return np.flatnonzero(self._with("id", record_id))

    def above(self, child_id: str) -> Places:
        return np.flatnonzero(self._with("child", child_id))

    def _with(self, kind: Kind, key: str) -> NDArray[np.bool_]:
        return np.isin(self._rows, self._index.rows(self._name, kind, key))


@dataclass(eq=False)
class View:
    index: Index
    names: Mapping[Layer, str]  # Each layer's in the index.
    at: float
    since: float = 0.0
    gaps: Sequence[Gap] = ()
    unsaved: Sequence[Entry] = ()
    written: Written = field(default_factory=dict)
    load_zones: Callable[[], list[Zone]] = list
    _tables: dict[Layer, Table] = field(default_factory=dict, init=False)

    @cached_property
    def zones(self) -> list[Zone]:
        return self.load_zones()

    def __getitem__(self, layer: Layer) -> Table:
        if layer not in self._tables:
            self._tables[layer] = Table(self, layer)
        return self._tables[layer]

    @property
    def span(self) -> Span:
        return Span(self.since, self.at)

    def including(self, unsaved: Sequence[Entry], gaps: Sequence[Gap] = ()) -> View:
        """This view, with records and gaps that were worked out for it and are not stored."""
        return replace(self, gaps=[*self.gaps, *gaps], unsaved=[*self.unsaved, *unsaved])

    def without(self, layers: Sequence[Layer]) -> View:
        """This view, with those layers empty."""
        names = {layer: name for layer, name in self.names.items() if layer not in layers}
        unsaved = [entry for entry in self.unsaved if entry.record.layer not in layers]
        view = replace(self, names=names, unsaved=unsaved)
        view._tables = {name: table for name, table in self._tables.items() if name not in layers}
        return view

    def get(self, record_id: str) -> Record | None:
        table = self[cast(Layer, record_id.partition(":")[0])]
        return next(iter(table.records(table.named(record_id))), None)

    def children(self, record: Record) -> list[Record]:
        return [child for name in record.children if (child := self.get(name))]

    def parents(self, record: Record) -> list[Record]:
        above: tuple[Layer, ...] = ("episodes", "pins")
        return [p for layer in above for p in self[layer].records(self[layer].above(record.id))]

    def unseen(self, span: Span) -> list[Gap]:
        """The parts of the span that were not watched at all."""
        return [
            Gap(max(gap.start, span.start), min(gap.end, span.end), gap.reason)
            for gap in self.gaps
            if gap.start < span.end and gap.end > span.start
        ]

    @cached_property
    def failures(self) -> list[Record]:
        """Blank notes: each stands for a model call that failed or was skipped."""
        noted: tuple[Layer, ...] = ("observations", "episodes")
        return [
            r for layer in noted for r in self[layer].records(np.flatnonzero(self[layer].blank))
        ]
