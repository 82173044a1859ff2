"""DeltaStreamer's verifier: the layers against each other, and the answer against the contract.

The model hears of each unmet need once. One that stays unmet limits the status, never the words.
"""

from backglance.graph.capable.conversation import given_evidence, may_call_tools
from backglance.graph.capable.labels import NOTES
from backglance.graph.context import NodeContext
from backglance.graph.contract import Contract
from backglance.graph.state import Finding, Need, State, contract_of, has_attempted
from backglance.memory import dialogue
from backglance.memory.conflicts import MOST_REPLAYS, Conflict, find_conflicts, schedule_replays
from backglance.memory.evidence import frame
from backglance.memory.records import Layer, Span
from backglance.memory.scans.coverage import unexamined
from backglance.memory.words import terms
from backglance.video.clock import times_of

REPLAYED_NOTES, MOST_SPANS = 4, 6
PRESENT = 1.0


def needs(context: NodeContext, state: State) -> list[Need]:
    finding = state["finding"]
    if finding is None or not state["turns"]:
        disputed = [Need(kind="conflict", conflict=one) for one in _conflicts(context, state)]
        return disputed or [Need(kind="finding")]
    unmet = _unmet(context, state, finding)
    working = may_call_tools(context, state["turns"])
    for need in unmet:
        need.open = need.open and working and not has_attempted(state, need.kind)
    return unmet


def conclude(context: NodeContext, state: State) -> Finding:
    finding, notes = state["finding"], []
    assert finding, "A capable model's run ends with its answer."
    for need in state["needs"]:
        if need.kind == "citation" and not finding.evidence:
            notes.append("The answer points at nothing that the model was shown.")
        elif need.kind == "coverage":
            where = ", ".join(times_of(span.start, span.end) for span in need.spans)
            more = f"there may be more than {finding.count}" if finding.count else "it may be there"
            notes.append(f"Not all of {where} was examined, so {more}.")
    status = "unsure" if notes or not finding.text.strip() else finding.status
    if finding.reduced:
        notes.append("Frames were tiled, or text was cut, to fit the model.")
    text = finding.text if finding.text.strip() else "I could not tell."
    return finding.model_copy(update={"text": text, "status": status, "notes": notes})


def _unmet(context: NodeContext, state: State, finding: Finding) -> list[Need]:
    contract, cited, unmet = contract_of(state), finding.evidence, []
    span = context.asked_span(contract)
    says_none = finding.status == "not_found" or finding.count == 0
    if finding.status == "unsure":
        return []
    if finding.unknown_labels or (not cited and not says_none and given_evidence(state["turns"])):
        unmet.append(Need(kind="citation", labels=finding.unknown_labels))
    if (
        cited
        and not says_none
        and not any(p.start <= span.end and p.end >= span.start for p in cited)
    ):
        unmet.append(Need(kind="range"))
    if cited and all(piece.kind in NOTES for piece in cited) and _wants_pixels(context, contract):
        unmet.append(Need(kind="pixels", frames=[frame(p.moment) for p in cited[:REPLAYED_NOTES]]))
    if says_none or (finding.count is not None and _counts_over_time(context, contract)):
        unmet += _coverage(context, state, finding, counting=not says_none)
    return unmet


def _wants_pixels(context: NodeContext, contract: Contract) -> bool:
    can_replay = "replay" in context.method.tools and not context.watched.gone
    return can_replay and contract.kind != "summary"


def _counts_over_time(context: NodeContext, contract: Contract) -> bool:
    kinds = {part.kind for part in contract.parts}
    return not kinds or "times" in kinds or ("count" in kinds and contract.strategy == "scan")


def _coverage(context: NodeContext, state: State, finding: Finding, counting: bool) -> list[Need]:
    """A "none" and an exact count need all of the range to have been examined for this question."""
    contract, view = contract_of(state), context.reader.view
    span = _claimed_span(context, contract)
    layers: list[Layer] = contract.layers if context.reader.source.has_picture else ["speech"]
    unheard = "speech" in layers and not context.run.hearing
    if not context.method.scans or finding.reduced or unheard or contract.partly_recorded:
        return [Need(kind="coverage", open=False, spans=[span])]
    missed: list[Span] = []
    for layer in layers:
        missed += unexamined(view[layer], span, _examined(context, state, layer, counting))
    gaps = [Span(gap.start, gap.end) for gap in view.unseen(span)]
    if not missed and not gaps:
        return []
    spans = sorted({*missed, *gaps})
    spans = spans if len(spans) <= MOST_SPANS else [Span(spans[0].start, max(s.end for s in spans))]
    return [Need(kind="coverage", open=bool(missed) and not context.watched.gone, spans=spans)]


def _claimed_span(context: NodeContext, contract: Contract) -> Span:
    """The contract's range. Where an event bounds it, the model's scans say where that lies."""
    span, scans = context.asked_span(contract), [one.span for one in context.scanned]
    if contract.scope == "now" and contract.start is None:
        return context.reader.span(span.end - PRESENT, span.end)
    if contract.relation == "none" or not contract.anchor or not scans:
        return span
    start = span.start if contract.relation == "before" else min(scan.start for scan in scans)
    end = span.end if contract.relation == "after" else max(scan.end for scan in scans)
    return context.reader.span(start, end)


def _examined(context: NodeContext, state: State, layer: Layer, counting: bool) -> list[Span]:
    kind = "frame" if layer == "frames" else "speech"
    given = [p for p in given_evidence(state["turns"]).values() if p.kind == kind and not p.zoom]
    whats = [layer, "cycles"] if counting and layer == "frames" else [layer]
    scans = [one.span for one in context.scanned if one.what in whats]
    return [*scans, *(Span(piece.moment, piece.moment) for piece in given)]


def _conflicts(context: NodeContext, state: State) -> list[Conflict]:
    """Disagreements on a thing that the question is about, among the notes that it has met."""
    settled = [need.conflict for need in state["attempted"] if need.conflict]
    if (
        "replay" not in context.method.tools
        or len(settled) >= MOST_REPLAYS
        or not state["evidence"]
    ):
        return []
    view, contract = context.reader.view, contract_of(state)
    evidence = [*state["evidence"], *given_evidence(state["turns"]).values()]
    replayed = [one.record for conflict in settled for one in conflict.testimony]
    names = [p.record for p in evidence if p.record and p.kind in NOTES]
    records = [record for name in dict.fromkeys([*names, *replayed]) if (record := view.get(name))]
    # Claims are also held against the layer above, whether or not retrieval brought it.
    above = [parent for record in records for parent in view.parents(record)]
    unique = list({record.id: record for record in records + above}.values())
    asked = " ".join([context.request.question, *(part.target for part in contract.parts)])
    disputed = [
        conflict
        for conflict in find_conflicts(unique, dialogue.corrections(view, state["dialogue"]))
        if set(terms(conflict.subject)) & set(terms(asked))
        and not any(
            (conflict.subject, conflict.property) == (s.subject, s.property) for s in settled
        )
    ]
    return schedule_replays(disputed, evidence[0].moment)
