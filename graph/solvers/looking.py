"""What something looks like, or whether it is so: the exact moment, a zoom, and nothing else."""

import re

from backglance.graph.briefing import times_of
from backglance.graph.case import Case
from backglance.graph.contract import Contract
from backglance.graph.solvers.presence import (
    SUBJECT_WEIGHT,
    TARGET_LEVEL,
    is_there,
    log_odds,
    none_found,
)
from backglance.graph.solvers.timing import list_occurrences, means_any_movement, when
from backglance.graph.state import Finding
from backglance.memory.evidence import Evidence, frame
from backglance.memory.records import Span
from backglance.models.boxes import area
from backglance.tools.closeups import around
from backglance.tools.looking import detections
from backglance.tools.moments import FITS, moments, picture_logits
from backglance.tools.occurrences import occurrences, photo_of, pick
from backglance.tools.recalling import weakness

DETECTED = 0.2
SMALL = 0.1  # The share of the picture under which a thing is worth a zoom.
OF_ITSELF = r"\b(?:colou?r|wear\w*|kind of|type of|brand|holding|carrying|look like)\b"


def look(case: Case, contract: Contract, scene: Span) -> Finding:
    frames = best_frames(case, contract, scene)
    if not contract.subject:
        return Finding(evidence=frames)
    there = is_there(case, contract.subject, contract.target, scene, frames[:2])
    # A zoom helps with the thing itself, and hides what it does and where it is.
    if there and not re.search(OF_ITSELF, case.request.question.lower()):
        return Finding(evidence=frames)
    boxed = _detected(case, contract.subject, frames[0])
    if boxed is None:
        return (
            Finding(evidence=frames)
            if there
            else none_found(contract.subject, case, contract, scene)
        )
    if "zoom" in case.method.tools and len(boxed.boxes) == 1 and area(boxed.boxes[0]) < SMALL:
        with case.step("investigate", "zoom", time=boxed.moment, box=boxed.boxes[0]):
            return Finding(
                evidence=[frames[0], frames[0].model_copy(update={"zoom": around(boxed.boxes[0])})]
            )
    return Finding(evidence=frames)


def exists(case: Case, contract: Contract, scene: Span) -> Finding:
    """A yes-or-no question: is the thing there, and is what is said of it true?"""
    if means_any_movement(contract.target):
        moved = when(case, contract, scene)
        lead = "Yes." if moved.status == "answered" else "No."
        return moved.model_copy(update={"text": f"{lead} {moved.text}"})
    frames, subject = best_frames(case, contract, scene), contract.subject or contract.target
    there = is_there(case, subject, contract.target, scene, frames)
    if not there and not _detected(case, subject, frames[0]):
        missing = none_found(subject, case, contract, scene)
        return missing.model_copy(update={"text": f"No. {missing.text}"})
    with case.step("investigate", "replay", question=case.request.question):
        beliefs = [case.lens.belief(piece, case.request.question) for piece in frames]
    best = frames[beliefs.index(max(beliefs))]
    places = case.lens.view["frames"].within(scene)
    fit = picture_logits(case.lens, contract.target, places).max(initial=-20) - TARGET_LEVEL
    word = "Yes" if log_odds(max(beliefs)) + SUBJECT_WEIGHT * fit > 0 else "No"
    return Finding(text=f"{word}. See {times_of(best.start, best.end)}.", evidence=[best])


def sightings(case: Case, contract: Contract, scene: Span) -> Finding:
    """For a capable model: the subject's likeliest frames in the whole range, so that its "none"
    rests on a scan."""
    sought = contract.subject or contract.target
    asked = scene if contract.scope == "now" else case.lens.span(contract.start, contract.end)
    found = list_occurrences(case, photo_of(case.lens, sought), asked)
    best = sorted(found, key=lambda one: -one.score)[:4]
    text = weakness(found) and f"No good match for “{sought}” anywhere."
    return Finding(text=text, evidence=[one.evidence() for one in best])


def best_frames(case: Case, contract: Contract, scene: Span, count: int = 3) -> list[Evidence]:
    lens = case.lens
    if contract.scope == "now":
        return [frame(lens.view.at)]
    whole = lens.query(contract.target).logits[lens.view["frames"].within(scene)].max(initial=-20)
    if whole < FITS and contract.subject:
        tiny = pick(occurrences(lens, photo_of(lens, contract.subject), scene), 0)
        if tiny and tiny.zoom:
            return [tiny.evidence()]
    hints = [f"{contract.target}, {option}" for option in case.request.options]
    times = moments(lens, [contract.target, *hints], scene, count, contract.setting)
    return list(map(frame, times))


def _detected(case: Case, subject: str, piece: Evidence) -> Evidence | None:
    if "detect" not in case.method.tools or case.lens.missing or piece.zoom:
        return None
    with case.step("investigate", "detect", time=piece.moment, name=subject) as step:
        boxes = [
            one.box for one in detections(case.lens, piece.moment, subject) if one.score >= DETECTED
        ]
        step.result = f"{len(boxes)} found"
    return piece.model_copy(update={"boxes": boxes}) if boxes else None
