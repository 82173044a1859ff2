"""Yes or no: are the things there, and is what is said of them true?"""

import re

from backglance.graph.context import NodeContext
from backglance.graph.contract import Contract
from backglance.graph.small.grammar import AUXILIARY, things_in
from backglance.graph.small.rules import UNUSUAL
from backglance.graph.small.solvers.presence import (
    besides_people,
    names_one_thing,
    none_found,
    says_more,
    searched,
)
from backglance.graph.small.solvers.timing import means_any_movement, when
from backglance.graph.small.witnesses import (
    PLAIN,
    THERE,
    belief,
    log_odds,
    odds_of,
    presence,
    weigh,
)
from backglance.graph.state import Finding
from backglance.memory.records import Span
from backglance.memory.scans.occurrences import departures
from backglance.memory.scans.sightings import sightings
from backglance.memory.words import stretch
from backglance.video.clock import clock

MOST_THINGS = 3
ANY = rf"{AUXILIARY} (?:there|(?:you|we) see) |any "
ALARMING = ("smoke", "fire", "a flood", "a crash", "a fight", "a person lying on the ground")
# What the witnesses' log-odds for a statement, plus twice the model's for the question, must reach.
TRUE = 5.5


def exists(context: NodeContext, contract: Contract, scene: Span) -> Finding:
    if contract.target == UNUSUAL:
        return _unusual(context, scene)
    if means_any_movement(contract.target):
        moved = when(context, contract, scene)
        lead = "Yes." if moved.status == "answered" else "No."
        return moved.model_copy(update={"text": f"{lead} {moved.text}"})
    span, claim = searched(context, contract, scene), contract.target
    things = things_in(contract.question)[:MOST_THINGS]
    either = bool(re.search(r"\bor\b", claim))
    listed = len(things) == 1 or either
    if things and listed and re.match(ANY, contract.question) and not says_more(claim):
        return _any_of(context, contract, scene, things)
    seen = presence(context, claim, span)
    with context.step("investigate", question=contract.question):
        said = log_odds(belief(context, seen.evidence, f"{contract.question.capitalize()}?"))
    odds, time = seen.odds + 2 * said, clock(seen.evidence.moment)
    named = besides_people(things)
    # A statement is denied only for want of its one thing.
    if (
        odds < 0
        and named
        and names_one_thing(contract.question)
        and presence(context, named[0], span).absent
    ):
        return _no(named[0], context, contract, scene)
    text = f"Yes, as seen at {time}." if odds >= THERE else f"No. The closest is at {time}."
    return Finding(text=text, evidence=[seen.evidence], guess=either or odds < TRUE)


def _any_of(context: NodeContext, contract: Contract, scene: Span, things: list[str]) -> Finding:
    span = searched(context, contract, scene)
    verdicts = [presence(context, thing, span) for thing in things]
    best = max(verdicts, key=lambda one: (one.there, one.odds))
    if best.odds > 0:
        text = f"Yes. I see “{things[verdicts.index(best)]}” at {clock(best.evidence.moment)}."
        return Finding(text=text, evidence=[best.evidence], guess=not best.there)
    missing = _no(" or ".join(things), context, contract, scene)
    if not all(one.absent for one in verdicts):
        missing.guess, missing.evidence = True, [best.evidence]
    return missing


def _no(thing: str, context: NodeContext, contract: Contract, scene: Span) -> Finding:
    missing = none_found(thing, context, contract, scene)
    return missing.model_copy(update={"text": f"No. {missing.text}"})


def _unusual(context: NodeContext, scene: Span) -> Finding:
    """What is unusual is a judgement. What differs from the usual picture can be measured."""
    reader = context.reader
    for thing in ALARMING:
        seen = next(sightings(reader, thing, scene))
        if odds_of(seen, said=1.0) < PLAIN:  # No reply of the model's could make it plain.
            continue
        if (verdict := weigh(context, thing, [seen])).odds >= PLAIN:
            text = f"Yes. I see {thing} at {clock(verdict.evidence.moment)}."
            return Finding(text=text, evidence=[verdict.evidence])
    if not (found := departures(reader, scene)):
        return Finding(text=f"No. Nothing changes {stretch(scene)}.", status="not_found")
    context.shown += (evidence := [one.evidence() for one in found])
    text = f"I cannot judge that, but the picture is least as usual {stretch(found[0].span)}."
    return Finding(text=text, status="unsure", evidence=evidence)
