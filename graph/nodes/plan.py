"""plan: write the evidence contract, once."""

from datetime import datetime

from backglance.graph import conversation
from backglance.graph.briefing import labelled, question_text
from backglance.graph.case import Case
from backglance.graph.contract import Contract
from backglance.graph.rules import SCANNING, draft
from backglance.graph.state import State
from backglance.graph.wallclock import wall_anchor
from backglance.memory.entities import entity_index
from backglance.memory.evidence import frame, from_record
from backglance.memory.retrieval import search
from backglance.memory.snapshot import note_line, snapshot
from backglance.models.chat import user
from backglance.prompts import render
from backglance.prompts.questions import Plan

FIRST_HITS = 6


def plan(case: Case, state: State) -> State:
    with case.step("plan") as step:
        request = case.request
        context = [*_snapshot(case), *conversation.context(case)]
        # Times of day are resolved first, so that the rules cannot take them for video times.
        dated = wall_anchor(request.question, case.watched.source, datetime.now())
        question = dated.rest if dated else request.question
        if not case.method.planner and case.method.scans:
            contract = Contract(target=question)
        else:
            contract = conversation.followed_up(case, draft(question, request.at))
        if case.method.planner and case.capable:
            contract = _completed(case, contract, context)
        if dated:
            span = {"start": dated.span.start, "end": dated.span.end, "scope": "past"}
            contract = contract.model_copy(update=span | {"partly_recorded": not dated.whole})
        step.result = contract.model_dump_json(exclude_defaults=True)
    return {"contract": contract, "context": context}


def _snapshot(case: Case) -> list[str]:
    if not case.method.snapshot:
        return []
    records = snapshot(case.lens.view, case.lens.query(case.request.question).meaning)
    return ["\n".join(["Memory of the video:", *map(note_line, records)])] if records else []


def _completed(case: Case, contract: Contract, context: list[str]) -> Contract:
    """The model corrects the draft's words. It may drop the clock range, but not set one."""
    lens = case.lens
    query = lens.query(case.request.question)
    worded = [layer for layer in lens.layers if layer != "frames"]
    hits = search(lens.view, query, worded, lens.view.span, FIRST_HITS)
    first = [*(from_record(hit.record) for hit in hits), frame(lens.view.at)]
    head = render(
        "plan",
        context=context,
        span=None if contract.start is None else (contract.start, contract.end),
        entities=entity_index(lens.view, query.meaning),
        draft=contract.model_dump_json(include=set(Plan.model_fields)),
    )
    request = user(head + "\n", *labelled(case, first, first), question_text(case))
    reply = case.chat.parse([request], Plan, think=True)
    changes = reply.model_dump(exclude={"keep_range"})
    changes["target"] = reply.target.strip() or contract.target
    if not reply.keep_range:
        changes |= {"start": None, "end": None}
    elif contract.start is not None:
        changes["scope"] = "past"
    if reply.kind in SCANNING:
        changes["strategy"] = "newest" if changes["scope"] == "now" else "scan"
    if contract.start is not None and not contract.ordinal and conversation.picks_one(case):
        changes["ordinal"] = 0  # The range already is "the second one".
    return contract.model_copy(update=changes)
