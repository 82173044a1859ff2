"""The contract's default steps, one file for each kind of evidence.

A small model cannot tell time, order, count or absence, so for it these decide. For a capable
model they propose, and it confirms each part on the pixels.
"""

from collections.abc import Callable

from backglance.graph.case import Case
from backglance.graph.contract import Contract
from backglance.graph.solvers.counting import count_things, count_times
from backglance.graph.solvers.heading import heading
from backglance.graph.solvers.looking import exists, look, sightings
from backglance.graph.solvers.ordering import order
from backglance.graph.solvers.quoting import said, written
from backglance.graph.solvers.summary import summary
from backglance.graph.solvers.timing import when
from backglance.graph.state import Finding
from backglance.memory.records import Span

Solver = Callable[[Case, Contract, Span], Finding]

SCANS: dict[str, Solver] = {
    "when": when,
    "order": order,
    "count": count_things,
    "times": count_times,
}
PROPOSING: dict[str, Solver] = SCANS | {"look": sightings, "exists": sightings}
DECIDING: dict[str, Solver] = SCANS | {
    "look": look,
    "exists": exists,
    "direction": heading,
    "said": said,
    "written": written,
    "summary": summary,
}


def solver_for(case: Case, contract: Contract) -> Solver | None:
    if not case.method.scans or not case.method.planner:
        return None
    if not case.lens.view["frames"]:  # Sound alone.
        return None if case.capable else said
    if case.watched.gone:
        return None
    return (PROPOSING if case.capable else DECIDING).get(contract.kind)
