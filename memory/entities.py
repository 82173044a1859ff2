"""The entity index: each name, and the times at which it appears."""

from collections import defaultdict
from collections.abc import Iterable

import numpy as np

from backglance.memory.records import Record, Vector, record_id
from backglance.memory.view import View


def names_in(observation: Record) -> list[str]:
    named = observation.data.get("actors", []) + observation.data.get("objects", [])
    return list(dict.fromkeys(filter(None, (name.strip().casefold() for name in named))))


def entity_records(observations: Iterable[Record], episode: Record) -> list[Record]:
    """One record for each name in an episode, pointing at the observations that hold it."""
    sightings: dict[str, list[Record]] = defaultdict(list)
    for observation in observations:
        for name in names_in(observation):
            sightings[name].append(observation)
    return [
        Record(
            id=record_id("entities", episode.start, str(number)),
            layer="entities",
            start=seen[0].end,
            end=seen[-1].end,
            known_at=episode.known_at,
            text=name,
            children=[observation.id for observation in seen],
        )
        for number, (name, seen) in enumerate(sightings.items())
    ]


def entity_index(view: View, cue: Vector, limit: int = 12) -> dict[str, list[float]]:
    """The names nearest to the cue, each with the first few times at which it came up."""
    entities = view["entities"]
    times: dict[str, list[float]] = defaultdict(list)
    nearest = np.argsort(-entities.similarity(cue), kind="stable")[: limit * 6]
    for record in entities.records(nearest):
        times[record.text].append(record.start)
    return {name: sorted(set(times[name]))[:6] for name in list(times)[:limit]}
