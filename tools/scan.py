"""The model examines all of a range, in consecutive windows and in parallel."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import islice
from typing import Annotated

from langchain_core.tools import InjectedToolArg

from backglance.errors import ModelError, ModelUnavailableError
from backglance.memory.evidence import Evidence, frame, from_record
from backglance.memory.reader import MemoryReader, ReaderCache
from backglance.memory.records import Span
from backglance.memory.words import first_few
from backglance.models.chat import user
from backglance.models.chat.fitting import losses
from backglance.models.detached import Pool
from backglance.prompts import compose, quoted, spans
from backglance.prompts.questions import ScanReport
from backglance.tools.base import Found, OptionalSeconds, Result, Scanned

WINDOW_FRAMES, WINDOW_LINES = 16, 60
MOST_WINDOWS = 80  # About 20 busy minutes, and 200,000 tokens.
MOST_SIGHTINGS, MOST_REMARKS = 120, 8
FRAME_SIZE = 512


def scan(
    reader: MemoryReader,
    sought: Annotated[str, InjectedToolArg],
    pictures: Annotated[bool, InjectedToolArg] = True,
    start: OptionalSeconds = None,
    end: OptionalSeconds = None,
    detail: str = "",
) -> Result:
    """Examine all of a range (default: the contract's) and list each appearance of what the
    question is about. `detail` is what to note of each. Thorough and costly."""
    asked = reader.span(start, end)
    upcoming = _windows(reader, asked, pictures)
    windows = list(islice(upcoming, MOST_WINDOWS))
    with Pool(reader.models.chat.concurrency) as pool:
        reports = list(pool.map(partial(_examine, reader, sought, detail), windows))

    found, remarks, rest = Found(), [], next(upcoming, None)
    for window, report in zip(windows, reports, strict=True):
        if len(found.evidence) >= MOST_SIGHTINGS:
            rest = window
            break
        times = spans([Span(window[0].start, window[-1].start)])
        if isinstance(report, str):
            remarks.append(f"Not examined, {times}: {report}")
            continue
        remarks += [f"Doubt at {times}: {quoted(report.doubt)}"] if report.doubt.strip() else []
        found.evidence += _sightings(window, report)
        found.scanned += _scanned(window)
    remarks = first_few(remarks, MOST_REMARKS, "such stretches")
    if rest:
        remarks.append(f"Stopped at {rest[0].start:.1f} s; scan again from there.")
    lead = (
        f"{len(found.evidence)} sightings. Where two meet, they may be of one thing."
        if found.evidence
        else f"No sightings in {spans([asked])}{', where it was examined' * bool(remarks)}."
    )
    return " ".join([lead, *remarks]), found


def _windows(reader: MemoryReader, span: Span, pictures: bool) -> Iterator[list[Evidence]]:
    """Each changed frame and spoken line. Windows share a frame, so that no arrival is missed."""
    frames, speech = reader.view["frames"], reader.view["speech"]
    times = frames.start[frames.within(span)].clip(span.start).tolist() if pictures else []
    items = [*map(frame, times), *map(from_record, speech.records(speech.within(span)))]
    most = max(min(WINDOW_FRAMES, reader.models.chat.max_images or WINDOW_FRAMES), 2)
    window: list[Evidence] = []
    for item in sorted(items, key=lambda item: item.start):
        shown = [piece for piece in window if piece.is_picture]
        if len(shown) + item.is_picture > most or len(window) - len(shown) == WINDOW_LINES:
            yield window
            window = shown[-1:]
        window = [*window, item]
    if window:
        yield window


def _examine(
    reader: MemoryReader, sought: str, detail: str, window: list[Evidence]
) -> ScanReport | str:
    """The model's report, or why there is none."""
    # The cache is not thread-safe, and these frames would crowd out the conversation's.
    items = replace(reader, cache=ReaderCache(), missing=[]).with_pixels(window, FRAME_SIZE)
    if len(items) < len(window):
        return "its footage is gone."
    request = [
        user(*compose("scan", sought=sought, detail=detail, items=items, zones=reader.view.zones))
    ]
    try:
        with losses() as lost:
            report = reader.models.chat.parse(request, ScanReport)
    except ModelUnavailableError:
        raise
    except ModelError as error:
        return str(error)
    numbers = [number for seen in report.sightings for number in (seen.first, seen.last)]
    if not all(1 <= number <= len(window) for number in numbers):
        return "the report named frames that were not shown."
    if report.unusable:
        return f"its frames are too poor: {quoted(report.doubt)}"
    return "it did not fit the model." if lost else report


def _scanned(window: list[Evidence]) -> Iterator[Scanned]:
    if frames := [piece.start for piece in window if piece.is_picture]:
        yield Scanned(what="frames", span=Span(frames[0], frames[-1]))
    if lines := [piece for piece in window if not piece.is_picture]:
        yield Scanned(what="speech", span=Span(lines[0].start, lines[-1].end - 1e-3))


def _sightings(window: list[Evidence], report: ScanReport) -> Iterator[Evidence]:
    for seen in report.sightings:
        first, last = (window[number - 1] for number in sorted([seen.first, seen.last]))
        if first.is_picture:
            span = {"end": max(last.end, first.end), "text": seen.what or "seen"}
            yield first.model_copy(update={"kind": "sighting", **span})
        else:
            yield first
