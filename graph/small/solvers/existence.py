"""Yes or no: are the things there, and is what is said of them true?"""

import re
from itertools import islice

from backglance.graph.context import NodeContext
from backglance.graph.contract import Contract
from backglance.graph.small.grammar import AUXILIARY, things_in
from backglance.graph.small.rules import UNUSUAL
from backglance.graph.small.solvers.presence import none_found, says_more, searched
from backglance.graph.small.solvers.timing import means_any_movement, when
from backglance.graph.small.witnesses import PLAIN, THERE, belief, log_odds, presence, weigh
from backglance.graph.state import Finding
from backglance.memory.records import Span
from backglance.memory.scans.occurrences import departures
from backglance.memory.scans.sightings import sightings
from backglance.memory.words import stretch
from backglance.video.clock import clock

MOST_THINGS = 3
ALARMING = ("smoke", "fire", "a flood", "a crash", "a fight", "a person lying on the ground")
AGREES, SURE = 0.5, 1.2  # The log-odds from which the model says yes: of things, and of more.


def exists(context: NodeContext, contract: Contract, scene: Span) -> Finding:
    if contract.target == UNUSUAL:
        return _unusual(context, scene)
    if means_any_movement(contract.target):
        moved = when(context, contract, scene)
        lead = "Yes." if moved.status == "answered" else "No."
        return moved.model_copy(update={"text": f"{lead} {moved.text}"})
    span, claim = searched(context, contract, scene), contract.target
    things, more = things_in(contract.question), says_more(claim)
    either, verdicts = bool(re.search(r"\bor\b", claim)), []
    for thing in things[:MOST_THINGS]:
        verdicts.append(verdict := presence(context, thing, span))
        if either and verdict.there and not more:
            text = f"Yes. I see “{thing}” at {clock(verdict.evidence.moment)}."
            return Finding(text=text, evidence=[verdict.evidence])
        if verdict.absent and (not either or sum(one.absent for one in verdicts) == len(things)):
            missing = none_found(" or ".join(things) if either else thing, context, contract, scene)
            # What is placed by another thing, as "a phone on the table", is often too small to
            # find. And "take a fall" names no thing at all.
            placed = not either and len(set(things) - {"person", "people"}) > 1
            light = re.search(rf"\b(?:take|took|make|made|have|had) an? {re.escape(thing)}$", claim)
            doubt = missing.guess or placed or bool(light)
            return missing.model_copy(update={"text": f"No. {missing.text}", "guess": doubt})
    bare = len(things) == 1 and not more
    whole = verdicts[0] if bare else presence(context, claim, span)
    seen = whole.evidence
    said = AGREES  # Of a bare thing, the model has been asked already.
    if not bare:
        with context.step("investigate", question=contract.question):
            said = log_odds(belief(context, seen, f"{contract.question.capitalize()}?"))
    if whole.odds + said < THERE / 2:
        text = f"No. The closest is at {clock(seen.moment)}."
        return Finding(text=text, evidence=[seen], guess=True)
    firm = said >= (SURE if more else AGREES) and all(one.there for one in [*verdicts, whole])
    # "Is there a van parked" asks mainly for the van.
    mainly = len(things) == 1 and re.match(rf"{AUXILIARY} there |any ", contract.question)
    firm = firm and (bool(mainly) or not more)  # One frame does not show an action.
    return Finding(text=f"Yes, as seen at {clock(seen.moment)}.", evidence=[seen], guess=not firm)


def _unusual(context: NodeContext, scene: Span) -> Finding:
    """What is unusual is a judgement. What differs from the usual picture can be measured."""
    reader = context.reader
    for thing in ALARMING:
        if (
            verdict := weigh(context, thing, islice(sightings(reader, thing, scene), 1))
        ).odds >= PLAIN:
            text = f"Yes. I see {thing} at {clock(verdict.evidence.moment)}."
            return Finding(text=text, evidence=[verdict.evidence])
    if not (found := departures(reader, scene)):
        return Finding(text=f"No. Nothing changes {stretch(scene)}.", status="not_found")
    context.shown += (evidence := [one.evidence() for one in found])
    text = f"I cannot judge that, but the picture is least as usual {stretch(found[0].span)}."
    return Finding(text=text, status="unsure", evidence=evidence)
