"""What the glance says about a condition, moment by moment, at no cost in model calls."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from backglance.memory.records import Record, Span, Vector
from backglance.memory.view import Places, Table, View
from backglance.memory.words import shorten, terms
from backglance.memory.zones import Zone, is_masked
from backglance.models.bundle import Models
from backglance.video.images import Box

SHARED_WORDS = 0.5  # A line with more than this share of a condition's words bears on it.
CLOSE_MEANING = 0.5
LONGEST_LINE = 400
CLOSER_LOOK = (
    2.0  # Logits by which a crop may fit worse than its frame, and still be what is shown.
)
SETTLE = 5.0  # Seconds without change after which a picture is looked at once more, as still.


class Candidate(NamedTuple):
    tick: float  # When it was known.
    time: float  # The frame to look at.
    fit: float | None = None  # The image embedder's log-odds; None without a glance.
    cut: bool = False
    still: bool = False  # No new frame: the picture has stood for a while.
    written: str = ""  # Text on screen that bears on the condition.
    said: str = ""  # Speech that bears on it, and that has only now been transcribed.
    said_at: float = math.inf
    box: Box | None = None  # What to look at up close.
    event: tuple[int, float] | None = None  # The track, and the time, of an event that fits.
    steady: bool = False  # Things are being tracked.


def every_second(span: Span, opening: bool) -> Iterator[Candidate]:
    first = math.ceil(span.start) if opening else math.floor(span.start) + 1
    return (Candidate(second, second) for second in range(first, math.floor(span.end) + 1))


def cues(
    view: View, models: Models, target: str, zone: Zone | None, span: Span, opening: bool
) -> Iterator[Candidate]:
    """One for each frame, speech or stillness that became known after the span's start.

    An `opening` span also has one for the picture that stands at its start.
    """
    frames, tracks, screen, speech = (
        view["frames"],
        view["tracks"],
        view["screen_text"],
        view["speech"],
    )
    first = int(frames.known_at.searchsorted(span.start, "right"))
    moments = [
        (float(frames.known_at[place]), float(frames.start[place]), place)
        for place in range(first, len(frames))
    ]
    heard = speech.known_at > span.start
    settled = frames.known_at + SETTLE
    settled = settled[settled < np.append(frames.known_at[1:], math.nextafter(span.end, math.inf))]
    calm = set(settled[settled > span.start].tolist())
    ticks = {*speech.known_at[heard].tolist(), *calm, *[span.start] * (opening and first > 0)}
    for tick in ticks - {moment[0] for moment in moments}:
        moments.append((tick, tick, int(frames.known_at.searchsorted(tick, "right")) - 1))
    newest = {tick: time for tick, time, _ in sorted(moments)}

    if not moments:
        return
    look, meaning = (
        models.image_embedder.texts([target])[0],
        models.text_embedder.texts([target])[0],
    )
    words = set(terms(target))

    def bearing(table: Table, places: Places) -> list[Record]:
        return [
            line
            for line, vector in zip(table.records(places), table.vectors(places), strict=True)
            if len(words & set(terms(line.text))) > SHARED_WORDS * len(words)
            or (line.text and vector @ meaning > CLOSE_MEANING)
        ]

    for tick, time, place in sorted(moments):
        fit = -math.inf
        if place >= 0:
            fit = float(models.image_embedder.logits(frames.vectors([place]) @ look)[0])
            fit = -math.inf if is_masked(view.zones, frames[place].data["box"]) else fit
        box = None
        cropped = _best_crop(view, models, look, zone, tick) if time == newest[tick] else None
        if cropped and (zone or cropped[0] >= fit - CLOSER_LOOK):
            fit, box = cropped[0] if zone else max(fit, cropped[0]), cropped[1]
        elif zone:
            fit = -math.inf
        followed = tracks.records(np.flatnonzero(tracks.start <= tick)[-1:])
        shown = np.flatnonzero(screen.start <= time)[-1:]
        spoken = np.flatnonzero(heard & (speech.known_at == tick) & (time == newest[tick]))
        written, said = bearing(screen, shown), bearing(speech, spoken)
        yield Candidate(
            tick,
            time,
            fit,
            cut=place >= 0 and frames.start[place] == time and frames[place].data["cut"],
            still=tick in calm,
            box=box,
            steady=any(record.data["steady"] for record in followed),
            written=_quoted(written),
            said=_quoted(said),
            said_at=said[0].start if said else math.inf,
        )


def _best_crop(
    view: View, models: Models, look: Vector, zone: Zone | None, tick: float
) -> tuple[float, Box] | None:
    """The fit and the box of the second's best crop, of those in the zone and not masked."""
    crops = view["crops"]
    found = [
        (float(models.image_embedder.logits(crops.vectors([place]) @ look)[0]), box)
        for place in np.flatnonzero(crops.known_at == tick).tolist()
        if not is_masked(view.zones, box := tuple(crops[place].data["box"]))
        and (zone is None or zone.has_standing(box))
    ]
    return max(found, default=None)


def _quoted(lines: list[Record]) -> str:
    return shorten(" ".join(line.text for line in lines), LONGEST_LINE)
