"""A small model's run: find the scene, take the contract's default steps, and read the result."""

import numpy as np

from backglance.graph.choices import refusing
from backglance.graph.context import NodeContext
from backglance.graph.contract import Contract
from backglance.graph.small.answer_prompt import read_briefly
from backglance.graph.small.narrowing import PRESENT, narrow
from backglance.graph.small.options import read_and_weigh
from backglance.graph.small.solvers import solver_for
from backglance.graph.small.solvers.things import from_tracks
from backglance.graph.state import Finding, Need, State, contract_of, has_attempted
from backglance.memory.evidence import Evidence, dedupe, frame, from_record
from backglance.memory.recent import newest
from backglance.memory.records import Layer, Span
from backglance.memory.retrieval import best_in
from backglance.memory.scans.moments import moments
from backglance.prompts import render

FRAMES, LINES = 3, 3


def opening(context: NodeContext, contract: Contract) -> State:
    reader, view = context.reader, context.reader.view
    if not context.method.scans:  # A paper's method: one search, since the model cannot choose.
        of_notes = "observations" in reader.layers
        if not reader.layers or (contract.scope == "now" and not of_notes):
            return {"evidence": []}
        span = context.asked_span(contract) if of_notes else view.span
        search = {"query": contract.target, "start": span.start, "end": span.end}
        return {"evidence": context.call("retrieve", "search_memory", **search).evidence}
    scene = narrow(reader, contract)
    if contract.scope != "now":
        return {"scene": scene, "evidence": _best_lines(context, contract, scene)}
    said = view["speech"].within(reader.span(scene.end - 4 * PRESENT, scene.end))[-LINES:]
    written = np.flatnonzero(~view["screen_text"].blank[-1:]) - 1
    lines = map(from_record, view["screen_text"].records(written) + view["speech"].records(said))
    times = newest(view.span, 2, 1.0)[::-1] if reader.source.has_picture else []
    return {"scene": scene, "evidence": [*lines, *map(frame, times)]}


def needs(context: NodeContext, state: State) -> list[Need]:
    if state["finding"] or has_attempted(state, "pixels"):
        return []
    if solver_for(context, contract_of(state)):
        return [Need(kind="finding")]
    can_replay = "replay" in context.method.tools and context.reader.source.has_picture
    return [Need(kind="pixels", frames=_frames_wanted(context, state))] if can_replay else []


def solve(context: NodeContext, state: State) -> State:
    contract = contract_of(state)
    solver = solver_for(context, contract)
    assert solver, "`needs` asks for a finding only where there is a solver."
    finding = from_tracks(context, contract) or solver(
        context, contract, state["scene"] or context.reader.view.span
    )
    return {"finding": finding, "evidence": dedupe(finding.evidence, state["evidence"])}


def conclude(context: NodeContext, state: State) -> Finding:
    """A no and an exact count need a scan of the whole range, without gaps."""
    contract, finding = contract_of(state), _read(context, state)
    gaps = context.reader.view.unseen(context.asked_span(contract))
    whole = context.method.scans and not (
        contract.partly_recorded or gaps or context.reader.missing
    )
    changes: dict[str, object] = {}
    if finding.status == "not_found" and not whole:
        changes = {"status": "unsure", "text": f"I could not look everywhere. {finding.text}"}
    elif finding.count and finding.status == "answered" and not whole:
        changes = {"text": f"At least {finding.count}; I could not look everywhere. {finding.text}"}
    elif not finding.text.strip(" ."):
        changes = {"status": "unsure", "text": "I could not tell."}
    shown = [piece for piece in finding.evidence if piece in context.shown]
    return finding.model_copy(update=changes | {"evidence": shown})


def _read(context: NodeContext, state: State) -> Finding:
    contract, finding, scene = contract_of(state), state["finding"], state["scene"]
    options = context.request.options
    if scene is None:
        outline = render("outline", lines=state["outline"]) if state["outline"] else ""
        return read_briefly(context, contract, state["evidence"], options, outline)
    if not finding or not finding.text:
        return read_and_weigh(context, contract, scene, state["evidence"])
    if finding.status != "answered" and options and refusing(context.models, options).max() <= 0:
        # No option says "none", and a choice is still owed: the best guess from what was seen.
        guess = read_briefly(context, contract, dedupe(context.shown), options)
        return finding.model_copy(update={"scores": guess.scores})
    return finding


def _best_lines(context: NodeContext, contract: Contract, scene: Span) -> list[Evidence]:
    view, query = context.reader.view, context.reader.query(contract.target)
    layers: list[Layer] = ["screen_text", "speech"]
    layers += ["observations"] if context.watched.gone else []
    hits = [hit for layer in layers for hit in best_in(view, query, layer, scene, LINES)]
    return [from_record(hit.record) for hit in sorted(hits, key=lambda hit: -hit.score)]


def _frames_wanted(context: NodeContext, state: State) -> list[Evidence]:
    """The best frames of the scene, and the frames behind the best notes."""
    contract, scene, evidence = contract_of(state), state["scene"], state["evidence"]
    if contract.scope == "now":
        return []
    have = [piece.moment for piece in evidence if piece.is_picture]
    hints = [contract.target, *context.request.options]
    times = moments(context.reader, hints, scene, FRAMES) if scene else []
    times += [p.moment for p in evidence if p.kind not in ("frame", "entity", "pin")]
    fresh: list[float] = []
    for time in times:
        if all(abs(time - other) >= 0.25 for other in have + fresh):
            fresh.append(time)
    return list(map(frame, fresh[:FRAMES]))
