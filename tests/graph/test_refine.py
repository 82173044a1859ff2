"""VideoTapestry's overview, skim and focus."""

import re

import pytest

from support.fakes import colours_in, plan
from support.stories import library, replying, requests_of, stored, story

QUESTION = "What does the blue square do?"


def nodes(request):
    return re.findall(r"^(S[\w.]+) \(", request.text, re.MULTILINE)


def blue(request):
    return re.findall(r"^(S[\w.]+) \(0:12 to 0:18\)", request.text, re.MULTILINE) or ["S1"]


AGENTS = {
    "Inspection": lambda r: {"nodes": blue(r), "instruction": "Look.", "transcript": blue(r)},
    "Update": lambda r: {"rewrites": [{"node": n, "text": f"Refined {n}."} for n in nodes(r)]},
    "Decision": lambda r: {"descend": blue(r)},
    "Verdict": {"evidence": ["event@12.0"], "status": "answered", "text": "It jumps."},
}


def steps(answer):
    return [step.tool for step in answer.trace if step.node == "refine" and "." in step.tool]


def test_three_agents_refine_a_copy_that_a_separate_call_answers_from(watched):
    video = watched(replying(**AGENTS), method="tapestry")
    before = stored(video)
    answer = video.ask(QUESTION)
    assert steps(answer) == [
        f"{level}.{step}"
        for level in ("overview", "skim", "focus")
        for step in ("plan", "observe", "update", "decide")
    ]
    overview, skim, focus = requests_of(video, None)
    assert len(overview.images) == 7  # 42 frames in grids of six.
    assert '0:13 "tone3' in overview.text and "tone3" not in skim.text
    assert [colours_in(image) for image in skim.images] == [["blue"]] * 6
    assert len(focus.images) == 12

    (verdict,) = requests_of(video, "Verdict")
    assert 'S1 (0:00 to 0:42): "Refined S1."\n  S1.M1 (0:00 to 0:06): "A red sq' in verdict.text
    assert '"Refined S1.M3."\n    S1.M3.G (0:12 to 0:18): "Refined S1.M3.G."' in verdict.text
    assert (answer.citations[0].start, answer.citations[0].end) == (12, 18)

    requests_of(video).clear()
    video.ask(QUESTION)
    assert "Refined" not in requests_of(video)[0].text
    assert stored(video) == before


@pytest.mark.parametrize(
    "update",
    ["not JSON", {"rewrites": [{"node": "S9", "text": "Refined."}, {"node": "S1", "text": " "}]}],
)
def test_an_invalid_update_keeps_the_old_text(watched, update):
    video = watched(replying(Update=update), method="tapestry")
    answer = video.ask(QUESTION)
    (verdict,) = requests_of(video, "Verdict")
    assert re.search(r'S1 \(0:00 to 0:42\): "(A \w+ square\. ?){3}"', verdict.text)
    assert "Refined." not in verdict.text
    assert len(steps(answer)) == 4  # The agent chose to stop at the overview.


def test_the_event_that_is_still_open_can_be_refined(watched):
    video = watched(replying(Decision={"descend": ["S3"]}), method="tapestry")
    video.ask(QUESTION, at=16)
    assert "S3.M1 (0:12 to 0:16)" in requests_of(video, "Inspection")[1].text


def test_a_small_model_descends_by_similarity_and_answers_from_the_outline(watched):
    video = watched(profile="small", method="tapestry")
    assert len(steps(video.ask(QUESTION))) == 12
    *looks, answering = requests_of(video)
    assert {colours_in(image)[0] for image in looks[-1].images} == {"blue"}
    assert "A blue square." in answering.text and not answering.images


def test_the_default_method_refines_only_an_overview_of_a_long_range(watched):
    overview, long = (
        replying(Plan=plan("all", strategy="overview")),
        story("a.mp4", ["red"], 300, fps=1),
    )
    assert steps(library(overview).open(long).ask("Summarise the video.", quick=True))
    assert not steps(library().open(long).ask(QUESTION, quick=True))
    assert not steps(watched(overview).ask("Summarise the video."))
