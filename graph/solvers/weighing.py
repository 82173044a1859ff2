"""Choosing an option for a small model: its own odds, and the words in the scene."""

import numpy as np

from backglance.graph.case import Case
from backglance.graph.choices import quoted_share, refusing
from backglance.graph.contract import Contract
from backglance.graph.state import Finding
from backglance.memory.records import Layer, Span
from backglance.memory.words import shorten, terms
from backglance.tools.evidence import Evidence, from_record
from backglance.video.clock import clock

QUOTED = 6.0  # The log-odds that an option gains by standing, whole, in the best line.
MOST_LINES = 200
QUOTE = 400


def weighed(case: Case, contract: Contract, scene: Span, reading: Finding) -> Finding:
    if reading.scores is not None:
        return _best_option(case, contract, scene, reading)
    return _with_quote(case, contract, reading) if contract.kind in ("said", "written") else reading


def _with_quote(case: Case, contract: Contract, reading: Finding) -> Finding:
    """The words themselves, after the model's answer only if they bear it out."""
    kind = "speech" if contract.kind == "said" else "screen_text"
    shown = [piece for piece in case.lens.shown if piece.kind in ("speech", "screen_text")]
    lines = [piece for piece in shown if piece.kind == kind] or shown
    if not lines:
        return reading
    fresh = set(terms(reading.text)) - set(terms(case.request.question))
    support = [len(fresh & set(terms(line.text))) / max(len(fresh), 1) for line in lines]
    grounded = max(support) >= 0.5
    line = lines[int(np.argmax(support))] if grounded else lines[0]
    source = "Said" if line.kind == "speech" else "On screen"
    quote = f"{source} at {clock(line.start)}: “{shorten(line.text, QUOTE)}”"
    text = f"{reading.text.rstrip('.')}. {quote}" if grounded else quote
    return Finding(text=text, evidence=[line])


def _best_option(case: Case, contract: Contract, scene: Span, reading: Finding) -> Finding:
    options = case.request.options
    words = best_quotes(case, contract, scene)
    scores = np.array(reading.scores) + QUOTED * np.array([score for score, _ in words])
    # Whether to decline was settled by the presence check, and a small model's own no is noise.
    scores -= 20 * (refusing(case.models, options) > 0)
    best = int(scores.argmax())
    score, line = words[best]
    quoted = [line] if line and score > 0.3 else []
    case.lens.show(quoted)
    evidence = (
        quoted + reading.evidence
        if contract.kind in ("said", "written")
        else reading.evidence + quoted
    )
    return Finding(text=options[best], evidence=evidence[:3], scores=scores.tolist())


def best_quotes(case: Case, contract: Contract, scene: Span) -> list[tuple[float, Evidence | None]]:
    """For each option, the line that best holds its words while bearing on the question."""
    lens, options = case.lens, case.request.options
    query = lens.query(contract.target)
    lines = [
        (piece, 1.0) for piece in lens.shown if piece.kind == "screen_text" and not piece.record
    ]
    layers: list[Layer] = ["screen_text", "speech"]
    for layer in layers:
        table, relevance = lens.view[layer], query.relevance(layer)
        places = table.within(scene)
        wanted = 1.0 if (layer == "speech") == (contract.kind == "said") else 0.6
        wanted *= 1.0 if contract.kind in ("said", "written") else 0.7
        for place in places[np.argsort(-relevance[places], kind="stable")[:MOST_LINES]]:
            near = relevance[max(place - 1, 0) : place + 2].max()
            weight = wanted * (0.5 + (relevance[place] + near) / 2)
            lines += [] if table.blank[place] else [(from_record(table[place]), float(weight))]
    if not lines:
        return [(0.0, None)] * len(options)
    scores = np.array([quoted_share(options, line.text) ** 2 * weight for line, weight in lines])
    return [(float(column.max()), lines[int(column.argmax())][0]) for column in scores.T]
