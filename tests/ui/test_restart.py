"""Orders outlive a pause and a restart."""

import json
import threading
from contextlib import closing
from pathlib import Path
from unittest.mock import Mock

import pytest

from backglance.errors import StoreError
from backglance.ui.web import open_sources, tasks
from backglance.watch.alerts import scan
from backglance.watch.alerts.log import AlertLog
from backglance.watch.alerts.outbox import Outbox
from support.cameras import at_speed, eventually, http_server, stream
from support.fakes import scene
from support.stories import library, story
from support.web import serving

BLUE = {"conditions": ["a blue square"]}


def small():
    return library(profile="small")


def fired(site, source, count):
    site.until(source, lambda listing: listing["fired"] >= count)
    return [alert["time"] for alert in site.get(f"{source}/timeline").json()["alerts"]]


def test_a_folders_condition_checks_what_came_during_a_pause_or_a_restart(tmp_path):
    (folder := tmp_path / "cam").mkdir()
    story(folder / "2.mp4", ["blue", "", "", "", "", "", "", "", ""], 2, fps=1)
    with serving(small()) as site:
        source = site.add(folder)
        site.put(f"{source}/alerts", json=BLUE)
        assert fired(site, source, 1) == [0]
        paused = site.delete(f"{source}/watch").json()
        assert (paused["conditions"], paused["alerting"]) == (BLUE["conditions"], False)
        story(folder / "3.mp4", ["", "blue"], 2, fps=1)
        site.post(f"{source}/watch")
        assert fired(site, source, 2) == [0, 20]
    story(folder / "1.mp4", ["blue", "", ""], 1, fps=1)  # It goes before the others.
    with serving(small()) as site:
        assert fired(site, source, 3) == [0, 3, 23]


def test_a_file_that_was_checked_is_not_checked_again(tmp_path):
    video = small().open(story(tmp_path / "a.mp4", ["red", "blue"], 2))
    assert [one.time for one in video.alerts(["a blue square"], resume=True)] == [2]
    again = small()
    assert not list(again.open("a.mp4").alerts(["a blue square"], resume=True))
    assert not again.models.chat.model.requests
    both = again.open("a.mp4").alerts(["a blue square", "a red square"], resume=True)
    assert [one.condition for one in both] == ["a red square"]


def test_a_queued_source_is_watched_after_a_restart_and_a_forgotten_one_is_not(monkeypatch):
    monkeypatch.setattr(open_sources, "WATCHES_AT_ONCE", 0)
    with serving(small()) as site:
        kept, dropped = (site.add(story(f"{c}.mp4", [c], 2), "waiting") for c in ("red", "blue"))
        assert site.delete(dropped).status_code == 204
    monkeypatch.setattr(open_sources, "WATCHES_AT_ONCE", 1)
    with serving(small()) as site:
        site.until(kept, lambda listing: listing["state"] == "ready")
        assert len(site.get("/api/sources").json()) == 1


@pytest.mark.slow
def test_a_camera_that_is_down_at_the_start_is_reported_and_tried_again(monkeypatch):
    up, told = threading.Event(), []

    def handle(request):
        if request.command == "POST":
            told.append(json.loads(request.rfile.read(int(request.headers["Content-Length"]))))
        elif up.is_set():
            pace = at_speed(4)
            stream(request, lambda _: scene("red"), lambda now: up.is_set() and pace(now))
            return
        request.send_response(200 if request.command == "POST" else 503)
        request.end_headers()

    with http_server(handle) as url:
        monkeypatch.setenv("BACKGLANCE_CAMERA_GATE", url)
        monkeypatch.setenv("BACKGLANCE_NOTIFY", url.replace("http", "json"))
        up.set()
        with serving(small()) as site:
            source = site.add("camera:gate", "live")
            before = site.until(source, lambda listing: listing["duration"] > 1)["duration"]
        up.clear()
        with serving(small()) as site:
            site.until(source, lambda listing: listing["state"] == "failed" and told)
            monkeypatch.setattr(tasks, "RECOVERED", 0.5)
            up.set()
            site.until(source, lambda now: now["state"] == "live" and now["duration"] > before + 3)

            monkeypatch.setattr(scan, "LONGEST_LAG", 1.0)
            site.put(f"{source}/alerts", json=BLUE)
            eventually(lambda: AlertLog(next(Path("home/sources").iterdir())).bookmark().through)
            armed = site.get(source).json()["duration"]
            site.until(source, lambda listing: listing["watched"] > armed + 2)
            up.clear()
            lost = site.until(source, lambda listing: listing["alert_error"])
            assert lost["alert_error"] == "The camera stopped sending."
            eventually(lambda: told[-1]["message"] == "camera:gate: The camera stopped sending.")
    assert told[0]["title"] == "Backglance is not watching" and "camera:gate" in told[0]["message"]


