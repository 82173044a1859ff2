import json
import logging
import shutil
import subprocess
import sys
import threading
import time
from pathlib import Path
from urllib.parse import quote

import av
import numpy as np
import pytest

from backglance import Backglance, InputError
from backglance.video.clock import clock
from backglance.video.live import connection
from backglance.video.source import FootageGone, open_source
from support.cameras import (
    MEDIAMTX,
    PASSWORD,
    PATIENCE,
    RtspCamera,
    at_speed,
    eventually,
    http_server,
    stream,
    watching,
)
from support.fakes import colours_in, describe, fake_models, scene
from support.videos import beep, write_video

pytestmark = pytest.mark.slow
needs_rtsp = pytest.mark.skipif(
    not (MEDIAMTX and shutil.which("ffmpeg")), reason="needs mediamtx and ffmpeg: see docs/live.md"
)

ASKER = """
import json, sys
from backglance import Backglance
from support.cameras import eventually
from support.fakes import fake_models
video = Backglance(models=fake_models()).open(sys.argv[1])
first = video.ask("What colour is the square right now?")
eventually(lambda: video.ask("What colour is the square right now?").at > first.at + 1)
print(json.dumps([first.status, video.search("red square")[0].start]), flush=True)
"""


def library(reply=describe, name="fake-27b", **settings):
    return Backglance(models=fake_models(reply, name), **settings)


def moving(time):
    return scene("red", slide=time / 4 % 1)


@pytest.fixture
def film(tmp_path):
    return write_video(tmp_path / "a.mp4", moving, 20, sound=beep(20, 0, 20), options={"g": "5"})


@needs_rtsp
def test_a_camera_is_shared_survives_a_restart_and_keeps_its_secret(
    tmp_path, film, caplog, monkeypatch
):
    monkeypatch.setitem(connection.STALL_SECONDS, "rtsp", PATIENCE)
    caplog.set_level(logging.DEBUG)
    with RtspCamera(tmp_path, film) as camera:
        video = library().open(camera.url)
        with watching(video) as run:
            eventually(lambda: video.duration >= 2)
            askers = [
                subprocess.Popen(
                    [sys.executable, "-c", f"import sys; sys.path += sys.argv[2:]{ASKER}", *names],
                    stdout=subprocess.PIPE,
                )
                for name in (camera.bare_url, video.source.id)
                for names in [(name, Path(__file__).parents[1])]
            ]
            for asker in askers:
                status, found = json.loads(asker.communicate(timeout=2 * PATIENCE)[0])
                assert status == "answered" and 0 <= found <= video.duration
            assert camera.log.read_text().count("is reading") == 1
            camera.kill()
            time.sleep(5)
            killed = video.source.duration
            camera.start()
            eventually(lambda: video.duration > killed + 8)

    (gap,) = [gap for gap in run.result().gaps if "described" not in gap.reason]
    assert abs(gap.start - killed) < 1.5 and gap.end - gap.start > 3
    middle = video.source.wall_time((gap.start + gap.end) / 2)
    later = library(name="fake-500m").open(camera.url)
    answers = [
        later.ask(f"What colour was the square at {middle:%H:%M:%S}?"),
        later.ask(f"What happened between {gap.start + 1:.0f} and {gap.end - 1:.0f} seconds?"),
        later.ask("What colour is the square right now?"),
        later.ask("Was there a red square?"),
    ]
    assert [answer.status for answer in answers] == ["not_watched"] * 3 + ["answered"]
    assert "Nobody is watching" in answers[2].notes[0]

    # The square moves all the time, so every second that was recorded has its frame.
    kept = set(later._view(None, quick=True)["frames"].known_at.tolist())
    seconds = range(int(later.duration) + 1)
    assert kept >= {s for s in seconds if not gap.start - 1 < s < gap.end + 1}
    clip = open_source(later.clip(0.5, 2, tmp_path / "clip.mp4"))
    assert colours_in(clip.frames_at([1])[0].image) == ["red"]
    assert np.abs(clip.sound(0, 1)).max() > 0.2

    written = [path.read_bytes() for path in (tmp_path / "home").rglob("*") if path.is_file()]
    said = [caplog.text, run.result().model_dump_json(), *(a.model_dump_json() for a in answers)]
    assert "Reconnecting" in caplog.text
    for secret in (PASSWORD, quote(PASSWORD, safe="")):
        assert not any(secret.encode() in text for text in written + [s.encode() for s in said])


@needs_rtsp
def test_hls_plays_and_a_wrong_password_is_named_but_not_shown(tmp_path, film):
    with RtspCamera(tmp_path, film, hls=True) as camera:
        with pytest.raises(InputError, match="401") as refused:
            library().watch(camera.url.replace(PASSWORD, "hunter2"))
        assert "hunter2" not in str(refused.value) and refused.value.__context__ is None
        assert library().sources() == []
        video = library().watch(camera.hls_url, until=2)
    assert colours_in(video.frame(1.5)) == ["red"]


@pytest.mark.parametrize(
    "typed", ["ftp://a:hunter2@cam/a", "rtsp://a:hunter2", "rtsp://a:hunter2@"]
)
def test_a_bad_address_is_refused_without_its_secret(typed):
    for action in (library().open, library().forget):
        with pytest.raises(InputError) as refused:
            action(typed)
        assert "hunter2" not in str(refused.value)


@pytest.mark.parametrize("name", ["fake-27b", "fake-500m"])
def test_asking_about_a_camera_that_was_never_watched_does_not_open_it(name):
    with http_server((connections := []).append) as url:
        video = library(name=name).open(url)
        answer = video.ask("Was there a red square?")
        assert video.search("red") == []
    assert answer.status == "not_watched" and "Nobody is watching" in answer.notes[0]
    assert connections == [] and library().sources() == []


