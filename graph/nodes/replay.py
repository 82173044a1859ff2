"""replay: put real pixels into the next request, and let them settle what notes disagree on."""

from backglance.graph.briefing import all_evidence, contract_text, label_of, labelled
from backglance.graph.case import Case
from backglance.graph.state import State
from backglance.memory.conflicts import Conflict
from backglance.memory.evidence import Evidence, frame, joined
from backglance.memory.words import terms
from backglance.models.chat import user
from backglance.prompts import render
from backglance.prompts.questions import Ruling
from backglance.prompts.times import without_times
from backglance.tools.moments import moments

FRAMES_A_CONFLICT = 6
UNSEEN = "not visible"  # One frame that does not show a thing does not refute the note.


def replay(case: Case, state: State) -> State:
    evidence = state["evidence"]
    for conflict in state["conflicts"]:
        with case.step("replay", "replay", subject=conflict.subject, property=conflict.property):
            evidence = _settled(case, state, conflict, evidence)
    if state["conflicts"]:
        return {"evidence": evidence, "conflicts": [], "done": [*state["done"], "conflicts"]}

    with case.step("replay", "replay") as step:
        frames = _frames_wanted(case, state)
        step.arguments = {"times": [piece.moment for piece in frames]}
    return {"evidence": joined(frames, evidence), "done": [*state["done"], "pixels"]}


def _frames_wanted(case: Case, state: State) -> list[Evidence]:
    """The best frames of the scene, and the frames behind the best notes."""
    contract, scene, evidence = state["contract"], state["scene"], all_evidence(state)
    assert contract
    if contract.scope == "now":
        return []
    have = [piece.moment for piece in evidence if piece.kind == "frame"]
    # A capable model keeps a third of the budget for the frames that it asks for itself.
    room = max(case.frame_budget * 2 // 3 - len(have), 0) if case.capable else case.frame_budget
    times: list[float] = []
    if scene:
        hints = [contract.target, *([] if case.capable else case.request.options)]
        times = moments(case.lens, hints, scene, room * 3 // 4 if case.capable else room)
    times += [p.moment for p in evidence if p.kind not in ("frame", "entity", "pin")]
    fresh: list[float] = []
    for time in times:
        if all(abs(time - other) >= 0.25 for other in have + fresh):
            fresh.append(time)
    return [frame(time) for time in fresh[:room]]


def _settled(
    case: Case, state: State, conflict: Conflict, evidence: list[Evidence]
) -> list[Evidence]:
    """The evidence with the disputed frames, and a correction in place of each wrong note."""
    first_of_value = list({one.value: one for one in reversed(conflict.testimony)}.values())
    heard = [*first_of_value, *(one for one in conflict.testimony if one not in first_of_value)]
    heard = heard[:FRAMES_A_CONFLICT]
    frames = joined([frame(one.time) for one in heard])
    parts = labelled(case, frames, frames)
    shown = [piece for piece in frames if piece in case.lens.shown]
    if not shown:  # With the footage gone, a ruling would be a guess.
        return evidence
    prompt = render("conflict", subject=conflict.subject, property=conflict.property)
    ruling = case.chat.parse([user(contract_text(case, state) + "\n", *parts, prompt)], Ruling)
    values = {sight.label.strip("[]"): sight.value for sight in ruling.frames}
    seen = {piece.moment: values.get(label_of(piece, frames), "") for piece in shown}

    corrections = []
    for one in heard:
        value = seen.get(one.time, "")
        if terms(value) not in ([], terms(UNSEEN), terms(one.value)):
            text = f"The {conflict.property} of {conflict.subject} is {value}."
            corrections.append(
                Evidence(
                    kind="correction",
                    start=one.time,
                    end=one.time,
                    text=without_times(text),
                    record=one.record,
                )
            )
    superseded = {correction.record for correction in corrections}
    kept = [p for p in evidence if p.record not in superseded or p.kind == "correction"]
    return joined(kept, corrections, frames)
