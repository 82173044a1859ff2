"""observe, the second time: keep watching until what a question asks for has happened."""

from backglance.graph.case import Case
from backglance.graph.nodes.observe import TIMED
from backglance.graph.results import Step
from backglance.graph.state import Finding, State
from backglance.memory.evidence import frame
from backglance.memory.records import Span
from backglance.models.usage import metered
from backglance.video.clock import clock
from backglance.watch.alerts.conditions import wait_for
from backglance.watch.alerts.log import stretches
from backglance.watch.alerts.scan import Unchecked
from backglance.watch.run import Stopped, WatchRun

WAITED = "waiting"
UNCHECKED = "unchecked"
MOST_NOTES = 3


def must_wait(case: Case, state: State) -> bool:
    """Only the present of a live source has a future: a question at a time sees nothing later."""
    contract = state["contract"]
    return bool(
        contract
        and contract.scope == "future"
        and case.watched.source.live
        and TIMED not in state["done"]
    )


def wait(case: Case, run: WatchRun, state: State) -> tuple[Case, State]:
    """The case as of the event. However long that takes, it is one step and adds one frame."""
    watched, asked, contract = case.watched, case.request, state["contract"]
    assert contract
    condition = contract.target if case.capable else asked.question
    missed: list[Unchecked] = []
    with metered() as usage:
        alert = wait_for(watched, run, condition, None, missed.append)
    if run.stop.is_set():
        raise Stopped
    at = alert.end if alert else watched.end
    later = Case(
        watched, asked.model_copy(update={"at": at, "asked_at": at, "since": min(asked.at, at)})
    )
    finding = Finding(text="It did not happen before the source ended.", status="not_found")
    if alert:
        date = f" ({alert.recorded:%H:%M:%S})" if alert.recorded else ""
        seen = frame(alert.time, span=Span(alert.start, alert.end))
        later.lens.show([seen])  # The frame that the model confirmed it on.
        finding = Finding(text=f"It happened at {clock(alert.time)}{date}.", evidence=[seen])
    if missed and not alert:
        text = "I did not see it happen, but could not check all the time."
        finding = Finding(text=text, status="unsure")
    step = Step(
        node="observe",
        arguments={UNCHECKED: _told(stretches(missed))} if missed else {},
        result=finding.text,
        shown=finding.evidence,
        usage=usage,
    )
    return later, {
        "request": later.request,
        "scene": later.lens.view.span,
        "evidence": finding.evidence,
        "finding": finding,
        "done": [*state["done"], TIMED, WAITED],
        "route": "verify",
        "trace": [*state["trace"], step],
    }


def _told(missed: list[Unchecked]) -> list[str]:
    more = [f"And {len(missed) - MOST_NOTES} more stretches."] * (len(missed) > MOST_NOTES)
    return [*map(str, missed[:MOST_NOTES]), *more]
