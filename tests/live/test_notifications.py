"""Notifications through Apprise, to a service on loopback."""

import base64
import json
import logging
from contextlib import contextmanager
from datetime import datetime, timedelta

import cv2
import numpy as np
import pytest

from backglance.errors import InputError
from backglance.settings import load_settings
from backglance.video.source import open_source
from backglance.watch.alerts import outbox
from backglance.watch.alerts.outbox import Outbox, is_quiet
from backglance.watch.alerts.scan import Alert
from support.cameras import eventually, http_server
from support.fakes import colours_in
from support.stories import story


@pytest.fixture
def source(monkeypatch):
    monkeypatch.setattr(outbox, "FIRST_PAUSE", 0.01)
    return open_source(story("door.mp4", ["red", "blue"], 2))


@contextmanager
def phone(status, takes_pictures=True):
    received = []

    def handle(request):
        body = json.loads(request.rfile.read(int(request.headers["Content-Length"])))
        code = 413 if body["attachments"] and not takes_pictures else status[0]
        received.extend([body] * (code == 200))
        request.send_response(code)
        request.end_headers()

    with http_server(handle) as url:
        yield f"{url.replace('http', 'json')}/hunter2", received


def alert(time, condition="a blue square"):
    return Alert(condition=condition, time=time, start=0, end=time)


def test_what_was_not_delivered_is_sent_by_the_next_run(source, tmp_path, caplog):
    caplog.set_level(logging.DEBUG)
    with phone(status := [500]) as (url, received):
        with Outbox(load_settings(notify=url)) as failing:
            failing.post(source, alert(3))
        assert "yet to get 1" in failing.problems[0]
        kept = [f"{path}{path.read_text()}" for path in tmp_path.glob("home/outbox/*/*")]
        assert "hunter2" not in f"{kept}{failing.problems}{caplog.text}"
        status[0] = 200
        for _ in range(2):
            with Outbox(load_settings(notify=url)) as working:
                assert not working.problems
    [sent] = received
    assert (sent["title"], sent["message"]) == ("a blue square", "door.mp4: 0:03")
    jpeg = np.frombuffer(base64.b64decode(sent["attachments"][0]["base64"]), np.uint8)
    assert colours_in(cv2.imdecode(jpeg, cv2.IMREAD_COLOR_RGB)) == ["blue"]


def test_a_service_that_rejects_the_picture_gets_the_words(source):
    with phone([200], takes_pictures=False) as (url, received):
        with Outbox(load_settings(notify=url)) as box:
            box.post(source, alert(3))
        assert [one["message"] for one in received] == ["door.mp4: 0:03"] and not box.problems


def test_a_cooldown_gathers_one_conditions_alerts_and_holds_up_no_other(source):
    with phone([200]) as (url, received), Outbox(load_settings(notify=url)) as box:
        box.post(source, alert(1))
        eventually(lambda: received)
        for one in (alert(2), alert(3), alert(3, "a van")):
            box.post(source, one)
        eventually(lambda: len(received) == 2)
        assert received[1]["title"] == "a van"
        box.close(outbox.FAREWELL)
    assert [one["message"] for one in received[2:]] == ["door.mp4: 0:02, and 1 more up to 0:03"]


def test_quiet_hours_hold_notifications_back(source, caplog):
    hours = "-".join(f"{datetime.now() + timedelta(hours=h):%H:%M}" for h in (-1, 1))
    with phone([200]) as (url, received):
        with Outbox(load_settings(notify=url, quiet_hours=hours)) as box:
            box.post(source, alert(1))
        assert not received and not box.problems and "the next run" in caplog.text
        with Outbox(load_settings(notify=url)):
            eventually(lambda: received)
    quiet = [is_quiet("22:00-7:00", datetime(2026, 1, 1, hour)) for hour in (21, 22, 6, 7)]
    assert quiet == [False, True, True, False]


@pytest.mark.parametrize("setting", ["notify", "webhook", "quiet_hours"])
def test_a_bad_setting_is_named_and_not_repeated(setting):
    with pytest.raises(InputError, match=setting) as refusal:
        Outbox(load_settings(**{setting: "nothing://hunter2"}))
    assert "hunter2" not in str(refusal.value)
