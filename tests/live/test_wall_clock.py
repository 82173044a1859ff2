from datetime import datetime
from pathlib import Path

import pytest

from backglance import Backglance, InputError
from backglance.graph.small.times_of_day import time_of_day
from backglance.graph.time_range import UNRECORDED
from backglance.memory.records import Span
from backglance.video.source import Part, Source
from support.cli import free_port, write_squares
from support.fakes import fake_models
from support.questions import named_in

NOW = datetime(2026, 3, 9, 11, 0)  # A Monday. New York's clocks went forward the night before.
HOUR = 3600
TIME_ZONE = "EST5EDT,M3.2.0,M11.1.0"

pytestmark = pytest.mark.usefixtures("time_zone")


def range_in(question, source):
    return named_in(question, source, NOW.timestamp())[0]


def recording(hours=7, live=False):
    """It began on Sunday at 9:00."""
    part = Part("a", Path("a"), 0.0, hours * HOUR, recorded=datetime(2026, 3, 8, 9).timestamp())
    source = Source("a", "a", "a", [part])
    source.live = live
    return source


@pytest.mark.parametrize(
    ("words", "span"),
    [
        ("at 9:50 yesterday", Span(3000, 3060)),
        ("yesterday at 9:50:30", Span(3028, 3032)),
        ("at 2:30 yesterday", Span(5.5 * HOUR, 5.5 * HOUR + 60)),
        ("between 2 and 3 pm", Span(5 * HOUR, 6 * HOUR)),
        ("from 11 to 1 pm on Sunday", Span(2 * HOUR, 4 * HOUR)),
        ("around noon on March 8", Span(3 * HOUR - 300, 3 * HOUR + 300)),
        ("on 2026-03-08 after 3pm", Span(6 * HOUR, 7 * HOUR)),
        ("before 10 a.m.", Span(0, HOUR)),
        ("yesterday morning", Span(0, 3 * HOUR)),
        ("at 14:00:10", Span(5 * HOUR + 8, 5 * HOUR + 12)),
        ("at 9:50 today", UNRECORDED),
        ("at 9:50 pm", UNRECORDED),
        ("last night", UNRECORDED),
    ],
)
def test_a_time_of_day_becomes_a_range(words, span):
    named, rest = named_in(f"Who came {words}", recording(), NOW.timestamp())
    assert (named.span, rest) == (span, "Who came")


@pytest.mark.parametrize(
    "words", ["at 12:30", "at 3 tables", "at 20 seconds", "with today's paper", "on holiday"]
)
def test_other_words_are_left_alone(words):
    assert time_of_day(f"Who came {words}", recording(), NOW) is None


@pytest.mark.parametrize(
    ("question", "growing", "ranged"),
    [
        ("What will we cover today?", False, False),
        ("What did we cover this morning?", False, False),
        ("What will we cover today?", True, False),
        ("Who came today?", True, True),
    ],
)
def test_today_may_be_the_day_of_the_recording(question, growing, ranged):
    source = recording()
    source.growing = growing
    assert (range_in(question, source) is not None) == ranged


def test_a_bare_time_is_of_the_day_if_it_cannot_be_the_videos_or_the_source_is_live():
    assert range_in("Who came at 9:05", recording(0.1)).span == Span(300, 360)
    assert range_in("Who came at 12:30", recording(live=True)).span == Span(12600, 12660)


def test_a_live_source_counts_back_from_the_wall_clock():
    source = recording(live=True)
    assert range_in("Who came in the last 2 hours", source).span == UNRECORDED
    assert range_in("Who came in the last 20 hours", source).span == Span(6 * HOUR, 7 * HOUR)


def test_a_range_leaves_out_footage_of_other_times_in_a_folder_filled_out_of_order():
    def part(start, seconds, minute):
        began = datetime(2026, 3, 8, 9, minute).timestamp()
        return Part(str(minute), Path("a"), start, seconds, recorded=began)

    source = Source("a", "a", "a", [part(0, 60, 0), part(60, 60, 50), part(120, 120, 1)])
    found = range_in("Who came between 9:00 and 9:03 yesterday?", source)
    assert (found.span, found.whole) == (Span(120, 240), False)

    source.parts[1] = Part("undated", Path("a"), 60, 60)
    assert range_in("Who came yesterday?", source).span == Span(0, 240)


def test_the_start_is_remembered(tmp_path):
    path = write_squares(tmp_path / "a.mp4")
    Backglance(models=fake_models(name="fake-500m"), start="1 March 2026 2:30 pm").watch(path)
    video = Backglance(models=fake_models(name="fake-500m")).open(path)
    assert video.source.started.isoformat() == "2026-03-01T14:30:00-05:00"
    answer = video.ask("Is there a blue square at 14:30:06?")
    assert (answer.contract.start, answer.contract.end, answer.status) == (4, 8, "answered")
    assert video.ask("What colour is the square at 9 am?").status == "not_watched"
    partly = video.ask("What colour is the square between 2 and 3 pm?")
    assert "Only part" in partly.notes[0] and not answer.notes
    with pytest.raises(InputError, match="not a date"):
        Backglance(models=fake_models(name="fake-500m"), start="whenever").open(path)


def test_frames_clips_and_forgetting_need_no_model_server(tmp_path):
    path = write_squares(tmp_path / "a.mp4")
    Backglance(models=fake_models(name="fake-500m")).watch(path)
    library = Backglance(base_url=f"http://127.0.0.1:{free_port()}/v1")
    video = library.open(path)
    assert video.frame(1).any() and video.clip(0, 1, tmp_path / "b.mp4").exists()
    assert len(library.forget(path)) == 1
