"""Odd and changing sources, through watch and ask."""

import shutil
import wave
from pathlib import Path

import pytest

from backglance.errors import InputError
from support.fakes import colours_in, scene
from support.stories import library, requests_of, sentences, spans, story, view_of
from support.videos import write_video

QUESTION = "What colour is the square?"
each_profile = pytest.mark.parametrize("profile", ["capable", "small"])


def cited_colours(video, answer):
    return colours_in(video.frame(answer.citations[0]))


@each_profile
def test_sound_alone_is_watched_as_speech(profile):
    with wave.open("talk.wav", "wb") as file:
        file.setparams((1, 2, 16000, 0, "NONE", ""))
        file.writeframes((sentences(10, (4, 6)) * 32767).astype("<i2").tobytes())
    video = library(profile=profile).watch("talk.wav")
    assert requests_of(video) == []
    assert spans(video.ask("What is said after tone3?").citations) == [(4, 6)]
    events = [event for chapter in video.recap() for event in chapter.events]
    assert (events[0].start, events[-1].end) == (0, 10)
    assert "tone3 tone4" in events[-1].text


@each_profile
@pytest.mark.parametrize("seconds", [0.1, 40], ids=["one frame", "one still shot"])
def test_a_silent_picture_asked_about_at_zero_and_past_the_end(profile, seconds):
    path = write_video("still.mp4", lambda _: scene("blue"), seconds, 10 if seconds < 1 else 1)
    video = library(profile=profile).open(path)
    assert cited_colours(video, video.ask(QUESTION, at=0)) == ["blue"]
    late = video.ask(QUESTION, at=999)
    assert (late.at, cited_colours(video, late)) == (seconds, ["blue"])
    assert "The video ends at" in late.notes[0]
    noted = [len(view_of(video)[layer]) for layer in ("observations", "episodes")]
    assert noted == [profile == "capable", 1]


@pytest.mark.parametrize("method", ["deltastreamer", "oasis", "eventmem", "tapestry"])
def test_every_preset_takes_one_frame_and_a_question_at_zero(method):
    video = library(method=method).open(write_video("one.mp4", lambda _: scene("blue"), 0.1))
    assert [video.ask(QUESTION, at=at).status for at in (0, None)] == ["answered"] * 2
    assert spans(view_of(video)["episodes"]) == [(0, 0.1)]


def test_a_truncated_file_gives_what_it_holds_and_names_the_rest():
    path = story("cut.mp4", ["red", "green", "blue", "yellow"], options={"g": "1"})
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 6 // 10])
    video = library().open(path)
    report = video.watch()
    assert 6 < report.duration < 18
    assert [(gap.start, gap.end) for gap in report.gaps] == [(report.duration, 24)]
    assert report.failed_calls == 0
    assert (
        library(profile="small").open(path).ask("What colour is it at 0:22?").status
        == "not_watched"
    )
    assert video.watch().usage.model_calls == 0


@pytest.mark.parametrize("method", ["backglance", "eventmem"])
def test_a_deleted_file_in_a_folder_spoils_no_neighbour(method):
    Path("cam").mkdir()
    for number, colour in enumerate(["red", "green", "blue"]):
        story(f"cam/{number}.mp4", [colour], each=5.5)
    library(method=method).watch("cam", until=2)
    Path("cam/1.mp4").unlink()
    video = library(method=method).open("cam")
    assert video.watch().failed_calls == 0
    assert "blue" in view_of(video)["episodes"][-1].text
    if method == "backglance":
        assert spans(video.watch().gaps) == [(5.5, 11)]
        assert (
            library(profile="small").open("cam").ask("What colour is it at 0:08?").status
            == "not_watched"
        )


def test_a_folder_that_grows_is_watched_only_where_it_is_new():
    Path("cam").mkdir()
    story("cam/1.mp4", ["red"], each=5.5, sound=sentences(5.5, (1, 2)))
    library().watch("cam")
    story("cam/2.mp4", ["green"], sound=sentences(6, (2, 3)))
    video = library().watch("cam")
    assert {colours_in(r.images[-1])[0] for r in requests_of(video)} == {"green"}
    assert view_of(video)["episodes"][0].text == "A red square."
    assert view_of(video)["speech"].start.tolist() == [1, 7.5]
    found = next(match for match in video.search("green square") if match.kind == "frame")
    assert video.source.locate(found.start)[0].name == "2.mp4"


def test_an_overwritten_video_is_never_answered_from_its_old_memory():
    videos = library()
    old = videos.watch(story("door.mp4", ["red"]))
    story("door.mp4", ["green"])
    video = videos.open("door.mp4")
    requests_of(video).clear()
    assert cited_colours(video, video.ask(QUESTION)) == ["green"]
    assert not any("red square" in request.text for request in requests_of(video))
    assert video.source.id != old.source.id


def test_a_moved_video_keeps_its_memory():
    library().watch(story("door.mp4", ["red"]))
    video = library().watch(shutil.move("door.mp4", "hall.mp4"))
    assert requests_of(video) == []
    assert Path(video.ask(QUESTION).citations[0].file).name == "hall.mp4"


@each_profile
def test_with_the_source_gone_answers_come_from_memory_and_say_so(profile):
    path = story("door.mp4", ["red", "green"])
    library(profile=profile).watch(path)
    path.unlink()
    video = library(profile=profile).open(path)
    answer = video.ask("What colour is the green square?")
    assert "memory alone" in answer.notes[0]
    assert answer.citations and all(citation.expired for citation in answer.citations)
    if profile == "small":  # Its captions are not to be trusted without the pixels.
        assert answer.status == "unsure" and answer.citations[0].start >= 6
    else:
        assert "green square." in requests_of(video)[-1].text
    with pytest.raises(InputError):
        library().open("never-seen.mp4")


def test_what_was_never_watched_is_not_told_as_idle():
    path = story("door.mp4", ["red"] * 10)
    library().watch(path, until=10)
    path.unlink()
    last = library().open(path).recap()[-1].events[-1]
    assert (last.start, last.end, last.kind) == (10, 60, "not_watched")


def test_subtitles_in_any_script_are_kept_whole_and_found():
    lines = {
        "钥匙": "我把钥匙放在桌子上了",
        "поезд": "Поезд уходит в полдень",
        "चाबी": "चाबी मेज़ पर है",
    }
    cues = (f"{n}\n00:00:{n}0,000 --> 00:00:{n}4,000\n{t}\n" for n, t in enumerate(lines.values()))
    Path("talk.srt").write_text("\n".join(cues), "utf-8-sig", newline="\r\n")
    video = library().open(story("talk.mp4", [""], each=30))
    for number, (word, line) in enumerate(lines.items()):
        best = video.search(word)[0]
        assert (best.kind, best.start, best.text) == ("speech", 10 * number, line)
    assert [m.text for m in video.search("Поезд", at=12) if m.start == 10] == ["Поезд"]
