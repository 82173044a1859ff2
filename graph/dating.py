"""What the wall clock and a live source add to planning and to answering."""

from collections.abc import Callable
from datetime import datetime
from functools import wraps

from backglance.graph.case import Case
from backglance.graph.nodes.observe import TIMED
from backglance.graph.state import State
from backglance.graph.wallclock import wall_anchor
from backglance.video.live import LiveSource

Node = Callable[[Case, State], State]

STALE = 10.0  # Seconds without a picture after which the last one is no longer "now".


def dated(plan: Node) -> Node:
    """Times of day are resolved first, so that neither the rules nor the model misread them."""

    @wraps(plan)
    def run(case: Case, state: State) -> State:
        request = case.request
        span, rest = wall_anchor(request.question, case.footage.source, datetime.now())
        if span is None:
            return plan(case, state)
        case.request = request.model_copy(update={"question": rest})
        update = plan(case, state)
        case.request = request
        assert update["contract"]
        anchor = {"start": span.start, "end": span.end, "scope": "past"}
        return update | {"contract": update["contract"].model_copy(update=anchor)}

    return run


def with_live_notes(answer: Node) -> Node:
    """Keep the footage that an answer cites, and say so if the source is not being watched."""

    @wraps(answer)
    def run(case: Case, state: State) -> State:
        update, source = answer(case, state), case.footage.source
        if isinstance(source, LiveSource) and (result := update["answer"]):
            for citation in result.citations:
                source.keep(citation.start, citation.end)
            result.notes[:0] = [] if TIMED in state["done"] else _absence(source)
        return update

    return run


def is_blind(case: Case, state: State) -> bool:
    """Whether the question is asked of a live source's present, which nobody is seeing."""
    source = case.footage.source
    return isinstance(source, LiveSource) and TIMED not in state["done"] and bool(_absence(source))


def _absence(source: LiveSource) -> list[str]:
    if source.finished:
        return []
    last = source.wall_time(source.duration)
    since = f" Its last picture is from {last:%Y-%m-%d %H:%M:%S}." if last else ""
    if not source.watched:
        return [f"Nobody is watching {source.name}: start `backglance watch` on it.{since}"]
    return [f"{source.name} is not sending.{since}"] if source.silence > STALE else []
