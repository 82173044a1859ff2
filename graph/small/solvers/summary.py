"""What happened, where neither tracks nor words tell: the things in view, scene by scene."""

from backglance.graph.context import NodeContext
from backglance.graph.contract import Contract
from backglance.graph.small.solvers.looking import best_frames
from backglance.graph.state import Finding
from backglance.memory.captions import things_shown
from backglance.memory.evidence import frame
from backglance.memory.records import Span
from backglance.memory.words import stretch
from backglance.watch.notes.observer import caption

MOST_SCENES = 6


def summary(context: NodeContext, contract: Contract, scene: Span) -> Finding:
    if context.request.options:
        return Finding(evidence=best_frames(context, contract, scene, 3))
    parts = [Span(max(s.start, scene.start), min(s.end, scene.end)) for s in context.reader.scenes]
    parts = [part for part in parts if part.end > part.start] or [scene]
    longest = sorted(sorted(parts, key=lambda part: part.start - part.end)[:MOST_SCENES])
    lines, evidence = [], []
    with context.step("investigate", start=scene.start, end=scene.end):
        for part in longest:
            if things := things_at(context, part, part.middle):
                lines.append(f"In view {stretch(part)}: {things}.")
            evidence.append(frame(part.middle, span=part))
    context.shown += evidence
    lead = "I cannot tell what happens, only what is there." if lines else "I could not tell."
    more = [f"These are the longest of {len(parts)} scenes; a recap lists them all."]
    text, notes = "\n".join([lead, *lines]), more * (parts != longest)
    return Finding(text=text, status="unsure", evidence=evidence, notes=notes)


def things_at(context: NodeContext, span: Span, time: float) -> str:
    """From the span's notes, or else from a caption of one frame."""
    view, episodes = context.reader.view, context.reader.view["episodes"]
    notes = [one.text for one in episodes.records(episodes.within(span)[:MOST_SCENES]) if one.text]
    if not notes and context.show([frame(time)]):
        notes = [caption(context.run, time)]
    return things_shown(view, context.models.image_embedder, notes, span)
