"""Memory as it stood at one stream time. All reading goes through a view, so none sees later."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from backglance.memory.index import FACTS, Index
from backglance.memory.records import WRITER_LAYERS, Entry, Layer, Record, Span, Vector, Writer
from backglance.memory.words import terms
from backglance.memory.zones import Zone
from backglance.video.source import Gap

# A picture, or the text on it, stands until the next one replaces it.
STANDING: tuple[Layer, ...] = ("frames", "screen_text")
_EMPTY = Index()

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

    def __init__(
        self, layer: Layer, index: Index, span: Span, written: Written, unsaved: Sequence[Entry]
    ) -> None:
        self._index, self._unsaved = index, unsaved
        facts, self._vectors = index.arrays()
        since, at = span.start, span.end
        rows = np.flatnonzero(facts["known_at"] <= np.minimum(at, _reach(layer, facts, written)))
        starts = facts["start"][rows]
        if (starts[1:] < starts[:-1]).any():
            rows = rows[np.argsort(starts, kind="stable")]
        if since > 0:
            standing = np.searchsorted(facts["start"][rows], since, "right") - 1
            begun = np.searchsorted(facts["start"][rows], since)
            rows = rows[max(standing, 0) if layer in STANDING else begun :]
        extra = np.array([(r.start, r.end, r.known_at, not r.text) for r, _ in unsaved], FACTS)

        def column(name: str) -> NDArray[Any]:
            return np.concatenate([facts[name][rows], extra[name]])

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
        return self._index.record(int(self._rows[place])).model_copy(update=span)

    def __iter__(self) -> Iterator[Record]:
        return (self[place] for place in range(len(self)))

    def records(self, places: Iterable[int | np.intp]) -> list[Record]:
        return [self[place] for place in places]

    def latest(self, count: int) -> list[Record]:
        return self.records(np.flatnonzero(~self.blank)[-count:])

    def within(self, span: Span) -> Places:
        """Places of the records that overlap the span, or begin in it."""
        began = self.start >= span.start
        return np.flatnonzero((self.start <= span.end) & (began | (self.end > span.start)))

    def starting(self, start: float, end: float = np.inf) -> Places:
        return np.flatnonzero((self.start >= start) & (self.start < end))

    def vectors(self, places: Places | Sequence[int]) -> Vector:
        """Vectors of stored records."""
        return self._vectors[self._rows[np.asarray(places, np.intp)]]

    def similarity(self, query: Vector) -> Vector:
        # Row by row, unlike a matrix product, so that later rows cannot change the rounding.
        stored = np.vecdot(self._vectors, query)[self._rows] if len(self._rows) else []
        return np.append(stored, [vector @ query for _, vector in self._unsaved]).astype(np.float32)

    def holding(self, term: str) -> NDArray[np.bool_]:
        stored = np.isin(self._rows, self._index.rows_holding(term))
        return np.append(stored, [term in terms(r.text) for r, _ in self._unsaved]).astype(bool)

    def named(self, record_id: str) -> Places:
        return np.flatnonzero(np.isin(self._rows, self._index.rows_named(record_id)))

    def above(self, child_id: str) -> Places:
        return np.flatnonzero(np.isin(self._rows, self._index.rows_above(child_id)))


class View:
    def __init__(
        self,
        indexes: Mapping[Layer, Index],
        at: float,
        since: float = 0.0,
        gaps: Sequence[Gap] = (),
        unsaved: Sequence[Entry] = (),
        written: Written | None = None,
        zones: Callable[[], list[Zone]] = list,
    ) -> None:
        self.at, self.since, self.written = at, since, written or {}
        self._indexes, self._gaps, self._unsaved = indexes, gaps, unsaved
        self._tables: dict[Layer, Table] = {}
        self._zones = zones

    @cached_property
    def zones(self) -> list[Zone]:
        return self._zones()

    def __getitem__(self, layer: Layer) -> Table:
        if layer not in self._tables:
            unsaved = [entry for entry in self._unsaved if entry.record.layer == layer]
            self._tables[layer] = Table(
                layer, self._indexes[layer], self.span, self.written, unsaved
            )
        return self._tables[layer]

    @property
    def span(self) -> Span:
        return Span(self.since, self.at)

    def including(self, unsaved: Sequence[Entry], gaps: Sequence[Gap] = ()) -> "View":
        """This view, with records and gaps that were worked out for it and are not stored."""
        gaps, unsaved = [*self._gaps, *gaps], [*self._unsaved, *unsaved]
        return View(self._indexes, self.at, self.since, gaps, unsaved, self.written, self._zones)

    def without(self, layers: Sequence[Layer]) -> "View":
        """This view, with those layers empty."""
        indexes = {**self._indexes, **dict.fromkeys(layers, _EMPTY)}
        unsaved = [entry for entry in self._unsaved if entry.record.layer not in layers]
        view = View(indexes, self.at, self.since, self._gaps, unsaved, self.written, self._zones)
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
            for gap in self._gaps
            if gap.start < span.end and gap.end > span.start
        ]

    @cached_property
    def failures(self) -> list[Record]:
        """Blank notes: each stands for a model call that failed or was skipped."""
        noted: tuple[Layer, ...] = ("observations", "episodes")
        return [
            r for layer in noted for r in self[layer].records(np.flatnonzero(self[layer].blank))
        ]
