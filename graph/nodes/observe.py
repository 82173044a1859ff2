"""observe: check the question, and bring memory up to its time."""

import math
import uuid
from dataclasses import replace

from backglance.errors import InputError
from backglance.graph.state import Request, State
from backglance.video.clock import parse_time
from backglance.watch.run import WatchRun
from backglance.watch.source import WatchedSource

LONGEST_QUESTION = 10_000
MOST_OPTIONS = 20
TIMED = "fixing a time"  # Among the duties done if a question is not asked of the present.


def checked(text: object, what: str = "question") -> str:
    if not isinstance(text, str) or not text.strip():
        raise InputError(f"The {what} is empty.")
    if len(text) > LONGEST_QUESTION:
        raise InputError(f"The {what} is longer than {LONGEST_QUESTION:,} characters.")
    return text.strip().encode(errors="replace").decode()


def observe(watched: WatchedSource, run: WatchRun, state: State, thread: str | None) -> State:
    """Also starts the question afresh, whatever an earlier one left in this thread's state."""
    question = checked(state.get("question"))
    options = [checked(option, "option") for option in state.get("options") or []]
    if len(options) > MOST_OPTIONS:
        raise InputError(f"A question can have at most {MOST_OPTIONS} options.")
    wanted = state.get("at")
    at = math.inf if wanted is None or wanted == "" else parse_time(wanted)

    watched.catch_up(replace(run, until=at), quick=bool(state.get("quick")))
    end = watched.end
    request = Request(
        id=uuid.uuid4().hex,
        source=watched.source.location,
        question=question,
        at=min(at, end),
        asked_at=end if math.isinf(at) else at,
        options=options,
        since=min(parse_time(state.get("since") or 0.0), at, end),
        thread=thread,
    )
    return {
        "request": request,
        "at": None,
        "options": None,
        "since": None,
        "quick": None,
        "contract": None,
        "scene": None,
        "evidence": [],
        "context": [],
        "finding": None,
        "conflicts": [],
        "rounds": [],
        "done": [] if math.isinf(at) else [TIMED],
        "answer": None,
    }