@pytest.mark.slow
def test_what_another_watch_recorded_meanwhile_is_checked(short_holes):
    shown = ["red"]
    with http_server(lambda sent: stream(sent, lambda _: scene(*shown), at_speed(8))) as url:
        video = small().open(url)
        assert not list(video.alerts(["a blue square"], until=2, resume=True))
        shown[0], before = "blue", video.source.duration
        video.watch(before + 6, quick=True)
        shown[0], recorded = "red", video.source.duration
        again = small().open(url)
        [alert] = again.alerts(["a blue square"], until=recorded + 2, resume=True)
    assert before <= alert.time < recorded


@pytest.mark.parametrize("live", [False, pytest.param(True, marks=pytest.mark.slow)])
def test_an_alert_is_given_again_if_its_taker_failed(live):
    story("a.mp4", ["blue"], 1)
    with http_server(lambda sent: stream(sent, lambda _: scene("blue"), at_speed(8))) as url:
        video = small().open(url if live else "a.mp4")
        with closing(video.alerts(["a blue square"], until=5, resume=True)) as found:
            first = next(found)
        until = video.source.duration + 2
        again = list(video.alerts(["a blue square"], until=until, resume=True))
    assert [one.time for one in again] == [first.time] and video.fired() == again


@pytest.mark.parametrize("mount_point", [False, True])
def test_a_folder_that_is_away_at_the_start_is_followed_once_it_is_back(tmp_path, mount_point):
    (folder := tmp_path / "cam").mkdir()
    story(folder / "1.mp4", ["blue", *[""] * 8], 2, fps=1)
    with serving(small()) as site:
        source = site.add(folder)
        site.put(f"{source}/alerts", json=BLUE)
        fired(site, source, 1)
    away = folder.rename(tmp_path / "away")
    story(away / "2.mp4", ["", "blue"], 2, fps=1)
    if mount_point:
        folder.mkdir()
    with serving(small()) as site:
        down = site.until(source, lambda listing: listing["alert_error"])
        assert not down["alerting"] and ("mounted" in down["alert_error"]) == mount_point
        away.replace(folder)
        assert fired(site, source, 2) == [0, 20]


def test_a_followed_folder_that_goes_away_is_an_error(tmp_path):
    (folder := tmp_path / "cam").mkdir()
    story(folder / "1.mp4", ["blue"], 1)
    with serving(small()) as site:
        source = site.add(folder)
        site.put(f"{source}/alerts", json=BLUE)
        fired(site, source, 1)
        folder.rename(tmp_path / "away")
        down = site.until(source, lambda listing: listing["alert_error"] == f"{folder} is gone.")
    assert not down["alerting"]


def test_a_full_disk_does_not_end_the_retries(tmp_path, monkeypatch):
    def full(*_):
        raise StoreError("No space left on device.")

    (folder := tmp_path / "cam").mkdir()
    story(folder / "1.mp4", ["blue"], 1)
    with serving(small()) as site:
        source = site.add(folder)
        with monkeypatch.context() as patch:
            patch.setattr(AlertLog, "set_bookmark", full)
            patch.setattr(Outbox, "warn", warn := Mock(side_effect=full))
            site.put(f"{source}/alerts", json=BLUE)
            eventually(lambda: warn.called)
        assert fired(site, source, 1) == [0]


def test_an_upload_that_a_kill_cut_short_is_cleared_away(tmp_path, monkeypatch):
    film = story("a.mp4", ["blue"], 1).read_bytes()
    limited = library(profile="small", upload_limit=len(film))
    with serving(limited) as site, monkeypatch.context() as patch:
        site.post("/api/library/uploads?name=whole.mp4", content=film)
        patch.setattr("backglance.ui.web.library_routes.shutil", Mock())  # A kill leaves no time.
        site.post("/api/library/uploads?name=half.mp4", content=iter([film, b" "]))
    assert len(list(tmp_path.glob("home/uploads/*/*"))) == 2
    with serving(small()) as site:
        site.get("/api/sources")
    assert [path.name for path in tmp_path.glob("home/uploads/*/*")] == ["whole.mp4"]


def test_an_undelivered_alert_stays_on_show_after_its_condition_is_removed():
    def refuse(request):
        request.rfile.read(int(request.headers["Content-Length"]))
        request.send_response(403)
        request.end_headers()

    with http_server(refuse) as url, serving(library(profile="small", webhook=url)) as site:
        source = site.add(story("a.mp4", ["blue"], 1))
        site.put(f"{source}/alerts", json=BLUE)
        site.until(source, lambda listing: listing["undelivered"])
        assert site.put(f"{source}/alerts", json={"conditions": []}).json()["undelivered"]
