"""answer: the reply, with its citations and a note on all that limits it."""

import re

from backglance.graph import dialogue
from backglance.graph.cameras import cameras_of, names
from backglance.graph.choices import letter, match
from backglance.graph.context import NodeContext
from backglance.graph.contract import Contract
from backglance.graph.nodes.verify import is_settled
from backglance.graph.policy import Policy
from backglance.graph.results import Answer, Citation
from backglance.graph.state import Finding, State, contract_of
from backglance.memory.evidence import Evidence, dedupe
from backglance.memory.words import first_few
from backglance.models.usage import Usage
from backglance.video.clock import clock, times_of
from backglance.video.live.sources import LiveSource
from backglance.watch.source import SET_START
from backglance.watch.watcher import gaps

MOST_GAP_NOTES = 3
_TIME_OF_DAY = re.compile(r"\d:\d\d:\d\d|\d ?[ap]\.?m\b|o'clock|\bnoon|midnight|what time", re.I)


def answer(context: NodeContext, policy: Policy, state: State) -> State:
    request, contract, choice = context.request, contract_of(state), None
    with context.step("answer"):
        finding = _finding(context, policy, state)
        if request.options and finding.status != "not_watched":
            scores = finding.scores or match(
                context.models, finding.text, finding.status, finding.count, request.options
            )
            choice = letter(scores)
    result = Answer(
        text=finding.text,
        choice=choice,
        status=finding.status,
        count=finding.count,
        citations=[_citation(context, contract, piece) for piece in dedupe(finding.evidence)],
        notes=[
            *state["notes"],
            *finding.notes,
            *_notes(context, contract),
            *filter(None, [finding.advice]),
        ],
        at=request.at,
        contract=contract,
        usage=sum((step.usage for step in context.trace), Usage()),
        trace=context.trace,
    )
    remembered = dialogue.remember(context, state, result, policy.condense)
    return {"answer": result, "dialogue": [*state["dialogue"], *remembered]}


def _finding(context: NodeContext, policy: Policy, state: State) -> Finding:
    if not is_settled(context, state):
        return policy.conclude(context, state)
    return state["finding"] or Finding(text="I was not watching then.", status="not_watched")


def _citation(context: NodeContext, contract: Contract, piece: Evidence) -> Citation:
    source = context.watched.source
    if isinstance(source, LiveSource):
        source.keep(piece.start, piece.end)  # Cited footage is the last to be deleted.
    cameras = cameras_of(source, context.models, piece, contract.target)
    begun = (part for part in cameras if part.start <= piece.start)
    path, offset = source.locate(piece.start, next(begun, None))
    return Citation(
        **piece.model_dump(),
        file=str(path),
        offset=offset,
        camera=names(cameras),
        recorded=source.wall_time(piece.start),
        expired=not path.exists(),
    )


def _doubts(context: NodeContext, contract: Contract) -> list[str]:
    """What is unknown of the times of day, for a question that may turn on them."""
    source, question = context.watched.source, context.request.question
    doubts = context.watched.doubts
    undated = [part for part in source.parts if part.duration and part.recorded is None]
    is_video_time = not source.started and 0 < (contract.end or 0) <= source.duration
    if undated and _TIME_OF_DAY.search(question) and not is_video_time:
        doubts = [f"It is not known when {undated[0].path.name} was recorded. {SET_START}", *doubts]
    return first_few(doubts, MOST_GAP_NOTES, "files")


def _notes(context: NodeContext, contract: Contract) -> list[str]:
    request, reader, asked = context.request, context.reader, context.asked_span(contract)
    notes = [request.offline] if request.offline else []
    if contract.partly_recorded and asked.end > asked.start:
        notes.append("Only part of that time could be seen, in one stretch.")
    if _TIME_OF_DAY.search(request.question) or contract.start is not None:
        notes += _doubts(context, contract)
    if context.watched.gone:
        notes.append("The source is gone, so this answer comes from memory alone.")
    elif reader.missing:
        notes.append(f"The footage at {clock(reader.missing[0])} is gone; only memory is left.")
    if request.asked_at > request.at:
        notes.append(f"The video ends at {clock(request.at)}, so I answered as of then.")
    observed = request.written["notes"]
    if (
        context.method.config.takes_notes
        and reader.source.has_picture
        and observed + 1 < request.at
    ):
        notes.append(f"Observed up to {clock(max(observed, 0))} of {clock(request.at)} so far.")
    holes = [g for g in gaps(reader.view) if g.start <= asked.end and g.end >= asked.start]
    told = [f"Gap at {times_of(gap.start, gap.end)}: {gap.reason}" for gap in holes]
    return notes + first_few(told, MOST_GAP_NOTES, "gaps")
