"""Questions that tracks answer: when, how long, how many, who first, which way, still there."""

import re
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import accumulate, pairwise

from backglance.errors import InputError
from backglance.graph.context import NodeContext
from backglance.graph.contract import Contract
from backglance.graph.small.grammar import AUXILIARY
from backglance.graph.small.solvers.summary import things_at
from backglance.graph.small.witnesses import presence
from backglance.graph.state import Finding
from backglance.memory.evidence import Evidence, frame
from backglance.memory.records import Span
from backglance.memory.scans.occurrences import nth
from backglance.memory.tracks.labels import LABELS
from backglance.memory.tracks.matching import Sought, matching, read_sought
from backglance.memory.tracks.reading import VERBS, Track, read_tracks, untracked
from backglance.memory.tracks.story import MOMENT, happenings, moment_of
from backglance.memory.words import first_few, in_words, lasting, stretch
from backglance.models.boxes import share_inside
from backglance.video.clock import clock
from backglance.video.images import square_around

LISTED = 12
FEWEST_TOLD = 3  # With fewer comings and goings, they are not what happened.
CROWD = 3  # With more in view, things hide one another and a track may break in two.
SHORTEST = 1.0  # Seconds. A shorter stretch is a flicker of the tracker.
TOGETHER = 0.5  # Seconds. Arrivals that are closer have no sure order.
ONE_PICTURE = 10.0  # Seconds up to which "how many" is about one picture.
BUSIEST, STILL = r"\b(?:busiest|most crowded|the most)\b", r"\bstill\b"
PLURALS = {"person": "people", "bus": "buses", "cardboard box": "cardboard boxes"}
WAYS = {
    "left": "From right to left",
    "right": "From left to right",
    "up": "From the bottom to the top",
    "down": "From the top to the bottom",
    "still": "It stays where it is",
}


@dataclass
class Asked:
    context: NodeContext
    contract: Contract
    words: str
    span: Span
    sought: Sought
    tracks: list[Track]

    @property
    def chosen(self) -> list[Track]:
        """The nth, where one is asked for."""
        picked = nth(self.tracks, self.contract.ordinal)
        return self.tracks if not self.contract.ordinal else [picked] if picked else []


def from_tracks(context: NodeContext, contract: Contract) -> Finding | None:
    """None unless the camera was steady throughout, and its tracks hold the answer."""
    view, span = context.reader.view, context.asked_span(contract)
    words = contract.question
    if contract.relation != "none" or contract.kind not in ANSWERS or untracked(view, span):
        return None
    sought = read_sought(contract.target if contract.setting else words, view.zones)
    if not sought.labels and contract.kind == "summary":
        sought = Sought(LABELS, zone=sought.zone, place=sought.place)
    elif not sought.labels and re.search(rf"\bempty\b|{BUSIEST}", words):
        sought = replace(sought, labels=LABELS, place=sought.place or sought.action, action="")
    if not sought.labels or (sought.action and not contract.events):
        return None
    with context.step("investigate", tracks_of=sought.looks or ", ".join(sought.labels)) as step:
        # "Still there" is also about those that left before.
        searched = Span(view.since, span.end) if re.search(STILL, words) else span
        tracks = matching(view, context.models, sought, searched)
        step.result = f"{len(tracks)} found"
    asked = Asked(context, contract, words, span, sought, tracks)
    answer = (NEGATED if sought.negated else ANSWERS).get(contract.kind)
    if (finding := (answer(asked) if answer and tracks else None) or _none(asked)) is None:
        return None
    with context.step("investigate", times=[piece.moment for piece in finding.evidence[:LISTED]]):
        context.shown += finding.evidence  # The detector saw these, and no model reads them.
    if sought.place and not _all_reach(asked, sought.place):
        note = f"No zone is named “{sought.place}”, so this is about the whole picture."
        finding.notes, finding.status = [f"{note} See `backglance zone --help`."], "unsure"
    return finding


def _all_reach(asked: Asked, place: str) -> bool:
    """Whether the place is seen, and every track touches it."""
    seen = presence(asked.context, place, asked.span) if asked.tracks else None
    if not seen or not seen.there or not (boxes := seen.evidence.boxes):
        return False
    return all(any(share_inside(box, boxes[0]) for _, box in one.path) for one in asked.tracks)


