"""When: a span, from a scan of every frame, with the model weighing the best candidates."""

import numpy as np

from backglance.graph.amounts import span_in
from backglance.graph.context import NodeContext
from backglance.graph.contract import Contract
from backglance.graph.small.solvers.presence import (
    doubted,
    none_found,
    says_more,
    stands_out,
    subject_verdict,
)
from backglance.graph.small.witnesses import look_at, presence
from backglance.graph.state import Finding
from backglance.memory.records import Span
from backglance.memory.scans.moments import curve
from backglance.memory.scans.occurrences import Occurrence, movements, pick
from backglance.memory.words import in_words, lasting, stretch, terms

WEIGHED, LISTED = 3, 6
CLEAR = 3.0  # Logits by which one of the times offered must fit better than the rest.
AT_ITS_PEAK = 1.5  # Logits under its best frame within which an event goes on.
ANY_MOVEMENT = set(terms("something anything thing move moving movement motion change activity"))


def when(context: NodeContext, contract: Contract, scene: Span) -> Finding:
    offered = [span_in(option) for option in context.request.options]
    if sum(map(bool, offered)) > 1:
        return _among(context, contract, offered)
    moving = means_any_movement(contract.target)
    verdict = None if moving or not contract.subject else subject_verdict(context, contract, scene)
    if verdict and verdict.absent:
        return none_found(contract.subject, context, contract, scene)
    if moving:
        found = movements(context.reader, scene)
    else:
        found = list_occurrences(context, contract.target, scene)
    if not found:
        missing = none_found(contract.target, context, contract, scene)
        return missing.model_copy(update={"guess": not moving})
    if verdict and verdict.odds < 0:
        return doubted(contract.subject, verdict)

    # Of several, a weak one is dropped. But the nth is the nth of them all.
    ranked = sorted(found, key=lambda one: -one.score)[:LISTED]
    rivals = [pick(found, contract.ordinal)] if contract.ordinal else ranked[:WEIGHED]
    if not (candidates := [one for one in rivals if one]):
        text = f"I found it only {len(found)} time{'s' * (len(found) > 1)}."
        firm = moving or stands_out(context, contract.target, scene, ranked[-1])
        return Finding(text=text, status="not_found", guess=not firm)
    best, said = _weighed(context, contract.target, candidates)
    others = [] if contract.ordinal else sorted(one for one in ranked if one is not best)
    firm = moving or stands_out(context, contract.target, scene, best, said)
    if "how long" in contract.question:  # The embedder finds a peak far better than its edges.
        text, firm = f"About {lasting(best.span)}.", moving and not others
    else:
        if not moving and says_more(contract.target):
            best = _at_its_peak(context, contract.target, best)
        text = f"That is {stretch(best.span)}."
    if others:
        text += f" It may also be {in_words([stretch(one.span) for one in others])}."
    context.shown += (evidence := [one.evidence() for one in [best, *others]])
    return Finding(text=text, evidence=evidence, guess=not firm)


def _at_its_peak(context: NodeContext, event: str, found: Occurrence) -> Occurrence:
    """An event's things are in view for longer than it lasts."""
    places, scores = curve(context.reader, event, found.span)
    weak = context.reader.view["frames"].start[places[scores < found.score - AT_ITS_PEAK]]
    starts = context.reader.view["frames"].start[places]
    after = starts[starts > weak[weak < found.peak].max(initial=-np.inf)]
    start, end = after.min(initial=found.peak), weak[weak > found.peak].min(initial=found.span.end)
    return found._replace(span=Span(max(float(start), found.span.start), float(end)))


def means_any_movement(target: str) -> bool:
    return set(terms(target)) <= ANY_MOVEMENT


def list_occurrences(context: NodeContext, text: str, span: Span) -> list[Occurrence]:
    arguments = {"description": text, "start": span.start, "end": span.end}
    return context.call("investigate", "list_occurrences", **arguments).items


def _weighed(context: NodeContext, text: str, found: list[Occurrence]) -> tuple[Occurrence, float]:
    """The one that the embedder and the model together prefer, and the model's log-odds for it."""
    odds = look_at(context, text, [one.evidence() for one in found])
    return max(zip(found, odds, strict=True), key=lambda pair: pair[0].score + pair[1])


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
    likeliest = sorted(numbers, key=lambda one: -one.score)[:WEIGHED]
    best, _ = _weighed(context, contract.target, likeliest)
    verdict = presence(context, contract.subject or contract.target, best.span)
    if verdict.absent:
        missing = none_found(contract.target, context, contract, best.span)
        return missing.model_copy(
            update={"text": f"I found no “{contract.target}” at those times."}
        )
    return Finding(
        text=f"That is {stretch(best.span)}.",
        guess=not (
            verdict.there and all(one.score <= best.score - CLEAR for one in numbers if one != best)
        ),
        evidence=[best.evidence()],
        scores=[float(number == numbers[best]) for number in range(len(offered))],
    )
