"""The state of a refinement, and what a policy decides in it."""

from typing import Protocol

from pydantic import BaseModel

from backglance.graph.context import NodeContext
from backglance.graph.refine.outline import Branch
from backglance.graph.state import State

LEVELS = ("overview", "skim", "focus")


class Round(BaseModel):
    """One agent's work. Branches are named, and found in the tree."""

    level: str
    instruction: str
    parents: list[str]
    chosen: list[str] = []
    heard: list[str] = []
    report: str = ""


class RefineState(State, total=False):
    tree: Branch  # A temporary copy of memory, which this question may rewrite.
    round: Round


class Refiner(Protocol):
    report_tokens: int

    def most_pictures(self, context: NodeContext) -> int: ...

    def choose(self, context: NodeContext, state: RefineState) -> Round:
        """The round, with the branches to look at and to listen to."""

    def rewrite(self, context: NodeContext, state: RefineState) -> dict[str, str]:
        """New texts for the chosen branches, by name."""

    def descend(self, context: NodeContext, state: RefineState) -> tuple[list[str], str]:
        """The branches to open next, and the next agent's instruction."""


def candidates(state: RefineState) -> list[Branch]:
    return [child for b in state["tree"].named(state["round"].parents) for child in b.children]


def chosen(state: RefineState) -> list[Branch]:
    return state["tree"].named(state["round"].chosen)


def nearest(context: NodeContext, instruction: str, among: list[Branch], count: int) -> list[str]:
    vectors = context.models.text_embedder.texts([instruction, *(b.text for b in among)])
    return [among[i].name for i in sorted((-(vectors[1:] @ vectors[0])).argsort()[:count])]
