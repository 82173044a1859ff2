"""A capable model as each of the refining agents."""

from backglance.errors import ModelError, ModelUnavailableError
from backglance.graph.context import NodeContext
from backglance.graph.refine.agent import RefineState, Round, candidates, chosen
from backglance.graph.refine.outline import Branch
from backglance.graph.state import contract_of
from backglance.models.chat import user
from backglance.models.messages import PIXELS_PER_TOKEN
from backglance.prompts import render
from backglance.prompts.questions import Decision, Inspection, Update


class ModelRefiner:
    report_tokens = 500

    def most_pictures(self, context: NodeContext) -> int:
        """Half of the context's worth."""
        tokens = context.method.frame_size**2 * 3 / 4 / PIXELS_PER_TOKEN
        return max(int(context.chat.context / 2 / tokens), 4)

    def choose(self, context: NodeContext, state: RefineState) -> Round:
        prompt = _prompt(context, state, "refine_plan", candidates(state))
        reply = context.chat.parse([user(prompt)], Inspection, think=True)
        instruction = reply.instruction or state["round"].instruction
        changes = {"chosen": reply.nodes, "heard": reply.transcript, "instruction": instruction}
        return state["round"].model_copy(update=changes)

    def rewrite(self, context: NodeContext, state: RefineState) -> dict[str, str]:
        prompt = _prompt(context, state, "refine_update", chosen(state))
        try:
            return {
                one.node: one.text for one in context.chat.parse([user(prompt)], Update).rewrites
            }
        except ModelUnavailableError:
            raise
        except ModelError:  # As in the paper, an invalid update keeps the old text.
            return {}

    def descend(self, context: NodeContext, state: RefineState) -> tuple[list[str], str]:
        prompt = _prompt(context, state, "refine_decide", candidates(state))
        reply = context.chat.parse([user(prompt)], Decision, think=True)
        return reply.descend, reply.instruction


def _prompt(context: NodeContext, state: RefineState, name: str, branches: list[Branch]) -> str:
    return render(
        name,
        **state["round"].model_dump(include={"level", "instruction", "report"}),
        contract=context.contract_text(contract_of(state)),
        question=context.question_text(),
        nodes=[branch.line() for branch in branches],
    )
