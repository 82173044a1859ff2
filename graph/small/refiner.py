"""A small model cannot plan or rewrite, so similarity chooses and reports are added to the text."""

from backglance.graph.context import NodeContext
from backglance.graph.refine.agent import RefineState, Round, chosen, nearest
from backglance.graph.refine.outline import UNTOLD


class SimilarityRefiner:
    report_tokens = 60

    def most_pictures(self, context: NodeContext) -> int:
        return 50

    def choose(self, context: NodeContext, state: RefineState) -> Round:
        return state["round"]  # With none chosen, the nearest are looked at.

    def rewrite(self, context: NodeContext, state: RefineState) -> dict[str, str]:
        report = state["round"].report
        return {b.name: f"{report} {b.text.removesuffix(UNTOLD)}" for b in chosen(state)}

    def descend(self, context: NodeContext, state: RefineState) -> tuple[list[str], str]:
        return nearest(context, state["round"].instruction, chosen(state), 1), ""
