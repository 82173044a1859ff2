"""Speech: the video's subtitles, and whatever else Whisper hears on any track or channel."""

import math
import re
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import replace
from difflib import SequenceMatcher
from itertools import islice
from typing import NamedTuple

from backglance.memory.records import Entry, Record, Watermark, record_id
from backglance.memory.view import View
from backglance.video.sound import SPEECH_RATE, Sound
from backglance.video.source import Cue, Gap
from backglance.watch.run import Batcher, WatchRun

WINDOW = 28.0  # Whisper costs the same for any sound up to 30 s.
HEARD_AFTER = WINDOW + 2  # Seconds after which a sentence is sure to be stored whole.
BATCH = 4
OUT_OF_STEP = 3.0  # Seconds by which subtitles may lead or trail the voice.
SAME_WORDS = 0.6  # The share of a line's letters that another must hold to have said it.


class Window(NamedTuple):
    start: float
    end: float
    known_at: float
    sounds: list[Sound]  # Of each track or channel on which somebody speaks.
    last: bool


def hear(run: WatchRun) -> None:
    mark = run.memory.mark("speech")
    windows, gaps = _windows(run, mark.state.get("cursor", 0.0)), mark.gaps
    with Batcher(run, "speech") as batcher:
        while batch := list(islice(windows, BATCH)):
            written = [
                _record(cue, window.known_at)
                for window in batch
                for cue in run.source.subtitles(window.start, window.end)
                if window.start < cue.end and (window.last or cue.end <= window.end)
            ]
            gaps = list(dict.fromkeys(gaps + run.source.unheard(batch[0].start, batch[-1].end)))
            entries = run.embedded(written + _transcribed(run, batch))
            batcher.add(entries, _mark(run, batch[-1], gaps))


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
    start = max(view.at - WINDOW - 1, view.since, view["speech"].end.max(initial=0.0))
    written = [
        _record(_said_by(cue, view.at), view.at)
        for cue in run.source.subtitles(start, view.at)
        if start < cue.end and view.since <= cue.start < view.at
    ]
    sounds = [sound for sound in _sounds(run, start, view.at) if run.models.speech.voiced(sound)]
    heard = _transcribed(run, [Window(start, view.at, view.at, sounds, False)]) if sounds else []
    return run.embedded(written + heard)


def _sounds(run: WatchRun, start: float, end: float) -> list[Sound]:
    """Only the caller's own subtitles are taken on trust. A file's may be partial, or foreign."""
    return [] if run.source.given_cues or start >= end else run.source.voices(start, end)


def _said_by(cue: Cue, time: float) -> Cue:
    """The part of a subtitle line that has been spoken, taking its pace as even."""
    if cue.end <= time:
        return cue
    spoken = cue.text[: int(len(cue.text) * (time - cue.start) / (cue.end - cue.start)) + 1]
    return replace(cue, end=time, text=spoken.rpartition(" ")[0] if " " in cue.text else spoken)


def _windows(run: WatchRun, start: float) -> Iterator[Window]:
    """Stretches of sound, each cut at a pause so that no word is split."""
    seen = run.memory.mark("glance")
    ended = seen.ended_at == run.source.duration
    horizon = seen.through if ended else math.floor(min(run.until, seen.through))
    if not ended and hears_first(run):
        ended = run.until >= run.source.duration
        horizon = run.source.duration if ended else math.floor(run.until)
    if run.seam is not None:
        ended, horizon = True, run.seam
    while (limit := start + WINDOW) <= horizon or ended:
        last = ended and limit >= horizon
        end = limit = min(limit, horizon)
        heard = [(sound, run.models.speech.voiced(sound)) for sound in _sounds(run, start, limit)]
        unfinished = [
            voices[-1][0] for _, voices in heard if voices and voices[-1][1] > WINDOW - 0.5
        ]
        if unfinished and not last and min(unfinished) > WINDOW / 2:
            end = start + min(unfinished)
        spoken = [
            sound[: round((end - start) * SPEECH_RATE)]
            for sound, voices in heard
            if voices and start + voices[0][0] < end
        ]
        # Known at a whole second, since a watch that stops between two has got no further.
        yield Window(start, end, min(math.ceil(limit), horizon), spoken, last)
        if last:
            return
        start = end


def _transcribed(run: WatchRun, windows: Sequence[Window]) -> list[Record]:
    """Each line that neither the subtitles nor another track hold already."""
    heard = iter(run.models.speech.transcribe([one for w in windows for one in w.sounds]))
    records = []
    for window in (window for window in windows if window.sounds):
        known = run.source.subtitles(window.start, window.end)
        for cues in islice(heard, len(window.sounds)):
            placed = (Cue(window.start + c.start, window.start + c.end, c.text) for c in cues)
            fresh = [cue for cue in placed if not _is_among(cue, known)]
            records += [_record(cue, window.known_at) for cue in fresh]
            known += fresh
    return records


def _is_among(cue: Cue, others: Sequence[Cue]) -> bool:
    """By letters, since Whisper misspells. Three in a row count, or one Chinese character."""
    start, end = cue.start - OUT_OF_STEP, cue.end + OUT_OF_STEP
    near = "".join(other.text for other in others if other.start < end and other.end > start)
    said, written = (re.sub(r"\W", "", text.casefold()) for text in (cue.text, near))
    blocks = SequenceMatcher(None, said, written, autojunk=False).get_matching_blocks()
    shared = (said[block.a :][: block.size] for block in blocks)
    return sum(len(s) for s in shared if len(s.encode()) > 2 or s == said) > SAME_WORDS * len(said)


def _record(cue: Cue, known_at: float) -> Record:
    return Record(
        id=record_id("speech", cue.start, f"{zlib.crc32(f'{cue.speaker}{cue.text}'.encode()):x}"),
        layer="speech",
        start=round(cue.start, 2),
        end=min(round(cue.end, 2), known_at),
        known_at=known_at,
        # In the text too, so that searches and models know who spoke.
        text=f"{cue.speaker}: {cue.text}" if cue.speaker else cue.text,
        data={"speaker": cue.speaker} if cue.speaker else {},
    )


def _mark(run: WatchRun, window: Window, gaps: list[Gap]) -> Watermark:
    # Nothing more can be known until the next window is full.
    through = window.end if window.last else math.ceil(window.end + WINDOW) - 2
    return Watermark(
        through=through,
        ended_at=run.source.duration if window.last else None,
        gaps=gaps,
        state={"cursor": window.end},
    )
