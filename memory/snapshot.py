"""The bounded picture of memory that goes into a prompt."""

import numpy as np

from backglance.memory.records import Record, Vector
from backglance.memory.view import View
from backglance.memory.words import shorten
from backglance.prompts import quoted
from backglance.video.clock import clock

PINS, EPISODES, RECALLED = 6, 4, 8
TAIL_SECONDS, TAIL = 20.0, 20
LINE = 240


def snapshot(view: View, cue: Vector | None = None, story: View | None = None) -> list[Record]:
    """Pins, episodes, older observations recalled by `cue`, and the recent tail.

    `story` is an earlier view for the pins and episodes. Without a cue, the newest observation is.
    """
    story = story or view
    notes = view["observations"]
    written = np.flatnonzero(~notes.blank)
    tail = written[notes.start[written] >= view.at - TAIL_SECONDS][-TAIL:]
    older = written[: len(written) - len(tail)]
    if len(older):
        cue = notes.vectors(written[-1:])[0] if cue is None else cue
        best = np.argsort(-notes.similarity(cue)[older], kind="stable")[:RECALLED]
        older = np.sort(older[best])
    pins = story["pins"]
    points = np.flatnonzero(pins.start == pins.end)[-PINS:]  # Merged events have a length.
    return [
        *pins.records(points),
        *story["episodes"].latest(EPISODES),
        *notes.records([*older, *tail]),
    ]


def note_line(record: Record) -> str:
    times = clock(record.start) + (f"-{clock(record.end)}" if record.end > record.start else "")
    return f"{record.layer.removesuffix('s')} {times}: {quoted(shorten(record.text, LINE))}"
