"""Counts: each occurrence, repetition, detection or track is listed with its time."""

from backglance.graph.briefing import times_of
from backglance.graph.case import Case
from backglance.graph.contract import Contract
from backglance.graph.grammar import is_about_coming_and_going
from backglance.graph.rules import words_spoken
from backglance.graph.solvers.looking import best_frames
from backglance.graph.solvers.presence import is_there, none_found
from backglance.graph.solvers.timing import clearest_is_real, list_occurrences, look_at
from backglance.graph.state import Finding
from backglance.memory.evidence import Evidence, frame
from backglance.memory.records import Span
from backglance.memory.words import terms
from backglance.tools.looking import detections, sighting, tracks
from backglance.tools.occurrences import mentions, photo_of, plainly
from backglance.tools.repetitions import repetitions
from backglance.video.images import Box

LOOKED_AT, LISTED = 8, 12
SHORTEST_TRACK = 3
DOUBT = 0.3
TRACKED_SECONDS = 24


def count_times(case: Case, contract: Contract, scene: Span) -> Finding:
    if (words := words_spoken(contract.target)) and terms(words):
        return _spoken(case, contract, scene, words)
    # Constant things in a sentence, such as the table in "comes to the table", blur its curve.
    arrivals = contract.subject and is_about_coming_and_going(case.request.question)
    sought = photo_of(case.lens, contract.subject) if arrivals else contract.target
    found = list_occurrences(case, sought, scene)
    if not clearest_is_real(case, contract, scene, found):
        return none_found(contract.target, case, contract, scene)
    each = _confirmed(case, contract.target, [one.evidence() for one in found])
    if len(found) == 1 and not arrivals:
        span = found[0].span
        with case.step("investigate", "repetitions", start=span.start, end=span.end):
            cycles = [frame(cycle.middle, span=cycle) for cycle in repetitions(case.lens, span)]
        if not cycles and span.end - span.start > 0.9 * (scene.end - scene.start):
            each = best_frames(case, contract, scene)
            look_at(case, contract.target, each)
            text = "I could not tell the separate times apart."
            return Finding(text=text, status="unsure", evidence=each)
        each = cycles or each
    return _listed(case, contract.target, each)


def count_things(case: Case, contract: Contract, scene: Span) -> Finding:
    """Things that come and go are counted over time, and others in one picture."""
    thing = contract.subject or contract.target
    if contract.strategy != "scan":
        return _in_one_picture(case, contract, scene, thing)
    found = list_occurrences(case, photo_of(case.lens, thing), scene)
    if len(found) == 1 and (followed := _followed(case, thing, found[0].span)):
        return _listed(case, thing, followed)
    boxes = [_boxes(case, one.peak, thing) for one in found[:LOOKED_AT]]
    if not any(boxes) and not clearest_is_real(case, contract, scene, found):
        return none_found(thing, case, contract, scene)
    each = []
    for number, one in enumerate(found):
        together = boxes[number] if number < LOOKED_AT else []
        each += [one.evidence().model_copy(update={"boxes": [box]}) for box in together] or [
            one.evidence()
        ]
    return _listed(case, thing, _confirmed(case, thing, each))


def _in_one_picture(case: Case, contract: Contract, scene: Span, thing: str) -> Finding:
    frames = best_frames(case, contract, scene, 3)
    seen = [p.model_copy(update={"boxes": _boxes(case, p.moment, thing)}) for p in frames]
    fullest = max(seen, key=lambda piece: len(piece.boxes))  # In other frames, some are hidden.
    if not fullest.boxes:  # The detector does not know everything, so the model has a look.
        there = case.capable or is_there(case, thing, contract.target, scene, frames[:2])
        return Finding(evidence=frames[:2]) if there else none_found(thing, case, contract, scene)
    look_at(case, thing, [fullest])
    text = f"{len(fullest.boxes)} in the picture at {times_of(fullest.start, fullest.end)}."
    return Finding(text=text, count=len(fullest.boxes), evidence=[fullest])


def _followed(case: Case, thing: str, span: Span) -> list[Evidence]:
    if "track" not in case.method.tools or span.end - span.start > TRACKED_SECONDS:
        return []
    with case.step("investigate", "track", start=span.start, end=span.end, name=thing):
        paths = tracks(case.lens, span.start, span.end, plainly(case.lens, thing))
    moving = (one for one in paths if len(one.path) >= SHORTEST_TRACK and one.direction != "still")
    return list(map(sighting, moving))


def _boxes(case: Case, time: float, thing: str) -> list[Box]:
    if "detect" not in case.method.tools or not case.lens.pictures([time], case.lens.frame_size):
        return []
    with case.step("investigate", "detect", time=time, name=thing) as step:
        boxes = [one.box for one in detections(case.lens, time, plainly(case.lens, thing))]
        step.result = f"{len(boxes)} found"
    return boxes


def _spoken(case: Case, contract: Contract, scene: Span, words: str) -> Finding:
    with case.step("investigate", "list_occurrences", description=words):
        case.lens.scanned.append(scene)
        lines = mentions(case.lens, words, scene)
        case.lens.show(lines)
    return _listed(case, words, lines) if lines else none_found(words, case, contract, scene)


def _confirmed(case: Case, what: str, each: list[Evidence]) -> list[Evidence]:
    """A capable model checks each candidate in a call of its own, so no prompt limits the count."""
    if not case.capable:
        return each
    question = f"Does this picture show this, or a moment of it: {what}?"
    with case.step("investigate", "replay", times=[piece.moment for piece in each]):
        case.lens.pictures([piece.moment for piece in each], case.lens.frame_size)
        return [piece for piece in each if case.lens.belief(piece, question) > DOUBT]


def _listed(case: Case, what: str, each: list[Evidence]) -> Finding:
    if not each:
        return Finding(text="No candidate held up.", status="unsure")
    look_at(case, what, [piece for piece in each[:LOOKED_AT] if piece.kind == "frame"])
    times = ", ".join(times_of(piece.start, piece.end) for piece in each[:LISTED])
    more = f" and {len(each) - LISTED} more" if len(each) > LISTED else ""
    return Finding(text=f"{len(each)}: at {times}{more}.", count=len(each), evidence=each)
