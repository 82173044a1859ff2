"""Tools that read memory. The model reads their docstrings."""

from backglance.memory.evidence import Evidence, frame, from_record
from backglance.memory.forest import KEYFRAMES, prune_lineage
from backglance.memory.recent import evenly
from backglance.memory.records import Layer, Record, Span
from backglance.memory.retrieval import search
from backglance.tools.lens import Lens
from backglance.tools.looking import Name, Result, Seconds
from backglance.tools.moments import FITS
from backglance.tools.occurrences import Occurrence, mentions, occurrences

HITS, EVENTS = 8, 2
MOST_LINES = 40
MOST_OCCURRENCES = 24


def search_memory(
    lens: Lens, query: Name, start: Seconds | None = None, end: Seconds | None = None
) -> Result:
    """Search the past by a short description of the evidence, optionally between two times."""
    found = recall(lens, query, lens.span(start, end))
    return ("The best matches, not all of them." if found else "Nothing matches."), found


def transcript(lens: Lens, start: Seconds, end: Seconds) -> Result:
    """The words spoken between two times."""
    speech = lens.view["speech"]
    places = speech.within(lens.span(start, end))
    lines = [from_record(record) for record in speech.records(places[:MOST_LINES])]
    if len(places) > MOST_LINES:
        return f"The first {MOST_LINES} lines; ask again from {lines[-1].end:.1f} s.", lines
    lens.scanned.append(lens.span(start, end))
    if lens.view.unseen(lens.span(start, end)):
        return "Part of that time was not watched.", lines
    return ("All that was said." if lines else "No speech was noted then."), lines


def list_occurrences(
    lens: Lens, description: Name, start: Seconds | None = None, end: Seconds | None = None
) -> Result:
    """Scan every frame and every spoken line for a description, and list the candidates in time
    order. Some may be wrong, so check each. Use it to count, to order, or to rule something out."""
    span = lens.span(start, end)
    seen = occurrences(lens, description, span)
    found = [one.evidence() for one in seen] + mentions(lens, description, span)
    found.sort(key=lambda piece: piece.start)
    text = f"{len(found)} candidates.{weakness(seen)}"
    if lens.view.unseen(span):
        text += " Part of that time was not watched."
    if len(found) > MOST_OCCURRENCES:
        resume = found[MOST_OCCURRENCES].start
        text += f" The first {MOST_OCCURRENCES}; ask again from {resume:.1f} s."
    return text, found[:MOST_OCCURRENCES]


def weakness(found: list[Occurrence]) -> str:
    weak = found and max(one.score for one in found) < FITS
    return " Even the best frame matches poorly, so it may not be there at all." if weak else ""


def recall(lens: Lens, text: str, span: Span) -> list[Evidence]:
    """Fused hits. Where memory is only events, the nearest events as their papers return them."""
    query = lens.query(text)
    if "observations" in lens.layers:
        hits = search(lens.view, query, lens.layers, span, HITS)
        return [from_record(hit.record) for hit in hits]

    nodes: list[tuple[float, int, Layer]] = []
    for layer in lens.layers:
        table = lens.view[layer]
        scores = table.similarity(query.meaning)
        nodes += [
            (-float(scores[p]), int(p), layer) for p in table.within(span) if not table.blank[p]
        ]
    ranked = (lens.view[layer][place] for _, place, layer in sorted(nodes))
    in_forest = "pins" in lens.layers
    return [piece for event in prune_lineage(ranked, EVENTS) for piece in _event(event, in_forest)]


def _event(event: Record, in_forest: bool) -> list[Evidence]:
    if in_forest:  # OASIS looks again at the keyframes.
        keyframes = event.data.get("keyframes") or evenly(Span(event.start, event.end), 1)
        return [frame(time) for time in keyframes[:: -(-len(keyframes) // KEYFRAMES)]]
    change = f" Change: {event.data['change']}" if event.data.get("change") else ""
    return [from_record(event.model_copy(update={"text": event.text + change})), frame(event.start)]
