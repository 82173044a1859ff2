"""verify: hold the evidence against the contract. The route follows from what is still needed."""

from typing import Literal

from backglance.graph.context import NodeContext
from backglance.graph.contract import Contract
from backglance.graph.policy import Policy
from backglance.graph.state import Need, NeedKind, State, contract_of, has_attempted

Route = Literal["wait", "replay", "investigate", "answer"]

ROUTES: dict[NeedKind, Route] = {"future": "wait", "conflict": "replay", "pixels": "replay"}
MOSTLY = 0.9


def verify(context: NodeContext, policy: Policy, state: State) -> State:
    with context.step("verify") as step:
        if contract_of(state).scope == "future" and context.request.live:
            needs = [Need(kind="future")]
        elif is_settled(context, state):
            needs = []
        else:
            needs = policy.needs(context, state)
        step.result = f"needs: {', '.join(dict.fromkeys(need.kind for need in needs)) or 'nothing'}"
    return {"needs": needs}


def after_verify(state: State) -> Route:
    pressing = next((need for need in state["needs"] if need.open), None)
    return ROUTES.get(pressing.kind, "investigate") if pressing else "answer"


def is_settled(context: NodeContext, state: State) -> bool:
    """Whether there is nothing for a model to read: a wait saw nothing, or nobody watched."""
    if has_attempted(state, "future"):
        return not any(need.frames for need in state["attempted"])
    return is_unwatched(context, contract_of(state))


def is_unwatched(context: NodeContext, contract: Contract) -> bool:
    """Whether the range that the question is about lies in a gap, or outside what is known."""
    request = context.request
    if not context.watched.source.parts or (contract.scope == "now" and request.offline):
        return True
    if contract.scope == "now":
        start, end = max(request.at - 1, 0.0), request.at
    elif contract.start is not None and contract.end is not None:
        start, end = contract.start, contract.end
    else:
        return False
    if start > request.at or end < request.since:
        return True
    span = context.reader.span(start, end)
    if contract.kind == "said" and len(context.reader.view["speech"].within(span)):
        return False  # Speech is heard ahead of the pictures.
    missed = sum(gap.end - gap.start for gap in context.reader.view.unseen(span))
    return missed > MOSTLY * (span.end - span.start)
