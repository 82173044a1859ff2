"""The contract for a small model: its time range, then its words, then what it refers back to."""

import re
from datetime import datetime

from backglance.graph.context import NodeContext
from backglance.graph.contract import Contract
from backglance.graph.dialogue import earlier_turns
from backglance.graph.small.follow_ups import completed, followed_up, without_pronoun
from backglance.graph.small.grammar import split_parts
from backglance.graph.small.kinds import is_english, read_kind
from backglance.graph.small.rules import draft, possible_kinds
from backglance.graph.small.times_of_day import time_of_day
from backglance.graph.small.translation import FAITHFUL, translate
from backglance.graph.small.video_times import video_times
from backglance.graph.state import Request, State
from backglance.graph.time_range import Resolved, resolve
from backglance.memory.records import Span
from backglance.models.bundle import Models
from backglance.video.source import Source

EDGE = 2.0  # Seconds that count as the start or the end.


def write_contract(context: NodeContext, state: State) -> Contract:
    request, turns = context.request, earlier_turns(context, state)
    # Of a question with instructions around it, the last line that asks.
    lines = reversed(request.question.splitlines())
    question = next((line for line in lines if "?" in line), request.question)
    solves = context.method.scans and not request.options
    question, *further = split_parts(question) if solves else [question]
    last = Contract.model_validate(turns[-1].data["contract"]) if turns else None
    contract = read_part(context, question, last).model_copy(update={"further": further})
    if contract.scope == "future" and request.live:  # An alert takes the condition as it stands.
        condition = contract.question if contract.translated else request.question
        return contract.model_copy(update={"target": condition})
    return followed_up(question, turns, contract)


def read_part(context: NodeContext, question: str, last: Contract | None) -> Contract:
    """One question, which may refer back to the one before."""
    named, question = named_range(question, context.request, context.reader.source)
    if context.method.scans and not context.method.planner:
        contract = Contract(target=question, question=question)
    else:
        if last and (whole := completed(context.models.text_embedder, question, last)):
            question = whole
            if not named and last.start is not None and last.end is not None:
                named = Resolved(Span(last.start, last.end), not last.partly_recorded)
        elif last:
            question = without_pronoun(question, last)
        contract = understand(context.models, question, named.span if named else None)
    edge = re.search(r"\bat the (?:very )?(start|beginning|end)$", contract.question)
    if edge and not named and not contract.setting and contract.kind in ("exists", "count"):
        since, at = context.request.since, context.request.at
        named = Resolved(
            Span(max(at - EDGE, since), at) if edge[1] == "end" else Span(since, since + EDGE)
        )
        contract = contract.model_copy(update={"ordinal": 0})
    if not named:
        return contract
    span = {"start": named.span.start, "end": named.span.end}
    return contract.model_copy(update=span | {"partly_recorded": not named.whole})


def understand(models: Models, question: str, span: Span | None = None) -> Contract:
    if (kind := kind_of(models, question)) is None:
        doubt = "I did not understand the question, so I searched for its words."
        return Contract(target=question, question=question.lower(), doubt=doubt)
    if is_english(question):
        return draft(question, kind, span)
    text, likeness = translate(models, question, kind)
    contract = draft(text, kind, span)
    doubt = "I may have misread the question." if likeness < FAITHFUL else contract.doubt
    return contract.model_copy(update={"translated": True, "doubt": doubt})


def kind_of(models: Models, question: str) -> str | None:
    among = possible_kinds(question) if is_english(question) else ()
    return read_kind(models.text_embedder, question, among)


def named_range(question: str, request: Request, source: Source) -> tuple[Resolved | None, str]:
    """The range that a question names, and the question without those words."""
    # Times of day come first, so that they are not taken for times of the video.
    if dated := time_of_day(question, source, datetime.fromtimestamp(request.now)):
        return resolve(dated[0], source, request), dated[1]
    ranges, question = video_times(question)
    found = [resolve(one, source, request) for one in ranges]
    if not found:
        return None, question
    starts, ends = [one.span.start for one in found], [one.span.end for one in found]
    # "After A, before B" is what both hold; "at A and at B" reaches from one to the other.
    shared = max(starts) < min(ends)
    span = Span(max(starts), min(ends)) if shared else Span(min(starts), max(ends))
    return Resolved(span, all(one.whole for one in found)), question
