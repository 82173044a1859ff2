"""Choosing an option for a small model: its own odds, and the words in the scene."""

import numpy as np

from backglance.graph.choices import quoted_share, refusing
from backglance.graph.context import NodeContext
from backglance.graph.contract import Contract
from backglance.graph.small.answer_prompt import read_briefly
from backglance.graph.state import Finding
from backglance.memory.evidence import Evidence, dedupe, from_record
from backglance.memory.records import Layer, Span
from backglance.memory.words import shorten, terms
from backglance.video.clock import clock

QUOTED = 6.0  # The log-odds that an option gains by standing, whole, in the best line.
UNPROMPTED, DECLINING = 2.0, 3.0
WORDED = ("said", "written")
FOUND = 0.45
MOST_LINES = 200
QUOTE = 400
LEAD = 2.5


def read_and_weigh(
    context: NodeContext, contract: Contract, scene: Span, evidence: list[Evidence]
) -> Finding:
    options = context.request.options
    if not options:
        return _with_quote(context, contract, read_briefly(context, contract, evidence, []))

    reading, words = (
        read_briefly(context, contract, evidence, options),
        best_quotes(context, contract, scene),
    )
    scores = np.add(reading.scores or 0, [QUOTED * score for score, _ in words])
    named = np.zeros(len(options), np.float32)
    if contract.kind == "look":  # Unprompted, the model names what it sees better than it picks.
        named = quoted_share(options, read_briefly(context, contract, evidence, []).text)
        scores += UNPROMPTED * named
    if contract.subject:  # It is there, so a small model's own "none" is noise.
        scores -= DECLINING * (refusing(context.models, options) > 0)
    best = int(scores.argmax())
    score, line = words[best]
    quoted = [_pointed(context, line, options[best])] if line and score > 0.3 else []
    cited = quoted + reading.evidence if contract.kind in WORDED else reading.evidence + quoted
    picked = reading.text == options[best]
    heard = [place for place, (score, _) in enumerate(words) if score >= FOUND] == [best]
    firm = picked and (
        heard or (named[best] >= 0.5 and _fits_best(context, contract, reading) == best)
    )
    return Finding(
        text=options[best], evidence=dedupe(cited)[:3], scores=scores.tolist(), guess=not firm
    )


def _fits_best(context: NodeContext, contract: Contract, reading: Finding) -> int | None:
    """The option that the image embedder picks for the frame which the model was shown."""
    reader, frames = context.reader, [piece for piece in reading.evidence if piece.is_picture]
    if not frames or contract.anchor:  # That frame was itself only a guess.
        return None
    places = reader.view["frames"].within(Span(frames[0].moment, frames[0].moment))
    texts = (f"{contract.target}, {option}" for option in context.request.options)
    return int(np.argmax([reader.query(text).logits[places].max(initial=-99) for text in texts]))


def _with_quote(context: NodeContext, contract: Contract, reading: Finding) -> Finding:
    """The words themselves, after the model's answer if they bear it out and it is shorter."""
    lines = [piece for piece in context.shown if piece.kind in ("speech", "screen_text")]
    if not lines:
        return reading.model_copy(update={"guess": True})
    fresh = set(terms(reading.text)) - set(terms(contract.question))
    support = np.array([len(fresh & set(terms(line.text))) / max(len(fresh), 1) for line in lines])
    expected = [(line.kind == "speech") == (contract.kind == "said") for line in lines]
    best = int(np.argmax(2 * (support >= 0.5) + support / 2 + expected))
    line = _pointed(context, lines[best], reading.text if support[best] >= 0.5 else contract.target)
    source = "Said" if line.kind == "speech" else "On screen"
    quote = f"{source} at {clock(line.start)}: “{shorten(line.text, QUOTE)}”"
    # The model must have read the same words, and which frame is the last or first is a guess.
    guess = contract.kind == "said" or support[best] < 0.5 or bool(contract.ordinal)
    if support[best] >= 0.5 and len(reading.text) < 0.7 * len(line.text):
        guess |= line.text.count(" | ") > 1  # Of many pieces of text, the model may echo any.
        return Finding(
            text=f"{reading.text.rstrip('.')}. {quote}",
            evidence=[line],
            guess=guess,
        )
    if support[best] < 0.5 and contract.kind == "written" and fresh:
        # OCR misses stylised letters that the model can read.
        return reading.model_copy(
            update={"text": f"{reading.text.rstrip('.')}. {quote}", "guess": True}
        )
    return Finding(text=quote, evidence=[line], guess=guess)


def _pointed(context: NodeContext, line: Evidence, words: str) -> Evidence:
    """A long sentence cited where the words fall in it, taking its pace as even."""
    wanted, spoken = set(terms(words)), line.text.split()
    places = [number for number, word in enumerate(spoken) if wanted & set(terms(word))]
    if line.kind == "speech" and places and line.end - line.start > 3 * LEAD:
        time = line.start + (line.end - line.start) * float(np.median(places) + 0.5) / len(spoken)
        span = {"start": max(time - LEAD, line.start), "end": min(time + LEAD, line.end)}
        line = line.model_copy(update={edge: round(value, 1) for edge, value in span.items()})
    context.show([line])
    return line


def quotes_an_option(context: NodeContext, contract: Contract, scene: Span) -> bool:
    """Whether the scene's words hold one of the options, and so the answer is there."""
    quotes = best_quotes(context, contract, scene) if context.request.options else []
    return any(score >= FOUND for score, _ in quotes)


def best_quotes(
    context: NodeContext, contract: Contract, scene: Span
) -> list[tuple[float, Evidence | None]]:
    """For each option, the line that best holds its words while bearing on the question."""
    reader, options = context.reader, context.request.options
    query = reader.query(contract.target)
    lines = [
        (piece, 1.0) for piece in context.shown if piece.kind == "screen_text" and not piece.record
    ]
    layers: list[Layer] = ["screen_text", "speech"]
    for layer in layers:
        table, relevance = reader.view[layer], query.relevance(layer)
        places = table.within(scene)
        wanted = 1.0 if (layer == "speech") == (contract.kind == "said") else 0.6
        wanted *= 1.0 if contract.kind in WORDED else 0.7
        for place in places[np.argsort(-relevance[places], kind="stable")[:MOST_LINES]]:
            near = relevance[max(place - 1, 0) : place + 2].max()
            weight = wanted * (0.5 + (relevance[place] + near) / 2)
            lines += [] if table.blank[place] else [(from_record(table[place]), float(weight))]
    if not lines:
        return [(0.0, None)] * len(options)
    scores = np.array([quoted_share(options, line.text) ** 2 * weight for line, weight in lines])
    return [(float(column.max()), lines[int(column.argmax())][0]) for column in scores.T]
