"""Which way something goes: followed by the tracker around the moment when it is clearest."""

import numpy as np

from backglance.graph.context import NodeContext
from backglance.graph.contract import Contract
from backglance.graph.small.solvers.looking import best_frames
from backglance.graph.small.solvers.presence import none_found, subject_verdict
from backglance.graph.small.solvers.things import heading
from backglance.graph.small.solvers.timing import list_occurrences
from backglance.graph.small.witnesses import look_at
from backglance.graph.state import Finding
from backglance.memory.records import Span
from backglance.memory.scans.occurrences import photo_of, pick
from backglance.memory.tracks.matching import read_sought
from backglance.memory.tracks.reading import untracked
from backglance.tools.track import sighting
from backglance.video.images import crop

EITHER_SIDE = 1.2


def direction(context: NodeContext, contract: Contract, scene: Span) -> Finding:
    if contract.subject and subject_verdict(context, contract, scene).absent:
        return none_found(contract.subject, context, contract, scene)
    found = pick(
        list_occurrences(context, photo_of(context.reader, contract.subject), scene),
        contract.ordinal,
    )
    if found is None or not contract.subject or "track" not in context.method.tools:
        return _lost(context, contract, scene)
    reader, middle = (
        context.reader,
        float(np.clip(found.span.middle, found.peak - 2, found.peak + 2)),
    )
    start, end = middle - EITHER_SIDE, middle + EITHER_SIDE
    tracked = context.call("investigate", "track", start=start, end=end, name=contract.subject)
    paths = [one for one in tracked.items if len(one.path) > 2]
    if not paths:
        return _lost(context, contract, scene)
    # A detector finds cars better than it tells which one is red.
    seen = [sighting(path) for path in paths]
    crops = [
        crop(reader.pictures([p.moment], reader.frame_size)[p.moment], p.boxes[0]) for p in seen
    ]
    pictures = reader.models.image_embedder
    best = int(np.argmax(pictures.images(crops) @ pictures.texts([contract.subject])[0]))
    look_at(context, contract.subject, [seen[best]])
    # Where the camera moves too, a way across the picture may not be the thing's own.
    guess = bool(untracked(reader.view, seen[best].span)) or paths[best].direction == "still"
    # Where stored tracks of its kind gave no one answer, this one path is a chance pick.
    guess |= bool(read_sought(contract.subject, []).labels) and not context.request.options
    text = heading(paths[best].direction, seen[best].span)
    return Finding(text=text, evidence=[seen[best]], guess=guess)


def _lost(context: NodeContext, contract: Contract, scene: Span) -> Finding:
    """One frame does not show a way, so the model is not asked."""
    frames = best_frames(context, contract, scene)
    if context.request.options:
        return Finding(evidence=frames, guess=True)
    context.shown += frames
    return Finding(text="I could not follow it.", status="unsure", evidence=frames)
