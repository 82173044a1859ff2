"""answer: the reply, with a status that claims no more than was looked at."""

from backglance.graph import conversation
from backglance.graph.briefing import all_evidence, times_of
from backglance.graph.case import Case
from backglance.graph.choices import letter, match, refusing
from backglance.graph.contract import Contract
from backglance.graph.liveness import absence
from backglance.graph.nodes.verify import unwatched
from backglance.graph.nodes.wait import WAITED
from backglance.graph.reading import read_briefly, read_capably
from backglance.graph.results import Answer, Citation
from backglance.graph.solvers.weighing import read_and_weigh
from backglance.graph.state import Finding, State
from backglance.memory.evidence import Evidence, joined
from backglance.memory.records import Span
from backglance.models.usage import Usage
from backglance.video.clock import clock
from backglance.video.live.sources import LiveSource
from backglance.watch.watcher import gaps

MOST_GAP_NOTES = 3


def answer(case: Case, state: State) -> State:
    request, contract = case.request, state["contract"]
    assert contract
    asked = case.lens.span(contract.start, contract.end)
    with case.step("answer"):
        finding = _finding(case, state)
        holes = contract.partly_recorded or case.lens.view.unseen(asked) or case.lens.missing
        finding = _honest(finding, whole=_scanned(case, contract, asked) and not holes)
        choice = None
        if request.options and finding.status != "not_watched":
            scores = finding.scores or match(
                case.models, finding.text, finding.status, finding.count, request.options
            )
            choice = letter(scores)
    trace = [*state["trace"], *case.steps]
    result = Answer(
        text=finding.text,
        choice=choice,
        status=finding.status,
        count=finding.count,
        citations=[_citation(case, p) for p in joined(finding.evidence) if p in case.lens.shown],
        notes=absence(case, state) + _notes(case, contract, asked),
        at=request.at,
        contract=contract,
        usage=sum((step.usage for step in trace), Usage()),
        trace=trace,
    )
    corrections = [piece for piece in state["evidence"] if piece.kind == "correction"]
    conversation.remember(case, result, corrections)
    return {"answer": result}


def _finding(case: Case, state: State) -> Finding:
    contract = state["contract"]
    assert contract
    if unwatched(case, state):
        return Finding(text="I was not watching then.", status="not_watched")
    finding, scene = state["finding"], state["scene"]
    if WAITED in state["done"] and finding and not finding.evidence:
        return finding  # The wait saw nothing, which leaves the model nothing to read.
    if case.capable:
        # More were confirmed one by one than a prompt can show, so the model cannot recount them.
        beyond = finding and finding.count and len(finding.evidence) > case.frame_budget // 2
        return finding if finding and beyond else read_capably(case, state)
    options = case.request.options
    if scene is None:
        outline = state["context"][-1] if case.method.refine == "always" else ""
        return read_briefly(case, contract, all_evidence(state), options, outline)
    if not finding or not finding.text:
        return read_and_weigh(case, contract, scene, all_evidence(state))
    if finding.status != "answered" and options and refusing(case.models, options).max() <= 0:
        # No option says "none", and a choice is still owed: the best guess from what was seen.
        guess = read_briefly(case, contract, joined(case.lens.shown), options)
        return finding.model_copy(update={"scores": guess.scores})
    return finding


def _scanned(case: Case, contract: Contract, asked: Span) -> bool:
    """A small model's steps always scan. A capable one may have answered from a search alone."""
    if not case.method.scans or not case.capable or contract.scope == "now":
        return case.method.scans
    in_one_picture = contract.kind == "count" and contract.strategy != "scan"
    return in_one_picture or any(
        s.start <= asked.start and s.end >= asked.end for s in case.lens.scanned
    )


def _honest(finding: Finding, whole: bool) -> Finding:
    """A no and an exact count need a scan of the whole range, without gaps."""
    changes: dict[str, object] = {}
    if finding.status == "not_found" and not whole:
        changes = {"status": "unsure", "text": f"I could not look everywhere. {finding.text}"}
    elif finding.count and finding.status == "answered" and not whole:
        changes = {"text": f"At least {finding.count}; I could not look everywhere. {finding.text}"}
    elif not finding.text.strip(" ."):
        changes = {"status": "unsure", "text": "I could not tell."}
    return finding.model_copy(update=changes)


def _citation(case: Case, piece: Evidence) -> Citation:
    source = case.watched.source
    if isinstance(source, LiveSource):
        source.keep(piece.start, piece.end)  # Cited footage is the last to be deleted.
    path, offset = source.locate(piece.start)
    return Citation(
        **piece.model_dump(),
        file=str(path),
        offset=offset,
        recorded=source.wall_time(piece.start),
        expired=not path.exists(),
    )


def _notes(case: Case, contract: Contract, asked: Span) -> list[str]:
    request, notes = case.request, []
    if contract.partly_recorded and asked.end > asked.start:
        notes.append("Only part of that time was recorded in one stretch.")
    if case.watched.gone:
        notes.append("The source is gone, so this answer comes from memory alone.")
    elif case.lens.missing:
        notes.append(f"The footage at {clock(case.lens.missing[0])} is gone; only memory is left.")
    if request.asked_at > request.at:
        notes.append(f"The video ends at {clock(request.at)}, so I answered as of then.")
    observed = case.watched.memory.mark("notes").through
    if (
        case.method.config.takes_notes
        and case.watched.source.has_picture
        and observed + 1 < request.at
    ):
        notes.append(f"Observed up to {clock(max(observed, 0))} of {clock(request.at)} so far.")
    holes = [g for g in gaps(case.lens.view) if g.start <= asked.end and g.end >= asked.start]
    notes += [f"Gap at {times_of(g.start, g.end)}: {g.reason}" for g in holes[:MOST_GAP_NOTES]]
    if len(holes) > MOST_GAP_NOTES:
        notes.append(f"And {len(holes) - MOST_GAP_NOTES} more gaps.")
    return notes
