"""The contract's default steps, one file for each kind of evidence.

A small model cannot tell time, order, count or absence, so these decide for it.
"""

import re

from backglance.graph.context import NodeContext
from backglance.graph.contract import Contract
from backglance.graph.small.options import WORDED
from backglance.graph.small.solvers.counting import count_things, count_times
from backglance.graph.small.solvers.direction import direction
from backglance.graph.small.solvers.existence import exists
from backglance.graph.small.solvers.looking import best_frames, look
from backglance.graph.small.solvers.ordering import order
from backglance.graph.small.solvers.quoting import said, written
from backglance.graph.small.solvers.summary import summary
from backglance.graph.small.solvers.talks import Solver, is_about_speech, words_first
from backglance.graph.small.solvers.timing import when
from backglance.graph.state import Finding
from backglance.memory.records import Span
from backglance.memory.tracks.matching import NEGATION

LACKING = rf"{NEGATION}|\b(?:without|missing|gone|absent|(?:free|clear) of)\b"
SOUNDS = (
    r"\b(?:sounds?|noises?|music|audio|loud|hear|heard|rang|bangs?|(?:ring|sing)ing|ring$"
    r"|(?:bark|honk|beep|scream|shout|knock)(?:s|ed|ing)?(?! over| down)|sirens?|alarms?)\b"
)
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
        heard = not context.reader.source.has_picture or is_about_speech(contract)
        return words_first(said if heard else _unseen)
    return None if context.watched.gone else words_first(_from_pictures)


def _from_pictures(context: NodeContext, contract: Contract, scene: Span) -> Finding:
    asked, solver = contract.question, SOLVERS[contract.kind]
    if contract.kind not in (*WORDED, "look") and re.search(SOUNDS, asked):
        reason = "speech is the only sound that I listen for"
    elif contract.kind in WORDED or context.request.options or not re.search(LACKING, asked):
        return solver(context, contract, scene)
    else:  # The picture models read past a "not", and would answer the opposite question.
        reason = "I can only look for what is there"
    context.shown += (frames := best_frames(context, contract, scene))
    return Finding(text=f"I could not tell, since {reason}.", status="unsure", evidence=frames)


def _unseen(context: NodeContext, contract: Contract, scene: Span) -> Finding:
    """Given only the speech, a small model makes up what the picture shows."""
    return Finding(text="I could not tell: I have not seen the pictures yet.", status="unsure")
