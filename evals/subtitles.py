"""The subtitle files that benchmarks keep apart from their videos."""

import math
from pathlib import Path

import pysubs2

from backglance.evals.files import Row, blaming, convert_rows, sexagesimal
from backglance.video.source import Cue, open_source


def read_cues(path: Path, start: float, video: Path) -> list[Cue]:
    """On the clock of `video`, a clip that begins `start` seconds into the subtitles."""
    if path.suffix == ".json":
        cues = convert_rows(path, _json_cue)
    else:
        with blaming(path):
            events = pysubs2.load(str(path), "utf-8-sig", "srt")
        cues = [Cue(event.start / 1000, event.end / 1000, event.plaintext) for event in events]
    duration = open_source(video).duration
    return [
        Cue(max(cue.start - start, 0), min(cue.end - start, duration), " ".join(cue.text.split()))
        for cue in cues
        if cue.end > start and cue.start - start < duration and cue.text.strip()
    ]


def _json_cue(row: Row) -> list[Cue]:
    """LongVideoBench has two shapes."""
    if "timestamp" not in row:
        return [Cue(sexagesimal(row["start"]), sexagesimal(row["end"]), row["line"])]
    start, end = row["timestamp"]
    return [Cue(float(start), math.inf if end is None else float(end), row["text"])]
