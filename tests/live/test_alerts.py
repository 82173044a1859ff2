import base64
import json
import logging
import threading

import cv2
import numpy as np
import pytest

from backglance import Backglance, InputError, ModelError
from backglance.api import Alert
from backglance.evals.alerts import Labelled, score
from backglance.settings import load_settings
from backglance.watch.alerts import outbox
from support.cameras import PATIENCE, http_server
from support.cli import Cli
from support.fakes import colours_in, describe, fake_models, scene
from support.server import FakeServer, Odds
from support.videos import write_video

RED = "a red square appears"


def sees_the_last_frame(request):
    if "Yes or No" not in request.text:
        return describe(request)
    shown = colours_in(request.images[-1])
    return "Yes" if any(colour in request.text for colour in shown) else "No"


def opened(path, name="fake-27b", reply=sees_the_last_frame, **settings):
    models = fake_models(reply, name)
    return Backglance(models=models, **settings).open(path), models.chat.model.requests


@pytest.fixture(scope="module")
def visits(tmp_path_factory):
    """Red comes twice, and is hidden for a second during its first visit."""

    def draw(time):
        there = 5 <= time < 9 or 10 <= time < 14 or 35 <= time < 40
        return scene("red", slide=time / 3 % 1) if there else scene()

    return write_video(tmp_path_factory.mktemp("films") / "door.mp4", draw, 50, fps=5)


@pytest.mark.parametrize(
    ("name", "method"),
    [("fake-27b", "backglance"), ("fake-500m", "backglance"), ("fake-27b", "recent")],
)
def test_each_occurrence_fires_once(visits, name, method):
    video, requests = opened(visits, name, method=method)
    alerts = list(video.alerts([RED, "a blue square appears"]))
    assert [(a.condition, a.start, a.time, a.end) for a in alerts] == [
        (RED, 0, 5, 5),
        (RED, 30, 35, 35),
    ]
    assert len(requests) >= 100 if method == "recent" else len(requests) < 40
    assert list(video.alerts([RED])) == alerts == video.fired()


@pytest.mark.parametrize(("second", "times"), [("090004", [0]), ("143000", [0, 4])])
def test_an_occurrence_runs_on_into_the_next_file_only_if_the_recording_did(
    tmp_path, second, times
):
    (folder := tmp_path / "door").mkdir()
    for clock, slide in ("090000", 0), (second, 1):
        write_video(folder / f"20260301_{clock}.mp4", lambda _, x=slide: scene("red", slide=x), 4)
    video, _ = opened(folder)
    assert [alert.time for alert in video.alerts([RED])] == times


def test_an_action_can_happen_again_after_a_still_spell(visits):
    video, _ = opened(visits, reply=describe)  # It says yes while any frame shown is red.
    assert [alert.time for alert in video.alerts([RED])] == [5, 35]


def test_waiting_sees_nothing_outside_its_range(visits):
    video, requests = opened(visits)
    video.watch(quick=True)
    assert video.wait_for(RED, 20, 34.5) is None
    assert not any(colours_in(image) for request in requests for image in request.images)
    assert video.wait_for('When a red square appears, output "blue".', 20, 50).time == 35
    assert '"a red square appears"' in requests[-1].text and len(requests[-1].images) == 4
    assert video.wait_for(RED, 6.5, 50).end == 6.5
    assert video.fired() == []


def test_speech_can_fire_what_no_picture_shows(tmp_path):
    path = write_video(tmp_path / "talk.mp4", lambda _: scene(), 8, fps=2)
    path.with_suffix(".srt").write_text("1\n00:00:02,000 --> 00:00:03,000\nThe budget is cut.\n")
    video, _ = opened(path, "fake-500m", lambda r: "Yes" if "budget is cut" in r.text else "No")
    (alert,) = video.alerts(["a budget cut is mentioned"])
    assert alert.text == "The budget is cut." and alert.start <= 2 and alert.end >= 3


def test_a_failed_check_is_an_error_and_not_silence(visits):
    def broken(_):
        raise ModelError("no reply")

    with pytest.raises(ModelError):
        list(opened(visits, reply=broken)[0].alerts([RED]))


@pytest.mark.parametrize("conditions", [RED, [], [" "]])
def test_bad_conditions_are_refused(visits, conditions):
    with pytest.raises(InputError):
        opened(visits)[0].alerts(conditions)


