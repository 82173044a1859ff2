"""Conditions that tracks decide: a thing comes, stops, moves off or leaves, perhaps in a zone."""

from collections.abc import Iterator

from backglance.memory.records import Span
from backglance.memory.tracks.matching import Sought, matching
from backglance.memory.tracks.reading import Track
from backglance.memory.tracks.story import moment_of
from backglance.watch.alerts.screening import Candidate
from backglance.watch.run import WatchRun

LOOKBACK = 8.0  # Seconds for which an event may wait for its thing to be recognised.


def track_cues(run: WatchRun, sought: Sought, ticks: Span) -> Iterator[Candidate]:
    """For each second after the first, the recent events that met the condition as known then."""
    table = run.memory.view(ticks.end)["tracks"]
    for tick in table.start[(table.start > ticks.start) & ~table.blank].tolist():
        recent = Span(tick - LOOKBACK, tick)
        for track in matching(run.memory.view(tick), run.models, sought, recent, history=False):
            for began, shown in _meeting(track, sought):
                if began >= recent.start:
                    seen = track.picture(shown)
                    yield Candidate(tick, seen.moment, box=seen.boxes[0], event=(track.id, began))


def _meeting(track: Track, sought: Sought) -> list[tuple[float, Span]]:
    kind = sought.event or "came"
    found = [(event.time, moment_of(track, event)) for event in track.events if event.kind == kind]
    # One that is on its way when the watch begins has come, as far as anyone can tell.
    unseen_arrival = kind == "came" and not (found or track.split or track.times("moved_off"))
    return [(track.start, Span(track.start, track.path[-1][0]))] if unseen_arrival else found
