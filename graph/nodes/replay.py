"""replay: put real pixels into the next request, and let them settle what notes disagree on."""

from backglance.errors import ModelError, ModelUnavailableError
from backglance.graph.context import NodeContext
from backglance.graph.policy import Policy
from backglance.graph.state import State, contract_of
from backglance.memory.conflicts import Conflict
from backglance.memory.evidence import Evidence, corrected, dedupe, frame
from backglance.models.chat import user
from backglance.prompts import compose
from backglance.prompts.questions import Ruling

FRAMES_A_CONFLICT = 6


def replay(context: NodeContext, policy: Policy, state: State) -> State:
    need = next(need for need in state["needs"] if need.open)
    update: State = {"attempted": [*state["attempted"], need]}
    if need.conflict is None:
        with context.step("replay", times=[piece.moment for piece in need.frames]):
            return update | {"evidence": dedupe(need.frames, state["evidence"]), "finding": None}

    with context.step("replay", subject=need.conflict.subject, property=need.conflict.property):
        corrections = _rule_on(context, state, need.conflict)
    frames = [frame(piece.moment) for piece in corrections]
    return update | {
        "evidence": dedupe(corrected(state["evidence"], corrections), corrections, frames),
        "corrections": [*state["corrections"], *corrections],
    }


def _rule_on(context: NodeContext, state: State, conflict: Conflict) -> list[Evidence]:
    """A correction for each note that its frame refutes."""
    first_of_value = list({one.value: one for one in reversed(conflict.testimony)}.values())
    heard = [*first_of_value, *(one for one in conflict.testimony if one not in first_of_value)]
    heard = sorted(heard[:FRAMES_A_CONFLICT], key=lambda one: one.time)
    size = context.method.size_for(FRAMES_A_CONFLICT)
    shown = {p.moment: image for p, image in context.show([frame(o.time) for o in heard], size)}
    if not (heard := [one for one in heard if one.time in shown]):
        return []  # With the footage gone, a ruling would be a guess.
    prompt = compose(
        "conflict",
        contract=context.contract_text(contract_of(state)),
        frames=[(one.value, shown[one.time]) for one in heard],
        subject=conflict.subject,
        property=conflict.property,
    )
    try:
        seen = {one.frame: one.value for one in context.chat.parse([user(*prompt)], Ruling).wrong}
    except ModelUnavailableError:
        raise
    except ModelError:  # The notes stay as they are, and an answer from them is still checked.
        return []
    return [
        Evidence(
            kind="correction",
            start=one.time,
            end=one.time,
            text=f"The {conflict.property} of {conflict.subject} is {seen[number]}.",
            record=one.record,
        )
        for number, one in enumerate(heard, 1)
        if number in seen
    ]
