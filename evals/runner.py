"""The unit of work: one video's questions, put to one method."""

import math
import time
import uuid
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

from backglance.errors import failure
from backglance.evals.sample import RIGHT, EvalRecord, EvalSample, WatchCost
from backglance.evals.subtitles import read_cues
from backglance.graph.presets import method_named

if TYPE_CHECKING:
    from backglance.api import Backglance, Video


ALERT_OVERTIME = 4  # StreamingBench stops polling this many seconds after the event.


@dataclass(frozen=True)
class Protocol:
    """How questions are put. Runs that differ here do not measure the same thing."""

    open: bool = False  # Hide the options, and match the answer to one afterwards.
    hearing: bool = True
    window: float | None = None  # Seconds of footage before each question; None is all of it.
    history: str = "own"  # What a conversation recalls: its "own" answers, or the "official" keys.


def evaluate_video(
    library: Backglance,
    samples: Sequence[EvalSample],
    protocol: Protocol,
    jobs: int,
    keep: Callable[[EvalRecord | WatchCost], None],
) -> None:
    """Watch the video once and ask its questions; `keep` gets each result as it is ready."""
    try:
        video, watch = watch_for(library, samples, protocol)
    except Exception as error:
        reason = failure(error)
        for sample in samples:
            keep(EvalRecord(sample=sample, error=reason))
        return
    keep(watch)
    method = method_named(library.settings.method, library.profile, library.settings.ablate)
    remembers = method.dialogue and protocol.history == "own"

    def converse(turns: list[EvalSample]) -> None:
        # A new name each time, so that a retry does not remember the attempt before it.
        thread = f"eval-{uuid.uuid4().hex}" if turns[0].conversation and remembers else None
        earlier: list[EvalRecord] = []
        for sample in turns:
            recap = "" if thread else _recap(earlier, protocol)
            asked = sample.model_copy(update={"question": recap + sample.question})
            try:
                record = ask_sample(library, video, asked, protocol, watch.duration, thread)
            except Exception as error:
                record = EvalRecord(sample=sample, error=failure(error))
            earlier.append(record.model_copy(update={"sample": sample}))
            keep(earlier[-1])

    spread(converse, _conversations(samples), jobs)


def spread[T](work: Callable[[T], object], items: Sequence[T], jobs: int) -> None:
    """Do the work on threads. The first exception drops what has not started."""
    if jobs == 1:
        for item in items:
            work(item)
        return
    pool = ThreadPoolExecutor(jobs)
    try:
        for future in as_completed([pool.submit(work, item) for item in items]):
            future.result()
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


def _conversations(samples: Sequence[EvalSample]) -> list[list[EvalSample]]:
    """In time order, so that questions which see the same frames are neighbours."""
    linked = [sample for sample in samples if sample.conversation]
    single = sorted((sample for sample in samples if not sample.conversation), key=_needs)
    return [[sample] for sample in single] + ([linked] if linked else [])


def _needs(sample: EvalSample) -> float:
    """How far the video must be watched for this question."""
    return math.inf if sample.at is None else sample.at


def open_for(library: Backglance, sample: EvalSample, protocol: Protocol) -> Video:
    cues = None
    if protocol.hearing and sample.subtitles:
        cues = read_cues(sample.subtitles, sample.subtitles_start, sample.video)
    return library.open(sample.video, subtitles=cues)


def watch_for(
    library: Backglance, samples: Sequence[EvalSample], protocol: Protocol
) -> tuple[Video, WatchCost]:
    first = samples[0]
    until = max(map(_needs, samples))
    started = time.perf_counter()
    video = open_for(library, first, protocol)
    report = video.watch(until=None if until == math.inf else until)
    return video, WatchCost(
        video=first.video,
        duration=video.duration,
        watched=min(until, video.duration),
        model_calls=report.usage.model_calls,
        seconds=time.perf_counter() - started,
        gaps=len(report.gaps),
    )


def ask_sample(
    library: Backglance,
    video: Video,
    sample: EvalSample,
    protocol: Protocol,
    duration: float,
    thread: str | None,
) -> EvalRecord:
    started = time.perf_counter()
    if sample.form == "alert":
        response, details = _wait(video, sample)
        seconds = time.perf_counter() - started
    else:
        hidden = protocol.open and sample.form == "choice"
        end = min(_needs(sample), duration)
        ask = partial(
            video.ask,
            at=sample.at,
            thread=f"eval-{uuid.uuid4().hex}" if sample.before else thread,
            since=max(0.0, end - protocol.window) if protocol.window else 0.0,
        )
        for earlier in sample.before:
            ask(earlier)
            started = time.perf_counter()
        answer = ask(sample.question, options=None if hidden else list(sample.options) or None)
        seconds = time.perf_counter() - started  # Matching is the scorer's cost, not the method's.
        choice = library.match(answer, list(sample.options)) if hidden else answer.choice
        response, details = _response(sample, choice, answer.count), answer.model_dump(mode="json")
        if sample.expected:
            response = RIGHT if sample.expected.holds(answer) else "not right"
    ok = sample.is_right(response)
    return EvalRecord(sample=sample, response=response, correct=ok, seconds=seconds, answer=details)


def _response(sample: EvalSample, choice: str | None, count: int | None) -> str | None:
    """A bare letter, word or number: the one form that every official parser reads alike."""
    if sample.form == "count":
        return None if count is None else str(count)
    if choice is None:
        return None
    names = sample.options if sample.form == "yes_no" else sample.letters
    return names[ord(choice) - ord("A")]


def _wait(video: Video, sample: EvalSample) -> tuple[str | None, dict[str, Any]]:
    since, until = sample.at or 0.0, float(sample.key or 0) + ALERT_OVERTIME
    alert = video.wait_for(sample.question, since=since, until=until)
    if alert is None:
        return None, {"status": "not_found"}
    # The official protocol polls on whole seconds, from the one after the instruction.
    polled = math.ceil(max(alert.time, since + 1))
    return str(polled), {"status": "answered", "alert": alert.model_dump(mode="json")}


def _recap(earlier: Sequence[EvalRecord], protocol: Protocol) -> str:
    """The conversation as text: with the keys, or for a method that keeps no dialogue itself."""

    def line(record: EvalRecord) -> str:
        sample = record.sample
        if protocol.history == "official":
            said = sample.option(sample.key)
        else:
            said = record.answer.get("text") if protocol.open else sample.option(record.response)
        return f"At {sample.at:g} s: {sample.question} Answer: {said or 'none'}"

    lines = ["Earlier questions:", *map(line, earlier), "The question now: "]
    return "\n".join(lines) if earlier else ""
