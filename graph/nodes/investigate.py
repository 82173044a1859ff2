"""investigate: the policy's turn. A capable model calls tools or answers; code acts for a small."""

from typing import Literal

from backglance.graph.context import NodeContext
from backglance.graph.policy import Policy
from backglance.graph.state import State


def investigate(context: NodeContext, policy: Policy, state: State) -> State:
    taken_up = [need for need in state["needs"] if need.open]
    return policy.investigate(context, state) | {"attempted": [*state["attempted"], *taken_up]}


def after_investigate(state: State) -> Literal["tools", "verify"]:
    return "verify" if state["finding"] else "tools"
