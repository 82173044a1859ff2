"""OASIS's question-and-answer memory."""

import uuid

import pytest

from support.stories import replying, requests_of, spans


@pytest.fixture
def thread():
    return uuid.uuid4().hex


def plan_text(video, question, **more):
    requests_of(video).clear()
    video.ask(question, **more)
    return requests_of(video, "Plan")[0].text


def test_a_turn_is_known_in_its_thread_alone_and_from_its_time(watched, thread):
    watched().ask("Where is the zebra?", at=20, thread=thread)
    video = watched()  # Another process.
    assert "zebra" not in plan_text(video, "Why?", at=30, thread=thread + "other")
    assert "zebra" not in plan_text(video, "Why?", at=30)
    assert "zebra" not in plan_text(video, "Why?", at=19, thread=thread)
    assert "Q: Where is the zebra?" in plan_text(video, "Why?", at=30, thread=thread)


def test_the_summary_rolls_and_the_nearest_turn_is_recalled(watched, thread):
    def condense(request):
        return "Condensed talk." if "Summary so far" in request.text else None

    video = watched(replying(text=condense))
    video.ask("Where is the zebra?", thread=thread)
    for number in range(4):
        video.ask(f"What is {'very ' * 90}odd, number {number}?", thread=thread)
    conversation = plan_text(video, "Which zebra?", thread=thread).partition("so far:\n")[2]
    summary, nearest, last = conversation.splitlines()[:3]
    assert summary.startswith('"Condensed talk.') and "zebra" not in summary
    assert "Where is the zebra?" in nearest
    assert "number 3" in last


@pytest.mark.parametrize(("which", "start"), [("first", 6), ("second", 30), ("last", 30)])
def test_the_second_one_is_the_second_that_was_cited(watched, thread, which, start):
    video = watched(profile="small")
    listed = video.ask("How often does a green square appear?", thread=thread)
    assert sorted(citation.start for citation in listed.citations) == [6, 30]
    contract = video.ask(f"Where is the {which} one?", thread=thread).contract
    assert (contract.start, contract.ordinal) == (start, 0)
    assert (contract.start, contract.end) in spans(listed.citations)


def test_a_capable_planner_is_told_where_the_last_answer_began_and_ended(watched, thread):
    verdict = {"evidence": ["frame@7.9-frame@13.1"], "status": "answered", "text": "Then."}
    video = watched(replying(Verdict=verdict))
    video.ask("When is it green?", thread=thread)
    assert "It cited 7.9-13.1 s." in plan_text(video, "And after that?", thread=thread)


def test_a_pronoun_points_at_the_last_subject_and_a_new_question_does_not(watched, thread):
    video = watched(profile="small")
    video.ask("Where is the yellow square?", thread=thread)
    assert "yellow square" in video.ask("Why does it move?", thread=thread).contract.target
    assert video.ask("Where is the last one?", thread=thread).contract.start is None
    assert video.ask("Where is the square that jumps?", thread=thread).contract.setting == ""
