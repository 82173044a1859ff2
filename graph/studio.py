"""The graph as LangGraph Studio loads it: with no checkpointer, since the server brings one."""

from backglance.graph.shelf import Shelf
from backglance.graph.wiring import build_graph
from backglance.settings import load_settings

graph = build_graph(Shelf(load_settings()))
