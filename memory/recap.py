"""What happened in a range: chapters of events that cover all of it."""

from collections.abc import Iterator, Sequence
from typing import Literal

import numpy as np
from pydantic import BaseModel

from backglance.memory.records import Record, Span
from backglance.memory.scenes import chapters
from backglance.memory.segmenters import IDLE
from backglance.memory.view import View
from backglance.memory.words import shorten
from backglance.video.source import Gap

TITLE, QUOTE = 90, 140


class Event(BaseModel):
    start: float
    end: float
    kind: Literal["event", "idle", "not_watched"]
    text: str


class Chapter(BaseModel):
    start: float
    end: float
    title: str
    events: list[Event]


def recap(view: View, span: Span) -> list[Chapter]:
    found = []
    for chapter, episodes in chapters(view):
        part = Span(max(chapter.start, span.start), min(chapter.end, span.end))
        if part.start < part.end:
            events = list(_events(view, part, episodes))
            told = max(events, key=lambda event: (event.kind == "event", event.end - event.start))
            title = shorten(told.text.split(". ")[0].rstrip("."), TITLE)
            found.append(Chapter(start=part.start, end=part.end, title=title, events=events))
    return found


def _events(view: View, span: Span, episodes: Sequence[Record]) -> Iterator[Event]:
    """Cut the span wherever an episode, a still stretch or a gap begins or ends."""
    gaps, still = view.unseen(span), _still(view, span)
    edges = [edge for one in (*gaps, *still) for edge in (one.start, one.end)]
    edges += [episode.start for episode in episodes[1:]]
    if not episodes:  # Sound alone, or nothing observed yet.
        edges += view["speech"].start[view["speech"].within(span)][1:].tolist()
    cuts = sorted({span.start, span.end, *(t for t in edges if span.start < t < span.end)})
    for part in map(Span, cuts, cuts[1:]):
        yield Event(start=part.start, end=part.end, **_told(view, part, episodes, gaps, still))  # type: ignore[arg-type]


def _told(
    view: View, part: Span, episodes: Sequence[Record], gaps: list[Gap], still: list[Span]
) -> dict[str, str]:
    for gap in gaps:
        if gap.start <= part.middle < gap.end:
            return {"kind": "not_watched", "text": f"Not watched: {gap.reason}"}
    speech = view["speech"]
    said = " ".join(line.text for line in speech.records(speech.starting(part.start, part.end)[:4]))
    quote = f" Said: “{shorten(said, QUOTE)}”" if said else ""
    if any(one.start <= part.middle < one.end for one in still):
        return {"kind": "event" if said else "idle", "text": f"The picture does not change.{quote}"}
    begun = [episode for episode in episodes if episode.start <= part.middle] or episodes
    if not begun:
        silence = "Not described yet." if len(view["frames"]) else "Nobody speaks."
        return {
            "kind": "event" if said or len(view["frames"]) else "idle",
            "text": quote.strip() or silence,
        }
    text = begun[-1].text or f"Not described: {begun[-1].data['failure']}"
    return {"kind": "event", "text": text + quote}


def _still(view: View, span: Span) -> list[Span]:
    frames = view["frames"]
    places = frames.within(span)
    long = places[np.flatnonzero(frames.end[places] - frames.start[places] >= IDLE)]
    return [Span(float(frames.start[place]) + 1, float(frames.end[place])) for place in long]
