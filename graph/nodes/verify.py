"""verify: hold the evidence against the contract and the layers against each other, and route."""

from typing import Literal

from backglance.graph.briefing import all_evidence
from backglance.graph.case import Case
from backglance.graph.liveness import absence
from backglance.graph.nodes.wait import WAITED, must_wait
from backglance.graph.solvers import solver_for
from backglance.graph.state import State
from backglance.memory import dialogue
from backglance.memory.conflicts import Conflict, find_conflicts, schedule_replays

Route = Literal["replay", "investigate", "observe", "answer"]


def verify(case: Case, state: State) -> State:
    with case.step("verify") as step:
        conflicts = _conflicts(case, state)
        route, step.result = _route(case, state, conflicts)
    return {"conflicts": conflicts, "route": route}


def _route(case: Case, state: State, conflicts: list[Conflict]) -> tuple[Route, str]:
    done, contract, tools = state["done"], state["contract"], case.method.tools
    assert contract
    if must_wait(case, state):
        return "observe", "the evidence is still to come"
    if WAITED in done:
        return "answer", "the wait is over"
    if unwatched(case, state):
        return "answer", "nothing was watched in the range asked about"
    if conflicts:
        return "replay", f"{len(conflicts)} conflicts between notes"
    if "default steps" not in done and solver_for(case, contract):
        return "investigate", f"the contract asks for {contract.kind} evidence"
    decided = state["finding"] and not case.capable
    if (
        "replay" in tools
        and "pixels" not in done
        and not decided
        and case.watched.source.has_picture
    ):
        return "replay", "the contract asks for pixels"
    if case.capable and tools and "tools" not in done:
        return "investigate", "the model may call tools"
    return "answer", "nothing more to gather"


def unwatched(case: Case, state: State) -> bool:
    """Whether the range that the question is about lies in a gap, or outside what is known."""
    contract, request = state["contract"], case.request
    assert contract
    if not case.watched.source.parts or (contract.scope == "now" and absence(case, state)):
        return True
    if contract.scope == "now":
        start, end = max(request.at - 1, 0.0), request.at
    elif contract.start is not None and contract.end is not None:
        start, end = contract.start, contract.end
    else:
        return False
    if start > request.at or end < request.since:
        return True
    span = case.lens.span(start, end)
    missed = sum(gap.end - gap.start for gap in case.lens.view.unseen(span))
    return missed > 0.9 * (span.end - span.start)


def _conflicts(case: Case, state: State) -> list[Conflict]:
    if not case.capable or "replay" not in case.method.tools or "conflicts" in state["done"]:
        return []
    view, evidence = case.lens.view, all_evidence(state)
    named = dict.fromkeys(p.record for p in evidence if p.record and p.kind != "correction")
    records = [record for name in named if (record := view.get(name))]
    # Claims are also held against the layer above, whether or not retrieval brought it.
    above = [parent for record in records for parent in view.parents(record)]
    unique = {record.id: record for record in records + above}
    conflicts = find_conflicts(
        list(unique.values()), dialogue.corrections(view, case.request.thread)
    )
    return schedule_replays(conflicts, evidence[0].moment if evidence else view.at)
