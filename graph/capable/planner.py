"""The model writes the contract, and code resolves its time range."""

from datetime import datetime

from backglance.graph.capable.history import background
from backglance.graph.capable.labels import label_all, rows
from backglance.graph.context import NodeContext
from backglance.graph.contract import Contract
from backglance.graph.state import State
from backglance.graph.time_range import recorded_dates, resolve
from backglance.memory.entities import entity_index
from backglance.memory.evidence import frame, from_record
from backglance.memory.retrieval import search
from backglance.memory.tracks.reading import read_tracks
from backglance.memory.words import shorten
from backglance.models.chat import user
from backglance.prompts import compose
from backglance.prompts.questions import Plan
from backglance.watch.alerts.trigger import WAITING

RECENT = 600.0  # Seconds of tracks that join the entity index.
FIRST_HITS, HIT_LENGTH, ENTITIES, FRAME_SIZE = 3, 160, 8, 320


def write_contract(context: NodeContext, state: State) -> Contract:
    request = context.request
    if not context.method.planner:
        waiting = WAITING.search(request.question)
        return Contract(target=request.question, scope="future" if waiting else "past")
    plan = _ask_for_plan(context, state)
    contract = Contract(
        target=plan.parts[0].target.strip() or request.question,
        kind=plan.parts[0].kind,
        **plan.model_dump(exclude={"range"}),
    )
    if plan.range is None or plan.range.edges() == [None, None]:
        return contract
    span, whole = resolve(plan.range, context.reader.source, request)
    return contract.model_copy(
        update={"start": span.start, "end": span.end, "partly_recorded": not whole}
    )


def _ask_for_plan(context: NodeContext, state: State) -> Plan:
    """It sees the entity index, a first retrieval and the current frame, and little of each."""
    reader, request = context.reader, context.request
    query, dates = reader.query(request.question), recorded_dates(reader.source)
    worded = [layer for layer in reader.layers if layer not in ("frames", "crops")]
    hits = search(reader.view, query, worded, reader.view.span, FIRST_HITS)
    lines = [h.record.model_copy(update={"text": shorten(h.record.text, HIT_LENGTH)}) for h in hits]
    first = label_all([*map(from_record, lines), frame(request.at)], {})
    entities = entity_index(reader.view, query.meaning, ENTITIES)
    for track in read_tracks(reader.view, reader.span(request.at - RECENT, request.at)):
        if track.name in entities or len(entities) < 2 * ENTITIES:
            entities.setdefault(track.name, []).append(track.start)
    prompt = compose(
        "plan",
        began=dates and datetime.fromtimestamp(dates.start),
        zones=[zone.name for zone in reader.view.zones if not zone.ignore],
        has_picture=reader.source.has_picture,
        today=datetime.fromtimestamp(request.now),
        background=background(context, state),
        entities={name: [round(time) for time in times[:3]] for name, times in entities.items()},
        evidence=rows(reader.source, first, context.show(list(first.values()), FRAME_SIZE)),
        question=context.question_text(),
    )
    return context.chat.parse([user(*prompt)], Plan, think=True)
