"""Where to look: by the clock, then by the scene, then by the event that the question names."""

from backglance.graph.contract import Contract
from backglance.memory.reader import MemoryReader
from backglance.memory.records import Span
from backglance.memory.scans.moments import FITS, curve, find_scene
from backglance.memory.scans.occurrences import occurrences, photo_of, pick

PRESENT = 3.0  # Seconds that count as now.
NEXT = 8.0  # Seconds that count as just before or just after.
CLEAR = 5.0  # Logits between a thing's best frame and its worst, if it really comes and goes.


def narrow(reader: MemoryReader, contract: Contract) -> Span:
    """A scan covers the whole range, unless it is told to keep to the scene that was named."""
    asked = span = reader.span(contract.start, contract.end)
    if contract.scope == "now":
        return reader.span(span.end - PRESENT * (4 if contract.kind == "said" else 1), span.end)
    anchored = contract.relation != "none" and contract.anchor
    everywhere = contract.strategy in ("scan", "overview")
    if contract.setting or not (everywhere or anchored):
        sought = f"{contract.target} {contract.anchor}".strip()
        span = find_scene(reader, contract.setting, sought, asked, spoken=contract.kind == "said")
    if anchored:
        return _beside_event(reader, contract, span)
    if contract.ordinal and contract.kind in ("look", "written", "direction"):
        return _nth(reader, contract, span)
    return span


def _beside_event(reader: MemoryReader, contract: Contract, scene: Span) -> Span:
    event = pick(occurrences(reader, contract.anchor, scene), contract.ordinal)
    if event is None or contract.relation == "during":
        return scene if event is None else _within(scene, event.span.start - 3, event.span.end + 3)
    length = scene.end - scene.start
    reach = NEXT if contract.kind == "look" else length
    # A run that fills much of its scene is the background, and only its peak is the event.
    vague = event.span.end - event.span.start > 0.4 * length
    if contract.relation == "after":
        start = event.peak + 1 if vague else event.span.end
        return _within(scene, start, start + reach)
    end = (event.peak if vague else event.span.start) - 0.001
    return _within(scene, end - reach, end)


def _nth(reader: MemoryReader, contract: Contract, scene: Span) -> Span:
    """The nth appearance of the subject; without one, "first" and "last" mean part of the scene."""
    sought = photo_of(reader, contract.subject) if contract.subject else contract.target
    _, scores = curve(reader, sought, scene)
    # "The second line" is as often a place in one picture as a place in time.
    visible = len(scores) and scores.max() >= FITS and scores.max() - scores.min() >= CLEAR
    if contract.subject and visible:
        event = pick(occurrences(reader, sought, scene), contract.ordinal)
        return event.span if event else scene
    third = (scene.end - scene.start) / 3
    if contract.kind != "look" or abs(contract.ordinal) != 1:
        return scene
    start = scene.start if contract.ordinal == 1 else scene.end - third
    return _within(scene, start, start + third)


def _within(scene: Span, start: float, end: float) -> Span:
    span = Span(max(start, scene.start), min(end, scene.end))
    return span if span.end - span.start >= 1 else scene
