"""DeltaStreamer's plan, verify and replay, through a whole question."""

import re
from itertools import pairwise

import pytest

from support.fakes import colours_in, describe, scene
from support.server import ToolCall
from support.stories import library, replying, requests_of, spans, stored
from support.videos import write_video

CONTRACT = "Evidence contract"


def frames_of(request):
    """The colours in each labelled frame of a request."""
    return {
        re.match(r"\[(E\d+)\]", heading)[1]: colours_in(image)
        for heading, image in pairwise(request.parts)
        if not isinstance(image, str)
    }


def test_the_planner_sees_memory_entities_a_first_search_and_the_current_frame(watched):
    video = watched()
    video.ask("Where is the yellow square?", at=33)
    (plan,) = requests_of(video, "Plan")
    assert 'episode 0:18-0:24: "A yellow square."' in plan.text
    assert '"yellow square": 0:18' in plan.text
    assert re.search(r'\[E\d\] .*0:(18|19|2[0-4]).*"A yellow square', plan.text)
    assert list(frames_of(plan).values()) == [["green"]]


def test_the_contract_is_in_every_prompt_after_planning(watched):
    def plan(request):
        return describe(request) | {"target": "a planned target", "strategy": "overview"}

    def tools(request):
        return ToolCall("replay", {"start": 1, "end": 2}) if len(request.messages) == 1 else None

    video = watched(replying(Plan=plan, tools=tools))
    answer = video.ask("What is going on?")
    first, *later = requests_of(video)
    assert first.schema == "Plan" and CONTRACT not in first.text
    assert {r.schema for r in later} == {"Inspection", "Update", "Decision", "Verdict", None}
    assert all('- target: "a planned target"' in request.text for request in later)
    assert answer.contract.target == "a planned target"


def test_options_stay_out_of_the_query(watched):
    answer = watched().ask("Where is the yellow square?", options=["zebra", "piano"])
    assert not re.search("zebra|piano", str([step.arguments for step in answer.trace]))


def test_replay_puts_the_right_frames_pixels_in_the_next_request(watched):
    def verdict(request):
        label = next(label for label, seen in frames_of(request).items() if seen == ["yellow"])
        return {"evidence": [label], "status": "answered", "text": "On the right."}

    video = watched(replying(Verdict=verdict))
    answer = video.ask("Where is the yellow square?")
    (step,) = [step for step in answer.trace if step.node == "replay"]
    assert 18 <= step.arguments["times"][0] < 24
    assert ["yellow"] in frames_of(requests_of(video)[1]).values()
    assert colours_in(video.frame(answer.citations[0])) == ["yellow"]


@pytest.mark.parametrize("profile", ["capable", "small"])
def test_a_time_that_the_model_invents_never_reaches_the_user(watched, profile):
    text = "It is on the right at 7:41, 461 seconds into the video."
    verdict = {"evidence": ["E99", "E0", "7:41"], "status": "answered", "text": f"{text} [E99]"}
    watched(profile=profile)
    reply = replying(Verdict=verdict, text=lambda r: None if r.body.get("logprobs") else text)
    answer = watched(reply, profile).ask("Why is a square yellow?")
    assert "on the right" in answer.text
    assert not re.search("7:41|461|E99", answer.text)
    assert all(citation.end <= 42 for citation in answer.citations)


@pytest.fixture
def disputed():
    """One red square throughout, which the observer calls round and blue at 9 s."""

    def observer(request):
        wrong = "9.0 s earlier" in request.text
        values = {"colour": "blue" if wrong else "red", "shape": "round" if wrong else "square"}
        claims = [{"subject": "toy", "property": p, "value": v} for p, v in values.items()]
        return {"scene": f"A {values['colour']} toy.", "claims": claims}

    def open_(ruling=None):
        def looked(request):
            shape = '"shape"' in request.text
            seen = {k: "square" if shape else v[0] for k, v in frames_of(request).items()}
            return {"frames": [{"label": k, "value": ruling or v} for k, v in seen.items()]}

        reply = replying(Observation=observer, Ruling=looked, EpisodeSummary={"summary": "A room."})
        return library(reply, ablate="flat-memory").watch("toy.mp4")

    write_video("toy.mp4", lambda time: scene("red", slide=float(time >= 9)), 20, fps=1)
    return open_


def test_a_planted_conflict_is_replayed_and_corrected(disputed):
    video = disputed()
    before = stored(video)
    answer = video.ask("What colour is the toy?", thread="one")
    rulings, (verdict,) = requests_of(video, "Ruling"), requests_of(video, "Verdict")
    assert [list(frames_of(ruling).values()) for ruling in rulings] == [[["red"], ["red"]]] * 2
    assert all(CONTRACT in ruling.text for ruling in rulings)
    evidence = verdict.text.partition("Evidence:")[2]
    assert 'checked on the pixels, 0:09 (9.0 s): "The colour of toy is red."' in evidence
    assert "blue toy" not in evidence
    assert spans(p for p in answer.trace[-1].shown if p.kind == "correction") == [(9, 9)] * 2
    assert before.items() <= stored(video).items()  # The old note is superseded, not changed.


def test_a_correction_stays_in_its_thread_and_its_time(disputed):
    video = disputed()
    video.ask("What colour is the toy?", at=15, thread="one")

    def rulings_for(thread, at):
        requests_of(video).clear()
        video.ask("What colour is the toy?", at, thread=thread)
        assert "The colour of toy is red." in requests_of(video, "Verdict")[0].text
        return len(requests_of(video, "Ruling"))

    assert rulings_for("one", 18) == 0
    assert rulings_for("two", 18) == rulings_for(None, 18) == rulings_for("one", 12) == 2


def test_a_frame_that_shows_nothing_corrects_nothing(disputed):
    video = disputed(ruling="not visible")
    video.ask("What colour is the toy?")
    assert requests_of(video, "Ruling")
    assert "checked on the pixels" not in requests_of(video, "Verdict")[0].text


def test_a_range_that_was_not_watched_costs_no_answer_call(watched):
    video = watched()
    assert video.ask("What is there at 0:30?", at=10).status == "not_watched"
    assert requests_of(video, "Verdict") == []
