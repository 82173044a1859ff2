"""A model that fails while a live source goes on."""

import json

from backglance.memory import forest
from support.cameras import at_speed, http_server, stream
from support.fakes import COLOURS, colours_in, scene
from support.stories import library, replying, view_of


def changing(time):
    return scene(list(COLOURS)[int(time // 6) % 4], slide=time / 3 % 1)


def camera():
    return http_server(lambda request: stream(request, changing, at_speed(15)))


def test_the_forest_grows_past_a_failed_summary(monkeypatch):
    monkeypatch.setattr("backglance.watch.live.NOTES_LAG", 1000.0)
    monkeypatch.setattr("backglance.watch.live.GLANCE_LAG", 1000.0)
    fails = replying(EpisodeSummary=lambda r: "{" if colours_in(r.images[-1]) == ["red"] else None)
    with camera() as url:
        video = library(fails).open(url)
        report = video.watch(until=44)
    view = view_of(video)
    assert report.failed_calls and view["episodes"].blank[0]
    assert len(view["episodes"]) > len(forest.roots(view)) == forest.MOST_ROOTS


def test_a_check_that_failed_is_recorded(tmp_path):
    with camera() as url:
        video = library(lambda request: "Perhaps").open(url)
        assert list(video.alerts(["a green square appears"], until=10)) == []
    (file,) = tmp_path.glob("home/sources/*/alerts/unchecked.jsonl")
    missed = [json.loads(line) for line in file.read_text().splitlines()]
    assert any(6 <= one["start"] <= one["end"] <= 10 for one in missed)
    assert missed[0]["conditions"] == ["a green square appears"] and missed[0]["reason"]
