"""The contract's default steps, one file for each kind of evidence.

A small model cannot tell time, order, count or absence, so these decide for it.
"""

from backglance.graph.context import NodeContext
from backglance.graph.contract import Contract
from backglance.graph.small.solvers.counting import count_things, count_times
from backglance.graph.small.solvers.direction import direction
from backglance.graph.small.solvers.looking import exists, look
from backglance.graph.small.solvers.ordering import order
from backglance.graph.small.solvers.quoting import said, written
from backglance.graph.small.solvers.summary import summary
from backglance.graph.small.solvers.talks import Solver, is_about_speech, words_first
from backglance.graph.small.solvers.timing import when
from backglance.graph.state import Finding
from backglance.memory.records import Span

SOLVERS: dict[str, Solver] = {
    "when": when,
    "order": order,
    "count": count_things,
    "times": count_times,
    "look": look,
    "exists": exists,
    "direction": direction,
    "said": said,
    "written": written,
    "summary": summary,
}


def solver_for(context: NodeContext, contract: Contract) -> Solver | None:
    if not context.method.scans or not context.method.planner:
        return None
    if not context.reader.view["frames"]:
        heard = not context.reader.source.has_picture or is_about_speech(context, contract)
        return words_first(said if heard else _unseen)
    return None if context.watched.gone else words_first(SOLVERS[contract.kind])


def _unseen(context: NodeContext, contract: Contract, scene: Span) -> Finding:
    """Given only the speech, a small model makes up what the picture shows."""
    return Finding(text="I could not tell: I have not seen the pictures yet.", status="unsure")
