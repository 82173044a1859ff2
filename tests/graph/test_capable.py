"""A capable model leads: it sets the range, spends the budget, and keeps its words."""

import re
from itertools import pairwise

import pytest

from backglance.api import Backglance
from backglance.settings import load_settings
from backglance.video.source import Cue
from support.fakes import colours_in, describe, fake_models, frames_of, plan, scene
from support.server import FakeServer, ToolCall, too_many_images
from support.stories import library, replying, requests_of, spans, story
from support.videos import write_video

NONE = {"evidence": [], "status": "not_found", "text": "There is none."}


def turns(*replies):
    """These replies, turn by turn. A dict is an answer."""

    def reply(request):
        done = sum(message["role"] == "assistant" for message in request.messages)
        given = replies[min(done, len(replies) - 1)]
        given = given(request) if callable(given) else given
        return ToolCall("answer", given) if isinstance(given, dict) else given

    return reply


def answering(text, *evidence, **more):
    return {"evidence": list(evidence), "status": "answered", "text": text, **more}


def counting(request):
    """Sightings that meet are of one square."""
    seen = re.findall(r"^(seen@([\d.]+)\S*)(?: to ([\d.]+))?:", request.text, re.MULTILINE)
    ends = [None, *(end or start for _, start, end in seen)]
    new = [label for (label, start, _), end in zip(seen, ends, strict=False) if start != end]
    return answering(f"{len(new)} times.", *new, count=len(new))


def conversation(video):
    return [request for request in requests_of(video) if request.tools]


@pytest.mark.parametrize(
    "text",
    [
        "Flip the steak after 3 minutes.",
        "The final score is 21:19.",
        "It opens at 9:30, from 12.5 s on; see [E1] and gate F2.8.\n\n- one\n- two",
        "Write to freespeech@13.org.",
        "货车在第12秒时离开。",
    ],
)
def test_the_answer_is_the_models_word_for_word(watched, text):
    answer = watched(replying(tools=turns(answering(text, "frame@2.6")))).ask("What then?")
    assert (answer.text, answer.status) == (text, "answered")


def test_labels_become_times_and_citations(watched):
    text = "From frame@7.9-frame@18.4, and it is said [speech@13]."
    answer = watched(replying(tools=turns(answering(text, "frame@34.1")))).ask("When?")
    assert answer.text == "From 0:07 to 0:18, and it is said [0:13]."
    assert spans(answer.citations) == [(34.125, 34.125), (7.875, 18.375), (13, 15)]


def test_a_label_that_was_never_shown_is_sent_back_and_never_cited(watched):
    video = watched(replying(tools=turns(answering("At frame@20.0.", "frame@20.0"))))
    answer = video.ask("When?")
    _, second = conversation(video)
    assert "unlike frame@20.0" in second.text
    assert (answer.status, answer.citations, answer.text) == ("unsure", [], "At frame@20.0.")


@pytest.mark.parametrize(
    ("named", "span"),
    [
        ({"unit": "percent", "start": 0, "end": 50}, (0, 21)),
        ({"unit": "percent", "start": 75, "end": None}, (31.5, 42)),
        ({"unit": "seconds_ago", "start": 20, "end": 0}, (22, 42)),
        ({"unit": "seconds", "start": "0:30", "end": 10}, (10, 30)),
        ({"unit": "percent", "start": "50%", "end": None}, (21, 42)),
        ({"unit": "date", "start": "2026-03-01", "end": "2026-03-01"}, (0, 42)),
        ({"unit": "seconds", "start": 9, "end": 9}, (7, 11)),
        ({"unit": "date", "start": "2026-03-01T14:30:06", "end": "2026-03-01T14:30:12"}, (6, 12)),
    ],
)
def test_the_model_sets_the_range_and_the_frames_keep_to_it(film, named, span):
    planner = replying(Plan=plan("a square", range=named))
    video = library(planner, start="2026-03-01 14:30").open(film)
    answer = video.ask("¿Qué hay ahí?", quick=True)
    assert (answer.contract.start, answer.contract.end) == span
    times = [float(label.partition("@")[2]) for label in frames_of(conversation(video)[0])]
    assert len(times) == 8 and span[0] <= min(times) < max(times) <= span[1]


@pytest.mark.parametrize("question", ["What will we cover today?", "What comes after 3 minutes?"])
def test_no_rule_sets_a_range_that_the_model_did_not(film, question):
    answer = library(start="2026-03-01 14:30").open(film).ask(question, quick=True)
    assert (answer.contract.start, answer.status) == (None, "answered")


def test_a_range_that_was_not_watched_costs_no_answer_call(watched):
    video = watched(replying(Plan=plan("it", range={"unit": "seconds", "start": 30, "end": 32})))
    assert video.ask("What is there then?", at=10).status == "not_watched"
    assert conversation(video) == []


