"""wait: keep watching a live source until what a question asks for has happened."""

from backglance.graph.context import NodeContext
from backglance.graph.policy import Policy
from backglance.graph.state import Finding, Need, State, contract_of
from backglance.memory.evidence import frame
from backglance.memory.records import Span
from backglance.memory.words import first_few
from backglance.video.clock import clock
from backglance.watch.alerts.conditions import wait_for
from backglance.watch.alerts.log import stretches
from backglance.watch.alerts.scan import Alert, Unchecked
from backglance.watch.run import Stopped

MOST_NOTES = 3


def wait(context: NodeContext, policy: Policy, state: State) -> State:
    """The question as of the event. However long that takes, it is one step and adds one frame."""
    watched, asked = context.watched, context.request
    missed: list[Unchecked] = []
    with context.step("wait") as step:
        alert = wait_for(watched, context.run, contract_of(state).target, None, missed.append)
        if context.run.stop.is_set():
            raise Stopped
        finding = _finding(alert, missed)
        context.shown += finding.evidence  # The frame that the model confirmed it on.
        step.result = finding.text
    at = alert.end if alert else watched.end
    later = {"at": at, "asked_at": at, "since": min(asked.at, at), "live": False, "offline": ""}
    return {
        "request": asked.model_copy(update=later | {"written": watched.memory.written()}),
        "scene": Span(min(asked.at, at), at),
        "evidence": finding.evidence,
        "finding": finding,
        "attempted": [*state["attempted"], Need(kind="future", frames=finding.evidence)],
        "notes": first_few(list(map(str, stretches(missed))), MOST_NOTES, "stretches"),
    }


def _finding(alert: Alert | None, missed: list[Unchecked]) -> Finding:
    if alert:
        date = f" ({alert.recorded:%H:%M:%S})" if alert.recorded else ""
        seen = frame(alert.time, span=Span(alert.start, alert.end))
        return Finding(text=f"It happened at {clock(alert.time)}{date}.", evidence=[seen])
    if missed:
        text = "I did not see it happen, but could not check all the time."
        return Finding(text=text, status="unsure")
    return Finding(text="It did not happen before the source ended.", status="not_found")
