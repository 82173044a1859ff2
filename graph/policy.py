"""What a profile decides. The nodes are the same for all, and ask their policy."""

from collections.abc import Callable
from dataclasses import dataclass

from backglance.graph.context import NodeContext
from backglance.graph.contract import Contract
from backglance.graph.refine.agent import Refiner
from backglance.graph.state import Finding, Need, State


@dataclass(frozen=True)
class Policy:
    plan: Callable[[NodeContext, State], Contract]
    retrieve: Callable[[NodeContext, Contract], State]  # The first evidence.
    refiner: Refiner
    needs: Callable[[NodeContext, State], list[Need]]  # The most pressing first.
    investigate: Callable[[NodeContext, State], State]
    conclude: Callable[[NodeContext, State], Finding]
    # A shorter summary of the dialogue, given the old one and the new answer; or "".
    condense: Callable[[NodeContext, str, str], str]
