"""When: a span, from a scan of every frame, with the model weighing the best candidates."""

import re

import numpy as np

from backglance.graph.amounts import span_in
from backglance.graph.context import NodeContext
from backglance.graph.contract import Contract
from backglance.graph.small.grammar import COMING_AND_GOING
from backglance.graph.small.rules import SURFACES, words_spoken
from backglance.graph.small.solvers.presence import (
    CLEAR,
    doubted,
    none_found,
    says_more,
    stand_out,
    subject_verdict,
)
from backglance.graph.small.witnesses import look_at, presence
from backglance.graph.state import Finding
from backglance.memory.evidence import from_record
from backglance.memory.records import Span
from backglance.memory.retrieval import best_in
from backglance.memory.scans.moments import curve
from backglance.memory.scans.occurrences import Occurrence, movements, pick
from backglance.memory.words import in_words, lasting, stretch, terms

WEIGHED, LISTED = 3, 6
HEARD, SURELY_HEARD = 0.25, 0.6
ANY_MOVEMENT = set(terms("something anything thing move moving movement motion change activity"))


def when(context: NodeContext, contract: Contract, scene: Span) -> Finding:
    if spoken := _spoken(context, contract, scene):
        return spoken
    offered = [span_in(option) for option in context.request.options]
    if sum(map(bool, offered)) > 1:
        return _among(context, contract, offered)
    if written := _written(context, contract, scene):
        return written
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
    best = pick(found, contract.ordinal) if contract.ordinal else None
    if contract.ordinal and best is None:
        text = f"I found it only {len(found)} time{'s' * (len(found) > 1)}."
        firm = moving or stand_out(context, contract.target, scene, found)
        return Finding(text=text, status="not_found", guess=not firm)
    best = best or _weighed(context, contract.target, ranked[:WEIGHED])
    others = [] if contract.ordinal else sorted(one for one in ranked if one is not best)
    firm = moving or stand_out(context, contract.target, scene, found, [best])
    firm = firm and (moving or not (others and says_more(contract.target)))  # Any may be it.
    text = f"That is {stretch(best.span)}."
    if "how long" in contract.question:
        text = f"About {lasting(best.span)}."
        firm = firm and not others
    if others:
        text += f" It may also be {in_words([stretch(one.span) for one in others])}."
    context.shown += (evidence := [one.evidence() for one in [best, *others]])
    return Finding(
        text=text, evidence=evidence, guess=not firm or bool(verdict and not verdict.there)
    )


def means_any_movement(target: str) -> bool:
    return set(terms(target)) <= ANY_MOVEMENT


def list_occurrences(context: NodeContext, text: str, span: Span) -> list[Occurrence]:
    arguments = {"description": text, "start": span.start, "end": span.end}
    return context.call("investigate", "list_occurrences", **arguments).items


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


def _written(context: NodeContext, contract: Contract, scene: Span) -> Finding | None:
    """The first showing of words, if the question is when they are on screen."""
    surface = rf"\b(?:{SURFACES}|box|words?)\b"
    if not re.search(surface, contract.question) or contract.ordinal:
        return None
    screen, words = (
        context.reader.view["screen_text"],
        re.sub(rf"{surface}|{COMING_AND_GOING}(?: up)?", "", contract.target),
    )
    places = screen.within(scene)
    if not len(
        places := places[context.reader.query(words).keywords("screen_text")[places] > 0.99]
    ):
        return None
    first, *rest = screen.records(places)
    end = first.end
    for later in rest:
        end = later.end if later.start - end < 1 else end
    line = from_record(first).model_copy(update={"end": end})
    context.shown.append(line)
    return Finding(text=f"On screen {stretch(line.span)}: “{line.text}”", evidence=[line])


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
            text = f"Said {stretch(line.span)}: “{line.text}”"
            return Finding(text=text, evidence=[line], guess=hits[0].score < SURELY_HEARD)
    return None
