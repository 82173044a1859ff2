"""What something looks like: the thing is checked first, and the answer afterwards."""

import re

from backglance.graph.choices import refusing
from backglance.graph.context import NodeContext
from backglance.graph.contract import Contract
from backglance.graph.small.answer_prompt import read_briefly
from backglance.graph.small.solvers.presence import CLEAR, doubted, none_found, subject_verdict
from backglance.graph.small.witnesses import weigh
from backglance.graph.state import Finding
from backglance.memory.evidence import Evidence, frame
from backglance.memory.records import Span
from backglance.memory.scans.moments import FITS, moments
from backglance.memory.scans.occurrences import occurrences, photo_of, pick
from backglance.memory.scans.sightings import sight
from backglance.memory.words import terms
from backglance.models.boxes import area
from backglance.tools.base import to_region
from backglance.video.clock import clock

DETECTED = 0.2
NEAR = 0.5  # Logits within which two colours fit alike.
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
    # A zoom helps with the thing itself, and hides what it does and where it is.
    if re.search(OF_ITSELF, contract.question):
        frames = _with_close_up(context, contract.subject, frames)
    return Finding(evidence=frames, guess=not verdict.there)


def describe(context: NodeContext, contract: Contract, views: list[Evidence]) -> Finding:
    """The model's answer. It is firm if two views give it and the image embedder bears it out."""
    wanted, views = views[:2], [piece for piece, _ in context.reader.with_pixels(views[:2])]
    if wanted and not views:
        context.shown += wanted  # The image embedder saw them.
        text = f"I could not tell without the footage. It would be at {clock(wanted[0].moment)}."
        return Finding(text=text, status="unsure", evidence=wanted)
    readings = [read_briefly(context, contract, [view], []) for view in views]
    if not readings or not readings[0].text.strip(" ."):
        return Finding(text="I could not tell.", status="unsure", evidence=views)
    first, asked = readings[0], set(terms(contract.question))
    told = [set(terms(reading.text)) - asked for reading in readings]
    answer, time = first.text.rstrip("."), views[0].moment
    shared = set.intersection(*told)
    firm = bool(shared) and shared == told[0]
    if re.search(r"\bcolou?r\b", contract.question):
        firm = firm and _has_colour(context, contract, answer.lower(), views)
    elif firm:  # What somebody does or did takes time, and no one frame shows it.
        firm = not re.search(r"\b(?:do|does|did)\b", contract.question) and _borne_out(
            context, contract, answer.lower(), time
        )
    text = f"{answer}, as seen at {clock(time)}."
    return Finding(text=text, evidence=views, count=first.count, guess=not firm)


def _borne_out(context: NodeContext, contract: Contract, answer: str, time: float) -> bool:
    """Whether the answer is a thing in that frame, or makes the question fit it much better."""
    reader = context.reader
    places = reader.view["frames"].within(Span(time, time))
    told, bare = (
        reader.query(f"{contract.target} {more}".strip()).logits[places] for more in (answer, "")
    )
    return (
        bool((told - bare >= CLEAR).any())
        or weigh(context, answer, [sight(reader, answer, time)]).there
    )


def _has_colour(
    context: NodeContext, contract: Contract, answer: str, views: list[Evidence]
) -> bool:
    """Whether the embedder, asked to choose a colour for the thing, chooses the same."""
    embedder = context.models.image_embedder
    images = [image for _, image in context.reader.with_pixels(views) if image is not None]
    thing = contract.subject or contract.target
    fits = embedder.images(images) @ embedder.texts([f"a {one} {thing}" for one in COLOURS]).T
    named = {KINDRED.get(word, word) for word in re.findall(r"\w+", answer)}
    logits = embedder.logits(fits.mean(axis=0))
    return any(logits[COLOURS.index(one)] >= logits.max() - NEAR for one in named & set(COLOURS))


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
