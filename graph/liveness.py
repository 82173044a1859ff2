"""Whether a live source's present is being watched."""

from backglance.graph.case import Case
from backglance.graph.nodes.observe import TIMED
from backglance.graph.nodes.wait import UNCHECKED
from backglance.graph.state import State
from backglance.video.live.sources import LiveSource

STALE = 10.0  # Seconds without a picture after which the last one is no longer "now".


def absence(case: Case, state: State) -> list[str]:
    """Why nobody is seeing the present that a question asks about, or saw all that it awaited."""
    waits = [step.arguments for step in state["trace"] if step.node == "observe"]
    if missed := [note for wait in waits for note in wait.get(UNCHECKED, [])]:
        return missed
    source = case.watched.source
    if not isinstance(source, LiveSource) or source.finished or TIMED in state["done"]:
        return []
    last = source.wall_time(source.duration)
    since = f" Its last picture is from {last:%Y-%m-%d %H:%M:%S}." if last else ""
    if not source.watched:
        return [f"Nobody is watching {source.name}: start `backglance watch` on it.{since}"]
    return [f"{source.name} is not sending.{since}"] if source.silence > STALE else []
