"""Order: place each event in time, and compare."""

import re
from itertools import combinations

from backglance.graph.briefing import times_of
from backglance.graph.case import Case
from backglance.graph.choices import refusing
from backglance.graph.contract import Contract
from backglance.graph.grammar import AUXILIARY
from backglance.graph.solvers.presence import none_found
from backglance.graph.solvers.summary import summary
from backglance.graph.solvers.timing import list_occurrences, look_at
from backglance.graph.state import Finding
from backglance.memory.records import Span
from backglance.tools.occurrences import RIVAL, Occurrence, nth, pick

SEQUENCE = r"\s*(?:,|;|->|→|\bthen\b)\s*(?:and |then )*"
NOWHERE = -10.0  # The logit under which even the best frame does not show an event.


def order(case: Case, contract: Contract, scene: Span) -> Finding:
    options = case.request.options
    sequences = [
        [part for part in re.split(SEQUENCE, option.lower()) if part] for option in options
    ]
    if contract.events:
        return _compare(case, contract, scene, contract.events)
    if sum(len(sequence) > 1 for sequence in sequences) > 1:
        return _best_sequence(case, scene, sequences)
    if options:
        return _first_option(case, contract, scene)
    return summary(case, contract, scene)


def _placed(case: Case, events: list[str], scene: Span) -> dict[str, Occurrence]:
    """Each event's clearest occurrence, earliest first."""
    found = {
        event: pick(list_occurrences(case, event, scene), 0) for event in dict.fromkeys(events)
    }
    placed = {event: one for event, one in found.items() if one}
    return dict(sorted(placed.items(), key=lambda item: item[1].span.start + item[1].peak))


def _told(case: Case, lead: str, placed: dict[str, Occurrence]) -> Finding:
    evidence = [one.evidence(event) for event, one in placed.items()]
    evidence.sort(key=lambda piece: lead.lower() != f"{piece.text.lower()}.")
    look_at(case, "", evidence)
    steps = ", then ".join(
        f"{event} ({times_of(one.span.start, one.span.end)})" for event, one in placed.items()
    )
    return Finding(text=f"{lead} In order: {steps}.".strip(), evidence=evidence)


def _compare(case: Case, contract: Contract, scene: Span, events: list[str]) -> Finding:
    placed = _placed(case, events, scene)
    for event in events:
        if event not in placed or placed[event].score < NOWHERE:
            return none_found(event, case, contract, scene)
    names, asked = list(placed), case.request.question.lower()
    in_order = names[0] == events[0]
    if "before or after" in asked:
        lead = "Before." if in_order else "After."
    elif relation := re.search(rf"(?:^|, ){AUXILIARY} .+ (before|after) ", asked):
        lead = "Yes." if in_order == (relation[1] == "before") else "No."
    elif name := nth(names, contract.ordinal):
        lead = f"{name.capitalize()}."
    else:
        lead = ""
    return _told(case, lead, placed)


def _best_sequence(case: Case, scene: Span, sequences: list[list[str]]) -> Finding:
    placed = _placed(case, [event for sequence in sequences for event in sequence], scene)
    rank = {event: place for place, event in enumerate(placed)}

    def agreement(sequence: list[str]) -> float:
        pairs = list(combinations(sequence, 2))
        return sum(rank.get(a, 1e9) < rank.get(b, -1) for a, b in pairs) / max(len(pairs), 1)

    scores = [agreement(sequence) for sequence in sequences]
    best = sequences[scores.index(max(scores))]
    finding = _told(case, "", {event: one for event, one in placed.items() if event in best})
    return finding.model_copy(update={"scores": scores})


def _first_option(case: Case, contract: Contract, scene: Span) -> Finding:
    """Of the options that occur at all, the one in the place asked for."""
    options = case.request.options
    answering = [
        o for o, no in zip(options, refusing(case.models, options), strict=True) if no <= 0
    ]
    placed = _placed(case, answering, scene)
    if not placed:
        return none_found(contract.target, case, contract, scene)
    top = max(one.score for one in placed.values())
    names = [option for option, one in placed.items() if one.score >= top - RIVAL]
    name = nth(names, contract.ordinal or 1) or names[-1]
    finding = _told(case, f"{name}.", {option: placed[option] for option in names})
    scores = [float(option == name) for option in options]
    return finding.model_copy(update={"scores": scores})
