"""What happened: the episodes in order. A small model adds nothing by rewording them."""

import numpy as np

from backglance.graph.context import NodeContext
from backglance.graph.contract import Contract
from backglance.graph.small.solvers.looking import best_frames
from backglance.graph.state import Finding
from backglance.memory.evidence import from_record
from backglance.memory.records import Span
from backglance.video.clock import clock

MOST_EVENTS = 8


def summary(context: NodeContext, contract: Contract, scene: Span) -> Finding:
    episodes = context.reader.view["episodes"]
    places = episodes.within(scene)
    places = places[~episodes.blank[places]]
    longest = places[np.argsort(episodes.start[places] - episodes.end[places], kind="stable")]
    events = [from_record(record) for record in episodes.records(np.sort(longest[:MOST_EVENTS]))]
    if context.request.options or not events:
        return Finding(evidence=[*best_frames(context, contract, scene, 3), *events])
    with context.step("investigate", start=scene.start, end=scene.end):
        context.show(events)
    lines = [f"{clock(event.start)} {event.text.split('. ')[0].rstrip('.')}." for event in events]
    more = [f"These are the longest of {len(places)} events; a recap lists them all."]
    return Finding(text="\n".join(lines + more * (len(places) > len(events))), evidence=events)
