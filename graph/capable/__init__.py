"""The policy for models of 8B and up: the model plans, calls the tools and has the last word."""

from backglance.graph.capable.checks import conclude, needs
from backglance.graph.capable.conversation import take_turn
from backglance.graph.capable.history import condense
from backglance.graph.capable.opening import opening
from backglance.graph.capable.planner import write_contract
from backglance.graph.capable.refiner import ModelRefiner
from backglance.graph.policy import Policy

CAPABLE = Policy(write_contract, opening, ModelRefiner(), needs, take_turn, conclude, condense)
