"""A small model's run: find the scene, take the contract's default steps, and read the result."""

import numpy as np

from backglance.graph.choices import match, refusing
from backglance.graph.context import NodeContext
from backglance.graph.contract import Contract
from backglance.graph.nodes.verify import is_unwatched
from backglance.graph.small.answer_prompt import read_briefly
from backglance.graph.small.narrowing import PRESENT, narrow
from backglance.graph.small.options import WORDED, read_and_weigh
from backglance.graph.small.planner import read_part
from backglance.graph.small.solvers import solver_for
from backglance.graph.small.solvers.looking import describe
from backglance.graph.small.solvers.things import from_tracks
from backglance.graph.state import Finding, Need, State, contract_of, has_attempted
from backglance.memory.evidence import Evidence, dedupe, frame, from_record
from backglance.memory.recent import newest
from backglance.memory.records import Layer, Span
from backglance.memory.retrieval import best_in
from backglance.memory.scans.moments import moments
from backglance.prompts import render

FRAMES, LINES = 3, 3
LARGER_MODEL = "A larger model may be able to tell: set BACKGLANCE_BASE_URL to a model server."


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
    finding = _solved(context, contract_of(state), state["scene"] or context.reader.view.span)
    return {"finding": finding, "evidence": dedupe(finding.evidence, state["evidence"])}


def conclude(context: NodeContext, state: State) -> Finding:
    """The first part's answer, then each further part's. The whole is as firm as the weakest."""
    contract = contract_of(state)
    found = _stated(context, contract, _read(context, state))
    for question in contract.further:
        contract = read_part(context, question, contract)
        more = _further(context, state, contract)
        statuses = {found.status, more.status}
        found = Finding(
            text=f"{found.text}\n{more.text}",
            status=next((s for s in ("unsure", "answered") if s in statuses), found.status),
            evidence=found.evidence + more.evidence,
            count=more.count if found.count is None else found.count,
            notes=list(dict.fromkeys(found.notes + more.notes)),
            advice=found.advice or more.advice,
        )
    return found


def _further(context: NodeContext, state: State, contract: Contract) -> Finding:
    if is_unwatched(context, contract):
        return Finding(text="I was not watching then.", status="unsure")
    part = state | opening(context, contract) | {"contract": contract, "finding": None}
    if solver_for(context, contract):
        part |= solve(context, part)
    return _stated(context, contract, _read(context, part))


def _solved(context: NodeContext, contract: Contract, scene: Span) -> Finding:
    solver = solver_for(context, contract)
    assert solver, "`needs` asks for a finding only where there is a solver."
    return from_tracks(context, contract) or solver(context, contract, scene)


def _stated(context: NodeContext, contract: Contract, finding: Finding) -> Finding:
    """With its status. A no and an exact count need a scan of the whole range, without gaps."""
    gaps = context.reader.view.unseen(context.asked_span(contract))
    whole = context.method.scans and not (
        contract.partly_recorded or gaps or context.reader.missing
    )
    text, status, scores, notes = finding.text, finding.status, finding.scores, finding.notes
    doubt = "" if finding.confirmed else contract.doubt
    if options := context.request.options:  # Before any doubt is put into the words.
        declines = "not_found" if status == "unsure" else status
        scores = scores or match(context.models, text, declines, finding.count, options).tolist()
    if not text.strip(" ."):
        text, status = "I could not tell.", "unsure"
    elif status == "not_found" and not whole:
        text, status = f"I could not look everywhere. {text}", "unsure"
    elif status != "unsure" and (finding.guess or doubt):
        text, status = f"I am not sure, so please check. My best guess: {text}", "unsure"
    elif finding.count and status == "answered" and not whole:
        text = f"At least {finding.count}; I could not look everywhere. {text}"
    if contract.translated:
        notes = [f"I read the question as “{contract.question}”.", *notes]
    beyond = status == "unsure" and whole and (finding.guess or not finding.notes)
    return Finding(
        text=f"{doubt} {text}".strip(),
        status=status,
        evidence=[piece for piece in finding.evidence if piece in context.shown],
        count=finding.count,
        scores=scores,
        notes=notes,
        advice=LARGER_MODEL if beyond else "",
    )


def _read(context: NodeContext, state: State) -> Finding:
    contract, finding, scene = contract_of(state), state["finding"], state["scene"]
    options, evidence = context.request.options, state["evidence"]
    if scene is None:
        outline = render("outline", lines=state["outline"]) if state["outline"] else ""
        reading = read_briefly(context, contract, evidence, options, outline)
        return reading.model_copy(update={"guess": True})
    if not finding or not finding.text:
        if options or contract.kind in WORDED:
            reading = read_and_weigh(context, contract, scene, evidence)
        else:
            reading = describe(context, contract, [piece for piece in evidence if piece.is_picture])
        return reading.model_copy(
            update={"guess": reading.guess or bool(finding and finding.guess)}
        )
    if finding.status != "answered" and options and refusing(context.models, options).max() <= 0:
        # No option says "none", and a choice is still owed: the best guess from what was seen.
        guess = read_briefly(context, contract, dedupe(context.shown), options)
        return finding.model_copy(update={"scores": guess.scores})
    return finding


def _best_lines(context: NodeContext, contract: Contract, scene: Span) -> list[Evidence]:
    view, query = context.reader.view, context.reader.query(contract.target)
    layers: list[Layer] = ["screen_text", "speech"]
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
