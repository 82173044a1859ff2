"""An honest no: check that the thing asked about is there before describing it."""

import math
from collections.abc import Sequence

import numpy as np

from backglance.graph.briefing import times_of
from backglance.graph.case import Case
from backglance.graph.contract import Contract
from backglance.graph.state import Finding
from backglance.memory.evidence import Evidence
from backglance.memory.records import Layer, Span
from backglance.tools.moments import picture_logits
from backglance.tools.occurrences import photo_of, plainly

# The log-odds that a thing is there add up over the witnesses. The image embedder's logits count
# from the level at which a thing is as often there as not.
SUBJECT_LEVEL, SUBJECT_WEIGHT = -7.0, 0.3
TARGET_LEVEL, TARGET_WEIGHT = -5.0, 0.12
ABSENT = -0.8  # A question that takes a thing for granted is usually right, so "no" needs more.
# What it adds that the thing is named in a layer's words.
NAMED: dict[Layer, float] = {"screen_text": 2.0, "speech": 1.0, "observations": 1.0}


def is_there(
    case: Case, subject: str, target: str, scene: Span, frames: Sequence[Evidence]
) -> bool:
    """The image embedder scans every frame of the scene, and the model looks at the best."""
    lens, view = case.lens, case.lens.view
    with case.step("investigate", "replay", looking_for=subject) as step:
        question = f"Is there any {plainly(lens, subject)} in this picture?"
        odds = float(np.mean([log_odds(lens.belief(piece, question)) for piece in frames]))
        places = view["frames"].within(scene)
        thing, whole = (
            picture_logits(lens, text, places).max(initial=-20)
            for text in (photo_of(lens, subject), target)
        )
        odds += SUBJECT_WEIGHT * (thing - SUBJECT_LEVEL) + TARGET_WEIGHT * (whole - TARGET_LEVEL)
        odds += max(
            worth
            * lens.query(subject).keywords(layer)[view[layer].within(scene)].max(initial=0) ** 2
            for layer, worth in NAMED.items()
        )
        step.result = f"log-odds {odds:.1f}"
    return bool(odds > ABSENT)


def none_found(thing: str, case: Case, contract: Contract, scene: Span) -> Finding:
    # Without a setting, the scene was only the likeliest place in the whole range.
    local = contract.setting or contract.scope == "now" or contract.anchor
    span = scene if local else case.lens.span(contract.start, contract.end)
    text = f"I looked for “{thing}” in {times_of(span.start, span.end)} and found none."
    if contract.anchor and contract.strategy != "scan":  # The stretch itself was only a guess.
        return Finding(text=f"I could not tell. {text}", status="unsure")
    return Finding(text=text, status="not_found", count=0 if contract.counts else None)


def log_odds(probability: float) -> float:
    return math.log((probability + 0.01) / (1.01 - probability))
