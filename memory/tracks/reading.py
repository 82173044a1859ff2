"""Tracks as a view knows them. Memory holds each second's news, so no record needs the future."""

import heapq
import math
from collections.abc import Iterator
from itertools import groupby
from operator import itemgetter
from typing import Literal

from pydantic import BaseModel, Field

from backglance.memory.evidence import Evidence
from backglance.memory.records import Span
from backglance.memory.tracks.labels import GROUP_OF
from backglance.memory.view import View
from backglance.memory.zones import Zone, is_masked
from backglance.models.tracker import Sightings, direction_of
from backglance.video.images import Box

EventKind = Literal["came", "stopped", "moved_off", "left"]

VERBS: dict[EventKind, str] = {
    "came": "comes into view",
    "stopped": "stops",
    "moved_off": "moves off",
    "left": "leaves",
}
SAME_LOOK = 0.97  # The cosine between two people's crops from which they are surely one.
REMEMBERED = 200


class TrackEvent(BaseModel):
    kind: EventKind
    time: float


class Portrait(BaseModel):
    """A thing's best crop so far."""

    time: float
    box: Box
    record: str
    colour: str = ""


class TrackUpdate(BaseModel):
    """One second's news of one thing. Each record lists all that are in view."""

    id: int
    label: str
    began: float
    path: Sightings
    events: list[TrackEvent] = []
    portrait: Portrait | None = None
    split: bool = False
    gone: bool = False


class Track(BaseModel):
    """One stay of one thing in the picture."""

    id: int
    label: str
    start: float
    end: float
    direction: str = ""
    events: list[TrackEvent] = []
    in_view: bool = True  # Still there at `end`.
    split: bool = False  # It began beside another, mid-picture, so it may be no newcomer.
    returns: int | None = None  # An earlier track of the same person, where that is sure.
    portrait: Portrait | None = None
    path: Sightings = Field(default=[], repr=False)

    @property
    def name(self) -> str:
        return f"{self.portrait.colour if self.portrait else ''} {self.label}".strip()

    def does(self, kind: EventKind) -> str:
        carried = kind == "stopped" and GROUP_OF.get(self.label) == "object"
        return "is put down" if carried else VERBS[kind]

    def times(self, kind: EventKind) -> list[float]:
        return [event.time for event in self.events if event.kind == kind]

    def picture(self, span: Span) -> Evidence:
        """The span, with the thing's box in a frame of it: its portrait, if that is inside."""
        time, box = max([self.path[0], *(point for point in self.path if point[0] <= span.middle)])
        if self.portrait and span.start <= self.portrait.time <= span.end:
            time, box = self.portrait.time, self.portrait.box
        time = min(max(time, span.start), span.end)
        return Evidence(kind="frame", start=span.start, end=span.end, time=time, boxes=[box])

    def stay_in(self, span: Span) -> Evidence:
        return self.picture(Span(max(self.start, span.start), min(self.end, span.end)))


def read_tracks(view: View, span: Span, history: bool = True) -> list[Track]:
    """Those in view during the span, in order of arrival.

    Without `history`, paths and events begin with the span, which saves reading a long stay.
    """
    found: dict[int, Track] = {}
    # A deleted file's tracks end with it, if another camera has taken its place.
    former = (
        (record.start, TrackUpdate.model_validate(one), record.data["end"])
        for record in view["former_tracks"]
        for one in record.data["things"]
        if one["began"] <= span.end
    )
    for _, news, end in heapq.merge(_news(view, span, history), former, key=itemgetter(0)):
        if news.id not in found:
            start = max(news.began, view.since)
            found[news.id] = Track(id=news.id, label=news.label, start=start, end=view.at)
        found[news.id].end, found[news.id].in_view = min(end, view.at), end >= view.at
        _extend(found[news.id], news)
    kept = [
        track
        for track in found.values()
        if track.end >= span.start and not all(is_masked(view.zones, box) for _, box in track.path)
    ]
    for track in kept:
        track.direction = direction_of(track.path)
    return sorted(kept, key=lambda track: (track.start, track.id))


