"""Folders as recorders fill them: several cameras, late files, and files that grow."""

import json
import shutil
import threading
import wave
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime, timedelta
from pathlib import Path

import pytest

from backglance.memory import forest
from backglance.memory.store import Store
from backglance.models.ocr import Line
from backglance.video.identity import content_id, stamp_of
from support.cameras import eventually, watching
from support.fakes import Pictures, Reader, colours_in
from support.stories import library, memory_of, requests_of, sentences, spans, story, view_of
from support.yard import write_yard, yard_library


@pytest.fixture(autouse=True)
def folder():
    Path("cam").mkdir()


def clip(second, camera, *colours, **more):
    return story(f"cam/2025-07-01_09-30-{second:02}-{camera}.mp4", colours, **more)


def described(video):
    return {c for r in requests_of(video, "WindowObservation") for c in colours_in(r.images[-1])}


def told(video):
    return [(episode.start, episode.end, episode.text) for episode in view_of(video)["episodes"]]


def test_two_cameras_share_one_clock_and_are_named():
    clip(0, "front", "red", sound=sentences(6, (1, 2)))
    clip(0, "back", "blue", sound=sentences(6, (1, 2)))
    clip(6, "front", "green")
    clip(6, "back", "blue", "blue", each=3, fps=3)
    video = library(profile="small").open("cam")
    assert video.duration == 12
    assert [colours_in(video.frame(at)) for at in (3, 9)] == [["red", "blue"], ["green", "blue"]]
    best = video.search("green square")[0]
    assert (best.camera, 6 <= best.start < 12) == ("front", True)
    answer = video.ask("Is there a green square at 09:30:09?", quick=True)
    cited = answer.citations[0]
    assert (answer.contract.start, answer.contract.end, answer.notes[1:]) == (7, 11, [])
    assert (cited.camera, Path(cited.file).name) == ("front", "2025-07-01_09-30-06-front.mp4")
    assert spans(video.transcript()) == [(1, 2)]


def test_a_meeting_and_its_sound_file_count_once():
    story("cam/GMT20250701-093000_Recording_160x96.mp4", ["red"], sound=sentences(6, (1, 2)))
    with wave.open("cam/GMT20250701-093000_Recording.wav", "wb") as file:
        file.setparams((1, 2, 16000, 0, "NONE", ""))
        file.writeframes((sentences(6, (1, 2)) * 32767).astype("<i2").tobytes())
    Path("cam/GMT20250701-093000_Recording.transcript.vtt").write_text(
        "WEBVTT\n\n00:01.000 --> 00:02.000\nIda Roth: tone3 tone4\n\n"
        "00:04.000 --> 00:05.000\nKim: Agreed.\n"
    )
    for source in ("cam", "cam/GMT20250701-093000_Recording_160x96.mp4"):
        video = library().open(source)
        assert [(line.start, line.speaker) for line in video.transcript()] == [
            (1, "Ida Roth"),
            (4, "Kim"),
        ]
        assert video.duration == 6 and colours_in(video.frame(6)) == ["red"]


def test_a_late_file_takes_its_place_and_only_it_is_watched(monkeypatch):
    monkeypatch.setattr("backglance.memory.store.VOLUME", 8)
    clip(0, "door", "red", each=12.5)
    gone = clip(40, "door", "blue", "yellow", each=12, sound=sentences(24, (1, 2)))
    first = library().watch("cam")
    assert [alert.time for alert in first.alerts(["a blue square"])] == [13]
    gone.unlink()
    clip(20, "door", "green", each=11, sound=sentences(11, (3, 4)))
    for crash in ("put", "replace_marks"):  # Before the move counts, and after.
        with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
            patch.setattr(Store, crash, lambda *_: 1 / 0)
            library().open("cam")

    video = library().open("cam")
    assert (video.watch().gaps, described(video)) == ([], {"green"})
    for time, colour in ((6, "red"), (18, "green"), (30, "blue"), (42, "yellow")):
        assert [colour in text for start, end, text in told(video) if start < time < end] == [True]
    assert spans(video.transcript()) == [(15.5, 16.5), (24.5, 25.5)]
    frames = [match.start for match in video.search("yellow square") if match.kind == "frame"]
    assert frames[0] >= 35.5
    assert [alert.time for alert in video.fired()] == [24]
    assert spans(first.transcript()) == spans(video.transcript())  # It was open all the while.


