"""Where to look: by the clock, then by the scene, then by the event that the question names."""

from backglance.graph.contract import Contract
from backglance.memory.records import Span
from backglance.tools.lens import Lens
from backglance.tools.moments import FITS, curve, find_scene
from backglance.tools.occurrences import occurrences, photo_of, pick

PRESENT = 3.0  # Seconds that count as now.
NEXT = 8.0  # Seconds that count as just before or just after.
CLEAR = 5.0  # Logits between a thing's best frame and its worst, if it really comes and goes.


def narrow(lens: Lens, contract: Contract) -> Span:
    span = lens.span(contract.start, contract.end)
    if contract.scope == "now":
        return lens.span(span.end - PRESENT * (4 if contract.kind == "said" else 1), span.end)
    if contract.setting or not _needs_every_scene(contract):
        sought = f"{contract.target} {contract.anchor}".strip()
        span = find_scene(lens, contract.setting, sought, span, spoken=contract.kind == "said")
    if contract.relation != "none" and contract.anchor:
        return _beside_event(lens, contract, span)
    if contract.ordinal and contract.kind in ("look", "written", "direction"):
        return _nth(lens, contract, span)
    return span


def _needs_every_scene(contract: Contract) -> bool:
    everywhere = contract.kind in ("summary", "times", "order") or contract.strategy == "overview"
    return everywhere or (contract.kind == "when" and contract.ordinal != 0)


def _beside_event(lens: Lens, contract: Contract, scene: Span) -> Span:
    """An event's edges are vague, so the stretch beside it starts inside it."""
    event = pick(occurrences(lens, contract.anchor, scene), contract.ordinal)
    if event is None or contract.relation == "during":
        return scene if event is None else _within(scene, event.span.start - 3, event.span.end + 3)
    reach = NEXT if contract.kind == "look" else scene.end - scene.start
    if contract.relation == "after":
        start = min(event.span.end, event.peak + NEXT / 2)
        return _within(scene, start, start + reach)
    end = max(event.span.start, event.peak - NEXT / 2)
    return _within(scene, end - reach, end)


def _nth(lens: Lens, contract: Contract, scene: Span) -> Span:
    """The nth appearance of the subject; without one, "first" and "last" mean part of the scene."""
    sought = photo_of(lens, contract.subject) if contract.subject else contract.target
    _, scores = curve(lens, sought, scene)
    # "The second line" is as often a place in one picture as a place in time.
    visible = len(scores) and scores.max() >= FITS and scores.max() - scores.min() >= CLEAR
    if contract.subject and visible:
        event = pick(occurrences(lens, sought, scene), contract.ordinal)
        return event.span if event else scene
    third = (scene.end - scene.start) / 3
    if contract.kind != "look" or abs(contract.ordinal) != 1:
        return scene
    start = scene.start if contract.ordinal == 1 else scene.end - third
    return _within(scene, start, start + third)


def _within(scene: Span, start: float, end: float) -> Span:
    span = Span(max(start, scene.start), min(end, scene.end))
    return span if span.end - span.start >= 1 else scene
