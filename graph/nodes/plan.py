"""plan: write the evidence contract, once."""

from backglance.graph.context import NodeContext
from backglance.graph.policy import Policy
from backglance.graph.state import State


def plan(context: NodeContext, policy: Policy, state: State) -> State:
    with context.step("plan") as step:
        contract = policy.plan(context, state)
        step.result = contract.model_dump_json(exclude_defaults=True)
    return {"contract": contract}
