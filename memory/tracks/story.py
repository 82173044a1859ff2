"""What happened before a camera, as its things' events in words."""

from typing import NamedTuple

from backglance.memory.evidence import Evidence
from backglance.memory.records import Span
from backglance.memory.tracks.reading import Track, TrackEvent

SOON = 10.0  # Seconds within which two events of one thing are told together.
MOMENT = 2.0


class Happening(NamedTuple):
    time: float
    text: str
    evidence: Evidence


def happenings(tracks: list[Track], span: Span) -> list[Happening]:
    found = []
    for track in tracks:
        groups: list[list[TrackEvent]] = []
        for event in (event for event in track.events if span.start <= event.time <= span.end):
            if groups and len(groups[-1]) < 2 and event.time - groups[-1][-1].time <= SOON:
                groups[-1].append(event)
            else:
                groups.append([event])
        for number, group in enumerate(groups):
            article = "The" if number else "An" if track.name[0] in "aeiou" else "A"
            text = (
                f"{article} {track.name} {' and '.join(track.does(event.kind) for event in group)}."
            )
            stretch = Span(moment_of(track, group[0]).start, moment_of(track, group[-1]).end)
            found.append(Happening(group[0].time, text, track.picture(stretch)))
    return sorted(found, key=lambda one: one.time)


def moment_of(track: Track, event: TrackEvent) -> Span:
    """A short stretch that shows the event, with the thing in view."""
    start = event.time - MOMENT if event.kind == "left" else event.time
    return Span(max(start, track.start), max(min(start + MOMENT, track.end), event.time))
