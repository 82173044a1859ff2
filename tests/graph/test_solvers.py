"""The contract's default steps, which decide for a small model."""

import math
from functools import wraps

import pytest
from langchain_core.tools import StructuredTool

from support.fakes import scene
from support.stories import library, replying, sentences, story
from support.videos import write_video

STORY = ["", "red", "", "green", "", "red", "", "blue", "", "red", ""]  # Four seconds each.


@pytest.fixture(scope="module")
def visits(tmp_path_factory):
    path = tmp_path_factory.mktemp("visits") / "visits.mp4"
    return story(path, STORY, each=4, sound=sentences(44, (20, 22)))


@pytest.fixture
def video(visits):
    return library(profile="small", home=visits.parent / "home").watch(visits)


def cited(answer):
    return [(citation.start, citation.end) for citation in answer.citations]


def test_when_gives_the_span(video):
    answer = video.ask("when does the blue square appear")
    assert (answer.text, cited(answer)) == ("That is from 0:28 to 0:32.", [(28, 32)])


def test_when_chooses_among_offered_times(video):
    options = ["0:04 to 0:08", "0:12 to 0:16", "0:28 to 0:32"]
    assert video.ask("when is the green square there", options=options).choice == "B"


@pytest.mark.parametrize(
    ("nth", "span"), [("first", (4, 8)), ("second", (20, 24)), ("last", (36, 40))]
)
def test_the_nth_time(video, nth, span):
    assert cited(video.ask(f"when does the red square appear the {nth} time")) == [span]


def test_a_count_lists_each_occurrence_up_to_the_question(video):
    question = "how many times does a red square appear"
    answer = video.ask(question)
    assert (answer.count, cited(answer)) == (3, [(4, 8), (20, 24), (36, 40)])
    assert video.ask(question, at=30).count == 2


def test_playing_a_clip_backwards_reverses_the_order(video, tmp_path):
    backwards = library(profile="small").watch(story(tmp_path / "back.mp4", STORY[::-1], each=4))
    question = "which comes first, the blue square or the green square"
    assert video.ask(question).text.startswith("The green square.")
    assert backwards.ask(question).text.startswith("The blue square.")
    before = "was the green square there before the blue square"
    assert [one.ask(before, options=["Yes", "No"]).choice for one in (video, backwards)] == [
        "A",
        "B",
    ]


def test_now_shows_only_the_newest_frames(video):
    answer = video.ask("what colour is the square now", at=15, options=["red", "green", "blue"])
    shown = {piece.moment for step in answer.trace for piece in step.shown if piece.kind == "frame"}
    assert answer.choice == "B"
    assert shown == {14, 15}


def test_after_an_event_looks_only_beyond_it(video):
    answer = video.ask("what is there after the green square", options=["a red one", "a blue one"])
    assert answer.choice == "A"
    assert all(16 <= citation.start <= 24 for citation in answer.citations)


def test_said_quotes_the_words(video):
    answer = video.ask("what does she say about tone4")
    assert "“tone3 tone4 tone5 tone6”" in answer.text
    assert [(citation.kind, citation.start) for citation in answer.citations] == [("speech", 20)]


@pytest.mark.parametrize(
    "options",
    [None, ["Round", "Square"], ["Round", "It is not shown"], ["Cannot be determined", "Big"]],
)
def test_an_honest_no_does_not_depend_on_the_options(video, options):
    answer = video.ask("what shape is the yellow box", options=options)
    assert (answer.status, answer.citations) == ("not_found", [])
    assert (answer.choice is None) == (options is None)


def test_no_becomes_unsure_without_a_scan(visits):
    def nothing(request):
        return {"evidence": [], "status": "not_found", "text": "There is none."}

    assert library(nothing, method="uniform").open(visits).ask("any yellow?").status == "unsure"


def test_a_time_beyond_the_question_was_not_watched(video):
    assert video.ask("what is there at 0:30", at=10).status == "not_watched"


def test_things_in_one_picture_are_counted_with_their_boxes(tmp_path):
    video = library(profile="small").watch(story(tmp_path / "two.mp4", ["red blue"]))
    answer = video.ask("how many squares are there")
    assert answer.count == len(answer.citations[0].boxes) == 2


@pytest.mark.parametrize(("repeats", "period"), [(5, 1.6), (9, 0.8)])
def test_repetitions_of_a_movement_are_counted(tmp_path, repeats, period):
    def draw(time):
        return scene("red", slide=(1 - math.cos(2 * math.pi * time / period)) / 2)

    path = write_video(tmp_path / "jumps.mp4", draw, repeats * period)
    assert (
        library(profile="small").watch(path).ask("how many times does the red square jump").count
        == repeats
    )


@pytest.mark.parametrize(("way", "start"), [("From the top", 0), ("From the bottom", 1)])
def test_direction_comes_from_the_track(tmp_path, way, start):
    path = write_video(
        tmp_path / "a.mp4", lambda time: scene("red", slide=abs(start - time / 4)), 4
    )
    assert (
        library(profile="small")
        .watch(path)
        .ask("which way does the red square go")
        .text.startswith(way)
    )


def test_each_tool_that_the_trace_names_was_invoked(video, monkeypatch):
    invoked, run = [], StructuredTool._run

    @wraps(run)
    def noting(tool, *arguments, **named):
        invoked.append(tool.name)
        return run(tool, *arguments, **named)

    monkeypatch.setattr(StructuredTool, "_run", noting)
    questions = [
        "how many red squares came",
        "which way does the blue square go",
        "what is written",
    ]
    named = [step.tool for text in questions for step in video.ask(text).trace if step.tool]
    assert named == invoked and {"list_occurrences", "detect", "track", "read_text"} == set(named)


def test_a_small_models_words_are_kept_whole_but_are_not_firm(visits):
    text = "Prof. Lee flips it after 3 minutes."
    reply = replying(text=lambda request: None if request.body.get("logprobs") else text)
    video = library(reply, "small").open(visits)
    answer = video.ask("why is the red square there", quick=True)
    assert text.rstrip(".") in answer.text and answer.status == "unsure"


@pytest.fixture(scope="module")
def scenes(tmp_path_factory):
    """Long enough for each colour to be a scene of its own."""
    path = tmp_path_factory.mktemp("scenes") / "scenes.mp4"
    return story(path, ["red", "green", "red", "blue", "red"], each=50, fps=1)


def test_a_scan_covers_every_scene(scenes):
    video = library(profile="small", home=scenes.parent / "home").watch(scenes)
    assert video.ask("how many red squares came").count == 3
    assert cited(video.ask("when does the blue square appear after the green square")) == [
        (150, 200)
    ]
    options = ["red", "green", "blue"]
    assert (
        video.ask("what colour is the square after the green square", options=options).choice == "A"
    )
    assert (
        video.ask("when does the red square appear the 5th time").text == "I found it only 3 times."
    )


def test_mentions_are_counted_in_speech(video):
    answer = video.ask("how many times does she say tone4")
    assert (answer.count, answer.citations[0].kind) == (1, "speech")


def test_a_topic_that_is_never_spoken_of_is_not_found(video):
    assert video.ask("what does she say about penguins").status == "not_found"


def test_a_count_of_what_is_absent_is_zero(video):
    answer = video.ask("how many elephants are there")
    assert (answer.status, answer.count) == ("not_found", 0)
