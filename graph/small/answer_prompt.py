"""A small model's last call: reading the evidence for an answer."""

from collections.abc import Sequence
from string import ascii_uppercase

import numpy as np

from backglance.graph.amounts import number_in
from backglance.graph.context import NodeContext
from backglance.graph.contract import Contract
from backglance.graph.state import Finding
from backglance.memory.evidence import Evidence
from backglance.memory.words import shorten
from backglance.models.chat import Part, user
from backglance.prompts import render
from backglance.video.clock import clock

LINES, LINE_LENGTH = 6, 300
OUTLINE_LENGTH, ANSWER_TOKENS = 6000, 24


def read_briefly(
    context: NodeContext,
    contract: Contract,
    evidence: Sequence[Evidence],
    options: Sequence[str],
    outline: str = "",
) -> Finding:
    """Few words around the evidence, and an option read off one token."""
    request = context.request
    frames = sorted((p for p in evidence if p.kind == "frame"), key=lambda piece: piece.moment)
    lines = [piece for piece in evidence if piece.kind != "frame"][:LINES]
    parts: list[Part] = []
    for piece, image in context.show(frames):
        # Without a search of its own, a method has only these labels to tell the time by.
        parts += [] if context.method.scans else [f"{clock(piece.moment)}:"]
        parts += [] if image is None else [image]
    quoted = [
        p.model_copy(update={"text": shorten(p.text, LINE_LENGTH)}) for p, _ in context.show(lines)
    ]
    prompt = render(
        "brief",
        outline=outline[:OUTLINE_LENGTH],
        lines=quoted,
        contract=contract if context.method.persistent else None,
        question=request.question
        if options or not context.method.scans
        else f"{contract.question.capitalize()}?",
        options=list(zip(ascii_uppercase, options, strict=False)),
    )
    cited = [piece for piece in evidence if piece in context.shown][:3]
    if options:
        letters = ascii_uppercase[: len(options)]
        odds = context.chat.odds([user(*parts, prompt)], list(letters))
        best = options[int(np.argmax(odds))]
        return Finding(text=best, evidence=cited, scores=np.log(np.add(odds, 1e-6)).tolist())
    reply = context.chat.text([user(*parts, prompt)], max_tokens=ANSWER_TOKENS)
    text = " ".join(reply.split())
    text = text[:1].upper() + text[1:]
    number = number_in(text) if contract.counts else None
    return Finding(text=text, evidence=cited, count=None if number is None else int(number))
