"""The contract for a small model: its time range, then its words, then what it refers back to."""

from datetime import datetime

from backglance.graph.context import NodeContext
from backglance.graph.contract import Contract
from backglance.graph.dialogue import earlier_turns
from backglance.graph.small.follow_ups import followed_up
from backglance.graph.small.rules import draft
from backglance.graph.small.times_of_day import time_of_day
from backglance.graph.small.video_times import video_times
from backglance.graph.state import Request, State
from backglance.graph.time_range import Resolved, resolve
from backglance.memory.records import Span
from backglance.video.source import Source


def write_contract(context: NodeContext, state: State) -> Contract:
    request = context.request
    named, question = named_range(request, context.reader.source)
    if context.method.scans and not context.method.planner:
        contract = Contract(target=question)
    else:
        contract = draft(question, named.span if named else None)
    if named:
        span = {"start": named.span.start, "end": named.span.end}
        return contract.model_copy(update=span | {"partly_recorded": not named.whole})
    if contract.scope == "future" and request.live:  # An alert takes the condition as it stands.
        return contract.model_copy(update={"target": request.question})
    return followed_up(request.question, earlier_turns(context, state), contract)


def named_range(request: Request, source: Source) -> tuple[Resolved | None, str]:
    """The range that a question names, and the question without those words."""
    # Of a question with instructions around it, the last line that asks.
    lines = reversed(request.question.splitlines())
    question = next((line for line in lines if "?" in line), request.question)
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
