"""The last model call: reading the evidence for an answer."""

import re
from collections.abc import Sequence
from string import ascii_uppercase

import numpy as np

from backglance.graph.anchors import number_in
from backglance.graph.briefing import all_evidence, briefing, times_of
from backglance.graph.case import Case
from backglance.graph.contract import Contract
from backglance.graph.state import Finding, State
from backglance.memory.evidence import Evidence
from backglance.memory.words import shorten
from backglance.models.chat import Part, user
from backglance.prompts import render
from backglance.prompts.questions import Verdict
from backglance.prompts.times import without_times
from backglance.video.clock import clock

LABEL = re.compile(r"\bE(\d+)\b")
POINTER = re.compile(r"[\[(](?:E\d+\W{0,3}(?:(?:and|to) )?)+[\])]")  # A bare E45 may be on a sign.
QUOTATION = re.compile(r"[\"“]([^\"“”]{1,200})[\"”]")
SMALL_LINES, SMALL_LINE = 6, 300
SMALL_OUTLINE, SMALL_TOKENS = 6000, 24


def read_capably(case: Case, state: State) -> Finding:
    """The model writes the answer and points at labels; code turns those into times."""
    request, evidence = case.request, all_evidence(state)
    results = [
        f"{use.name} {use.arguments}: {use.result}\n" for uses in state["rounds"] for use in uses
    ]
    prompt = user(
        *briefing(case, state, evidence), *results, render("answer", options=request.options)
    )
    verdict = case.chat.parse([prompt], Verdict, think=True)

    def labelled(text: str) -> list[Evidence]:
        named = (evidence[n - 1] for n in map(int, LABEL.findall(text)) if 0 < n <= len(evidence))
        return [piece for piece in named if piece in case.lens.shown]

    cited = labelled(" ".join([*verdict.evidence, *POINTER.findall(verdict.text)]))
    read = " ".join(QUOTATION.findall(verdict.text))  # Such as a clock that OCR missed.
    text = POINTER.sub(
        lambda labels: " ".join(f"[{times_of(p.start, p.end)}]" for p in labelled(labels[0])),
        without_times(verdict.text, f"{_quotable(case, evidence)} {read}"),
    )
    unfounded = verdict.status == "answered" and evidence and not cited
    letters = list(ascii_uppercase[: len(request.options)])
    choice = verdict.choice.strip(" (").upper()[:1]
    return Finding(
        text=text.strip(),
        status="unsure" if unfounded else verdict.status,
        evidence=cited,
        count=verdict.count,
        scores=[float(one == choice) for one in letters] if choice in letters else None,
    )


def read_briefly(
    case: Case,
    contract: Contract,
    evidence: Sequence[Evidence],
    options: Sequence[str],
    outline: str = "",
) -> Finding:
    """For a small model: few words around the evidence, and an option read off one token."""
    request = case.request
    frames = sorted((p for p in evidence if p.kind == "frame"), key=lambda piece: piece.moment)
    lines = [piece for piece in evidence if piece.kind != "frame"][:SMALL_LINES]
    parts: list[Part] = []
    for piece, image in case.lens.show(frames):
        # Without a search of its own, a method has only these labels to tell the time by.
        parts += [] if case.method.scans else [f"{clock(piece.moment)}:"]
        parts += [] if image is None else [image]
    quoted = [
        p.model_copy(update={"text": shorten(p.text, SMALL_LINE)}) for p, _ in case.lens.show(lines)
    ]
    prompt = render(
        "brief",
        outline=outline[:SMALL_OUTLINE],
        lines=quoted,
        contract=contract if case.method.persistent else None,
        question=request.question,
        options=list(zip(ascii_uppercase, options, strict=False)),
    )
    cited = [piece for piece in evidence if piece in case.lens.shown][:3]
    if options:
        letters = ascii_uppercase[: len(options)]
        odds = case.chat.odds([user(*parts, prompt)], list(letters))
        best = options[int(np.argmax(odds))]
        return Finding(text=best, evidence=cited, scores=np.log(np.add(odds, 1e-6)).tolist())
    reply = case.chat.text([user(*parts, prompt)], max_tokens=SMALL_TOKENS)
    text = without_times(re.split(r"(?<=[.!?])\s|\n", reply.strip())[0], _quotable(case, evidence))
    text = text[:1].upper() + text[1:]
    number = number_in(text) if contract.counts else None
    return Finding(text=text, evidence=cited, count=None if number is None else int(number))


def _quotable(case: Case, evidence: Sequence[Evidence]) -> str:
    """Times that are the video's words or the user's are not the model's invention."""
    quotes = [piece.text for piece in evidence if piece.kind in ("screen_text", "speech")]
    return " ".join([case.request.question, *case.request.options, *quotes])
