"""What something looks like, or whether it is so: the exact moment, a zoom, and nothing else."""

import re

from backglance.graph.context import NodeContext
from backglance.graph.contract import Contract
from backglance.graph.small.beliefs import belief, log_odds
from backglance.graph.small.solvers.presence import (
    SUBJECT_WEIGHT,
    TARGET_LEVEL,
    is_there,
    none_found,
)
from backglance.graph.small.solvers.timing import means_any_movement, when
from backglance.graph.state import Finding
from backglance.memory.evidence import Evidence, frame
from backglance.memory.records import Span
from backglance.memory.scans.moments import FITS, moments, picture_logits
from backglance.memory.scans.occurrences import occurrences, photo_of, pick
from backglance.models.boxes import area
from backglance.tools.base import to_region
from backglance.video.clock import times_of

DETECTED = 0.2
SMALL = 0.1  # The share of the picture under which a thing is worth a zoom.
OF_ITSELF = r"\b(?:colou?r|wear\w*|kind of|type of|brand|holding|carrying|look like)\b"


def look(context: NodeContext, contract: Contract, scene: Span) -> Finding:
    frames = best_frames(context, contract, scene)
    if not contract.subject:
        return Finding(evidence=frames)
    there = is_there(context, contract.subject, contract.target, scene, frames[:2])
    # A zoom helps with the thing itself, and hides what it does and where it is.
    if there and not re.search(OF_ITSELF, context.request.question.lower()):
        return Finding(evidence=frames)
    boxed = _detected(context, contract.subject, frames[0])
    if boxed is None:
        return (
            Finding(evidence=frames)
            if there
            else none_found(contract.subject, context, contract, scene)
        )
    if "zoom" in context.method.tools and len(boxed.boxes) == 1 and area(boxed.boxes[0]) < SMALL:
        box = to_region(boxed.boxes[0])
        close = context.call("investigate", "zoom", time=boxed.moment, box=box)
        return Finding(evidence=[frames[0], *close.evidence])
    return Finding(evidence=frames)


def exists(context: NodeContext, contract: Contract, scene: Span) -> Finding:
    """A yes-or-no question: is the thing there, and is what is said of it true?"""
    if means_any_movement(contract.target):
        moved = when(context, contract, scene)
        lead = "Yes." if moved.status == "answered" else "No."
        return moved.model_copy(update={"text": f"{lead} {moved.text}"})
    frames, subject = best_frames(context, contract, scene), contract.subject or contract.target
    there = is_there(context, subject, contract.target, scene, frames)
    if not there and not _detected(context, subject, frames[0]):
        missing = none_found(subject, context, contract, scene)
        return missing.model_copy(update={"text": f"No. {missing.text}"})
    with context.step("investigate", question=context.request.question):
        beliefs = [belief(context, piece, context.request.question) for piece in frames]
    best = frames[beliefs.index(max(beliefs))]
    places = context.reader.view["frames"].within(scene)
    fit = picture_logits(context.reader, contract.target, places).max(initial=-20) - TARGET_LEVEL
    word = "Yes" if log_odds(max(beliefs)) + SUBJECT_WEIGHT * fit > 0 else "No"
    return Finding(text=f"{word}. See {times_of(best.start, best.end)}.", evidence=[best])


def best_frames(
    context: NodeContext, contract: Contract, scene: Span, count: int = 3
) -> list[Evidence]:
    reader = context.reader
    if contract.scope == "now":
        return [frame(reader.view.at)]
    whole = (
        reader.query(contract.target).logits[reader.view["frames"].within(scene)].max(initial=-20)
    )
    if whole < FITS and contract.subject:
        tiny = pick(occurrences(reader, photo_of(reader, contract.subject), scene), 0)
        if tiny and tiny.zoom:
            return [tiny.evidence()]
    hints = [f"{contract.target}, {option}" for option in context.request.options]
    times = moments(reader, [contract.target, *hints], scene, count, contract.setting)
    return list(map(frame, times))


def _detected(context: NodeContext, subject: str, piece: Evidence) -> Evidence | None:
    if "detect" not in context.method.tools or context.reader.missing or piece.zoom:
        return None
    found = context.call("investigate", "detect", time=piece.moment, name=subject)
    boxes = [one.box for one in found.items if one.score >= DETECTED]
    return piece.model_copy(update={"boxes": boxes}) if boxes else None