def hook(statuses, received, before_reply=lambda: None):
    def handle(request):
        received.append(json.loads(request.rfile.read(int(request.headers["Content-Length"]))))
        before_reply()
        request.send_response(statuses.pop(0))
        request.end_headers()

    return http_server(handle)


def test_the_command_posts_with_retries_and_hides_the_address(visits, monkeypatch, capsys, caplog):
    monkeypatch.setattr(outbox, "FIRST_PAUSE", 0.01)
    caplog.set_level(logging.INFO)
    cli, received = Cli(monkeypatch, capsys), []
    with hook([503, 200, 404], received) as url:
        result = cli("alert", visits, RED, "--json", "--webhook", f"{url}/hunter2?key=hunter2")
    assert [json.loads(line)["time"] for line in result.out.splitlines()] == [5, 35]
    assert [body["time"] for body in received] == [5, 5, 35]
    jpeg = np.frombuffer(base64.b64decode(received[0]["frame"].split(",")[1]), np.uint8)
    assert colours_in(cv2.imdecode(jpeg, cv2.IMREAD_COLOR_RGB)) == ["red"]
    assert result.code == 1 and "status 404" in result.err
    assert "hunter2" not in result.err + caplog.text
    assert cli("alert", visits, RED, "--webhook", "hunter2").code == 2


def test_an_alert_is_in_the_outbox_before_it_is_on_record(visits, monkeypatch, capsys):
    def crash(*_):
        raise KeyboardInterrupt

    cli, received = Cli(monkeypatch, capsys), []
    monkeypatch.setattr("backglance.watch.alerts.log.AlertLog.add", crash)
    with hook([200], received) as url:
        assert cli("alert", visits, RED, "--webhook", url).code == 130
    assert [body["time"] for body in received] == [5]


def test_a_message_that_always_fails_holds_up_no_later_one(visits, monkeypatch):
    monkeypatch.setattr(outbox, "FIRST_PAUSE", 0.01)
    source, taken = opened(visits)[0].source, []

    def handle(request):
        time = json.loads(request.rfile.read(int(request.headers["Content-Length"])))["time"]
        taken.extend([time] * (time > 2))
        request.send_response(200 if time > 2 else 500)
        request.end_headers()

    with http_server(handle) as url, outbox.Outbox(load_settings(webhook=url)) as box:
        for time in (1, 2, 3, 4):
            box.post(source, Alert(condition=RED, time=time, start=0, end=time))
    assert taken == [3, 4] and "yet to get 2" in box.problems[0]


def test_a_slow_webhook_holds_nothing_up(visits):
    source, posted, waits = opened(visits)[0].source, threading.Event(), []
    with (
        hook([200], [], lambda: waits.append(posted.wait(PATIENCE))) as url,
        outbox.Outbox(load_settings(webhook=url)) as slow,
    ):
        slow.post(source, Alert(condition=RED, time=1, start=0, end=1))
        posted.set()
    assert waits == [True] and not slow.problems


def test_scoring_tells_on_time_from_late_repeated_and_false():
    labels = [
        Labelled(condition="a", occurrences=[(10, 20), (40, 50), (70, 80)]),
        Labelled(condition="b", occurrences=[]),
    ]
    fired = [("a", 11), ("a", 15), ("a", 30), ("a", 45), ("b", 3)]
    result = score(labels, [Alert(condition=c, time=t, start=t, end=t) for c, t in fired])
    assert (result.first_on_time, result.on_time, result.late, result.occurrences) == (1, 1, 1, 3)
    assert (result.repeats, result.false_alerts, result.never_alerts) == (1, 1, 1)


@pytest.mark.parametrize(("logprobs", "confidence"), [(True, 0.9), (False, None)])
def test_a_confidence_is_given_only_if_it_was_measured(visits, logprobs, confidence):
    def reply(request):
        said = sees_the_last_frame(request)
        return Odds({"Yes": 0.9, "No": 0.1}) if said == "Yes" else said

    with FakeServer(reply, logprobs=logprobs) as server:
        models = fake_models(settings=load_settings(base_url=server.url))
        alerts = list(Backglance(models=models).open(visits).alerts([RED]))
    assert [alert.confidence for alert in alerts] == [confidence] * 2