def test_each_request_extends_the_last_and_shows_no_frame_twice(watched):
    again = ToolCall("replay", {"start": 0, "end": 42, "count": 8})
    closer = ToolCall("replay", {"start": 6, "end": 12, "count": 8})
    video = watched(replying(tools=turns(closer, [closer, again], answering("Yes.", "frame@7.9"))))
    video.ask("Is it green?")
    asked = conversation(video)
    assert len(asked) == len(requests_of(video)) - 1 == 3  # And the plan.
    for earlier, later in pairwise(asked):
        assert later.messages[: len(earlier.messages)] == earlier.messages
        assert later.body["tools"] == earlier.body["tools"]
    assert len(asked[-1].images) == len(frames_of(asked[-1])) == 15  # 7.9 s is among both eights.


def test_it_opens_with_the_whole_transcript_in_time_order(tmp_path):
    path = story(tmp_path / "talk.mp4", ["red"], each=200, fps=1)
    video = library().open(path, [Cue(3 * n, 3 * n + 2, f"Word {n}") for n in range(60)])
    video.ask("What is the gist?", quick=True)
    (request,) = conversation(video)
    times = [float(time) for time in re.findall(r"^\w+@([\d.]+)", request.text, re.MULTILINE)]
    assert request.text.count("speech@") == 60 and times == sorted(times)
    assert len(request.images) == 5 and "only in part" not in request.text

    video._library.models.chat.context = 2000
    video.ask("Which word?", quick=True)
    assert "Shown only in part: the speech." in conversation(video)[1].text


def test_a_long_range_opens_with_the_best_frames_for_each_part(tmp_path):
    path = story(tmp_path / "long.mp4", ["red", "green", "red", "blue", "red"], each=40, fps=1)
    parts = plan("a green square")["parts"] + plan("a blue square")["parts"]
    video = library(replying(Plan={"parts": parts})).open(path)
    video.ask("Where are they?", quick=True)
    assert list(frames_of(conversation(video)[0]).values()) == [["green"]] * 2 + [["blue"]] * 2


def test_now_opens_with_the_newest_frames(watched):
    video = watched()
    video.ask("What is there now?", at=20)
    assert list(frames_of(conversation(video)[0])) == ["frame@18.0", "frame@19.0", "frame@20.0"]


def test_an_answer_in_plain_words_is_asked_for_again_as_json(watched):
    video = watched(replying(tools="It is green."))
    assert video.ask("Where is the green square?").citations
    assert "It is green." in requests_of(video, "Verdict")[0].text


def test_a_count_comes_from_windows_that_cover_every_frame(tmp_path):
    path = story(tmp_path / "many.mp4", ["red", ""] * 30, each=2, fps=1)
    reply = replying(Plan=plan("red", "times"), tools=turns(ToolCall("scan"), counting))
    video = library(reply).open(path)
    answer = video.ask("How many times does a red square appear?", quick=True)
    assert (answer.count, answer.status, answer.notes[0][:8]) == (30, "answered", "Observed")
    assert [citation.start for citation in answer.citations] == list(range(0, 120, 4))
    assert all(colours_in(video.frame(citation)) == ["red"] for citation in answer.citations)
    assert max(len(request.images) for request in requests_of(video, "ScanReport")) == 16


def test_a_count_without_a_scan_is_sent_back_and_then_unsure(watched):
    twice = answering("Twice.", "frame@7.9", "frame@34.1", count=2)
    video = watched(replying(Plan=plan("green", "times"), tools=turns(twice)))
    answer = video.ask("How often is there a green square?")
    assert "you have not examined" in conversation(video)[1].text
    assert (answer.text, answer.count, answer.status) == ("Twice.", 2, "unsure")
    assert "there may be more than 2" in answer.notes[0]


@pytest.mark.parametrize(
    ("calls", "status"),
    [
        ([ToolCall("scan")], "not_found"),
        ([ToolCall("scan", {"start": 0, "end": 40.7})], "unsure"),
        (
            [ToolCall("scan", {"end": 20}), ToolCall("scan", {"start": 20, "end": 41.9})],
            "not_found",
        ),
        ([ToolCall("list_occurrences", {"description": "a zebra"})], "unsure"),
        ([ToolCall("transcript", {"start": 0, "end": 42})], "unsure"),
        ([ToolCall("repetitions", {"start": 0, "end": 42})], "unsure"),
    ],
)
def test_none_stands_only_once_all_of_the_range_was_examined(watched, calls, status):
    answer = watched(replying(tools=turns(calls, NONE))).ask("Is there a zebra?")
    assert (answer.status, answer.text) == (status, NONE["text"])


def test_a_scan_looks_for_what_was_asked_whatever_the_call_says(watched):
    video = watched(replying(tools=turns(ToolCall("scan", {"sought": "a piano"}), NONE)))
    video.ask("Is there a zebra?")
    texts = [request.text for request in requests_of(video, "ScanReport")]
    assert texts and all("zebra" in text and "piano" not in text for text in texts)