def _none(asked: Asked) -> Finding | None:
    """Where tracks show nothing, and the other steps would ignore a zone, mask, event or "not"."""
    sought, view = asked.sought, asked.context.reader.view
    if asked.contract.kind in ("look", "summary", "direction"):
        return None
    if sought.negated:
        return Finding(text="I could not tell.", status="unsure") if asked.tracks else None
    masked = any(zone.ignore for zone in view.zones)
    lacking = not _events(asked, asked.chosen) if sought.event else not asked.chosen
    if asked.contract.events or not lacking or not (asked.tracks or sought.zone or masked):
        return None
    doing = f" that {VERBS[sought.event]}" if sought.event else ""
    where = f" in “{sought.zone.name}”" if sought.zone else ""
    which = " that many times" if asked.contract.ordinal and not asked.chosen else ""
    text = f"I did not see {sought.thing}{doing}{where}{which}."
    # What never moves has no track, and a kind that was never seen may be hard to recognise.
    known = any(track.label in sought.labels for track in read_tracks(view, asked.span))
    unseen_arrival = sought.event == "came" and asked.chosen
    if known and (sought.event or sought.passing) and not unseen_arrival:
        return Finding(
            text=text, status="not_found", count=0 if "how many" in asked.words else None
        )
    return Finding(text=f"{text} Only things that move are tracked.", status="unsure")


def _events(asked: Asked, tracks: list[Track]) -> list[tuple[Track, float, Evidence]]:
    span = asked.span
    return [
        (track, event.time, track.picture(moment_of(track, event)))
        for track in tracks
        for event in track.events
        if event.kind == asked.sought.event and span.start <= event.time <= span.end
    ]


def _rests(track: Track) -> list[Span]:
    ends = [*(event.time for event in track.events[1:]), track.end]
    pairs = zip(track.events, ends, strict=False)
    return [Span(event.time, end) for event, end in pairs if event.kind == "stopped"]


def counted(each: list[Evidence], about: bool = False) -> str:
    times = in_words([clock(piece.start) for piece in each])
    return f"I count {'about ' * about}{len(each)}, at {times}."


def heading(direction: str, span: Span) -> str:
    return f"{WAYS.get(direction, direction.capitalize())}. It can be seen {stretch(span)}."


def _stretches(pieces: list[Evidence]) -> str:
    return in_words([stretch(piece.span) for piece in pieces])


def _named(tracks: list[Track]) -> str:
    """The subject of a sentence about them."""
    names = {track.name for track in tracks}
    name = names.pop() if len(names) == 1 else tracks[0].label
    return f"{'The' if len(tracks) == 1 else 'An' if name[0] in 'aeiou' else 'A'} {name}"


def _when(asked: Asked) -> Finding | None:
    if re.search(BUSIEST, asked.words):
        return _busiest(asked)
    stays = [track.stay_in(asked.span) for track in asked.chosen]
    if "how long" in asked.words and asked.sought.event == "stopped":
        stays = [track.picture(rest) for track in asked.chosen for rest in _rests(track)]
    if "how long" in asked.words and stays:
        lengths = [lasting(piece.span) for piece in stays]
        so_far = " It is still there." * asked.chosen[-1].in_view
        return Finding(
            text=f"About {'; '.join(first_few(lengths, LISTED, 'times'))}.{so_far}", evidence=stays
        )
    if asked.sought.event:
        events = _events(asked, asked.chosen)
        if not events and asked.sought.event == "came" and stays:
            return _first_seen(asked, stays)
        if not events:
            return None
        tracks, times, seen = map(list, zip(*events, strict=True))
        verb = tracks[0].does(asked.sought.event)
        text = f"{_named(tracks)} {verb} at {in_words([*map(clock, times)])}."
        return Finding(text=text, evidence=seen)
    if not stays:
        return None
    return Finding(text=f"{_named(asked.chosen)} is in view {_stretches(stays)}.", evidence=stays)


def _first_seen(asked: Asked, stays: list[Evidence]) -> Finding:
    """Its coming was not seen: it was there already, or came from behind something."""
    firsts = [
        track.picture(Span(p.start, min(p.start + MOMENT, p.end)))
        for track, p in zip(asked.chosen, stays, strict=True)
    ]
    text = f"It is first seen at {in_words([clock(piece.start) for piece in firsts])}."
    return Finding(text=text, evidence=firsts, status="unsure")


