"""A model that fails, hangs or dies, and a watch that is told to stop."""

import threading
import time

import pytest

from backglance.api import Backglance, Stopped
from backglance.errors import ModelUnavailableError
from backglance.memory import forest
from backglance.settings import load_settings
from backglance.watch import run
from support.cameras import PATIENCE, eventually
from support.fakes import colours_in, describe, fake_models
from support.server import FakeServer
from support.stories import cycle, library, memory_of, replying, spans, stored, story, view_of

LONG_CAPTION = "A square jumps " + "up " * 60  # Two are too long to stand side by side.


@pytest.fixture(scope="module")
def film(tmp_path_factory):
    return story(tmp_path_factory.mktemp("film") / "film.mp4", cycle(7))


def garbled_on(colour):
    return lambda request: "{" if colours_in(request.images[-1]) == [colour] else None


@pytest.mark.parametrize("method", ["backglance", "deltastreamer"])
def test_failed_calls_are_gaps_that_the_next_watch_fills_without_recutting(film, method):
    garbled = garbled_on("yellow")
    failing = replying(Observation=garbled, WindowObservation=garbled, EpisodeSummary=garbled)
    video = library(failing, method=method).open(film)
    report = video.watch()
    windows = method == "backglance"
    assert (report.gaps[0].start, report.gaps[-1].end) == ((9, 19) if windows else (17, 23))
    assert report.failed_calls == (1 if windows else 6)
    assert "not described" in video.ask("What colour is the square at 0:20?").notes[0]
    cuts = spans(view_of(video)["episodes"])

    again = library(method=method).open(film)
    assert again.watch().gaps == []
    for view in (view_of(again), view_of(video)):  # The first process learns of it too.
        assert spans(view["episodes"]) == cuts
        assert view["observations"][1 if windows else 20].text.startswith("A yellow square")
    if windows:
        assert len(forest.roots(view_of(again))) == 4


def test_a_gap_filled_inside_the_open_episode_loses_no_episode(film):
    library(replying(Observation=garbled_on("green")), method="deltastreamer").watch(film, 11)
    episodes = spans(view_of(library(method="deltastreamer").watch(film))["episodes"])
    assert [start for start, _ in episodes] == [0, *(end for _, end in episodes[:-1])]
    assert episodes[0] == (0, 6)


@pytest.mark.slow
def test_a_dead_server_stops_the_watch_in_seconds_and_keeps_the_glance(film):
    with FakeServer(describe) as server:
        models = fake_models(settings=load_settings(base_url=server.url))
        video = Backglance(models=models).open(film)
        assert video.duration == 42 and models.chat.name == "fake-27b"  # Met while it lives.
    start = time.monotonic()
    with pytest.raises(ModelUnavailableError):
        video.watch()
    assert time.monotonic() - start < 60
    assert {record.layer for record, _ in stored(video).values()} == {"frames", "tracks", "crops"}
    assert colours_in(video.frame(video.search("blue")[0])) == ["blue"]
    assert library().open(film).watch().gaps == []


@pytest.mark.slow
def test_a_merge_that_hangs_holds_up_neither_notes_nor_questions(film, monkeypatch):
    monkeypatch.setattr(run, "COMMIT_SECONDS", 0.2)
    merging, release = threading.Event(), threading.Event()

    def hang(request):
        if request.images:
            return LONG_CAPTION
        merging.set()
        assert release.wait(2 * PATIENCE)
        return None

    video = library(replying(text=hang)).open(film)
    try:
        # A question gives the merge only a moment to begin, so a busy machine may need several.
        eventually(lambda: video.ask("What colour is the square?") and merging.is_set())
        assert video.ask("What colour is the square now?").status == "answered"
        assert memory_of(video).mark("notes").through == 42
        assert len(forest.roots(view_of(video))) == 7
    finally:
        release.set()
    video.watch()
    assert len(forest.roots(view_of(video))) == 4


@pytest.mark.slow
def test_a_merge_that_fails_keeps_its_childrens_words(film):
    view = view_of(library(replying(text=lambda r: LONG_CAPTION if r.images else "")).watch(film))
    merges = [root for root in forest.roots(view) if forest.level(root)]
    assert len(forest.roots(view)) == 4
    assert all(m.text == " ".join(child.text for child in view.children(m)) for m in merges)


@pytest.mark.slow
def test_stopping_does_not_wait_for_a_call_that_hangs(film, tmp_path):
    stop, release = threading.Event(), threading.Event()

    def hang(request):
        if colours_in(request.images[-1]) == ["yellow"]:
            stop.set()
            assert release.wait(60)

    try:
        with pytest.raises(Stopped):
            library(replying(WindowObservation=hang)).open(film).watch(stop=stop)
    finally:
        release.set()
    assert stored(library().watch(film)) == stored(library(home=tmp_path / "whole").watch(film))


@pytest.mark.slow
def test_ctrl_c_then_a_watch_in_the_same_process(film, tmp_path):
    def interrupt(progress):
        if progress.stage == "notes" and progress.done == 20:
            raise KeyboardInterrupt

    video = library().open(film)
    with pytest.raises(KeyboardInterrupt):
        video.watch(on_progress=interrupt)
    assert memory_of(video).mark("notes").through == 20
    video.watch()
    whole = library(home=tmp_path / "whole").watch(film)
    assert stored(video) == stored(whole)
    assert list(view_of(video)["observations"]) == list(view_of(whole)["observations"])
