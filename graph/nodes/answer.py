"""answer: the reply, with a status that claims no more than was looked at."""

from backglance.graph import conversation
from backglance.graph.briefing import all_evidence, times_of
from backglance.graph.case import Case
from backglance.graph.choices import letter, match
from backglance.graph.nodes.verify import unwatched
from backglance.graph.reading import read_briefly, read_capably
from backglance.graph.results import Answer, Citation
from backglance.graph.solvers.weighing import weighed
from backglance.graph.state import Finding, State
from backglance.memory.records import Span
from backglance.models.usage import Usage
from backglance.tools.evidence import Evidence, joined
from backglance.video.clock import clock
from backglance.video.source import Gap
from backglance.watch.watcher import gaps

MOST_GAP_NOTES = 3


def answer(case: Case, state: State) -> State:
    request, contract = case.request, state["contract"]
    assert contract
    asked = case.lens.span(contract.start, contract.end)
    with case.step("answer"):
        finding = _honest(case, _finding(case, state), case.lens.view.unseen(asked))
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
        notes=_notes(case, asked),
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
    if case.capable:
        return read_capably(case, state)
    finding, scene = state["finding"], state["scene"]
    if finding and finding.text:
        return finding
    reading = read_briefly(case, contract, all_evidence(state))
    return weighed(case, contract, scene, reading) if scene else reading


def _honest(case: Case, finding: Finding, unseen: list[Gap]) -> Finding:
    """ "None" and an exact count need a scan of the whole range, without gaps."""
    whole = case.method.scans and not unseen and not case.lens.missing
    changes: dict[str, object] = {}
    if finding.status == "not_found" and not whole:
        changes = {"status": "unsure", "text": f"I could not look everywhere. {finding.text}"}
    elif finding.count is not None and finding.status == "answered" and not whole:
        changes = {"text": f"At least {finding.count}; I could not look everywhere. {finding.text}"}
    elif not finding.text.strip(" ."):
        changes = {"status": "unsure", "text": "I could not tell."}
    return finding.model_copy(update=changes)


def _citation(case: Case, piece: Evidence) -> Citation:
    source = case.footage.source
    path, offset = source.locate(piece.start)
    return Citation(
        **piece.model_dump(),
        file=str(path),
        offset=offset,
        recorded=source.wall_time(piece.start),
        expired=not path.exists(),
    )


def _notes(case: Case, asked: Span) -> list[str]:
    request, notes = case.request, []
    if case.footage.gone:
        notes.append("The source is gone, so this answer comes from memory alone.")
    elif case.lens.missing:
        notes.append(f"The footage at {clock(case.lens.missing[0])} is gone; only memory is left.")
    if request.asked_at > request.at:
        notes.append(f"The video ends at {clock(request.at)}, so I answered as of then.")
    observed = case.footage.memory.mark("notes").through
    if (
        case.method.recipe.takes_notes
        and case.footage.source.has_picture
        and observed + 1 < request.at
    ):
        notes.append(f"Observed up to {clock(max(observed, 0))} of {clock(request.at)} so far.")
    holes = [g for g in gaps(case.lens.view) if g.start <= asked.end and g.end >= asked.start]
    notes += [f"Gap at {times_of(g.start, g.end)}: {g.reason}" for g in holes[:MOST_GAP_NOTES]]
    if len(holes) > MOST_GAP_NOTES:
        notes.append(f"And {len(holes) - MOST_GAP_NOTES} more gaps.")
    return notes