def test_a_first_watch_that_fails_keeps_the_zones_and_otherwise_nothing():
    with http_server(lambda request: request.send_error(404)) as url:
        with pytest.raises(InputError):
            library().watch(url)
        assert library().sources() == []
        library().open(url).set_zone("lawn", [(0, 0), (1, 1)])
        with pytest.raises(InputError):
            library().watch(url)
        assert [zone.name for zone in library().open(url).zones()] == ["lawn"]


def test_a_stalled_stream_is_reconnected(monkeypatch):
    monkeypatch.setitem(connection.STALL_SECONDS, "http", 1.0)

    def camera(request):
        stream(request, moving, lambda time: time < 4 or threading.Event().wait(2))

    with http_server(camera) as url:
        assert library().watch(url, until=6).duration >= 6


def test_jpeg_frames_are_encoded_and_timed_by_their_arrival():
    with http_server(lambda r: stream(r, moving, at_speed(1), fps=10, jpeg=True)) as url:
        video = library().watch(url, until=2)
    with av.open(video.source.parts[0].path) as kept:
        assert kept.streams.video[0].codec_context.name == "h264"
    assert colours_in(video.frame(1.5)) == ["red"]


def test_the_oldest_footage_goes_first_and_cited_footage_last(tmp_path):
    def draw(time):
        image = scene("blue" if 20 < time < 23 else "red")
        image[-16:] = np.random.default_rng(int(time)).integers(90, 130, image[-16:].shape)
        return image

    cap, limit, over = 300_000, [40], threading.Event()

    def may_send(time):
        eventually(lambda: over.is_set() or time < min(limit[0], video.duration + 15))
        return not over.is_set()

    with http_server(lambda request: stream(request, draw, may_send, fps=2)) as url:
        video = library(footage_cap=cap, hearing=False).open(url)
        with watching(video, quick=True):
            eventually(lambda: video.duration > 35)
            (cited, *_) = video.ask("What colour is it between 21 and 22 seconds?").citations
            limit[0] = 1000
            eventually(lambda: video.duration > 250)
        over.set()
    assert sum(path.stat().st_size for path in tmp_path.rglob("*.nut")) <= cap
    assert video.frame(cited).any() and video.frame(245).any()
    with pytest.raises(FootageGone, match="expired"):
        video.frame(5)
    assert 20 < video.search("blue square")[0].start < 23
    old = video.ask("What colour is it between 60 and 62 seconds?")
    assert any("is gone" in note for note in old.notes)


def test_a_slow_model_sheds_observations_and_not_the_glance(monkeypatch):
    monkeypatch.setattr("backglance.watch.live.NOTES_LAG", 5.0)
    monkeypatch.setattr("backglance.watch.live.NOTES_PAUSE", 0.1)

    def slow(request):
        eventually(lambda: video.source.duration >= 40)
        return describe(request)

    with http_server(lambda request: stream(request, moving, at_speed(10))) as url:
        video = library(slow).open(url)
        report = video.watch(until=40)
    assert len(video._view(None, quick=True)["frames"]) >= 40
    assert 0 < report.usage.model_calls < 8 and report.failed_calls == 0
    assert any("keep up" in gap.reason for gap in report.gaps)


def test_footage_after_the_end_of_a_watch_is_neither_recorded_nor_kept_up_with(monkeypatch):
    with http_server(lambda request: stream(request, moving, lambda time: time < 60)) as url:
        video = library().open(url)
        video.watch(until=20, quick=True)
        assert 20 < video.source.duration < 22
        monkeypatch.setattr("backglance.watch.live.GLANCE_LAG", 3.0)
        monkeypatch.setattr("backglance.watch.live.NOTES_LAG", 5.0)
        report = video.watch(until=10)
    assert report.usage.model_calls and not report.gaps


@pytest.mark.parametrize("name", ["fake-27b", "fake-500m"])
def test_a_question_about_the_future_waits(name):
    def draw(time):
        return scene("blue") if time >= 8 else scene()

    with http_server(lambda request: stream(request, draw, at_speed(10))) as url:
        answer = library(name=name).open(url).ask("Tell me when a blue square appears.")
    assert answer.status == "answered" and 8 <= answer.at <= 9
    assert 8 <= answer.citations[0].time <= 9
    assert [step.node for step in answer.trace].count("wait") == 1
    assert name == "fake-27b" or clock(answer.at) in answer.text


def test_a_resumed_camera_fires_neither_again_nor_on_its_old_picture(short_holes):
    pictures = [scene("red", "blue"), scene("red")]

    def camera(request):
        picture = pictures.pop(0)
        stream(request, lambda _: picture, at_speed(1))

    with http_server(camera) as url:
        assert len(list(library().open(url).alerts(["a red square"], until=1))) == 1
        time.sleep(1)
        video = library().open(url)
        assert list(video.alerts(["a red square", "blue"], until=video.duration + 4)) == []
    assert colours_in(video.frame(video.duration)) == ["red"]


def test_a_file_plays_at_real_speed_and_resumes_without_firing_again(tmp_path):
    path = write_video(tmp_path / "a.mp4", lambda t: scene("blue") if t > 3.5 else moving(t), 4.5)
    original, began = path.read_bytes(), time.monotonic()
    first = library(realtime=True).open(path).alerts(["a red square"], until=1)
    assert [alert.time for alert in first] == [0]
    video = library(realtime=True).open(path)
    assert [alert.condition for alert in video.alerts(["a red square", "blue"])] == ["blue"]
    assert time.monotonic() - began >= 4.5
    assert [alert.time for alert in library().open(video.source.id).fired()] == [0, 4]
    assert video.watch().duration == 4.5
    library().forget(path)
    assert path.read_bytes() == original
