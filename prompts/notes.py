"""Replies to the prompts that write memory. Lists are capped, which also ends a looping reply."""

from typing import Literal

from pydantic import BaseModel, Field


class Claim(BaseModel):
    subject: str
    property: str
    value: str


class Description(BaseModel):
    scene: str
    actors: list[str] = Field(default=[], max_length=8)
    objects: list[str] = Field(default=[], max_length=12)
    text: list[str] = Field(default=[], max_length=8)
    claims: list[Claim] = Field(default=[], max_length=8)
    delta: str = ""


class Observation(Description):
    """Reply to observe.txt."""

    actions: list[str] = Field(default=[], max_length=6)


class TimedAction(BaseModel):
    frame: int
    action: str


class WindowObservation(Description):
    """Reply to observe_window.txt."""

    events: list[TimedAction] = Field(default=[], max_length=8)


class Edge(BaseModel):
    subject: str
    relation: Literal["performs", "uses", "located in", "before", "causes", "shows"]
    object: str


class EpisodeSummary(BaseModel):
    """Reply to episode.txt."""

    summary: str
    change: str = ""
    edges: list[Edge] = Field(default=[], max_length=12)
    claims: list[Claim] = Field(default=[], max_length=8)
