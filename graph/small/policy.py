"""The policy for models under 4B: rules plan, code calls the tools, and the model reads."""

from backglance.graph.policy import Policy
from backglance.graph.small.planner import write_contract
from backglance.graph.small.refiner import SimilarityRefiner
from backglance.graph.small.steps import conclude, needs, opening, solve

SMALL = Policy(write_contract, opening, SimilarityRefiner(), needs, solve, conclude, lambda *_: "")
