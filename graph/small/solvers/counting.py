"""Counts: each occurrence, repetition, detection or track is listed with its time."""

from backglance.graph.context import NodeContext
from backglance.graph.contract import Contract
from backglance.graph.small.beliefs import look_at
from backglance.graph.small.grammar import is_about_coming_and_going
from backglance.graph.small.rules import words_spoken
from backglance.graph.small.solvers.looking import best_frames
from backglance.graph.small.solvers.presence import is_there, none_found
from backglance.graph.small.solvers.timing import clearest_is_real, list_occurrences
from backglance.graph.state import Finding
from backglance.memory.evidence import Evidence, frame
from backglance.memory.records import Span
from backglance.memory.scans.cycles import LONGEST, SHORTEST
from backglance.memory.scans.occurrences import mentions, photo_of, role_to_person
from backglance.memory.tracks.reading import untracked
from backglance.memory.words import terms
from backglance.tools.track import sighting
from backglance.video.clock import times_of
from backglance.video.images import Box

LOOKED_AT, LISTED = 8, 12
SHORTEST_TRACK = 3
TRACKED_SECONDS = 24


def count_times(context: NodeContext, contract: Contract, scene: Span) -> Finding:
    if (words := words_spoken(contract.target)) and terms(words):
        return _spoken(context, contract, scene, words)
    # Constant things in a sentence, such as the table in "comes to the table", blur its curve.
    arrivals = contract.subject and is_about_coming_and_going(context.request.question)
    sought = photo_of(context.reader, contract.subject) if arrivals else contract.target
    found = list_occurrences(context, sought, scene)
    if not clearest_is_real(context, contract, scene, found):
        return none_found(contract.target, context, contract, scene)
    each = [one.evidence() for one in found]
    if not arrivals:  # The embedder's score may waver within one run of repetitions.
        span = Span(found[0].span.start, found[-1].span.end)
        cycles = _cycles(context, span)
        cycles = cycles if len(cycles) > len(found) else []
        if (
            not cycles
            and len(found) == 1
            and span.end - span.start > 0.9 * (scene.end - scene.start)
        ):
            each = best_frames(context, contract, scene)
            look_at(context, contract.target, each)
            text = "I could not tell the separate times apart."
            return Finding(text=text, status="unsure", evidence=each)
        each = cycles or each
    return _listed(context, contract.target, each)


def count_things(context: NodeContext, contract: Contract, scene: Span) -> Finding:
    """Things that come and go are counted over time, and others in one picture."""
    thing = contract.subject or contract.target
    if contract.strategy != "scan":
        return _in_one_picture(context, contract, scene, thing)
    found = list_occurrences(context, photo_of(context.reader, thing), scene)
    if len(found) == 1 and (followed := _followed(context, thing, found[0].span)):
        return _listed(context, thing, followed)
    boxes = [_boxes(context, one.peak, thing) for one in found[:LOOKED_AT]]
    if not any(boxes) and not clearest_is_real(context, contract, scene, found):
        return none_found(thing, context, contract, scene)
    each = []
    for number, one in enumerate(found):
        together = boxes[number] if number < LOOKED_AT else []
        each += [one.evidence().model_copy(update={"boxes": [box]}) for box in together] or [
            one.evidence()
        ]
    finding = _listed(context, thing, each)
    if untracked(context.reader.view, scene):
        finding.notes = ["The camera moves or cuts there, so one thing may count more than once."]
    return finding


def _in_one_picture(context: NodeContext, contract: Contract, scene: Span, thing: str) -> Finding:
    frames = best_frames(context, contract, scene, 3)
    seen = [p.model_copy(update={"boxes": _boxes(context, p.moment, thing)}) for p in frames]
    fullest = max(seen, key=lambda piece: len(piece.boxes))  # In other frames, some are hidden.
    if not fullest.boxes:  # The detector does not know everything, so the model has a look.
        there = is_there(context, thing, contract.target, scene, frames[:2])
        return (
            Finding(evidence=frames[:2]) if there else none_found(thing, context, contract, scene)
        )
    look_at(context, thing, [fullest])
    text = f"{len(fullest.boxes)} in the picture at {times_of(fullest.start, fullest.end)}."
    return Finding(text=text, count=len(fullest.boxes), evidence=[fullest])


def _followed(context: NodeContext, thing: str, span: Span) -> list[Evidence]:
    if "track" not in context.method.tools or span.end - span.start > TRACKED_SECONDS:
        return []
    name = role_to_person(context.reader, thing)
    paths = context.call("investigate", "track", start=span.start, end=span.end, name=name).items
    moving = (one for one in paths if len(one.path) >= SHORTEST_TRACK and one.direction != "still")
    return list(map(sighting, moving))


def _boxes(context: NodeContext, time: float, thing: str) -> list[Box]:
    if "detect" not in context.method.tools or not context.reader.pictures(
        [time], context.reader.frame_size
    ):
        return []
    name = role_to_person(context.reader, thing)
    return [one.box for one in context.call("investigate", "detect", time=time, name=name).items]


def _cycles(context: NodeContext, span: Span) -> list[Evidence]:
    if not SHORTEST <= span.end - span.start <= LONGEST:
        return []
    found = context.call("investigate", "repetitions", start=span.start, end=span.end)
    return [frame(cycle.middle, span=cycle) for cycle in found.items]


def _spoken(context: NodeContext, contract: Contract, scene: Span, words: str) -> Finding:
    with context.step("investigate", spoken=words):
        lines = mentions(context.reader, words, scene)
        context.show(lines)
    return _listed(context, words, lines) if lines else none_found(words, context, contract, scene)


def _listed(context: NodeContext, what: str, each: list[Evidence]) -> Finding:
    if not each:
        return Finding(text="No candidate held up.", status="unsure")
    look_at(context, what, [piece for piece in each[:LOOKED_AT] if piece.kind == "frame"])
    times = ", ".join(times_of(piece.start, piece.end) for piece in each[:LISTED])
    more = f" and {len(each) - LISTED} more" if len(each) > LISTED else ""
    return Finding(text=f"{len(each)}: at {times}{more}.", count=len(each), evidence=each)
