"""Each paper's settings, and what each ablation takes away."""

import json

import pytest

from backglance.memory import forest
from support.fakes import colours_in, plan, scene
from support.server import ToolCall
from support.stories import cycle, library, replying, requests_of, spans, story, view_of
from support.videos import write_video


def searching(query, **times):
    call = ToolCall("search_memory", {"query": query, **times})
    return lambda request: call if len(request.messages) == 1 else None


def found(answer):
    """What the tools added to the prompt."""
    return [step.shown for step in answer.trace if step.node == "investigate"][-1]


def test_deltastreamer_observes_every_second_and_cuts_on_its_notes(watched):
    view = view_of(watched(method="deltastreamer"))
    assert view["observations"].start.tolist() == list(range(42))
    assert view["episodes"].start.tolist() == list(range(0, 42, 6))


@pytest.mark.parametrize(("profile", "noted"), [("capable", True), ("small", False)])
def test_only_a_capable_observer_is_shown_its_earlier_notes(profile, noted):
    video = library(profile=profile, method="deltastreamer").watch(story("film.mp4", ["red"]))
    asked = requests_of(video, "Observation")
    assert len(asked) == 6 and any("Notes so far" in one.text for one in asked) == noted


def test_the_default_recalls_the_whole_of_a_long_event_that_leads_up_to_now():
    film = story("film.mp4", ["red", *["green"] * 10], each=10, fps=1)

    def opening(scope):
        reply = replying(Plan=plan("the square", "summary", scope=scope))
        answer = library(reply).watch(film).ask("What is the square up to?")
        shown = [step.shown for step in answer.trace if step.shown][-1]
        return [piece.moment for piece in shown if piece.kind == "frame"]

    def early(times):
        return sum(10 <= time < 75 for time in times)

    now, mixed = opening("now"), opening("mixed")
    assert early(now) == 0 and early(mixed) >= 2
    assert max(now) == max(mixed) >= 109


def test_oasis():
    film = story("film.mp4", ["red", "green", "green", "blue", "yellow", "red"], each=32, fps=1)
    video = library(replying(tools=searching("green square")), method="oasis").watch(film)
    leaves, view = requests_of(video, "EpisodeSummary"), view_of(video)
    assert [len(leaf.images) for leaf in leaves] == [32] * 6
    assert all("300 words" in leaf.text and "Notes" not in leaf.text for leaf in leaves)
    assert not any(merge.images for merge in requests_of(video, None))
    assert len(view["frames"]) == len(view["observations"]) == 0
    roots = forest.roots(view)
    assert len(roots) == 4 and (32, 96) in spans(roots)  # The two alike neighbours merged first.
    assert len(roots[1].data["keyframes"]) == 16

    requests_of(video).clear()
    answer = video.ask("Where was the green square?")
    first, second = requests_of(video)  # One retrieval, and no further round.
    assert first.tools == ["search_memory", "answer"]
    assert len(first.images) == 40  # The window's 16 and the buffer's 32 share eight.
    assert all(json.dumps(root.text) in first.text for root in roots)
    # Two green leaves and their parent fit equally well, and only one lineage is kept of each.
    recalled = found(answer)
    assert sum(32 <= piece.moment < 96 for piece in recalled) == len(recalled) == 32
    assert len(second.images) == 72


def test_eventmem():
    def draw(time):  # The wall brightens with each square, which moves the histogram.
        part = min(int(time // 10), 2)
        image = scene(cycle(3)[part])
        image[(image == 110).all(axis=2)] += 40 * part
        return image

    def summary(request):
        return {"summary": f"A {colours_in(request.images[-1])[0]} square.", "change": "It came."}

    reply = replying(EpisodeSummary=summary, tools=searching("green square", start=0, end=15))
    video = library(reply, method="eventmem").watch(write_video("film.mp4", draw, 70, fps=1))
    assert spans(view_of(video)["episodes"]) == [(0, 10), (10, 20), (20, 70)]
    sizes = sorted(len(request.images) for request in requests_of(video))
    assert sizes == [10, 11, 33]  # A reservoir of 32, and the frame before for the change log.

    answer = video.ask("Where was the green square?", at=45)
    first = next(request for request in requests_of(video) if request.tools)
    assert first.tools == ["search_memory", "read_text", "detect", "answer"]
    assert [colours_in(image) for image in first.images] == [["blue"]] * 26
    event, anchor = [piece for piece in found(answer) if piece.start == 10]
    assert {event.text, anchor.text} == {"A green square. Change: It came.", ""}


@pytest.mark.parametrize(("method", "frames"), [("uniform", 32), ("recent", 4), ("blind", 0)])
def test_baselines_make_one_call(watched, method, frames):
    video = watched(method=method)
    video.ask("Where is the square?")
    assert [len(request.images) for request in requests_of(video)] == [frames]


def traits(video):
    video.ask("Where is the yellow square?")
    view, requests = view_of(video), requests_of(video)
    return {
        "delta": any("now green" in note.text for note in view["observations"]),
        "cuts": view["episodes"].start.tolist(),
        "pins": len(view["pins"]) > 0,
        "entities": len(view["entities"]) > 0,
        "planned": requests[0].schema == "Plan",
        "persistent": "Evidence contract" in requests[-1].text,
        **{tool: tool in requests[-1].tools for tool in ("replay", "zoom", "track")},
    }


@pytest.mark.parametrize(
    ("ablation", "changes"),
    {
        "no-delta": {"delta": False},
        "flat-memory": {"cuts": [], "pins": False, "entities": False},
        "fixed-segments": {"cuts": [0, 32]},
        "no-entity-index": {"entities": False},
        "no-planner": {"planned": False, "persistent": False},
        "no-persistence": {"persistent": False},
        "no-replay": {"replay": False},
        "no-zoom": {"zoom": False},
        "no-tracking": {"track": False},
    }.items(),
)
@pytest.mark.parametrize("method", ["backglance", "deltastreamer"])
def test_an_ablation_changes_what_it_names_and_nothing_else(watched, method, ablation, changes):
    full = traits(watched(method=method))
    assert all(full.values())
    assert traits(watched(method=method, ablate=ablation)) == full | changes