def _levels(asked: Asked) -> list[tuple[int, Span]]:
    """How many are in view, stretch by stretch."""
    stays = [track.stay_in(asked.span) for track in asked.tracks]
    steps = sorted([(p.start, 1) for p in stays] + [(p.end, -1) for p in stays])
    times = [asked.span.start, *(time for time, _ in steps), asked.span.end]
    counts = accumulate((step for _, step in steps), initial=0)
    levels = zip(counts, (Span(*pair) for pair in pairwise(times)), strict=True)
    return [(count, span) for count, span in levels if span.end - span.start >= SHORTEST]


def _busiest(asked: Asked) -> Finding | None:
    if not (levels := _levels(asked)):
        return None
    most = max(count for count, _ in levels)
    spans = sorted((s for count, s in levels if count == most), key=lambda s: s.start - s.end)
    frames = [frame(span.middle, span=span) for span in spans]
    text = (
        f"The most in view at once is {'about ' * (most > CROWD)}{most}, {_stretches(frames[:3])}."
    )
    return Finding(text=text, evidence=frames, count=most if asked.contract.counts else None)


def _empty(asked: Asked) -> Finding | None:
    if asked.sought.event or asked.sought.passing:
        return None
    frames = [frame(span.middle, span=span) for count, span in _levels(asked) if not count]
    if not frames:
        return Finding(
            text="One is in view all the time.", evidence=[asked.tracks[0].stay_in(asked.span)]
        )
    # One who never moves has no track, so the detector has a look.
    look = {"time": frames[0].moment, "name": asked.tracks[0].label}
    there = max(count for count, _ in _levels(asked)) > CROWD  # Then some go untracked.
    with suppress(InputError):  # Its footage may be gone.
        there |= not asked.sought.zone and bool(
            asked.context.call("investigate", "detect", **look).items
        )
    return Finding(
        text=f"There is none in view {_stretches(frames)}.", evidence=frames, guess=there
    )


def _count(asked: Asked) -> Finding | None:
    sought, contract, span = asked.sought, asked.contract, asked.span
    ranged = contract.start is not None and span.end - span.start > ONE_PICTURE
    if re.search(BUSIEST, asked.words):
        return _busiest(asked)
    # What is there all along has no track, and is counted in a picture.
    transient = contract.start is None and not any(one.in_view for one in asked.tracks)
    over_time = sought.event or sought.passing or contract.strategy == "scan"
    if not (over_time or sought.zone or ranged or (transient and contract.scope != "now")):
        return None
    if contract.scope == "now":
        each = [track.stay_in(asked.span) for track in asked.tracks if track.in_view]
    elif sought.event:
        each = [seen for *_, seen in _events(asked, asked.tracks)]
    else:
        each = [track.stay_in(asked.span) for track in asked.tracks if not track.split]
    crowded = (
        max((count for count, _ in _levels(asked)), default=0) > CROWD and len(each) > 2 * CROWD
    )
    if not each:
        return None
    return Finding(text=counted(each, crowded), count=len(each), evidence=each, guess=crowded)


def _count_without(asked: Asked) -> Finding | None:
    if not (event := asked.sought.event):
        return None
    each = [
        one.stay_in(asked.span) for one in asked.tracks if not one.split and not one.times(event)
    ]
    return Finding(text=counted(each), count=len(each), evidence=each) if each else None


def order_verdict(contract: Contract, names: list[str]) -> str:
    """What the question asks of the events, given in their order."""
    in_order = names[0] == contract.events[0]
    if "before or after" in contract.question:
        return "Before." if in_order else "After."
    if relation := re.match(rf"{AUXILIARY} .+ (before|after) ", contract.question):
        return "Yes." if in_order == (relation[1] == "before") else "No."
    return f"{name.capitalize()}." if (name := nth(names, contract.ordinal)) else ""


def _order(asked: Asked) -> Finding | None:
    context, contract = asked.context, asked.contract
    if not contract.events:
        events = _events(asked, asked.tracks)
        if not (picked := nth(sorted(events, key=lambda one: one[1]), contract.ordinal)):
            return None
        track, time, seen = picked
        assert asked.sought.event
        text = f"The {track.name} that {track.does(asked.sought.event)} at {clock(time)}."
        return Finding(text=text, evidence=[seen])
    firsts = []
    for name in contract.events:
        sought = read_sought(name, context.reader.view.zones)
        found = matching(context.reader.view, context.models, sought, asked.span)
        if not found or sought.action or sought.event not in (None, "came"):
            return None
        firsts.append((name, found[0]))
    firsts.sort(key=lambda pair: pair[1].start)
    if not (lead := nth(firsts, contract.ordinal or 1)) or len(
        {track.id for _, track in firsts}
    ) < len(firsts):
        return None
    if any(later.start - one.start < TOGETHER for (_, one), (_, later) in pairwise(firsts)):
        text = "I could not tell: they were first seen at the same time."
        return Finding(
            text=text, status="unsure", evidence=[t.stay_in(asked.span) for _, t in firsts]
        )
    told = ", then ".join(f"the {track.name} at {clock(track.start)}" for _, track in firsts)
    stays = [
        track.stay_in(asked.span) for _, track in sorted(firsts, key=lambda pair: pair != lead)
    ]
    verdict = order_verdict(contract, [name for name, _ in firsts])
    return Finding(text=f"{verdict} The order is {told}.".strip(), evidence=stays)