def _news(view: View, span: Span, history: bool) -> Iterator[tuple[float, TrackUpdate, float]]:
    table = view["tracks"]
    first = max(int(table.start.searchsorted(span.start, "right")) - 1, 0)
    present = table[first].data["things"] if history and len(table) else []
    began = {one["id"]: one["began"] for one in present}
    earliest = int(table.start.searchsorted(min(began.values(), default=math.inf)))
    for place in range(min(earliest, first), len(table)):
        things = (
            one for one in table[place].data["things"] if place >= first or one["id"] in began
        )
        updates = [TrackUpdate.model_validate(one) for one in things]
        updates = [news for news in updates if news.began <= span.end]
        if not updates and table.start[place] > span.end + 5:  # A track is confirmed a little late.
            break
        yield from ((float(table.start[place]), news, math.inf) for news in updates)


def _extend(track: Track, news: TrackUpdate) -> None:
    track.label, track.portrait, track.split = news.label, news.portrait, news.split
    track.path += [point for point in news.path if not track.path or point[0] > track.path[-1][0]]
    track.events += news.events
    if news.gone:
        track.in_view = False
        track.end = max([track.path[-1][0], *(event.time for event in track.events)])


def link_returns(view: View, tracks: list[Track]) -> None:
    crops, earlier = view["crops"], list[tuple[Track, int]]()
    for track in tracks:
        places = crops.named(track.portrait.record if track.portrait else "")
        if track.label == "person" and len(places):
            gone = [(other, place) for other, place in earlier if other.end < track.start]
            alike = crops.vectors([place for _, place in gone]) @ crops.vectors([places[0]])[0]
            if alike.max(initial=0) >= SAME_LOOK:
                track.returns = gone[int(alike.argmax())][0].id
            earlier = [*earlier[-REMEMBERED:], (track, int(places[0]))]


def visits(track: Track, zone: Zone) -> Iterator[Track]:
    """Each of a track's stays in a zone, as a track that comes and leaves at the zone's edge."""
    runs = [
        (inside, list(run))
        for inside, run in groupby(track.path, lambda p: zone.has_standing(p[1]))
    ]
    for number, (inside, path) in enumerate(runs):
        last = number == len(runs) - 1
        start, end = (
            path[0][0] if number else track.start,
            track.end if last else runs[number + 1][1][0][0],
        )
        if inside:
            events = [TrackEvent(kind="came", time=start)] if number else []
            events += [event for event in track.events if start <= event.time <= end]
            events += [] if last else [TrackEvent(kind="left", time=end)]
            changes = {"start": start, "end": end, "path": path, "events": events}
            yield track.model_copy(update=changes | {"in_view": track.in_view and last})


def untracked(view: View, span: Span) -> list[Span]:
    """Where nothing was followed: the camera moved, the video cuts, or the watch is behind."""
    table, reach = view["tracks"], view.written.get("tracks", view.at)
    places = table.within(Span(view.since, span.end))
    first = max(int(table.start.searchsorted(span.start, "right")) - 1, 0)
    ends = [*table.start[1:].tolist(), view.at]
    found = [
        Span(max(float(table.start[place]) - 1, span.start), min(ends[place], span.end))
        for place in places[places >= first]
        if not table[place].data["steady"]
    ]
    return found + [Span(max(reach, span.start), span.end)] * (reach + 1 < span.end)


def tell(track: Track) -> str:
    """A track in a line, for a model."""
    events = [f"{VERBS[event.kind]} at {event.time:.1f} s" for event in track.events]
    ending = ["may be an earlier one"] * track.split + ["still in view"] * track.in_view
    ending += [f"as #{track.returns}"] * bool(track.returns)
    return (
        f"#{track.id} {track.name}: {', '.join([*events, f'heading: {track.direction}', *ending])}"
    )


def as_evidence(track: Track) -> Evidence:
    seen = track.picture(Span(track.start, track.end))
    return seen.model_copy(update={"kind": "track", "text": tell(track)})
