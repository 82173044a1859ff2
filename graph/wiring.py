"""The whole control flow.

observe → plan → retrieve → [refine] → verify → answer
                                        │ ↑
                                        ├─┤ replay                notes disagree, or need pixels
                                        ├─┤ investigate → tools   the policy's turn
                                        └─┘ wait                  it has yet to happen
"""

from collections.abc import Callable
from typing import Any

from langgraph.config import get_config
from langgraph.graph import END, START, StateGraph
from langgraph.graph.state import CompiledStateGraph
from langgraph.runtime import Runtime

from backglance.graph.capable import CAPABLE
from backglance.graph.context import Contexts, NodeContext, RunContext
from backglance.graph.nodes.answer import answer
from backglance.graph.nodes.investigate import after_investigate, investigate
from backglance.graph.nodes.observe import observe, validate_text
from backglance.graph.nodes.plan import plan
from backglance.graph.nodes.replay import replay
from backglance.graph.nodes.retrieve import after_retrieve, retrieve
from backglance.graph.nodes.tools import tools
from backglance.graph.nodes.verify import after_verify, verify
from backglance.graph.nodes.wait import wait
from backglance.graph.policy import Policy
from backglance.graph.refine.agent import Refiner
from backglance.graph.refine.subgraph import build_refine
from backglance.graph.small.policy import SMALL
from backglance.graph.state import Question, State
from backglance.watch.registry import SourceRegistry

Graph = CompiledStateGraph[State, RunContext, Question, State]

POLICIES = {"capable": CAPABLE, "small": SMALL}


def build_graph(registry: SourceRegistry) -> Graph:
    contexts = Contexts(registry)

    def start(state: State, runtime: Runtime[RunContext]) -> State:
        given = runtime.context or {}
        watched = contexts.source(validate_text(state.get("source"), "source"), given)
        return observe(watched, given, state, get_config()["configurable"].get("thread_id"))

    def node(work: Callable[[NodeContext, Policy, Any], Any]) -> Any:
        def in_context(state: Any, runtime: Runtime[RunContext]) -> Any:
            with contexts.open(state, runtime.context or {}, keep=work is not answer) as context:
                return work(context, POLICIES[registry.setup.profile], state) | context.recorded()

        return in_context

    def refining(work: Callable[[NodeContext, Refiner, Any], Any]) -> Any:
        return node(lambda context, policy, state: work(context, policy.refiner, state))

    graph = StateGraph(State, RunContext, input_schema=Question)
    graph.add_node("observe", start)
    for work in (plan, retrieve, verify, replay, investigate, tools, wait, answer):
        graph.add_node(work.__name__, node(work))
    graph.add_node("refine", build_refine(refining))

    graph.add_edge(START, "observe")
    graph.add_edge("observe", "plan")
    graph.add_edge("plan", "retrieve")
    graph.add_conditional_edges("retrieve", after_retrieve)
    graph.add_conditional_edges("verify", after_verify)
    graph.add_conditional_edges("investigate", after_investigate)
    for name in ("refine", "replay", "tools", "wait"):
        graph.add_edge(name, "verify")
    graph.add_edge("answer", END)
    return _concealing(graph.compile(name="backglance"), registry)


def _concealing(graph: Graph, registry: SourceRegistry) -> Graph:
    """A run's input is checkpointed before any node sees it, so a camera's secret goes first."""

    def safe(given: Any) -> Any:
        named = isinstance(given, dict) and isinstance(given.get("source"), str)
        return given | {"source": registry.concealed(given["source"])} if named else given

    class Concealing(CompiledStateGraph[Any, Any, Any, Any]):
        def stream(self, input: Any, *more: Any, **options: Any) -> Any:
            return super().stream(safe(input), *more, **options)

        def astream(self, input: Any, *more: Any, **options: Any) -> Any:
            return super().astream(safe(input), *more, **options)

    graph.__class__ = Concealing  # A server's copies of the graph keep its class.
    return graph
