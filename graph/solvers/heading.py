"""Which way something goes: followed by the tracker around the moment when it is clearest."""

from backglance.graph.briefing import times_of
from backglance.graph.case import Case
from backglance.graph.contract import Contract
from backglance.graph.solvers.looking import look
from backglance.graph.solvers.timing import list_occurrences
from backglance.graph.state import Finding
from backglance.memory.records import Span
from backglance.tools.looking import sighting, tracks
from backglance.tools.occurrences import photo_of, pick

EITHER_SIDE = 1.2
WAYS = {
    "left": "From right to left",
    "right": "From left to right",
    "up": "From the bottom to the top",
    "down": "From the top to the bottom",
    "still": "It stays where it is",
}


def heading(case: Case, contract: Contract, scene: Span) -> Finding:
    found = pick(
        list_occurrences(case, photo_of(case.lens, contract.subject), scene), contract.ordinal
    )
    if found is None or not contract.subject or "track" not in case.method.tools:
        return look(case, contract, scene)
    start, end = found.peak - EITHER_SIDE, found.peak + EITHER_SIDE
    with case.step("investigate", "track", start=start, end=end, name=contract.subject):
        paths = [
            one for one in tracks(case.lens, start, end, contract.subject) if len(one.path) > 2
        ]
        if len(paths) == 1:
            seen, way = sighting(paths[0]), paths[0].direction
            case.lens.belief(seen, f"Is there any {contract.subject} in this picture?")
            text = f"{WAYS.get(way, way.capitalize())}, at {times_of(seen.start, seen.end)}."
            return Finding(text=text, evidence=[seen])
    return look(case, contract, scene)  # None, or several that could be meant.
