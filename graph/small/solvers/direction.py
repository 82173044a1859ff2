"""Which way something goes: followed by the tracker around the moment when it is clearest."""

import numpy as np

from backglance.graph.context import NodeContext
from backglance.graph.contract import Contract
from backglance.graph.small.beliefs import look_at
from backglance.graph.small.solvers.looking import look
from backglance.graph.small.solvers.things import WAYS
from backglance.graph.small.solvers.timing import list_occurrences
from backglance.graph.state import Finding
from backglance.memory.records import Span
from backglance.memory.scans.occurrences import photo_of, pick
from backglance.tools.track import sighting
from backglance.video.clock import times_of
from backglance.video.images import crop

EITHER_SIDE = 1.2


def direction(context: NodeContext, contract: Contract, scene: Span) -> Finding:
    found = pick(
        list_occurrences(context, photo_of(context.reader, contract.subject), scene),
        contract.ordinal,
    )
    if found is None or not contract.subject or "track" not in context.method.tools:
        return look(context, contract, scene)
    reader, middle = (
        context.reader,
        float(np.clip(found.span.middle, found.peak - 2, found.peak + 2)),
    )
    start, end = middle - EITHER_SIDE, middle + EITHER_SIDE
    tracked = context.call("investigate", "track", start=start, end=end, name=contract.subject)
    paths = [one for one in tracked.items if len(one.path) > 2]
    if not paths:
        return look(context, contract, scene)
    # A detector finds cars better than it tells which one is red.
    seen = [sighting(path) for path in paths]
    crops = [
        crop(reader.pictures([p.moment], reader.frame_size)[p.moment], p.boxes[0]) for p in seen
    ]
    pictures = reader.models.image_embedder
    best = int(np.argmax(pictures.images(crops) @ pictures.texts([contract.subject])[0]))
    look_at(context, contract.subject, [seen[best]])
    way = WAYS.get(paths[best].direction, paths[best].direction).capitalize()
    return Finding(
        text=f"{way}. See {times_of(seen[best].start, seen[best].end)}.", evidence=[seen[best]]
    )
