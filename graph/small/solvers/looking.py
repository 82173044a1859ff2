"""What something looks like: the thing is checked first, and the answer afterwards."""

import re

from backglance.graph.choices import refusing
from backglance.graph.context import NodeContext
from backglance.graph.contract import Contract
from backglance.graph.small.answer_prompt import read_briefly
from backglance.graph.small.grammar import COLOUR
from backglance.graph.small.solvers.presence import doubted, none_found, subject_verdict
from backglance.graph.small.witnesses import THERE
from backglance.graph.state import Finding
from backglance.memory.evidence import Evidence, frame
from backglance.memory.records import Span
from backglance.memory.scans.moments import FITS, moments
from backglance.memory.scans.occurrences import occurrences, photo_of, pick
from backglance.models.boxes import area
from backglance.tools.base import to_region
from backglance.video.clock import clock
from backglance.video.images import square_around

DETECTED = 0.2
LEAD = 1.0  # Logits by which one colour must fit better than the next.
SMALL = 0.1  # The share of the picture under which a thing is worth a zoom.
OF_ITSELF = r"\b(?:colou?r|wear\w*|kind of|type of|brand|holding|carrying|look like)\b"
COLOURS = "black white grey brown red orange yellow green blue purple pink".split()  # noqa: SIM905
KINDRED = {"gray": "grey", "silver": "grey", "beige": "brown", "teal": "green", "gold": "yellow"}


def look(context: NodeContext, contract: Contract, scene: Span) -> Finding:
    frames = best_frames(context, contract, scene)
    # "What sport is this" takes nothing for granted.
    if not contract.subject or re.match(rf"wh\w+ {re.escape(contract.subject)}", contract.question):
        return Finding(evidence=frames)
    verdict = subject_verdict(context, contract, scene)
    if verdict.absent:
        return none_found(contract.subject, context, contract, scene)
    options = context.request.options
    if verdict.odds < 0 and (not options or refusing(context.models, options).max() > 0):
        return doubted(contract.subject, verdict)
    if options:
        # A zoom helps with the thing itself, and hides what it does and where it is.
        if re.search(OF_ITSELF, contract.question):
            frames = _with_close_up(context, contract.subject, frames)
        return Finding(evidence=frames, guess=not verdict.there)
    if re.search(COLOUR, contract.question):
        placed = contract.ordinal or not scene.start <= verdict.evidence.moment <= scene.end
        frames = [_close_up(context, contract.subject, frames[0] if placed else verdict.evidence)]
    return Finding(evidence=frames, guess=verdict.odds < THERE)


def describe(context: NodeContext, contract: Contract, views: list[Evidence]) -> Finding:
    """The model's answer for the best view. Only a colour has a second witness, to make it firm."""
    views, pictures = views[:1], context.reader.with_pixels(views[:1])
    if views and not pictures:
        context.shown += views  # The image embedder saw it.
        text = f"I could not tell without the footage. It would be at {clock(views[0].moment)}."
        return Finding(text=text, status="unsure", evidence=views)
    if not views or not (answer := read_briefly(context, contract, views, []).text.rstrip(" .")):
        return Finding(text="I could not tell.", status="unsure", evidence=views)
    firm, embedder = False, context.models.image_embedder
    if contract.subject and re.search(COLOUR, contract.question):
        colours = embedder.texts([f"a {one} {contract.subject}" for one in COLOURS])
        seen = embedder.images([image for _, image in pictures if image is not None])[0]
        logits = embedder.logits(colours @ seen)
        second, best = logits.argsort()[-2:]
        named = {KINDRED.get(word, word) for word in re.findall(r"\w+", answer.lower())}
        firm = COLOURS[best] in named and logits[best] - logits[second] >= LEAD
    text = f"{answer}, as seen at {clock(views[0].moment)}."
    return Finding(text=text, evidence=views, guess=not firm)


def _close_up(context: NodeContext, subject: str, view: Evidence) -> Evidence:
    image = context.reader.pictures([view.moment], None).get(view.moment)
    if view.zoom or image is None:
        return view
    box, _ = context.models.detector.likeliest(image, subject)
    zoom = square_around(box, image.shape[1] / image.shape[0])
    return frame(view.moment).model_copy(update={"zoom": zoom})


def best_frames(
    context: NodeContext, contract: Contract, scene: Span, count: int = 3
) -> list[Evidence]:
    reader = context.reader
    if contract.scope == "now":
        return [frame(reader.view.at)]
    whole = (
        reader.query(contract.target).logits[reader.view["frames"].within(scene)].max(initial=-20)
    )
    if whole < FITS and contract.subject:
        tiny = pick(occurrences(reader, photo_of(reader, contract.subject), scene), 0)
        if tiny and tiny.zoom:
            return [tiny.evidence()]
    hints = [f"{contract.target}, {option}" for option in context.request.options]
    times = moments(reader, [contract.target, *hints], scene, count, contract.setting)
    return list(map(frame, times))


def _with_close_up(context: NodeContext, subject: str, frames: list[Evidence]) -> list[Evidence]:
    """The best frame and a zoom on the subject, if that is small and there is one of it."""
    if {"detect", "zoom"} - set(context.method.tools) or context.reader.missing or frames[0].zoom:
        return frames
    time = frames[0].moment
    found = context.call("investigate", "detect", time=time, name=subject).items
    boxes = [one.box for one in found if one.score >= DETECTED]
    if len(boxes) != 1 or area(boxes[0]) >= SMALL:
        return frames
    close = context.call("investigate", "zoom", time=time, box=to_region(boxes[0]))
    return [frames[0], *close.evidence]
