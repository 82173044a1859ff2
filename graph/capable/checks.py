"""DeltaStreamer's verifier: the layers against each other, and the answer against the contract.

The model hears of each unmet need once. One that stays unmet limits the status, never the words.
"""

from backglance.graph.capable.conversation import given_evidence, may_call_tools
from backglance.graph.capable.labels import NAMES, NOTES
from backglance.graph.context import NodeContext
from backglance.graph.contract import Contract
from backglance.graph.state import Finding, Need, State, contract_of, has_attempted
from backglance.memory import dialogue
from backglance.memory.conflicts import MOST_REPLAYS, Conflict, find_conflicts, schedule_replays
from backglance.memory.evidence import frame
from backglance.memory.records import Layer, Span
from backglance.memory.scans.coverage import shows_record, unexamined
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
    finding = state["finding"]
    assert finding, "A capable model's run ends with its answer."
    unmet, notes = {need.kind: need for need in state["needs"]}, []
    if "citation" in unmet:
        notes.append("The answer does not rest on evidence that the model was shown whole.")
    if "coverage" in unmet:
        where = ", ".join(times_of(span.start, span.end) for span in unmet["coverage"].spans)
        more = f"there may be more than {finding.count}" if finding.count else "it may be there"
        notes.append(f"Not all of {where} was examined, so {more}.")
    status = "unsure" if notes or not finding.text.strip() else finding.status
    if "range" in unmet:
        notes.append("The evidence lies outside the time that was asked about.")
    if finding.spoilt_labels:
        notes.append("Frames were tiled, or text was cut, to fit the model.")
    text = finding.text if finding.text.strip() else "I could not tell."
    return finding.model_copy(update={"text": text, "status": status, "notes": notes})


def _unmet(context: NodeContext, state: State, finding: Finding) -> list[Need]:
    if finding.status == "unsure":
        return []
    contract, cited, unmet = contract_of(state), finding.evidence, []
    span = context.asked_span(contract)
    says_none = finding.status == "not_found" or finding.count == 0
    could_cite = context.method.tools or given_evidence(state["turns"])
    if finding.unknown_labels or (could_cite and not cited and not says_none):
        unmet.append(Need(kind="citation", labels=finding.unknown_labels))
    if cited and not says_none and all(p.start > span.end or p.end < span.start for p in cited):
        unmet.append(Need(kind="range"))
    if cited and all(piece.kind in NOTES for piece in cited) and _wants_pixels(context, contract):
        unmet.append(Need(kind="pixels", frames=[frame(p.moment) for p in cited[:REPLAYED_NOTES]]))
    if says_none or finding.says_never or _counts_over_time(contract, finding):
        unmet += _coverage(context, state, finding)
    return unmet


def _wants_pixels(context: NodeContext, contract: Contract) -> bool:
    can_replay = "replay" in context.method.tools and not context.watched.gone
    return can_replay and contract.kind != "summary"


def _counts_over_time(contract: Contract, finding: Finding) -> bool:
    kinds = {part.kind for part in contract.parts}
    if not kinds:  # With no plan, any count may be one.
        return finding.count is not None
    return "times" in kinds or ("count" in kinds and contract.strategy == "scan")


def _coverage(context: NodeContext, state: State, finding: Finding) -> list[Need]:
    """A "none" and an exact count need all of the range to have been examined for this question."""
    contract, view = contract_of(state), context.reader.view
    span = _claimed_span(context, contract, finding)
    perceived = {"frames": context.reader.source.has_picture, "speech": context.run.hearing}
    layers = [layer for layer in contract.layers if perceived[layer]]
    lost = any(turn.incomplete for turn in state["turns"])
    lost |= any(label.startswith(NAMES["sighting"]) for label in finding.spoilt_labels)
    if not context.method.scans or not layers or lost or contract.partly_recorded:
        return [Need(kind="coverage", open=False, spans=[span])]
    missed: list[Span] = []
    for layer in layers:
        missed += unexamined(view[layer], span, _examined(context, state, finding, layer))
    gaps = [Span(gap.start, gap.end) for gap in view.unseen(span)]
    if not missed and not gaps:
        return []
    spans = sorted({*missed, *gaps})
    spans = spans if len(spans) <= MOST_SPANS else [Span(spans[0].start, max(s.end for s in spans))]
    return [Need(kind="coverage", open=bool(missed) and not context.watched.gone, spans=spans)]


def _claimed_span(context: NodeContext, contract: Contract, finding: Finding) -> Span:
    """The contract's range. Where an event bounds it, the answer's citations place that event."""
    span, cited = context.asked_span(contract), finding.evidence
    if contract.scope == "now" and contract.start is None:
        return context.reader.span(span.end - PRESENT, span.end)
    if contract.relation == "none" or not cited:
        return span
    start = span.start if contract.relation == "before" else min(piece.start for piece in cited)
    end = span.end if contract.relation == "after" else max(piece.end for piece in cited)
    return context.reader.span(start, end) if start < end else span


def _examined(context: NodeContext, state: State, finding: Finding, layer: Layer) -> list[Span]:
    counted = [one for one in context.scanned if one.count and one.count == finding.count]
    scans = [one.span for one in context.scanned if one.what == layer or one in counted]
    given = given_evidence(state["turns"]).items()
    whole = [p for label, p in given if label not in finding.spoilt_labels and not p.zoom]
    if layer == "speech":
        return [*scans, *(Span(p.start, p.end - 1e-3) for p in whole if p.kind == "speech")]
    frames = context.reader.view["frames"]
    return [*scans, *(p.span for p in whole if p.is_picture and shows_record(frames, p.moment))]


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