def test_the_forest_and_a_conversation_outlast_a_late_file(monkeypatch):
    monkeypatch.setattr("backglance.memory.store.VOLUME", 4)
    clip(20, "door", "red", "green", "blue", "yellow", "red", "green", each=12)
    library().watch("cam").ask("What colour is the square?", thread="one")
    clip(0, "door", "blue", each=12)
    view = view_of(library().watch("cam"))
    edges = [edge for root in forest.roots(view) for edge in (root.start, root.end)]
    assert (edges[0], edges[-1], edges[1:-1:2]) == (0, 84, edges[2::2]) and len(edges) <= 8
    assert spans(view["dialogue"]) == [(84, 84)]


def as_format_1(video, *files):
    """Its card as that format has it, with these files end to end."""
    path = memory_of(video).store.folder / "card.json"
    card = json.loads(path.read_text())
    card["details"]["parts"] = [
        {"id": id, "path": str(file.absolute()), "start": 6.0 * n, "duration": 6.0, "stamp": stamp}
        for n, (file, id, stamp) in enumerate(files)
    ]
    path.write_text(json.dumps(card))


def test_cameras_that_format_1_laid_end_to_end_keep_their_notes():
    story("cam/1.mp4", ["red"]), story("cam/2.mp4", ["blue"])
    old = library().watch("cam")
    notes = {note.text for layer in ("observations", "episodes") for note in view_of(old)[layer]}
    names = [f"cam/20250701_093000_{camera}.mp4" for camera in ("back", "front")]
    files = [Path(f"cam/{n}.mp4").rename(name) for n, name in enumerate(names, 1)]
    as_format_1(old, *((file, content_id(file), stamp_of(file)) for file in files))
    video = library().watch("cam")
    view = view_of(video)
    assert video.duration == 6 and told(video) == [(0, 6, "A red and a blue square.")]
    assert notes <= {note.text for layer in ("observations", "pins") for note in view[layer]}


@pytest.mark.parametrize("both", [False, True])
def test_a_deleted_file_keeps_its_memory_when_a_camera_joins_it(both):
    first = clip(0, "front", "red", sound=sentences(6, (1, 2)))
    library().watch("cam")
    first.unlink()
    second = clip(0, "back", "blue")
    if both:
        library().watch("cam"), second.unlink()
        clip(0, "left", "green")
    video = library().watch("cam")
    assert video.duration == 6 and spans(video.transcript()) == [(1, 2)]
    assert len(view_of(video)["frames"]) == 6 * (2 + both)


def test_a_deleted_files_tracks_outlast_the_cameras_that_join_it():
    def film(second, camera, colour, *places):
        name = f"cam/2025-07-01_09-30-{second:02}-{camera}.mp4"
        return Path(write_yard(name, 6, plot=[(colour, 0.4, places)]))

    def tracks(start=0):
        video = yard_library().open("cam")
        found = video.tracks(start)
        assert all(len(view_of(video)["crops"].named(one.portrait.record)) == 1 for one in found)
        return sorted((one.label, round(one.start), round(one.end)) for one in found)

    parked = film(20, "front", "green", (1, 1.0), (3, 0.6), (6, 0.6))
    assert tracks() == [("car", 1, 6)]
    parked.unlink()
    passed = film(20, "back", "red", (1, -0.1), (4.6, 1.0))
    assert [label for label, *_ in tracks()] == ["car", "person"]
    passed.unlink()
    for second in (0, 20, 40):
        film(second, "left", "red", (1, -0.1), (2, 0.1 + second / 50))
    assert tracks()[0] == ("car", 7, 12) and ("person", 8, 12) in tracks()
    assert tracks(11.5)[0] == ("car", 7, 12) and "car" not in str(tracks(13))


def test_notes_outlast_one_camera_after_another():
    seen, summaries = set(), set()
    for camera, colour in (("front", "red"), ("back", "blue"), ("left", "green")):
        clip(0, camera, colour, each=2)
        view = view_of(library().watch("cam"))
        assert seen <= {note.text for note in view["observations"]}
        assert summaries <= {pin.text for pin in view["pins"]}
        seen |= {note.text for note in view["observations"] if note.text}
        summaries |= {episode.text for episode in view["episodes"]}
    assert len(summaries) == 3


def test_the_library_finishes_a_move_that_a_crash_cut_short(monkeypatch):
    clip(0, "door", "red", each=2), clip(20, "door", "green", each=2)
    library().open("cam").watch(quick=True)
    clip(10, "door", "blue", each=2)
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(Store, "replace_marks", lambda *_: 1 / 0)
        library().open("cam")
    assert library().search("red square")[0].start < 2


def written(share, whole, name="cam/now.ts"):
    """As a recorder leaves it, in the middle of a packet."""
    content = whole.read_bytes()
    Path(name).write_bytes(content[: int(len(content) * share)])


