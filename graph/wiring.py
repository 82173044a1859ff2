"""The whole control flow.

observe → plan → retrieve → [refine] → verify → answer
   ↑                                   │ ↕ replay, investigate
   └───────────────────────────────────┘   the evidence is still to come: keep watching
"""

import threading
from collections.abc import Callable
from typing import Any

from cachetools import LRUCache
from langchain_core.runnables import RunnableConfig
from langgraph.graph import END, START, StateGraph
from langgraph.graph.state import CompiledStateGraph

from backglance.graph.case import Case
from backglance.graph.nodes.answer import answer
from backglance.graph.nodes.investigate import investigate
from backglance.graph.nodes.observe import checked, observe
from backglance.graph.nodes.plan import plan
from backglance.graph.nodes.refine import refine
from backglance.graph.nodes.replay import replay
from backglance.graph.nodes.retrieve import retrieve
from backglance.graph.nodes.verify import verify
from backglance.graph.nodes.wait import wait
from backglance.graph.results import Step
from backglance.graph.state import Question, State
from backglance.models.usage import metered
from backglance.watch.registry import SourceRegistry
from backglance.watch.source import WatchedSource

Node = Callable[[Case, State], State]
Graph = CompiledStateGraph[State, None, Question, State]

OPEN_CASES = 64


def build_graph(registry: SourceRegistry) -> Graph:
    """A run's config may carry a `thread_id`, and a `footage` and `job` that are already open."""
    cases: LRUCache[str, Case] = LRUCache(OPEN_CASES)
    lock = threading.Lock()

    def footage_of(source: str, config: RunnableConfig) -> WatchedSource:
        watched: WatchedSource = config["configurable"].get("watched") or registry.open(source)
        return watched

    def take(state: State, config: RunnableConfig) -> Case:
        request = state["request"]
        with lock:
            case = cases.pop(request.id, None)
        # Studio can resume a run whose case is long gone.
        return case or Case(footage_of(request.source, config), request)

    def leave(case: Case) -> None:
        with lock:
            cases[case.request.id] = case

    def start(state: State, config: RunnableConfig) -> State:
        given = config["configurable"]
        # A thread's next question also finds this route, if the wait before it was interrupted.
        sent_back = state.get("route") == "observe"
        if sent_back and checked(state["question"]) == state["request"].question:
            case = take(state, config)
            case, update = wait(case, given.get("run") or case.watched.run(), state)
            leave(case)
            return update
        watched = footage_of(checked(state.get("source"), "source"), config)
        with metered() as usage:
            fresh = observe(
                watched, given.get("run") or watched.run(), state, given.get("thread_id")
            )
        leave(Case(watched, fresh["request"]))
        return fresh | {"route": "plan", "trace": [Step(node="observe", usage=usage)]}

    def traced(node: Node) -> Any:
        def traced_node(state: State, config: RunnableConfig) -> State:
            case = take(state, config)
            update = node(case, state)
            trace, case.steps = [*state["trace"], *case.steps], []
            if "answer" not in update:
                leave(case)
            return update | {"trace": trace}

        return traced_node

    graph = StateGraph(State, input_schema=Question)
    graph.add_node("observe", start)
    for node in (plan, retrieve, refine, verify, replay, investigate, answer):
        graph.add_node(node.__name__, traced(node))
    graph.add_edge(START, "observe")
    graph.add_conditional_edges("observe", _routed, ["plan", "verify"])
    graph.add_edge("plan", "retrieve")
    graph.add_conditional_edges("retrieve", _routed, ["refine", "verify"])
    graph.add_edge("refine", "verify")
    graph.add_conditional_edges("verify", _routed, ["replay", "investigate", "observe", "answer"])
    graph.add_edge("replay", "verify")
    graph.add_edge("investigate", "verify")
    graph.add_edge("answer", END)
    return graph.compile(name="backglance")


def _routed(state: State) -> str:
    return state["route"]
