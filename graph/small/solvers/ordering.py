"""Order: place each event in time, and compare."""

import re
from itertools import combinations, pairwise

from backglance.graph.choices import refusing
from backglance.graph.context import NodeContext
from backglance.graph.contract import Contract
from backglance.graph.small.solvers.presence import none_found, stands_out
from backglance.graph.small.solvers.summary import summary
from backglance.graph.small.solvers.things import order_verdict
from backglance.graph.small.solvers.timing import list_occurrences
from backglance.graph.state import Finding
from backglance.memory.records import Span
from backglance.memory.scans.occurrences import RIVAL, Occurrence, nth, pick
from backglance.video.clock import clock

SEQUENCE = r"\s*(?:,|;|->|→|\bthen\b)\s*(?:and |then )*"
NOWHERE = -10.0  # The logit under which even the best frame does not show an event.


def order(context: NodeContext, contract: Contract, scene: Span) -> Finding:
    options = context.request.options
    sequences = [
        [part for part in re.split(SEQUENCE, option.lower()) if part] for option in options
    ]
    if contract.events:
        return _compare(context, contract, scene, contract.events)
    if sum(len(sequence) > 1 for sequence in sequences) > 1:
        return _best_sequence(context, scene, sequences)
    if options:
        return _first_option(context, contract, scene)
    return summary(context, contract, scene).model_copy(update={"guess": True})


def _placed(context: NodeContext, events: list[str], scene: Span) -> dict[str, Occurrence]:
    """Each event's clearest occurrence, earliest first."""
    found = {
        event: pick(list_occurrences(context, event, scene), 0) for event in dict.fromkeys(events)
    }
    placed = {event: one for event, one in found.items() if one}
    return dict(sorted(placed.items(), key=lambda item: item[1].span.start + item[1].peak))


def _told(
    context: NodeContext, lead: str, placed: dict[str, Occurrence], scene: Span | None = None
) -> Finding:
    """Firm only given the scene, in which each event must stand out, apart from the others."""
    evidence = [one.evidence(event) for event, one in placed.items()]
    evidence.sort(key=lambda piece: not lead.lower().startswith(piece.text.lower()))
    context.shown += evidence
    firm = (
        scene is not None
        and all(one.span.end <= later.span.start for one, later in pairwise(placed.values()))
        and all(stands_out(context, event, scene, one) for event, one in placed.items())
    )
    steps = ", then ".join(f"{event} at {clock(one.span.start)}" for event, one in placed.items())
    return Finding(text=f"{lead} The order is {steps}.".strip(), evidence=evidence, guess=not firm)


def _compare(context: NodeContext, contract: Contract, scene: Span, events: list[str]) -> Finding:
    placed = _placed(context, events, scene)
    for event in events:
        if event not in placed or placed[event].score < NOWHERE:
            return none_found(event, context, contract, scene).model_copy(update={"guess": True})
    return _told(context, order_verdict(contract, list(placed)), placed, scene)


def _best_sequence(context: NodeContext, scene: Span, sequences: list[list[str]]) -> Finding:
    placed = _placed(context, [event for sequence in sequences for event in sequence], scene)
    rank = {event: place for place, event in enumerate(placed)}

    def agreement(sequence: list[str]) -> float:
        pairs = list(combinations(sequence, 2))
        return sum(rank.get(a, 1e9) < rank.get(b, -1) for a, b in pairs) / max(len(pairs), 1)

    scores = [agreement(sequence) for sequence in sequences]
    best = sequences[scores.index(max(scores))]
    finding = _told(context, "", {event: one for event, one in placed.items() if event in best})
    return finding.model_copy(update={"scores": scores})


def _first_option(context: NodeContext, contract: Contract, scene: Span) -> Finding:
    """Of the options that occur at all, the one in the place asked for."""
    options = context.request.options
    answering = [
        o for o, no in zip(options, refusing(context.models, options), strict=True) if no <= 0
    ]
    placed = _placed(context, answering, scene)
    if not placed:
        return none_found(contract.target, context, contract, scene)
    top = max(one.score for one in placed.values())
    names = [option for option, one in placed.items() if one.score >= top - RIVAL]
    name = nth(names, contract.ordinal or 1) or names[-1]
    finding = _told(context, f"{name}.", {option: placed[option] for option in names})
    scores = [float(option == name) for option in options]
    return finding.model_copy(update={"scores": scores})
