"""Evidence as prompt parts. The model points at evidence by label, and never at a time."""

from collections.abc import Sequence
from string import ascii_uppercase

from backglance.graph.case import Case
from backglance.graph.state import State
from backglance.memory.evidence import Evidence, joined
from backglance.memory.words import shorten
from backglance.models.chat import Part
from backglance.prompts import quoted, render
from backglance.video.clock import clock

NAMES = {
    "frame": "frame",
    "screen_text": "text on screen",
    "speech": "speech",
    "observation": "note",
    "episode": "event",
    "pin": "key note",
    "entity": "seen",
    "correction": "checked on the pixels",
}
LONGEST_LINE = 1500


def all_evidence(state: State) -> list[Evidence]:
    """In the order that gives the labels: E1, E2 and so on."""
    gathered = [use.evidence for uses in state.get("rounds", []) for use in uses]
    return joined(state.get("evidence", []), *gathered)


def label_of(piece: Evidence, evidence: Sequence[Evidence]) -> str:
    return f"E{evidence.index(piece) + 1}"


def times_of(start: float, end: float) -> str:
    return clock(start) if clock(start) == clock(end) else f"{clock(start)} to {clock(end)}"


def labelled(case: Case, pieces: Sequence[Evidence], among: Sequence[Evidence]) -> list[Part]:
    """The pieces in time order, each under its label."""
    parts: list[Part] = []
    # All lines together take about a fifth of the context, at four characters a token.
    lines = sum(bool(piece.text) for piece in among)
    longest = min(LONGEST_LINE, int(0.8 * case.chat.context / max(lines, 1)))
    for piece, image in case.lens.show(sorted(pieces, key=lambda piece: piece.moment)):
        when = f"{times_of(piece.start, piece.end)} ({piece.moment:.1f} s)"
        words = quoted(shorten(piece.text, longest))
        heading = (
            f"[{label_of(piece, among)}] {NAMES[piece.kind]}{', zoomed' if piece.zoom else ''}"
        )
        if piece.kind == "frame" and piece.start < piece.end:
            when += ", one picture from a stretch that a scan marked"
        parts.append(f"{heading}, {when}: {words if piece.text else ''}\n")
        parts += [] if image is None else [image]
    return parts


def contract_text(case: Case, state: State) -> str:
    contract = state.get("contract")
    return render("contract", contract=contract) if contract and case.method.persistent else ""


def question_text(case: Case) -> str:
    request = case.request
    options = list(zip(ascii_uppercase, request.options, strict=False))
    return render("question", question=request.question, options=options, at=request.at)


def briefing(case: Case, state: State, pieces: Sequence[Evidence]) -> list[Part]:
    """What every capable prompt opens with, the most stable text first."""
    finding = state.get("finding")
    head = render(
        "briefing",
        contract=contract_text(case, state),
        context=state.get("context", []),
        proposal=finding.text if finding else "",
        scanned=times_of(scene.start, scene.end) if (scene := state.get("scene")) else "",
    )
    return [head + "\n", *labelled(case, pieces, all_evidence(state)), question_text(case) + "\n"]
