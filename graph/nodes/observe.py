"""observe: check the question, bring memory up to its time, and start afresh."""

import math
import time
import uuid
from dataclasses import replace

from backglance.errors import InputError
from backglance.graph.context import RunContext
from backglance.graph.results import Step
from backglance.graph.state import Request, State
from backglance.memory.dialogue import thread_ids
from backglance.memory.zones import load_zones
from backglance.models.usage import metered
from backglance.video.clock import parse_time
from backglance.video.live.sources import LiveSource
from backglance.video.source import Source
from backglance.watch.source import WatchedSource

LONGEST_QUESTION = 10_000
MOST_OPTIONS = 20
STALE = 10.0  # Seconds without a picture after which the last one is no longer "now".


def validate_text(text: object, what: str = "question") -> str:
    if not isinstance(text, str) or not text.strip():
        raise InputError(f"The {what} is empty.")
    if len(text) > LONGEST_QUESTION:
        raise InputError(f"The {what} is longer than {LONGEST_QUESTION:,} characters.")
    return text.strip().encode(errors="replace").decode()


def observe(watched: WatchedSource, given: RunContext, state: State, thread: str | None) -> State:
    question = validate_text(state.get("question"))
    options = [validate_text(option, "option") for option in state.get("options") or []]
    if len(options) > MOST_OPTIONS:
        raise InputError(f"A question can have at most {MOST_OPTIONS} options.")
    wanted = state.get("at")
    at = math.inf if wanted is None or wanted == "" else parse_time(wanted)

    with metered() as usage:
        run = replace(given.get("run") or watched.run(), until=at)
        watched.catch_up(run, quick=bool(state.get("quick")))
    end, live, stored = (
        watched.end,
        watched.source.live and math.isinf(at),
        given.get("stored_thread"),
    )
    request = Request(
        id=uuid.uuid4().hex,
        source=watched.source.location,
        question=question,
        at=min(at, end),
        asked_at=end if math.isinf(at) else at,
        options=options,
        since=min(parse_time(state.get("since") or 0.0), at, end),
        thread=stored or thread,
        now=time.time(),
        live=live,
        offline=_why_offline(watched.source) if live else "",
        zones=load_zones(watched.folder),
        written=watched.memory.written(),
    )
    # A checkpoint knows its own past. The store also holds the turns of forks.
    earlier = (
        thread_ids(watched.memory.view(request.at), stored) if stored else state.get("dialogue")
    )
    return {
        "at": None,
        "options": None,
        "since": None,
        "quick": None,
        "dialogue": earlier or [],
        "request": request,
        "contract": None,
        "scene": None,
        "broad": False,
        "outline": [],
        "evidence": [],
        "turns": [],
        "shown": [],
        "scanned": [],
        "missing": [],
        "corrections": [],
        "finding": None,
        "needs": [],
        "attempted": [],
        "notes": [],
        "trace": [Step(node="observe", usage=usage)],
        "answer": None,
    }


def _why_offline(source: Source) -> str:
    if not isinstance(source, LiveSource) or source.finished:
        return ""
    last = source.wall_time(source.duration)
    since = f" Its last picture is from {last:%Y-%m-%d %H:%M:%S}." if last else ""
    if not source.watched:
        return f"Nobody is watching {source.name}: start `backglance watch` on it.{since}"
    return f"{source.name} is not sending.{since}" if source.silence > STALE else ""
