"""The little that a capable model starts from. The rest of the budget is its own to spend."""

from collections.abc import Iterable

from backglance.graph.context import NodeContext
from backglance.graph.contract import Contract
from backglance.graph.state import State
from backglance.memory.evidence import Evidence, dedupe, frame, timeline
from backglance.memory.reader import MemoryReader
from backglance.memory.recent import evenly, event_wise, newest
from backglance.memory.records import Layer, Record, Span
from backglance.memory.retrieval import best_in
from backglance.memory.scans.moments import moments
from backglance.memory.tracks.reading import as_evidence, read_tracks

EVEN_FRAMES, BEST_FRAMES, NEWEST_FRAMES = 8, 5, 3
SHORT = 150.0  # Seconds up to which even frames give a fair picture of a range.
RECENT = 12.0  # Seconds of words and notes that go with "now".
BEST_LINES = 4
MOST_TRACKS, TRACKED_SECONDS = 16, 1800
NOTE_CHARACTERS, SCREEN_CHARACTERS = 4000, 1200
LABEL_CHARACTERS = 24
TRANSCRIPT_SHARE = 0.6  # Characters for each token of context: about a fifth of it.


def opening(context: NodeContext, contract: Contract) -> State:
    reader, method = context.reader, context.method
    if method.opening == "current":  # DeltaStreamer retrieves before the agent's first turn.
        return {
            "evidence": context.call("retrieve", "search_memory", query=contract.target).evidence
        }
    if method.opening != "located":
        return {"evidence": []}
    span = context.asked_span(contract)
    present = contract.scope == "now" and contract.start is None
    worded = reader.span(span.end - RECENT, span.end) if present else span
    targets = [part.target for part in contract.parts] or [contract.target]
    transcript = int(context.chat.context * TRANSCRIPT_SHARE)
    return {
        "evidence": dedupe(
            list(map(frame, _times(reader, contract, targets, span))),
            _tracks(reader, contract, worded),
            _whole(reader, "speech", worded, transcript)
            or _best(reader, "speech", worded, targets),
            _whole(reader, "screen_text", worded, SCREEN_CHARACTERS)
            or _best(reader, "screen_text", worded, targets),
            _whole(reader, "observations", worded, NOTE_CHARACTERS)
            or _whole(reader, "episodes", worded, NOTE_CHARACTERS // 2)
            + _best(reader, "observations", worded, targets),
        )
    }


def _times(reader: MemoryReader, contract: Contract, targets: list[str], span: Span) -> list[float]:
    frames, length = reader.view["frames"], span.end - span.start
    if not reader.source.has_picture or "frames" not in contract.layers:
        return []
    if contract.scope in ("now", "mixed") and contract.start is None:
        leading_up = event_wise(reader.view, BEST_FRAMES) if contract.scope == "mixed" else []
        return [*leading_up, *newest(span, NEWEST_FRAMES, 1.0)]
    changed: list[float] = frames.start[frames.within(span)].clip(span.start).tolist()
    if 0 < len(changed) <= EVEN_FRAMES < length:
        return changed
    if length <= SHORT or contract.strategy == "overview":
        return evenly(span, min(int(2 * length) + 1, EVEN_FRAMES))
    each = max(BEST_FRAMES // len(targets), 2)
    return [time for target in targets for time in moments(reader, [target], span, each)]


def _tracks(reader: MemoryReader, contract: Contract, span: Span) -> list[Evidence]:
    """All of them, or none: the `track` tool has the rest."""
    if "frames" not in contract.layers or len(reader.view["tracks"].within(span)) > TRACKED_SECONDS:
        return []
    tracks = read_tracks(reader.view, span)
    return list(map(as_evidence, tracks)) if len(tracks) <= MOST_TRACKS else []


def _whole(reader: MemoryReader, layer: Layer, span: Span, characters: int) -> list[Evidence]:
    """All that a layer holds of the span, or nothing if that is too long."""
    table, found = reader.view[layer], []
    for place in table.within(span):
        lines = _lines([table[place]], span)
        characters -= sum(len(line.text) + LABEL_CHARACTERS for line in lines)
        if characters < 0:
            return []
        found += lines
    return found


def _best(reader: MemoryReader, layer: Layer, span: Span, targets: list[str]) -> list[Evidence]:
    each = max(BEST_LINES // len(targets), 2)
    hits = (best_in(reader.view, reader.query(target), layer, span, each) for target in targets)
    return _lines((hit.record for found in hits for hit in found), span)


def _lines(records: Iterable[Record], span: Span) -> list[Evidence]:
    lines = (line for record in records if record.text for line in timeline(record))
    return [line for line in lines if line.start <= span.end and line.end >= span.start]
