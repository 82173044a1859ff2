from backglance.memory.evidence import Evidence, frame, from_record
from backglance.memory.forest import KEYFRAMES, prune_lineage
from backglance.memory.passages import around, merged
from backglance.memory.reader import MemoryReader
from backglance.memory.recent import evenly
from backglance.memory.records import Layer, Record, Span
from backglance.memory.retrieval import search
from backglance.tools.base import Found, OptionalSeconds, Result

HITS, EVENTS = 8, 2


def search_memory(
    reader: MemoryReader, query: str, start: OptionalSeconds = None, end: OptionalSeconds = None
) -> Result:
    """Find the best few matches for a short description."""
    span = reader.span(start, end)
    if set(reader.layers) - {"episodes", "pins"}:
        hits = search(reader.view, reader.query(query), reader.layers, span, HITS)
        said = [hit.record for hit in hits if hit.record.layer == "speech"]
        found = [from_record(hit.record) for hit in hits if hit.record not in said]
        found += merged([around(reader.view["speech"], line, span) for line in said])
    else:
        found = _nearest_events(reader, query, span)
    return ("The best matches, not all of them." if found else "Nothing matches."), Found(found)


def _nearest_events(reader: MemoryReader, query: str, span: Span) -> list[Evidence]:
    """Where memory is only events: the nearest, as their papers return them."""
    nodes: list[tuple[float, int, Layer]] = []
    for layer in reader.layers:
        table = reader.view[layer]
        scores = table.similarity(reader.query(query).meaning)
        nodes += [
            (-float(scores[p]), int(p), layer) for p in table.within(span) if not table.blank[p]
        ]
    ranked = (reader.view[layer][place] for _, place, layer in sorted(nodes))
    in_forest = "pins" in reader.layers
    return [piece for event in prune_lineage(ranked, EVENTS) for piece in _event(event, in_forest)]


def _event(event: Record, in_forest: bool) -> list[Evidence]:
    if in_forest:  # OASIS looks again at the keyframes.
        keyframes = event.data.get("keyframes") or evenly(Span(event.start, event.end), 1)
        return [frame(time) for time in keyframes[:: -(-len(keyframes) // KEYFRAMES)]]
    change = f" Change: {event.data['change']}" if event.data.get("change") else ""
    return [from_record(event.model_copy(update={"text": event.text + change})), frame(event.start)]
