"""A small model's yes or no about one frame."""

import math
from collections.abc import Sequence

from backglance.graph.context import NodeContext
from backglance.memory.evidence import Evidence
from backglance.models.chat import user
from backglance.prompts import render


def belief(context: NodeContext, piece: Evidence, question: str) -> float:
    """The model's probability that the answer is yes."""
    images = [image for _, image in context.show([piece]) if image is not None]
    if not images:
        return 0.5
    request = [user(*images, render("yes_or_no", question=question))]
    return context.chat.odds(request, ["Yes", "No"])[0]


def look_at(context: NodeContext, what: str, pieces: Sequence[Evidence]) -> list[float]:
    """The log-odds that each frame shows it."""
    with context.step("investigate", times=[piece.moment for piece in pieces]) as step:
        beliefs = [belief(context, p, render("shows", what=p.text or what)) for p in pieces]
        step.result = ", ".join(f"{one:.2f}" for one in beliefs)
    return list(map(log_odds, beliefs))


def log_odds(probability: float) -> float:
    return math.log((probability + 0.01) / (1.01 - probability))
