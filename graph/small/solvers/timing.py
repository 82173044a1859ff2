"""When: a span, from a scan of every frame, with the model weighing the best candidates."""

import numpy as np

from backglance.graph.amounts import span_in
from backglance.graph.context import NodeContext
from backglance.graph.contract import Contract
from backglance.graph.small.beliefs import look_at
from backglance.graph.small.rules import words_spoken
from backglance.graph.small.solvers.presence import is_there, none_found
from backglance.graph.state import Finding
from backglance.memory.evidence import from_record
from backglance.memory.records import Span
from backglance.memory.retrieval import best_in
from backglance.memory.scans.moments import curve
from backglance.memory.scans.occurrences import Occurrence, movements, pick
from backglance.memory.words import terms
from backglance.video.clock import times_of

WEIGHED, LISTED = 3, 6
HEARD = 0.25
ANY_MOVEMENT = set(terms("something anything thing move moving movement motion change activity"))


def when(context: NodeContext, contract: Contract, scene: Span) -> Finding:
    if spoken := _spoken(context, contract, scene):
        return spoken
    offered = [span_in(option) for option in context.request.options]
    if sum(map(bool, offered)) > 1:
        return _among(context, contract, offered)
    if means_any_movement(contract.target):
        found = movements(context.reader, scene)
    else:
        found = list_occurrences(context, contract.target, scene)
        found = found if clearest_is_real(context, contract, scene, found) else []
    if found and contract.ordinal:
        if (one := pick(found, contract.ordinal)) is None:
            text = f"I found it only {len(found)} time{'s' * (len(found) > 1)}."
            return Finding(text=text, status="not_found")
        found = [one]
    if not found:
        return none_found(contract.target, context, contract, scene)

    ranked = sorted(found, key=lambda one: -one.score)[:LISTED]
    best = _weighed(context, contract.target, ranked[:WEIGHED])
    others = sorted(one for one in ranked if one is not best)
    text = f"At {times_of(best.span.start, best.span.end)}."
    if "how long" in context.request.question.lower():
        text += f" That is about {best.span.end - best.span.start:.0f} seconds."
    if others:
        text += f" Perhaps also at {', '.join(times_of(o.span.start, o.span.end) for o in others)}."
    return Finding(text=text, evidence=[one.evidence() for one in [best, *others]])


def means_any_movement(target: str) -> bool:
    return set(terms(target)) <= ANY_MOVEMENT


def list_occurrences(context: NodeContext, text: str, span: Span) -> list[Occurrence]:
    arguments = {"description": text, "start": span.start, "end": span.end}
    return context.call("investigate", "list_occurrences", **arguments).items


def clearest_is_real(
    context: NodeContext, contract: Contract, scene: Span, found: list[Occurrence]
) -> bool:
    """A scan has a best frame even for what never appears."""
    best = pick(found, 0)
    if best is None:
        return False
    subject = contract.subject or contract.target
    return is_there(context, subject, contract.target, scene, [best.evidence()])


def _weighed(context: NodeContext, target: str, found: list[Occurrence]) -> Occurrence:
    odds = look_at(context, target, [one.evidence() for one in found])
    return found[int(np.argmax(np.add(odds, [one.score for one in found])))]


def _among(context: NodeContext, contract: Contract, offered: list[Span | None]) -> Finding:
    """Times that the user offers are the only candidates."""
    reader, numbers = context.reader, {}
    for number, named in enumerate(offered):
        if named and named.start <= reader.view.at:
            span = reader.span(named.start, max(named.end, named.start + 1))
            places, scores = curve(reader, contract.target, span)
            if len(places):
                times = reader.view["frames"].start[places]
                # The frame that was already on screen is not the one to cite.
                peak = times[np.where(times >= span.start, scores, -99).argmax()]
                score = float(scores.mean() + scores.max()) / 2
                numbers[Occurrence(span, max(float(peak), span.start), score)] = number
    if not numbers:
        return Finding(text="I was not watching at any of those times.", status="not_watched")
    best = _weighed(context, contract.target, sorted(numbers, key=lambda one: -one.score)[:WEIGHED])
    if not clearest_is_real(context, contract, best.span, [best]):
        missing = none_found(contract.target, context, contract, best.span)
        return missing.model_copy(
            update={"text": f"I found no “{contract.target}” at those times."}
        )
    return Finding(
        text=f"At {times_of(best.span.start, best.span.end)}.",
        evidence=[best.evidence()],
        scores=[float(number == numbers[best]) for number in range(len(offered))],
    )


def _spoken(context: NodeContext, contract: Contract, scene: Span) -> Finding | None:
    """The line, if the question is when something is said and speech holds it."""
    if (words := words_spoken(contract.target)) is None:
        return None
    reader, query = context.reader, context.reader.query(words or contract.target)
    span = scene if contract.setting else reader.span(contract.start, contract.end)
    with context.step("investigate", spoken=query.text):
        hits = best_in(reader.view, query, "speech", span, 1)
        for line, _ in context.show(
            [from_record(hit.record) for hit in hits if hit.score >= HEARD]
        ):
            text = f"At {times_of(line.start, line.end)}: “{line.text}”"
            return Finding(text=text, evidence=[line])
    return None