@pytest.mark.parametrize("suffix", ["ts", "mp4"])
def test_a_growing_file_is_read_once(suffix, monkeypatch):
    whole = story(f"whole.{suffix}", ["", "red", "", "blue"], options={"g": "2"})
    video, embedded, images = None, [], Pictures.images
    monkeypatch.setattr(Pictures, "images", lambda s, new: embedded.extend(new) or images(s, new))
    for share in (0.6, 1):
        written(share, whole, f"cam/now.{suffix}")
        video = video or library().open("cam")
        report = video.watch(quick=True)
    assert (report.duration, report.gaps, len(video.source.parts)) == (24, [], 1)
    in_steps = len(embedded)
    library().open(whole).watch(quick=True)
    assert in_steps <= len(embedded) - in_steps + 4  # A second may be read again at each look.
    fired = [alert.time for alert in video.alerts(["a red square", "a blue square"])]
    assert fired == pytest.approx([6, 18], abs=1)


def test_a_camera_that_catches_up_with_another_leaves_no_gap():
    story("cam/20250701_093000_front.ts", ["red"], 12)
    whole = story("whole.ts", ["green", "green", "blue", "green"], options={"g": "2"})
    for share in (0.2, 1):
        written(share, whole, "cam/20250701_093003_rear.ts")
        report = library().open("cam").watch(quick=True)
    assert (report.duration, report.gaps) == (27, [])


def test_a_file_without_its_index_is_a_gap_only_until_it_has_one():
    story("cam/1.mp4", ["red"])
    video = library(profile="small").watch("cam")
    assert video.ask("When does a blue square appear?").status == "not_found"
    whole = story("whole.mov", ["blue"])
    written(0.5, whole, "cam/2.mov")
    answer = video.ask("When does a blue square appear?")
    assert answer.status == "unsure" and "2.mov cannot be opened" in answer.notes[-1]
    shutil.copy(whole, "cam/2.mov")
    assert video.watch().gaps == []
    assert video.ask("When does a blue square appear?").status == "answered"


def test_a_followed_folder_fires_once_for_each_occurrence(monkeypatch):
    monkeypatch.setattr("backglance.watch.following.POLL", 0.05)
    whole = story("whole.ts", ["", "red", "red", "", "", "red", ""], options={"g": "2"})
    written(0.3, whole, "cam/2.ts")
    video, stop, fired = library(profile="small").open("cam"), threading.Event(), []

    def follow():
        for alert in video.alerts(["a red square"], stop=stop, follow=True):
            fired.append(alert.time)

    with ThreadPoolExecutor(1) as pool:
        following = pool.submit(follow)
        try:
            eventually(lambda: fired or following.done())
            written(1, whole, "cam/2.ts")
            eventually(lambda: fired[1:] or following.done())
            story("late.mp4", ["", "red", ""], each=4).rename("cam/1.mp4")
            eventually(lambda: fired[2:] or following.done())
        finally:
            stop.set()
    following.result()
    assert fired == [6, 30, 4]
    assert [alert.time for alert in video.fired()] == [4, 18, 42]


@pytest.mark.parametrize(
    ("form", "doubted"), [("%Y-%m-%d%H:%M:%S", False), ("%m/%d/%Y Tue %I:%M:%S %p", True)]
)
def test_a_clock_in_the_picture_dates_a_file(form, doubted, monkeypatch):
    began = datetime(2025, 1, 7, 14, 3, 50)
    shown = (f"{began + timedelta(seconds=n):{form}}" for n in range(99))
    monkeypatch.setattr(Reader, "skim", lambda *_: [Line(next(shown), (0, 0, 0.5, 0.1), 1)])
    story("cam/export.mp4", ["red", "blue"])
    answer = library(profile="small").open("cam").ask("What colour is it at 14:03:59?", quick=True)
    assert (answer.contract.start, answer.contract.end) == (7, 11)
    assert any("2025-07-01" in note and "--start" in note for note in answer.notes) == doubted
    assert library().open("cam").source.started == began.astimezone()


def test_a_time_of_day_that_is_not_known_is_said_to_be_so():
    answer = library(profile="small").open(story("a.mp4", ["red"])).ask("Who came at 3 pm?")
    assert "not known when a.mp4" in answer.notes[0] and "--start" in answer.notes[0]


def test_a_followed_watch_waits_for_footage_up_to_its_end(monkeypatch):
    monkeypatch.setattr("backglance.watch.following.POLL", 0.05)
    story("cam/1.mp4", ["red"], 2)
    video = library().open("cam")
    with watching(video, until=3, quick=True, follow=True) as report:
        eventually(lambda: any(card.watched == 2 for card in library().sources()))
        story("next.mp4", ["blue"], 2).rename("cam/2.mp4")
        assert report.result(120).duration == 3
    assert video.search("blue square", at=3)[0].start >= 2
