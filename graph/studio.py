"""The graph as LangGraph Studio loads it: with no checkpointer, since the server brings one."""

from backglance.graph.presets import open_registry
from backglance.graph.wiring import build_graph
from backglance.models.bundle import Models
from backglance.settings import load_settings

settings = load_settings()
graph = build_graph(open_registry(settings, Models(settings)))
