"""DeltaStreamer's plan, verify and replay, through a whole question."""

import re

import pytest

from support.fakes import colours_in, frames_of, plan, scene
from support.server import ToolCall
from support.stories import library, replying, requests_of, spans, stored, story
from support.videos import write_video

CONTRACT = "Evidence contract"


def test_the_planner_sees_memory_entities_a_first_search_and_the_current_frame(watched):
    video = watched(method="deltastreamer")
    video.ask("Where is the yellow square?", at=33)
    (planning,) = requests_of(video, "Plan")
    assert 'episode 0:18-0:24: "A yellow square."' in planning.text
    assert '"yellow square": [18]' in planning.text
    assert re.search(r'@(18|19|2[0-4]).*"A yellow square', planning.text)
    assert frames_of(planning) == {"frame@33.0": ["green"]}


def test_the_contract_is_in_every_prompt_after_planning():
    def tools(request):
        return ToolCall("scan", {"end": 9}) if len(request.messages) == 1 else None

    reply = replying(Plan=plan("a planned target", strategy="overview"), tools=tools)
    video = library(reply).open(story("long.mp4", ["red", "green"], each=160, fps=1))
    answer = video.ask("What is going on?", quick=True)
    first, *later = requests_of(video)
    assert first.schema == "Plan" and CONTRACT not in first.text
    assert {r.schema for r in later} == {"Inspection", "Update", "Decision", "ScanReport", None}
    assert all('"a planned target"' in request.text for request in later)
    assert answer.contract.target == "a planned target"


def test_options_stay_out_of_the_query(watched):
    answer = watched().ask("Where is the yellow square?", options=["zebra", "piano"])
    assert not re.search("zebra|piano", str([step.arguments for step in answer.trace]))


def test_an_answer_from_notes_alone_is_checked_on_their_frames(watched):
    def verdict(request):
        checked = "rests on notes alone" in request.text
        label = "frame@6.0" if checked else "note@6.0"
        return {"evidence": [label], "status": "answered", "text": "Then."}

    video = watched(replying(Verdict=verdict))
    answer = video.ask("When does the green square come?")
    assert frames_of(requests_of(video)[-1])["frame@6.0"] == ["green"]
    assert [(citation.kind, citation.start) for citation in answer.citations] == [("frame", 6)]


def test_an_answer_from_outside_the_range_is_sent_back_once(watched):
    def tools(request):
        return ToolCall("replay", {"start": 1, "end": 1}) if len(request.messages) == 1 else None

    planned = plan("a square", range={"unit": "seconds", "start": 20, "end": 30})
    verdict = {"evidence": ["frame@1.0"], "status": "answered", "text": "Red."}
    video = watched(replying(Plan=planned, tools=tools, Verdict=verdict))
    assert video.ask("Which colour?").status == "answered"
    assert requests_of(video)[-1].text.count("lies in the contract's range") == 1


@pytest.fixture
def disputed():
    """One red square throughout, which the observer calls round and blue at 19 s."""

    def open_(refuting=True, delta=""):
        def observer(request):
            wrong = "Before:" in request.text
            values = {"colour": "blue" if wrong else "red", "shape": "round" if wrong else "square"}
            claims = [{"subject": "toy", "property": p, "value": v} for p, v in values.items()]
            events = [{"frame": 1, "action": "It is lifted."}] * wrong
            return {
                "scene": f"A {values['colour']} toy.",
                "events": events,
                "claims": claims,
                "delta": delta,
            }

        def looked(request):
            truth = "square" if '"shape"' in request.text else "red"
            noted = re.findall(r'Frame (\d), noted as "(\w+)"', request.text)
            wrong = [{"frame": int(n), "value": truth} for n, value in noted if value != truth]
            return {"wrong": wrong if refuting else []}

        reply = replying(WindowObservation=observer, Ruling=looked)
        return library(reply, ablate="flat-memory").watch("toy.mp4")

    write_video(
        "toy.mp4", lambda time: scene("red", slide=(time >= 10) / 2 + (time >= 19) / 2), 40, fps=1
    )
    return open_


def test_a_planted_conflict_is_replayed_and_corrected(disputed):
    video = disputed()
    before = stored(video)
    answer = video.ask("What colour is the toy?", thread="one")
    rulings, last = requests_of(video, "Ruling"), requests_of(video)[-1]
    assert [list(map(colours_in, ruling.images)) for ruling in rulings] == [[["red"], ["red"]]] * 2
    assert all(CONTRACT in ruling.text for ruling in rulings)
    assert 'checked@19.0: "The colour of toy is red."' in last.text
    assert "blue toy" not in last.text and "It is lifted." in last.text
    shown = [piece for step in answer.trace for piece in step.shown]
    assert spans(piece for piece in shown if piece.kind == "correction") == [(19, 19)] * 2
    assert before.items() <= stored(video).items()  # The old note is superseded, not changed.


@pytest.mark.parametrize(
    ("delta", "question"), [("The toy was painted.", "Where is the toy?"), ("", "Who rang?")]
)
def test_a_noted_change_or_another_subject_costs_no_replay(disputed, delta, question):
    video = disputed(delta=delta)
    video.ask(question)
    assert not requests_of(video, "Ruling")


def test_a_correction_stays_in_its_thread_and_its_time(disputed):
    video = disputed()
    video.ask("What colour is the toy?", at=35, thread="one")

    def rulings_for(thread, at):
        requests_of(video).clear()
        video.ask("What colour is the toy?", at, thread=thread)
        assert "The colour of toy is red." in requests_of(video)[-1].text
        return len(requests_of(video, "Ruling"))

    assert rulings_for("one", 38) == 0
    assert rulings_for("two", 38) == rulings_for(None, 38) == rulings_for("one", 32) == 2


def test_a_frame_that_shows_nothing_corrects_nothing(disputed):
    video = disputed(refuting=False)
    video.ask("What colour is the toy?")
    assert requests_of(video, "Ruling")
    assert "checked@" not in requests_of(video)[-1].text
