"""retrieve: the first evidence, as the method and the policy choose it."""

from typing import Literal

from backglance.graph.context import NodeContext
from backglance.graph.policy import Policy
from backglance.graph.state import State, contract_of
from backglance.memory import dialogue, forest
from backglance.memory.evidence import Evidence, corrected, dedupe, frame, from_record
from backglance.memory.recent import evenly, event_wise, newest, window_and_buffer
from backglance.video.clock import times_of

EVEN_FRAMES, LAST_FRAMES = 32, 4
BROAD = 300.0  # Seconds from which a range is too long to take in without refining.


def retrieve(context: NodeContext, policy: Policy, state: State) -> State:
    contract, method = contract_of(state), context.method
    found = policy.retrieve(context, contract)
    with context.step("retrieve", query=contract.target) as step:
        evidence = _corrected(context, state, dedupe(found["evidence"], _of_preset(context)))
        where = f", in {times_of(scene.start, scene.end)}" if (scene := found.get("scene")) else ""
        step.result = f"{len(evidence)} pieces{where}"
    span = context.asked_span(contract)
    long = contract.strategy == "overview" and span.end - span.start >= BROAD
    broad = method.refine == "always" or (method.refine == "when_broad" and long)
    return found | {"evidence": evidence, "broad": broad}


def after_retrieve(state: State) -> Literal["refine", "verify"]:
    return "refine" if state["broad"] else "verify"


def _of_preset(context: NodeContext) -> list[Evidence]:
    """What a paper's method or a baseline starts from, whatever the question."""
    view, times, roots = context.reader.view, [], []
    match context.method.opening:
        case "even":
            times = evenly(view.span, EVEN_FRAMES)
        case "last":
            times = newest(view.span, LAST_FRAMES, 1.0)
        case "current":
            times = [view.at]
        case "window":
            times, roots = (
                window_and_buffer(view.span),
                forest.roots(view)[-2 * forest.MOST_ROOTS :],
            )
        case "events":
            times = event_wise(view)
    frames = [frame(time) for time in times if context.watched.source.has_picture]
    return [*map(from_record, roots), *frames]


def _corrected(context: NodeContext, state: State, evidence: list[Evidence]) -> list[Evidence]:
    """A note that replay corrected earlier in this conversation gives way to its correction."""
    known = dialogue.corrections(context.reader.view, state["dialogue"])
    stored = [from_record(one).model_copy(update={"record": note}) for note, one in known.items()]
    return corrected(evidence, stored)
