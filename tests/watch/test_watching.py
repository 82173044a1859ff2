"""What a watch stores, and that it stores it once."""

import logging
from dataclasses import replace

import pytest

from backglance.api import Backglance
from backglance.watch.notes.schedule import Schedule
from support.fakes import colours_in, fake_models
from support.stories import (
    cycle,
    library,
    replying,
    requests_of,
    sentences,
    spans,
    stored,
    story,
    view_of,
)


@pytest.fixture(scope="module")
def film(tmp_path_factory):
    sound = sentences(42.5, (3, 6), (25.5, 30), (38, 41))
    return story(tmp_path_factory.mktemp("film") / "film.mp4", cycle(7), seconds=42.5, sound=sound)


def test_episodes_are_cut_where_the_scene_changes(film):
    episodes = view_of(library().watch(film))["episodes"]
    assert spans(episodes) == [(start, start + 6) for start in range(0, 36, 6)] + [(36, 42.5)]
    assert episodes[0].text == "A red square."
    assert episodes[0].known_at == 18  # Three frames of the next one, and a window for its notes.


def test_every_record_leads_to_pixels_and_back(film):
    video = library().watch(film)
    view = view_of(video)
    pin = next(pin for pin in view["pins"] if pin.start == pin.end == 9)
    (episode,) = view.children(pin)
    observations = view.children(episode)
    assert spans([episode, *observations]) == [(6, 12), (0, 9), (10, 19)]
    frames = view.children(observations[0])
    assert [colours_in(video.frame(one.start)) for one in frames[::6]] == [["red"], ["green"]]
    assert episode in view.parents(observations[0])
    assert pin in view.parents(episode)
    seen = next(one for one in view["entities"] if one.text == "green square")
    assert (seen.start, view.children(seen)) == (9, observations[:1])


def test_a_window_is_one_call_that_knows_who_was_just_there(film):
    video = library().watch(film)
    first, second, *_ = requests = requests_of(video, "WindowObservation")
    assert [len(request.images) for request in requests] == [7, 8, 8, 8, 4]
    assert "reuse these names" not in first.text
    assert 'reuse these names): ["green square"]' in second.text
    note = view_of(video)["observations"][1].data
    assert note["delta"] == "now yellow"
    assert (note["times"], note["actions"][0]) == ([12, 18], "A blue square comes.")


def test_deltastreamers_observer_sees_two_frames_and_earlier_notes(film):
    video = library(method="deltastreamer").watch(film, until=7)
    requests = requests_of(video, "Observation")
    (change,) = [r for r in requests if [colours_in(i) for i in r.images] == [["red"], ["green"]]]
    assert 'observation 0:01: "A red square' in change.text
    assert [len(request.images) for request in requests].count(1) == 1
    notes = view_of(video, 7)["observations"]
    assert [notes[i].data["delta"] for i in (5, 6)] == ["no change", "now green"]
    assert [notes[i].data["salience"] > 1 for i in (5, 6, 7)] == [False, True, False]


def test_a_sentence_is_not_split_between_windows(film):
    speech = view_of(library().watch(film))["speech"]
    assert [(line.start, len(line.text.split())) for line in speech] == [(3, 6), (25.5, 9), (38, 6)]


@pytest.mark.parametrize(
    ("method", "profile"),
    [("backglance", "capable"), ("backglance", "small")]
    + [(method, "capable") for method in ("deltastreamer", "oasis", "eventmem")],
)
@pytest.mark.slow
def test_watching_in_steps_stores_what_one_go_does(film, tmp_path, method, profile):
    whole = library(profile=profile, method=method, home=tmp_path / "whole").watch(film)
    calls = 0
    for until in (7.5, 32, 42, None):  # A new library each time, so all state comes from disk.
        stepped = library(profile=profile, method=method).watch(film, until)
        calls += len(requests_of(stepped))
    assert stored(stepped) == stored(whole)
    assert calls == len(requests_of(whole)) > 0


def test_a_second_question_never_watches_again(film):
    assert requests_of(library().watch(film), "WindowObservation")
    video = library().open(film)
    video._library.models.image_embedder.images = video._library.models.speech.transcribe = None
    answer = video.ask("What colour is the first square?")
    assert answer.trace[0].usage.model_calls == video.watch().usage.model_calls == 0


def test_another_model_observes_afresh_and_the_old_notes_stay(film, caplog):
    first = library().watch(film, until=10)
    before = stored(first)
    models = fake_models(replying(WindowObservation={"scene": "Something else."}), "other-8b")
    models.image_embedder.images = None  # The glance is shared.
    with caplog.at_level(logging.INFO, "backglance"):
        second = Backglance(models=models).watch(film, until=10)
    assert "afresh with other-8b" in caplog.text
    assert {note.text for note in view_of(second, 10)["observations"]} == {"Something else."}
    assert stored(first) == before
    assert library().sources()[0].observers == ["fake-27b", "other-8b"]


def test_notes_are_stored_in_the_models_own_words(film):
    scene = "A timer shows 7:41, and the steak is flipped after 3 minutes."
    view = view_of(library(replying(WindowObservation={"scene": scene})).watch(film, until=10), 10)
    assert view["observations"][0].text == scene


@pytest.mark.parametrize("until", [20, None])
def test_notes_that_were_taken_frame_by_frame_are_not_paid_for_again(film, until, monkeypatch):
    older = library()
    setup = older._registry.setup
    setup.config = replace(setup.config, windows=False)
    with monkeypatch.context() as released:
        released.setattr(Schedule, "due", lambda _, tick, last: () if last else (tick,))
        before = stored(older.watch(film, until))
    video = library().watch(film)
    after = stored(video)
    assert all(after[name] == before[name] for name in before if name.startswith("observations"))
    assert len(requests_of(video, "WindowObservation")) == (3 if until else 0)
    assert spans(view_of(video)["episodes"])[:6] == [(t, t + 6) for t in range(0, 36, 6)]


def test_a_delta_that_only_begins_with_no_change_is_kept(film):
    delta = "No change to the door, but a cat enters"
    reply = replying(WindowObservation={"scene": "A hall.", "delta": delta})
    video = library(reply).watch(film, until=9)
    assert view_of(video, 9)["observations"][0].text == f"A hall. {delta}."