def _direction(asked: Asked) -> Finding | None:
    if len(ways := {track.direction for track in asked.chosen}) != 1 or ways == {"still"}:
        return None
    track = asked.chosen[0]
    seen = track.stay_in(asked.span)
    return Finding(text=heading(track.direction, seen.span), evidence=[seen])


def _exists(asked: Asked) -> Finding | None:
    if not asked.chosen:
        return None
    if re.search(STILL, asked.words) or asked.contract.scope == "now":
        return _there(asked)
    last = max(asked.chosen, key=lambda track: track.end)
    if asked.sought.event == "left" and last.in_view and not _events(asked, asked.chosen):
        return _since("No", last, asked.span.end)
    found = _when(asked)
    if found and found.status == "answered":
        found.text = f"Yes. {found.text}"
    return found


def _there(asked: Asked) -> Finding | None:
    span = asked.span
    named = asked.contract.end is not None and span.end - span.start <= ONE_PICTURE
    time = span.middle if named and asked.contract.scope != "now" else span.end
    if not (come := [track for track in asked.chosen if track.start <= time]):
        return None
    last = max(come, key=lambda track: track.end)
    if last.in_view or last.end >= time:
        return _since("Yes", last, time)
    if not last.times("left") or not re.search(STILL, asked.words):
        return None
    seen = last.picture(moment_of(last, last.events[-1]))
    return Finding(text=f"No. It left at {clock(last.end)}.", evidence=[seen])


def _since(verdict: str, track: Track, time: float) -> Finding:
    began = f"{'' if track.times('came') else 'at least '}{clock(track.start)}"
    stay = f"has been there since {began}"
    if not track.in_view:
        stay = f"was there from {began} to {clock(track.end)}"
    return Finding(text=f"{verdict}. It {stay}.", evidence=[track.picture(Span(time, time))])


def _look(asked: Asked) -> Finding | None:
    """The portrait of the one that is meant, for the model to read."""
    if not asked.contract.ordinal or not asked.chosen or not (best := asked.chosen[0].portrait):
        return None
    close_up = frame(best.time).model_copy(update={"zoom": square_around(best.box, 4 / 3)})
    return Finding(evidence=[close_up, frame(best.time)])


def _story(asked: Asked) -> Finding | None:
    view = asked.context.reader.view
    told = happenings(tracks := read_tracks(view, asked.span), asked.span)
    if (
        not told
        or asked.context.request.options
        or len(view["speech"].within(asked.span)) > len(told)
    ):
        return None
    kinds = Counter(track.label for track in tracks if not track.split).most_common()
    things = in_words(
        [f"{n} {label if n == 1 else PLURALS.get(label, label + 's')}" for label, n in kinds]
    )
    lines = [f"I followed {things} moving through the picture."] * (len(told) > LISTED)
    lines += first_few([f"{clock(one.time)} {one.text}" for one in told], LISTED, "in the recap")
    if few := len(told) < FEWEST_TOLD:
        lines.insert(0, "I cannot tell what anyone does, only what comes and goes.")
    evidence = [one.evidence for one in told[:LISTED]]
    with asked.context.step("investigate", times=[evidence[0].moment]):
        setting = things_at(asked.context, asked.span, evidence[0].moment)
    return Finding(
        text="\n".join(lines + [f"In view: {setting}."] * bool(setting)),
        evidence=evidence,
        status="unsure" if few else "answered",
    )


ANSWERS: dict[str, Callable[[Asked], Finding | None]] = {
    "when": _when,
    "count": _count,
    "times": _count,
    "order": _order,
    "direction": _direction,
    "exists": _exists,
    "look": _look,
    "summary": _story,
}
NEGATED: dict[str, Callable[[Asked], Finding | None]] = {"when": _empty, "count": _count_without}
