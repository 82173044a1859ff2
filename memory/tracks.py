"""Tracks as a view knows them. Memory holds each second's news, so no record needs the future."""

from typing import Literal

from pydantic import BaseModel

from backglance.memory.records import Span
from backglance.memory.view import View
from backglance.models.tracker import Sightings, direction_of

EventKind = Literal["came", "stopped", "moved_off", "left"]


class TrackEvent(BaseModel):
    kind: EventKind
    time: float


class TrackUpdate(BaseModel):
    """One second's news of one thing. Each record lists all that are in view."""

    id: int
    label: str
    began: float
    path: Sightings
    events: list[TrackEvent] = []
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
    path: Sightings = []


def read_tracks(view: View, span: Span) -> list[Track]:
    table, found = view["tracks"], {}
    first = max(int(table.start.searchsorted(span.start, "right")) - 1, 0)
    for record in table.records(range(first, len(table))):
        for news in map(TrackUpdate.model_validate, record.data["things"]):
            track = found.setdefault(
                news.id, Track(id=news.id, label="", start=news.began, end=view.at)
            )
            track.label = news.label
            track.path += [
                point for point in news.path if not track.path or point[0] > track.path[-1][0]
            ]
            track.events += news.events
            if news.gone:
                track.in_view, track.end = (
                    False,
                    max([track.path[-1][0], *(e.time for e in track.events)]),
                )
    for track in found.values():
        track.direction = direction_of(track.path)
    return list(found.values())
