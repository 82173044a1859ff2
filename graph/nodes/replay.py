"""replay: put real pixels into the next request, and let them settle what notes disagree on."""

from backglance.graph.context import NodeContext
from backglance.graph.policy import Policy
from backglance.graph.state import State, contract_of
from backglance.memory.conflicts import Conflict
from backglance.memory.evidence import Evidence, dedupe, frame
from backglance.memory.words import terms
from backglance.models.chat import user
from backglance.prompts import compose
from backglance.prompts.questions import Ruling

FRAMES_A_CONFLICT = 6
UNSEEN = "not visible"  # One frame that does not show a thing does not refute the note.


def replay(context: NodeContext, policy: Policy, state: State) -> State:
    need = next(need for need in state["needs"] if need.open)
    update: State = {"attempted": [*state["attempted"], need]}
    if need.conflict is None:
        with context.step("replay", times=[piece.moment for piece in need.frames]):
            return update | {"evidence": dedupe(need.frames, state["evidence"]), "finding": None}

    with context.step("replay", subject=need.conflict.subject, property=need.conflict.property):
        corrections = _rule_on(context, state, need.conflict)
    superseded = {correction.record for correction in corrections}
    kept = [p for p in state["evidence"] if p.record not in superseded or p.kind == "correction"]
    return update | {
        "evidence": dedupe(kept, corrections, [frame(piece.moment) for piece in corrections]),
        "corrections": [*state["corrections"], *corrections],
    }


def _rule_on(context: NodeContext, state: State, conflict: Conflict) -> list[Evidence]:
    """A correction for each note that its frame refutes."""
    first_of_value = list({one.value: one for one in reversed(conflict.testimony)}.values())
    heard = [*first_of_value, *(one for one in conflict.testimony if one not in first_of_value)]
    heard = heard[:FRAMES_A_CONFLICT]
    frames = list(map(frame, sorted({one.time for one in heard})))
    if not (shown := context.show(frames, context.method.size_for(FRAMES_A_CONFLICT))):
        return []  # With the footage gone, a ruling would be a guess.
    prompt = compose(
        "conflict",
        contract=context.contract_text(contract_of(state)),
        images=[image for _, image in shown],
        subject=conflict.subject,
        property=conflict.property,
    )
    values = {one.frame: one.value for one in context.chat.parse([user(*prompt)], Ruling).frames}
    seen = {piece.moment: values.get(number, "") for number, (piece, _) in enumerate(shown, 1)}
    return [
        Evidence(
            kind="correction",
            start=one.time,
            end=one.time,
            text=f"The {conflict.property} of {conflict.subject} is {seen[one.time]}.",
            record=one.record,
        )
        for one in heard
        if terms(seen.get(one.time, "")) not in ([], terms(UNSEEN), terms(one.value))
    ]
