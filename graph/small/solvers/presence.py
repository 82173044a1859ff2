"""An honest no: check that the thing asked about is there before describing it."""

import re

import numpy as np

from backglance.graph.amounts import ORDINALS
from backglance.graph.context import NodeContext
from backglance.graph.contract import Contract
from backglance.graph.small.grammar import COLOUR, COMING_AND_GOING, things_in
from backglance.graph.small.witnesses import ABSENT, Verdict, look_at, presence, share_named
from backglance.graph.state import Finding
from backglance.memory.records import Span
from backglance.memory.scans.moments import curve
from backglance.memory.scans.occurrences import Occurrence
from backglance.memory.tracks.matching import read_sought
from backglance.memory.words import stretch, terms

# What a frame's lead over the usual one, plus twice the model's log-odds, must reach for a time to
# be firm. A frame with a wallet fits "he picks up the wallet" well, so an event needs more.
THING_STANDS_OUT, EVENT_STANDS_OUT = 5.0, 8.0
PRESUPPOSED = 1.0  # The log-odds that a thing gains by being taken for granted.
PARTLY_NAMED = 0.5
DOER = r"\b(?:i|s?he|they|his|her|their)\b"
# What these say of a thing is no more than that it is there.
BEING_THERE = set(
    terms("photo picture shot view wear dressed got still around here near distance background")
)


def searched(context: NodeContext, contract: Contract, scene: Span) -> Span:
    """Without a setting, the scene was only the likeliest place in the whole range."""
    if contract.scope == "now":
        return scene if contract.kind == "said" else Span(scene.end, scene.end)
    return scene if contract.setting or contract.anchor else context.asked_span(contract)


def subject_verdict(context: NodeContext, contract: Contract, scene: Span) -> Verdict:
    thing = contract.subject or contract.target
    verdict = presence(context, thing, span := searched(context, contract, scene), PRESUPPOSED)
    if verdict.absent and not context.request.options and _may_be_misread(context, contract, span):
        return verdict._replace(odds=ABSENT / 2)
    return verdict


def _may_be_misread(context: NodeContext, contract: Contract, span: Span) -> bool:
    """Whether the subject may be no thing that the question takes for granted."""
    # In "what is the pattern" it is what is asked for, and in "the stay tuned box" part of a name.
    tracked = read_sought(contract.subject, []).labels
    asked_for = contract.kind in ("look", "written") and not re.search(COLOUR, contract.question)
    unclear = not tracked and (asked_for or not names_one_thing(contract.question))
    named = share_named(context, contract.target, span) > PARTLY_NAMED
    return contract.translated or unclear or named


def names_one_thing(question: str) -> bool:
    """Of several things the wrong one may be looked for, and what "he" has is often too small."""
    return len(besides_people(things_in(question))) <= 1 and not re.search(DOER, question)


def besides_people(things: list[str]) -> list[str]:
    return [one for one in dict.fromkeys(things) if one not in ("person", "people")]


def none_found(thing: str, context: NodeContext, contract: Contract, scene: Span) -> Finding:
    span = searched(context, contract, scene)
    text = f"I looked for “{thing}” {stretch(span)} and found none."
    # The stretch beside an event was itself only a guess.
    guessed = bool(contract.anchor) and contract.strategy != "scan"
    count = 0 if contract.counts else None
    return Finding(text=text, status="not_found", count=count, guess=guessed)


def doubted(thing: str, verdict: Verdict) -> Finding:
    text = f"I could not tell. I am not sure that “{thing}” is in the picture at all."
    return Finding(text=text, status="unsure", evidence=[verdict.evidence])


def says_more(claim: str) -> bool:
    """Whether it tells of a state or an action, and not only that its things are there."""
    rest = set(terms(re.sub(COMING_AND_GOING, "", claim))) - BEING_THERE
    return bool(rest - set(terms(" ".join([*things_in(claim), *ORDINALS]))))


def stands_out(
    context: NodeContext, text: str, span: Span, found: Occurrence, said: float | None = None
) -> bool:
    """Whether it is at that time and not all along. `said` is the model's log-odds, if known."""
    said = look_at(context, text, [found.evidence()])[0] if said is None else said
    lead = found.score - float(np.median(curve(context.reader, text, span)[1]))
    return said >= 0 and lead + 2 * said >= (
        EVENT_STANDS_OUT if says_more(text) else THING_STANDS_OUT
    )
