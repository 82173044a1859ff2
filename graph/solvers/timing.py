"""When: a span, from a scan of every frame, with the model weighing the best candidates."""

from collections.abc import Sequence

import numpy as np

from backglance.graph.anchors import span_in
from backglance.graph.briefing import times_of
from backglance.graph.case import Case
from backglance.graph.contract import Contract
from backglance.graph.rules import words_spoken
from backglance.graph.solvers.presence import is_there, log_odds, none_found
from backglance.graph.state import Finding
from backglance.memory.evidence import Evidence, from_record
from backglance.memory.records import Span
from backglance.memory.retrieval import best_in
from backglance.memory.words import terms
from backglance.tools.moments import curve
from backglance.tools.occurrences import Occurrence, movements, occurrences, pick

WEIGHED, LISTED = 3, 6
HEARD = 0.25
ANY_MOVEMENT = set(terms("something anything thing move moving movement motion change activity"))


def when(case: Case, contract: Contract, scene: Span) -> Finding:
    if spoken := _spoken(case, contract, scene):
        return spoken
    offered = [span_in(option) for option in case.request.options]
    if not case.capable and sum(map(bool, offered)) > 1:
        return _among(case, contract, offered)
    if means_any_movement(contract.target):
        found = movements(case.lens, scene)
    else:
        found = list_occurrences(case, contract.target, scene)
        found = found if clearest_is_real(case, contract, scene, found) else []
    if found and contract.ordinal:
        if (one := pick(found, contract.ordinal)) is None:
            text = f"I found it only {len(found)} time{'s' * (len(found) > 1)}."
            return Finding(text=text, status="not_found")
        found = [one]
    if not found:
        return none_found(contract.target, case, contract, scene)

    ranked = sorted(found, key=lambda one: -one.score)[:LISTED]
    best = _weighed(case, contract.target, ranked[:WEIGHED])
    others = sorted(one for one in ranked if one is not best)
    text = f"At {times_of(best.span.start, best.span.end)}."
    if "how long" in case.request.question.lower():
        text += f" That is about {best.span.end - best.span.start:.0f} seconds."
    if others:
        text += f" Perhaps also at {', '.join(times_of(o.span.start, o.span.end) for o in others)}."
    return Finding(text=text, evidence=[one.evidence() for one in [best, *others]])


def means_any_movement(target: str) -> bool:
    return set(terms(target)) <= ANY_MOVEMENT


def list_occurrences(case: Case, text: str, span: Span) -> list[Occurrence]:
    arguments = {"description": text, "start": span.start, "end": span.end}
    with case.step("investigate", "list_occurrences", **arguments) as step:
        found = occurrences(case.lens, text, span)
        step.result = ", ".join(times_of(one.span.start, one.span.end) for one in found[:20])
    return found


def clearest_is_real(case: Case, contract: Contract, scene: Span, found: list[Occurrence]) -> bool:
    """A scan has a best frame even for what never appears. A capable model checks for itself."""
    best = pick(found, 0)
    if best is None or case.capable:
        return best is not None
    subject = contract.subject or contract.target
    return is_there(case, subject, contract.target, scene, [best.evidence()])


def look_at(case: Case, what: str, pieces: Sequence[Evidence]) -> list[float]:
    """A small model's log-odds that each frame shows it. A capable one looks when it answers."""
    if case.capable:
        return [0.0] * len(pieces)
    with case.step("investigate", "replay", times=[piece.moment for piece in pieces]) as step:
        beliefs = [
            case.lens.belief(p, f"Does this picture show this: {p.text or what}?") for p in pieces
        ]
        step.result = ", ".join(f"{belief:.2f}" for belief in beliefs)
    return list(map(log_odds, beliefs))


def _weighed(case: Case, target: str, found: list[Occurrence]) -> Occurrence:
    odds = look_at(case, target, [one.evidence() for one in found])
    return found[int(np.argmax(np.add(odds, [one.score for one in found])))]


def _among(case: Case, contract: Contract, offered: list[Span | None]) -> Finding:
    """Times that the user offers are the only candidates."""
    lens, numbers = case.lens, {}
    for number, named in enumerate(offered):
        if named and named.start <= lens.view.at:
            span = lens.span(named.start, max(named.end, named.start + 1))
            places, scores = curve(lens, contract.target, span)
            if len(places):
                times = lens.view["frames"].start[places]
                # The frame that was already on screen is not the one to cite.
                peak = times[np.where(times >= span.start, scores, -99).argmax()]
                score = float(scores.mean() + scores.max()) / 2
                numbers[Occurrence(span, max(float(peak), span.start), score)] = number
    if not numbers:
        return Finding(text="I was not watching at any of those times.", status="not_watched")
    best = _weighed(case, contract.target, sorted(numbers, key=lambda one: -one.score)[:WEIGHED])
    if not clearest_is_real(case, contract, best.span, [best]):
        missing = none_found(contract.target, case, contract, best.span)
        return missing.model_copy(
            update={"text": f"I found no “{contract.target}” at those times."}
        )
    return Finding(
        text=f"At {times_of(best.span.start, best.span.end)}.",
        evidence=[best.evidence()],
        scores=[float(number == numbers[best]) for number in range(len(offered))],
    )


def _spoken(case: Case, contract: Contract, scene: Span) -> Finding | None:
    """The line, if the question is when something is said and speech holds it."""
    if (words := words_spoken(contract.target)) is None:
        return None
    lens, query = case.lens, case.lens.query(words or contract.target)
    span = scene if contract.setting else lens.span(contract.start, contract.end)
    with case.step("investigate", "transcript", query=query.text):
        hits = best_in(lens.view, query, "speech", span, 1)
        for line, _ in lens.show([from_record(hit.record) for hit in hits if hit.score >= HEARD]):
            text = f"At {times_of(line.start, line.end)}: “{line.text}”"
            return Finding(text=text, evidence=[line])
    return None
