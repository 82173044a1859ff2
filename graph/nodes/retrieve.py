"""retrieve: the frames that the method starts from, and what memory holds on the target."""

import numpy as np

from backglance.graph.briefing import times_of
from backglance.graph.case import Case
from backglance.graph.contract import Contract
from backglance.graph.narrowing import PRESENT, narrow
from backglance.graph.state import State
from backglance.memory import dialogue, forest
from backglance.memory.evidence import Evidence, frame, from_record, joined
from backglance.memory.recent import evenly, event_wise, newest, window_and_buffer
from backglance.memory.records import Layer, Span
from backglance.memory.retrieval import best_in
from backglance.tools.recalling import recall

EVEN_FRAMES, LAST_FRAMES = 32, 4
BROAD = 4  # Episodes from which a video is long enough to refine.


def retrieve(case: Case, state: State) -> State:
    contract = state["contract"]
    assert contract
    with case.step("retrieve", query=contract.target) as step:
        scene = narrow(case.lens, contract, not case.capable) if case.method.scans else None
        evidence = joined(_remembered(case, contract, scene), _opening(case, contract))
        evidence = _corrected(case, evidence)
        step.result = f"{len(evidence)} pieces" + (
            f", in {times_of(scene.start, scene.end)}" if scene else ""
        )
    inside = case.lens.view["episodes"].within(case.lens.span(contract.start, contract.end))
    broad = contract.strategy == "overview" and len(inside) >= BROAD
    refining = case.method.refine == "always" or (case.method.refine == "when_broad" and broad)
    return {"scene": scene, "evidence": evidence, "route": "refine" if refining else "verify"}


def _opening(case: Case, contract: Contract) -> list[Evidence]:
    view, times = case.lens.view, []
    match case.method.opening:
        case "even":
            times = evenly(view.span, EVEN_FRAMES)
        case "last":
            times = newest(view.span, LAST_FRAMES, 1.0)
        case "current":
            times = [view.at]
        case "window":
            times = window_and_buffer(view.span)
        case "events":
            times = event_wise(view)
        case "located" if case.capable and contract.scope in ("now", "mixed"):
            # The full window and buffer where they fit, and otherwise their newest part.
            times = window_and_buffer(view.span)[-case.frame_budget // 2 :]
            if contract.scope == "mixed":  # Half go to the latest events, however long they ran.
                share = case.frame_budget // 4
                times = sorted({*event_wise(view, share), *times[-share:]})
        case "located" if contract.scope == "now":
            times = newest(view.span, 2, 1.0)[::-1]
        case "located" if case.capable and contract.start is not None:
            asked = case.lens.span(contract.start, contract.end)
            count = min(2 * (asked.end - asked.start) + 1, case.frame_budget / 2)
            times = evenly(asked, int(count))
        case "located" if case.capable:
            times = [view.at]
    return [frame(time) for time in times if case.watched.source.has_picture]


def _remembered(case: Case, contract: Contract, scene: Span | None) -> list[Evidence]:
    lens, view, method = case.lens, case.lens.view, case.method
    if not method.layers:
        return []
    summaries = []
    if method.config.forest and contract.start is None:
        summaries = [from_record(root) for root in forest.roots(view)[-2 * forest.MOST_ROOTS :]]
    if "observations" not in method.layers:
        # A capable model decides for itself whether to search; a small one cannot.
        searching = not case.capable and contract.scope != "now"
        return summaries + (recall(lens, contract.target, view.span) if searching else [])
    if scene and contract.scope == "now":
        said = view["speech"].within(lens.span(scene.end - 4 * PRESENT, scene.end))[-3:]
        written = np.flatnonzero(~view["screen_text"].blank[-1:]) - 1
        return list(
            map(from_record, view["screen_text"].records(written) + view["speech"].records(said))
        )
    if scene and not case.capable:
        return _lines(case, contract, scene)
    anywhere = recall(lens, contract.target, lens.span(contract.start, contract.end))
    return joined(_lines(case, contract, scene) if scene else [], anywhere, summaries)


def _lines(case: Case, contract: Contract, scene: Span) -> list[Evidence]:
    """The scene's best screen text and speech."""
    query, limit = case.lens.query(contract.target), 6 if case.capable else 3
    layers: list[Layer] = ["screen_text", "speech"]
    layers += ["observations"] if case.watched.gone else []
    hits = [hit for layer in layers for hit in best_in(case.lens.view, query, layer, scene, limit)]
    return [from_record(hit.record) for hit in sorted(hits, key=lambda hit: -hit.score)]


def _corrected(case: Case, evidence: list[Evidence]) -> list[Evidence]:
    """A note that replay corrected earlier in this conversation gives way to its correction."""
    known = dialogue.corrections(case.lens.view, case.request.thread)
    return [
        from_record(known[piece.record]).model_copy(update={"record": piece.record})
        if piece.record and piece.record in known
        else piece
        for piece in evidence
    ]
