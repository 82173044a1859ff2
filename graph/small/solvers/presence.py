"""An honest no: check that the thing asked about is there before describing it."""

from collections.abc import Sequence

import numpy as np

from backglance.graph.context import NodeContext
from backglance.graph.contract import Contract
from backglance.graph.small.beliefs import belief, log_odds
from backglance.graph.state import Finding
from backglance.memory.evidence import Evidence
from backglance.memory.records import Layer, Span
from backglance.memory.scans.moments import picture_logits
from backglance.memory.scans.occurrences import photo_of, role_to_person
from backglance.prompts import render
from backglance.video.clock import times_of

# The log-odds that a thing is there add up over the witnesses. The image embedder's logits count
# from the level at which a thing is as often there as not.
SUBJECT_LEVEL, SUBJECT_WEIGHT = -7.0, 0.3
TARGET_LEVEL, TARGET_WEIGHT = -5.0, 0.12
ABSENT = -0.8  # A question that takes a thing for granted is usually right, so "no" needs more.
# What it adds that the thing is named in a layer's words.
NAMED: dict[Layer, float] = {"screen_text": 2.0, "speech": 1.0, "observations": 1.0}


def is_there(
    context: NodeContext, subject: str, target: str, scene: Span, frames: Sequence[Evidence]
) -> bool:
    """The image embedder scans every frame of the scene, and the model looks at the best."""
    reader, view = context.reader, context.reader.view
    with context.step("investigate", looking_for=subject) as step:
        question = render("is_there", thing=role_to_person(reader, subject))
        odds = float(np.mean([log_odds(belief(context, piece, question)) for piece in frames]))
        places = view["frames"].within(scene)
        thing, whole = (
            picture_logits(reader, text, places).max(initial=-20)
            for text in (photo_of(reader, subject), target)
        )
        odds += SUBJECT_WEIGHT * (thing - SUBJECT_LEVEL) + TARGET_WEIGHT * (whole - TARGET_LEVEL)
        odds += max(
            worth
            * reader.query(subject).keywords(layer)[view[layer].within(scene)].max(initial=0) ** 2
            for layer, worth in NAMED.items()
        )
        step.result = f"log-odds {odds:.1f}"
    return bool(odds > ABSENT)


def none_found(thing: str, context: NodeContext, contract: Contract, scene: Span) -> Finding:
    # Without a setting, the scene was only the likeliest place in the whole range.
    local = contract.setting or contract.scope == "now" or contract.anchor
    span = scene if local else context.reader.span(contract.start, contract.end)
    text = f"I looked for “{thing}” in {times_of(span.start, span.end)} and found none."
    if contract.anchor and contract.strategy != "scan":  # The stretch itself was only a guess.
        return Finding(text=f"I could not tell. {text}", status="unsure")
    return Finding(text=text, status="not_found", count=0 if contract.counts else None)
