"""Which way something goes: followed by the tracker around the moment when it is clearest."""

import numpy as np

from backglance.graph.briefing import times_of
from backglance.graph.case import Case
from backglance.graph.contract import Contract
from backglance.graph.solvers.looking import look
from backglance.graph.solvers.timing import list_occurrences, look_at
from backglance.graph.state import Finding
from backglance.memory.records import Span
from backglance.tools.looking import sighting, tracks
from backglance.tools.occurrences import photo_of, pick
from backglance.video.images import crop

EITHER_SIDE = 1.2
WAYS = {
    "left": "From right to left",
    "right": "From left to right",
    "up": "From the bottom to the top",
    "down": "From the top to the bottom",
    "still": "It stays where it is",
}


def heading(case: Case, contract: Contract, scene: Span) -> Finding:
    found = pick(
        list_occurrences(case, photo_of(case.lens, contract.subject), scene), contract.ordinal
    )
    if found is None or not contract.subject or "track" not in case.method.tools:
        return look(case, contract, scene)
    lens, middle = case.lens, float(np.clip(found.span.middle, found.peak - 2, found.peak + 2))
    start, end = middle - EITHER_SIDE, middle + EITHER_SIDE
    with case.step("investigate", "track", start=start, end=end, name=contract.subject):
        paths = [one for one in tracks(lens, start, end, contract.subject) if len(one.path) > 2]
    if not paths:
        return look(case, contract, scene)
    # A detector finds cars better than it tells which one is red.
    seen = [sighting(path) for path in paths]
    crops = [crop(lens.pictures([p.moment], lens.frame_size)[p.moment], p.boxes[0]) for p in seen]
    pictures = lens.models.image_embedder
    best = int(np.argmax(pictures.images(crops) @ pictures.texts([contract.subject])[0]))
    look_at(case, contract.subject, [seen[best]])
    way = WAYS.get(paths[best].direction, paths[best].direction.capitalize())
    return Finding(
        text=f"{way}. See {times_of(seen[best].start, seen[best].end)}.", evidence=[seen[best]]
    )
