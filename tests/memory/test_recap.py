from itertools import pairwise

import pytest

from backglance.memory.recap import recap
from backglance.memory.records import Span
from backglance.video.source import Gap
from support.stories import note, view_over


def events(span, at=100):
    """A van, a long wait, a hole in the recording, a dog, a failed call, and what is still new."""
    shots = {"van": range(10), "dog": range(70, 80), "cat": range(80, 90), "fox": range(90, 100)}
    records = [note("frames", time, text=name) for name, times in shots.items() for time in times]
    records += [
        note("episodes", 0, 10, "A van parks. Its door opens."),
        note("episodes", 70, 80, "A dog barks."),
        note("episodes", 80, 90, "", failure="timed out"),
        note("speech", 72, 74, "Quiet!"),
    ]
    chapters = recap(view_over(records, at, gaps=[Gap(50, 70, "no signal")]), span)
    return chapters, [event for chapter in chapters for event in chapter.events]


def test_idle_unwatched_and_undescribed_stretches_are_told_apart():
    chapters, told = events(Span(0, 100))
    assert [(event.start, event.kind, event.text) for event in told] == [
        (0, "event", "A van parks. Its door opens."),
        (10, "idle", "The picture does not change."),
        (50, "not_watched", "Not watched: no signal"),
        (70, "event", "A dog barks. Said: “Quiet!”"),
        (80, "event", "Not described: timed out"),
        (90, "event", "Not described yet."),
    ]
    assert [(chapter.start, chapter.title) for chapter in chapters[:2]] == [
        (0, "A van parks"),
        (70, "A dog barks"),
    ]


@pytest.mark.parametrize("span", [Span(0, 100), Span(5, 75), Span(55, 56), Span(20, 30)])
def test_chapters_and_events_cover_the_whole_range(span):
    for parts in events(span):
        assert (parts[0].start, parts[-1].end) == (span.start, span.end)
        assert all(first.end == second.start for first, second in pairwise(parts))
