"""What happened in a range: chapters of events that cover all of it."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Literal

from pydantic import BaseModel

from backglance.memory.captions import checked
from backglance.memory.evidence import Evidence
from backglance.memory.records import Record, Span
from backglance.memory.scenes import SuperEvent, chapters
from backglance.memory.segmenters import IDLE
from backglance.memory.slides import Point
from backglance.memory.topics import SEAM, Topic
from backglance.memory.tracks.reading import read_tracks
from backglance.memory.tracks.story import Happening, happenings
from backglance.memory.view import View
from backglance.memory.words import clipped
from backglance.models.embedders import ImageEmbedder

TITLE, QUOTE = 90, 140
UNDESCRIBED = "Not described yet."

Kind = Literal["event", "idle", "not_watched"]


class Event(BaseModel):
    start: float
    end: float
    kind: Kind
    text: str
    picture: Evidence | None = None  # The thing that it is about, with its box.


class Chapter(BaseModel):
    start: float
    end: float
    title: str
    events: list[Event]
    picture: float | None = None  # The time of its slide, fully built.
    points: list[Point] = []


def recap(
    view: View, span: Span, topics: Sequence[Topic] = (), checker: ImageEmbedder | None = None
) -> list[Chapter]:
    """A chapter for each topic of a talk, and the rest by what the picture shows.

    With a `checker` the model's notes are not trusted. They are left out wherever tracks tell what
    happened, and checked against the pixels elsewhere.
    """
    found: list[Chapter] = []
    scenes, reached = chapters(view), span.start
    topics = [topic for topic in topics if not view.unseen(topic.span)]
    for number, topic in enumerate(topics, 1):
        following = topics[number].span.start if number < len(topics) else view.at
        seam = Span(topic.span.end, following)
        end = following if following - seam.start < SEAM and not view.unseen(seam) else seam.start
        part = Span(max(topic.span.start, reached), min(end, span.end))
        if part.start < part.end:
            found += [
                *_pictured(view, Span(reached, part.start), scenes, checker),
                _worded(topic, part),
            ]
            reached = part.end
    return found + _pictured(view, Span(reached, span.end), scenes, checker)


def _worded(topic: Topic, span: Span) -> Chapter:
    """Each key sentence is an event, which lasts until the next."""
    told: dict[float, str] = {}
    for key in topic.keys:
        if key.end > span.start and (time := max(key.start, span.start)) < span.end:
            text = f"“{key.text}”" if key.layer == "speech" else key.text
            told[time] = f"{told.get(time, '')} {text}".strip()
    told = {span.start: topic.title} | told
    events = [
        Event(start=start, end=end, kind="event", text=told[start])
        for start, end in pairwise([*told, span.end])
    ]
    shown = {"picture": topic.slide.picture, "points": topic.slide.points} if topic.slide else {}
    chapter = Chapter(start=span.start, end=span.end, title=topic.title, events=events)
    return chapter.model_copy(update=shown)


def _pictured(
    view: View, span: Span, scenes: Sequence[SuperEvent], checker: ImageEmbedder | None
) -> list[Chapter]:
    found = []
    for chapter, episodes in scenes:
        part = Span(max(chapter.start, span.start), min(chapter.end, span.end))
        if part.start < part.end:
            things = happenings(read_tracks(view, part), part)
            things = [one for one in things if one.time < part.end]
            if checker:
                episodes = [] if things else [_checked(view, checker, one) for one in episodes]
            events = list(_events(view, part, episodes, things))
            titles = [event for event in events if event.picture and checker] or events
            told = max(titles, key=lambda event: (event.kind == "event", event.end - event.start))
            title = clipped(told.text.split(". ")[0].rstrip("."), TITLE)
            found.append(Chapter(start=part.start, end=part.end, title=title, events=events))
    return found


def _checked(view: View, checker: ImageEmbedder, episode: Record) -> Record:
    text = checked(view, checker, episode.text, Span(episode.start, episode.end - 1e-3))
    return episode.model_copy(update={"text": text})


def _events(
    view: View, span: Span, episodes: Sequence[Record], things: Sequence[Happening]
) -> Iterator[Event]:
    """Cut the span at each edge of an episode, a still stretch or a gap, and where things act."""
    gaps, still = view.unseen(span), _still(view, span)
    described = float(view["episodes"].end.max(initial=0.0)) if episodes else 0.0
    edges = [edge for gap in gaps for edge in (gap.start, gap.end)]
    inner = [edge for one in still for edge in (one.start, one.end)]
    inner += [*(episode.start for episode in episodes[1:]), described]
    if not episodes:  # Sound alone, or nothing observed yet.
        inner += view["speech"].start[view["speech"].within(span)][1:].tolist()
    edges += [time for time in inner if not view.unseen(Span(time, time))]
    edges += [one.time for one in things]
    before = None
    cuts = sorted({span.start, span.end, *(t for t in edges if span.start < t < span.end)})
    for part in map(Span, cuts[:-1], cuts[1:], strict=True):
        begun = [episode for episode in episodes if episode.start <= part.middle] or episodes
        episode = begun[-1] if begun and part.middle < described else None
        idle = any(one.start <= part.middle < one.end for one in still)
        kind, text = _told(view, part, episode, idle)
        acting = [one for one in things if one.time == part.start]
        if things and text == UNDESCRIBED:
            text = "" if acting else "Nothing comes or goes."
        elif acting and (kind != "event" or episode is before):
            text = ""
        text, before = " ".join([*(one.text for one in acting), text]).strip(), episode
        picture = acting[0].evidence if acting else None
        kind = "event" if acting else kind
        yield Event(start=part.start, end=part.end, kind=kind, text=text, picture=picture)


def _told(view: View, part: Span, episode: Record | None, idle: bool) -> tuple[Kind, str]:
    if gaps := view.unseen(part):
        return "not_watched", f"Not watched: {gaps[0].reason}"
    speech = view["speech"]
    said = " ".join(line.text for line in speech.records(speech.starting(part.start, part.end)[:4]))
    quote = f" Said: “{clipped(said, QUOTE)}”" if said else ""
    if idle:
        return "event" if said else "idle", f"The picture does not change.{quote}"
    if episode:
        return "event", (episode.text or f"Not described: {episode.data['failure']}") + quote
    if said or len(view["frames"]):
        return "event", quote or UNDESCRIBED
    return ("idle", "Nobody speaks.") if len(speech) else ("not_watched", "Nothing was noted.")


def _still(view: View, span: Span) -> list[Span]:
    frames = view["frames"]
    places = frames.within(span)
    long = places[frames.end[places] - frames.start[places] >= IDLE]
    return [Span(float(frames.start[place]) + 1, float(frames.end[place])) for place in long]
