"""An honest no: check that the thing asked about is there before describing it."""

import re

import numpy as np

from backglance.graph.amounts import ORDINALS
from backglance.graph.context import NodeContext
from backglance.graph.contract import Contract
from backglance.graph.small.grammar import COMING_AND_GOING, things_in
from backglance.graph.small.witnesses import ABSENT, Verdict, look_at, presence, weigh
from backglance.graph.state import Finding
from backglance.memory.evidence import frame
from backglance.memory.records import Span
from backglance.memory.scans.moments import curve
from backglance.memory.scans.occurrences import Occurrence
from backglance.memory.scans.sightings import sight
from backglance.memory.words import stretch, terms

CLEAR = 3.0  # Logits by which each occurrence must fit better than the rest of its range.
# Log-odds by which the model must prefer an event there to elsewhere, and by which that is enough.
TOLD_APART, PLAINLY_APART = 1.0, 3.0
LIFT = 1.0  # Logits by which a statement must fit its frame better than its things alone do.
CHECKED = 4
PRESUPPOSED = 1.0  # The log-odds that a thing gains by being taken for granted.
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
    verdict = presence(context, thing, searched(context, contract, scene), PRESUPPOSED)
    # "Her scarf": whoever asks has seen it, and what people wear or hold is often too small here.
    owned = re.search(
        rf"(?:\b(?:his|her|their|holding the)|'s) {re.escape(thing)}", contract.question
    )
    return verdict._replace(odds=max(verdict.odds, ABSENT / 2)) if owned else verdict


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


def adds_to_things(context: NodeContext, claim: str, time: float) -> bool:
    """A frame with a wallet fits "he picks up the wallet" well, whatever he does."""
    if not (things := things_in(claim)) or not says_more(claim):
        return True
    places = context.reader.view["frames"].within(Span(time, time))
    told, bare = (context.reader.query(one).logits[places] for one in (claim, ", ".join(things)))
    return bool((told - bare >= LIFT).any())


def stand_out(
    context: NodeContext,
    text: str,
    span: Span,
    found: list[Occurrence],
    claimed: list[Occurrence] | None = None,
) -> bool:
    """Whether it is seen at the claimed times, all by default, and the rest clearly differs."""
    reader, claimed = context.reader, claimed or found
    places, scores = curve(reader, text, span)
    times = np.maximum(reader.view["frames"].start[places], span.start)
    inside = np.any([(times >= one.span.start) & (times < one.span.end) for one in found], axis=0)
    if not inside.all():
        if min(one.score for one in claimed) - np.median(scores[~inside]) < CLEAR:
            return False
        usual = times[~inside][np.argsort(scores[~inside])[(~inside).sum() // 2]]
        there, elsewhere = look_at(context, text, [claimed[0].evidence(), frame(float(usual))])
        if there - elsewhere >= PLAINLY_APART and len(claimed) == 1:
            return True
        if there - elsewhere < (TOLD_APART if says_more(text) else 0):
            return False
    elif says_more(text):
        return False  # An event does not last all the time.
    if not all(adds_to_things(context, text, one.peak) for one in claimed):
        return False
    weakest = sorted(claimed, key=lambda one: one.score)[:CHECKED]
    return all(weigh(context, text, [sight(reader, text, one.peak)]).there for one in weakest)
