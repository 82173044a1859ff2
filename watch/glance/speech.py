"""Speech: the video's subtitles if it has them, or else Whisper behind a voice detector."""

import math
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice
from typing import NamedTuple

from backglance.memory.records import Entry, Record, Watermark, record_id
from backglance.memory.view import View
from backglance.video.sound import SPEECH_RATE, Sound
from backglance.video.source import Cue
from backglance.watch.run import Batcher, WatchRun

WINDOW = 28.0  # Whisper costs the same for any sound up to 30 s.
HEARD_AFTER = WINDOW + 2  # Seconds after which a sentence is sure to be stored whole.
BATCH = 4


class Window(NamedTuple):
    start: float
    end: float
    known_at: float
    sound: Sound | None  # None where nobody speaks.
    last: bool


def hear(run: WatchRun) -> None:
    subtitles = run.source.subtitles()
    windows = _windows(run, run.memory.mark("speech").state.get("cursor", 0.0), subtitles)
    by_end = sorted(enumerate(subtitles), key=lambda numbered: numbered[1].end)
    ends = [cue.end for _, cue in by_end]

    def ending_in(window: Window) -> list[tuple[int, Cue]]:
        last = None if window.last else bisect_right(ends, window.end)
        return by_end[bisect_right(ends, window.start) : last]

    with Batcher(run, "speech") as batcher:
        while batch := list(islice(windows, BATCH)):
            written = [_record(cue, w.known_at, n) for w in batch for n, cue in ending_in(w)]
            batcher.add(run.embedded(written + _transcribed(run, batch)), _mark(run, batch[-1]))


def hears_first(run: WatchRun) -> bool:
    """Sound need not wait for the pictures where the source says how long it is."""
    return not run.source.live and run.source.duration > 0


def why_unheard(run: WatchRun) -> str:
    if not run.hearing:
        return "hearing is switched off"
    return "nobody speaks in that time" if run.source.has_sound else "the video has no sound"


def open_speech(run: WatchRun, view: View) -> list[Entry]:
    """What was said by the view's time but is not in it yet: the sentence that is still open."""
    mark, reach = run.memory.mark("speech"), min(view.at, view.written["speech"])
    if not run.hearing or (mark.ended_at is not None and mark.through <= reach):
        return []
    subtitles = run.source.subtitles()
    start = max(view.at - WINDOW - 1, view.since, view["speech"].end.max(initial=0.0))
    written = [
        _record(_said_by(cue, view.at), view.at, number)
        for number, cue in enumerate(subtitles)
        if start < cue.end and view.since <= cue.start < view.at
    ]
    sound = _unsubtitled_sound(run, start, view.at, subtitles)
    voiced = sound is not None and run.models.speech.voiced(sound)
    heard = _transcribed(run, [Window(start, view.at, view.at, sound, False)]) if voiced else []
    return run.embedded(written + heard)


def _unsubtitled_sound(
    run: WatchRun, start: float, end: float, subtitles: Sequence[Cue]
) -> Sound | None:
    """None where there is nothing to hear, or where each file has subtitles of its own."""
    files = [part for part in run.source.parts if part.start < end and part.end > start]
    subtitled = all(any(p.start <= cue.start < p.end for cue in subtitles) for p in files)
    silent = subtitled or start >= end or not run.source.has_sound
    return None if silent else run.source.sound(start, end)


def _said_by(cue: Cue, time: float) -> Cue:
    """The part of a subtitle line that has been spoken, taking its pace as even."""
    if cue.end <= time:
        return cue
    spoken = cue.text[: int(len(cue.text) * (time - cue.start) / (cue.end - cue.start)) + 1]
    return replace(cue, end=time, text=spoken.rpartition(" ")[0] if " " in cue.text else spoken)


def _windows(run: WatchRun, start: float, subtitles: Sequence[Cue]) -> Iterator[Window]:
    """Stretches of sound, each cut at a pause so that no word is split."""
    seen = run.memory.mark("glance")
    ended = seen.ended_at == run.source.duration
    horizon = seen.through if ended else math.floor(min(run.until, seen.through))
    if not ended and hears_first(run):
        ended = run.until >= run.source.duration
        horizon = run.source.duration if ended else math.floor(run.until)
    while (limit := start + WINDOW) <= horizon or ended:
        last = ended and limit >= horizon
        end = limit = min(limit, horizon)
        sound = _unsubtitled_sound(run, start, limit, subtitles)
        voices = run.models.speech.voiced(sound) if sound is not None else []
        if voices and not last and voices[-1][1] > WINDOW - 0.5 and voices[-1][0] > WINDOW / 2:
            end, voices = start + voices[-1][0], voices[:-1]
        spoken = (
            sound[: round((end - start) * SPEECH_RATE)] if sound is not None and voices else None
        )
        # Known at a whole second, since a watch that stops between two has got no further.
        yield Window(start, end, min(math.ceil(limit), horizon), spoken, last)
        if last:
            return
        start = end


def _transcribed(run: WatchRun, windows: Sequence[Window]) -> list[Record]:
    spoken = [window for window in windows if window.sound is not None]
    sounds = [window.sound for window in windows if window.sound is not None]
    return [
        _record(Cue(window.start + cue.start, window.start + cue.end, cue.text), window.known_at, n)
        for window, cues in zip(spoken, run.models.speech.transcribe(sounds), strict=True)
        for n, cue in enumerate(cues)
    ]


def _record(cue: Cue, known_at: float, number: int) -> Record:
    return Record(
        id=record_id("speech", cue.start, str(number)),
        layer="speech",
        start=round(cue.start, 2),
        end=min(round(cue.end, 2), known_at),
        known_at=known_at,
        # In the text too, so that searches and models know who spoke.
        text=f"{cue.speaker}: {cue.text}" if cue.speaker else cue.text,
        data={"speaker": cue.speaker} if cue.speaker else {},
    )


def _mark(run: WatchRun, window: Window) -> Watermark:
    # Nothing more can be known until the next window is full.
    through = window.end if window.last else math.ceil(window.end + WINDOW) - 2
    return Watermark(
        through=through,
        ended_at=run.source.duration if window.last else None,
        state={"cursor": window.end},
    )