def test_a_window_that_fails_is_a_gap_and_not_a_none(watched):
    def report(request):
        return "nonsense" if "(20.0 s)" in request.text else None

    video = watched(replying(ScanReport=report, tools=turns(ToolCall("scan"), NONE)))
    answer = video.ask("Is there a zebra?")
    assert "Not examined, 15.0-30.0 s" in conversation(video)[-1].text
    assert answer.status == "unsure" and "Not all of 0:16" in answer.notes[0]


@pytest.mark.parametrize(("hearing", "status"), [(True, "not_found"), (False, "unsure")])
def test_a_whole_transcript_supports_a_none_about_speech(watched, hearing, status):
    reply = replying(Plan=plan("dogs", "said", "speech"), tools=turns(NONE))
    assert watched(reply, hearing=hearing).ask("What is said of dogs?").status == status


def test_a_short_range_that_was_shown_whole_needs_no_scan(watched):
    planned = plan("a zebra", range={"unit": "seconds", "start": 10, "end": 14})
    video = watched(replying(Plan=planned, tools=turns(NONE)))
    assert video.ask("Is there a zebra?").status == "not_found"
    assert len(conversation(video)) == 1


def test_tiled_frames_are_announced_and_cannot_be_cited(film):
    def reply(request):
        if len(request.images) > 2:
            return too_many_images(2)
        return (
            ToolCall("answer", answering("Green.", "frame@7.9"))
            if request.tools
            else describe(request)
        )

    with FakeServer(reply) as server:
        models = fake_models(settings=load_settings(base_url=server.url))
        answer = Backglance(models=models).open(film).ask("Which colour?", quick=True)
    assert "pictures were tiled" in server.requests[-1].text
    assert (answer.status, answer.citations) == ("unsure", [])
    assert any("tiled" in note for note in answer.notes)


@pytest.mark.parametrize(
    ("planned", "verdict"),
    [
        (plan("yellow"), answering("No, never.", "frame@2.6", says_never=True)),
        (plan("yellow", "times"), answering("Exactly once.", "frame@2.6")),
        (plan("yellow", relation="after", anchor="green"), NONE),
        (plan("yellow", relation="after", anchor="green"), NONE | {"evidence": ["frame@7.9"]}),
        (plan("yellow", range={"unit": "date", "start": "2026-03-01", "end": None}), NONE),
    ],
)
def test_a_claim_on_the_whole_range_cannot_rest_on_a_little_of_it(watched, planned, verdict):
    reply = replying(Plan=planned, tools=turns(ToolCall("scan", {"start": 41}), verdict))
    assert watched(reply).ask("Is there any yellow?").status == "unsure"


def test_a_cited_event_bounds_the_range_that_must_be_examined(watched):
    calls = turns(ToolCall("scan", {"start": 28}), NONE | {"evidence": ["frame@28.9"]})
    reply = replying(Plan=plan("yellow", relation="after", anchor="red again"), tools=calls)
    assert watched(reply).ask("Any yellow after the second red?").status == "not_found"


def test_frames_that_are_too_poor_support_no_none(watched):
    report = {"sightings": [], "doubt": "It is dark.", "unusable": True}
    reply = replying(ScanReport=report, tools=turns(ToolCall("scan"), NONE))
    assert watched(reply).ask("Is there a zebra?").status == "unsure"


def test_a_range_that_reaches_past_the_question_supports_no_none(watched):
    planned = plan("yellow", range={"unit": "seconds", "start": 10, "end": 40})
    answer = watched(replying(Plan=planned, tools=turns(ToolCall("scan"), NONE))).ask("Any?", 12)
    assert answer.status == "unsure" and any("Only part" in note for note in answer.notes)


def test_a_brief_event_between_the_frames_shown_supports_no_none():
    path = write_video("flash.mp4", lambda t: scene("red") if 2.3 < t < 2.7 else scene(), 4, fps=20)
    assert library(replying(tools=turns(NONE))).open(path).ask("Any red?").status == "unsure"


def test_a_count_from_sightings_that_had_no_room_is_unsure(tmp_path):
    path = story(tmp_path / "many.mp4", ["red", ""] * 30, each=2, fps=1)
    video = library(
        replying(Plan=plan("red", "times"), tools=turns(ToolCall("scan"), counting))
    ).open(path)
    video._library.models.chat.context = 1100
    answer = video.ask("How many times does a red square appear?", quick=True)
    assert answer.status == "unsure" and 0 < answer.count < 30


def test_the_same_scan_is_paid_for_once(watched):
    video = watched(replying(tools=turns([ToolCall("scan")] * 2, ToolCall("scan"), NONE)))
    assert video.ask("Is there a zebra?").status == "not_found"
    assert len(requests_of(video, "ScanReport")) == 3


@pytest.mark.parametrize(
    ("choice", "letter"), [("Blue", "A"), ("(c)", "C"), ("B. Red", "B"), (None, "C")]
)
def test_the_choice_is_a_letter_or_an_options_words(watched, choice, letter):
    video = watched(replying(tools=turns(answering("Green.", "frame@7.9", choice=choice))))
    assert video.ask("Which?", options=["Blue", "Red", "Green"]).choice == letter
