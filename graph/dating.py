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

CLIPPED = "clipping the range to what was recorded"  # Among the duties done.
STALE = 10.0  # Seconds without a picture after which the last one is no longer "now".


def dated(plan: Node) -> Node:
    """Times of day are resolved first, so that neither the rules nor the model misread them."""

    @wraps(plan)
    def run(case: Case, state: State) -> State:
        request = case.request
        anchor = wall_anchor(request.question, case.footage.source, datetime.now())
        if anchor is None:
            return plan(case, state)
        case.request = request.model_copy(update={"question": anchor.rest})
        update = plan(case, state)
        case.request = request
        assert update["contract"]
        span = {"start": anchor.span.start, "end": anchor.span.end, "scope": "past"}
        return update | {
            "contract": update["contract"].model_copy(update=span),
            "done": state["done"] + [CLIPPED] * (not anchor.whole),
        }

    return run


def qualified(answer: Node) -> Node:
    """Say what was not recorded or is not being watched, and keep the footage that is cited."""

    @wraps(answer)
    def run(case: Case, state: State) -> State:
        update, source = answer(case, state), case.footage.source
        result = update["answer"]
        assert result
        if CLIPPED in state["done"] and result.status != "not_watched":
            result.notes.insert(0, "Only part of that time was recorded.")
            if result.status == "not_found":
                result.status, result.text = "unsure", f"Not in what was recorded. {result.text}"
        if isinstance(source, LiveSource):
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
