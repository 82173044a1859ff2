"""A model that fails while a live source goes on."""

import itertools
import json
import os
import threading
import time
from types import SimpleNamespace

import pytest

from backglance import Backglance
from backglance.errors import ModelError
from backglance.memory import forest
from support.cameras import PATIENCE, at_speed, http_server, stream
from support.cli import Cli, write_squares
from support.fakes import COLOURS, colours_in, describe, fake_models, scene
from support.stories import library, replying, view_of
from support.videos import write_video


def changing(time):
    return scene(list(COLOURS)[int(time // 6) % 4], slide=time / 3 % 1)


def camera():
    return http_server(lambda request: stream(request, changing, at_speed(15)))


@pytest.mark.slow
def test_the_forest_grows_past_a_failed_summary():
    fails = replying(text=lambda r: "" if [colours_in(i) for i in r.images] == [["red"]] else None)
    with camera() as url:
        video = library(fails).open(url)
        report = video.watch(until=54)
    view = view_of(video)
    assert report.failed_calls and view["episodes"].blank[0]
    assert len(view["episodes"]) > len(forest.roots(view)) == forest.MOST_ROOTS


@pytest.fixture
def cli(monkeypatch, capsys):
    return Cli(monkeypatch, capsys)


@pytest.mark.slow
def test_alerts_that_could_not_be_checked_are_no_all_clear(cli):
    cli.reply = lambda request: "Perhaps"
    with camera() as url:
        result = cli("alert", url, "a green square appears", "--until", 10, "--json")
    assert result.code == 1 and "No alert fired" not in result.err
    assert "may have been missed" in result.err and "(a green square appears)" in result.err
    (missed,) = json.loads(result.out)["unchecked"]
    assert missed["start"] <= 6 < missed["end"] <= 10
    assert missed["conditions"] == ["a green square appears"] and missed["reason"]
    assert [one.model_dump() for one in library().open(url).unchecked()] == [missed]


@pytest.mark.slow
def test_an_outage_is_unchecked_but_the_time_between_two_runs_is_not(monkeypatch):
    hours = itertools.count()  # Each connection is an hour after the last, so each leaves a hole.
    clocks = SimpleNamespace(time=lambda: 3600.0 * next(hours), monotonic=time.monotonic)
    monkeypatch.setattr("backglance.video.live.recorder.time", clocks)
    monkeypatch.setattr("backglance.video.live.recorder.LONGEST_HOLE", 130.0)
    with http_server(lambda request: stream(request, lambda _: scene(), lambda t: t < 4)) as url:
        video = library().open(url)
        video.watch(until=1, quick=True)
        left, missed = video.source.duration, []
        assert not list(video.alerts(["red"], until=left + 266, on_unchecked=missed.append))
    (outage,) = video.unchecked()
    assert missed and outage.reason == "nothing was recorded"
    assert (outage.start, outage.end) == pytest.approx((left + 134, left + 264), abs=1)


def test_a_camera_that_never_comes_back_is_unchecked():
    visits, stop = itertools.count(), threading.Event()

    def once(request):
        if next(visits):
            os.utime(video.source._tip, (0, 0))  # Its last picture came long ago.
        else:
            stream(request, lambda _: scene(), lambda t: t < 4)

    (patience := threading.Timer(PATIENCE, stop.set)).start()
    with http_server(once) as url:
        video = library().open(url)
        assert not list(video.alerts(["red"], stop=stop, on_unchecked=lambda _: stop.set()))
    patience.cancel()
    assert [one.reason for one in video.unchecked()] == ["the camera stopped sending"]


def test_broken_files_at_either_end_of_a_folder_are_unchecked(cli, tmp_path):
    (folder := tmp_path / "cam").mkdir()
    write_squares(folder / "2.mp4")
    for name in ("1.mp4", "3.mp4"):
        (folder / name).write_text(name)
    result = cli("alert", folder, "a blue square")
    assert result.code == 1 and result.out.startswith("0:04")
    assert "0:00: 1.mp4" in result.err and "0:07: 3.mp4" in result.err


@pytest.mark.parametrize("name", ["fake-27b", "fake-500m"])
@pytest.mark.slow
def test_a_wait_that_could_not_check_does_not_say_that_it_never_happened(tmp_path, name):
    def reply(request):
        if len(request.images) and not request.schema:
            raise ModelError("The server is down.")
        return describe(request)

    path = write_video(tmp_path / "a.mp4", lambda time: scene("blue"), 0.6)
    video = Backglance(models=fake_models(reply, name), realtime=True).open(path)
    answer = video.ask("Tell me when a blue square appears.")
    assert answer.status == "unsure" and "did not happen" not in answer.text
    assert "Not checked at 0:00" in answer.notes[0] and "server is down" in answer.notes[0]


@pytest.mark.slow
def test_a_live_watch_promises_no_retry_and_answers_for_its_own_failures_alone(cli, short_holes):
    cli.reply = lambda request: "{"
    with camera() as url:
        failed = cli("watch", url, "--until", 10)
        cli.reply = describe
        later = cli("watch", url, "--until", library().open(url).source.duration + 10)
    assert failed.code == 1 and "not observed again" in failed.err and "retry" not in failed.err
    assert later.code == 0 and "not described" in later.out
