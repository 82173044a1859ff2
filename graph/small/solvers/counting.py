"""Counts: each occurrence, repetition, detection or track is listed with its time."""

from backglance.graph.context import NodeContext
from backglance.graph.contract import Contract
from backglance.graph.small.answer_prompt import read_briefly
from backglance.graph.small.grammar import is_about_coming_and_going, things_in
from backglance.graph.small.rules import words_spoken
from backglance.graph.small.solvers.looking import best_frames
from backglance.graph.small.solvers.presence import (
    none_found,
    says_more,
    stands_out,
    subject_verdict,
)
from backglance.graph.small.solvers.things import counted
from backglance.graph.small.solvers.timing import list_occurrences
from backglance.graph.state import Finding
from backglance.graph.time_range import AROUND
from backglance.memory.evidence import Evidence, frame
from backglance.memory.records import Span
from backglance.memory.scans.cycles import LONGEST, SHORTEST
from backglance.memory.scans.occurrences import mentions, photo_of, role_to_person
from backglance.memory.tracks.matching import matching, read_sought
from backglance.memory.tracks.reading import untracked
from backglance.memory.words import terms
from backglance.tools.track import sighting
from backglance.video.clock import clock
from backglance.video.images import Box

LOOKED_AT = 8
SHORTEST_TRACK = 3
TRACKED_SECONDS = 24


def count_times(context: NodeContext, contract: Contract, scene: Span) -> Finding:
    if (words := words_spoken(contract.target)) and terms(words):
        return _spoken(context, contract, scene, words)
    # Constant things in a sentence, such as the table in "comes to the table", blur its curve.
    arrivals = contract.subject and is_about_coming_and_going(contract.question)
    sought = photo_of(context.reader, contract.subject) if arrivals else contract.target
    if contract.subject and subject_verdict(context, contract, scene).absent:
        return none_found(contract.subject, context, contract, scene)
    if not (found := list_occurrences(context, sought, scene)):
        return _listed(context, sought, [], firm=False)
    span = Span(found[0].span.start, found[-1].span.end)
    # The embedder's score may waver within one run of repetitions.
    if not arrivals and len(cycles := _cycles(context, span)) > len(found):
        return _listed(context, contract.target, cycles, firm=False)
    if not arrivals and len(found) == 1 and span.end - span.start > 0.9 * (scene.end - scene.start):
        context.shown += (each := best_frames(context, contract, scene))
        text = "I could not tell the separate times apart."
        return Finding(text=text, status="unsure", evidence=each)
    weakest = min(found, key=lambda one: one.score)
    firm = bool(arrivals) and stands_out(context, sought, scene, weakest)
    return _listed(context, contract.target, [one.evidence() for one in found], firm)


def count_things(context: NodeContext, contract: Contract, scene: Span) -> Finding:
    """Things that come and go are counted over time, and others in one picture."""
    thing = contract.subject or contract.target
    verdict = subject_verdict(context, contract, scene)
    if verdict.absent:
        return none_found(thing, context, contract, scene)
    if contract.strategy != "scan":
        return _in_one_picture(context, contract, scene, thing)
    sought = photo_of(context.reader, thing)
    found = list_occurrences(context, sought, scene)
    if len(found) == 1 and (followed := _followed(context, thing, found[0].span)):
        return _listed(context, thing, followed, firm=False)
    boxes = [_boxes(context, one.peak, thing) for one in found[:LOOKED_AT]]
    each = []
    for number, one in enumerate(found):
        together = boxes[number] if number < LOOKED_AT else []
        each += [one.evidence().model_copy(update={"boxes": [box]}) for box in together] or [
            one.evidence()
        ]
    # Without tracks, one that comes back cannot be told from another.
    finding = _listed(context, thing, each, firm=False)
    if found and untracked(context.reader.view, scene):
        finding.notes = ["The camera moves or cuts there, so one thing may count more than once."]
    return finding


def _in_one_picture(context: NodeContext, contract: Contract, scene: Span, thing: str) -> Finding:
    """Firm if the detector counts the same in most frames, and the model or the tracks agree."""
    if contract.start is not None and scene.end - scene.start <= 2 * AROUND:  # "At 0:59."
        frames = [frame(scene.middle)]
    else:
        frames = best_frames(context, contract, scene, 3)
    seen = [p.model_copy(update={"boxes": _boxes(context, p.moment, thing)}) for p in frames]
    fullest = max(seen, key=lambda piece: len(piece.boxes))  # In other frames, some are hidden.
    with context.step("investigate", question=contract.question):
        said = read_briefly(context, contract, [fullest], []).count
    if not (count := len(fullest.boxes) or said):
        return Finding(text="I could not count them.", status="unsure", evidence=[fullest])
    sought, moment = read_sought(thing, []), Span(fullest.moment, fullest.moment)
    tracked = len(matching(context.reader.view, context.models, sought, moment, history=False))
    plain = not says_more(contract.target) and len(things_in(contract.target)) == 1
    steady = 2 * sum(len(piece.boxes) == count for piece in seen) > len(seen)
    firm = steady and (count == said or (plain and count == tracked))
    # The detector ignores "on the lawn", so the model chooses among options.
    if context.request.options and not (firm and (plain or count == 1)):
        return Finding(evidence=[fullest], guess=True)
    # Nor does it tell the women among people, or the red ones among cars.
    firm &= bool(context.request.options) or (plain and not (sought.labels and sought.looks))
    text = f"I count {count} in the picture at {clock(fullest.moment)}."
    return Finding(text=text, count=count, evidence=[fullest], guess=not firm)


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
    if not lines:
        return none_found(words, context, contract, scene)
    return _listed(context, words, lines, firm=True)


def _listed(context: NodeContext, what: str, each: list[Evidence], firm: bool) -> Finding:
    if not each:
        return Finding(text=f"I could not count “{what}”.", status="unsure")
    context.shown += each  # The embedder or the detector saw these.
    return Finding(text=counted(each), count=len(each), evidence=each, guess=not firm)
