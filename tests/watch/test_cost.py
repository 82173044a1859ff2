"""Model calls: many at once where there is change, and almost none where there is not."""

import logging
import threading

import numpy as np
import pytest

from backglance.api import Backglance
from backglance.settings import load_settings
from support.fakes import colours_in, describe, fake_models, scene
from support.server import FakeServer
from support.stories import cycle, library, requests_of, story, view_of
from support.tokens import prompt_tokens, wordy
from support.videos import write_video


@pytest.mark.benchmark
@pytest.mark.parametrize(
    ("method", "each", "schema"),
    [("backglance", 384, "WindowObservation"), ("deltastreamer", 40, "Observation")],
)
def test_a_busy_video_keeps_the_server_busy(method, each, schema):
    """The server answers in rounds: once it is full, or once no more calls come."""
    rounds, changed = [[]], threading.Condition()

    def slow(request):
        with changed:
            (mine := rounds[-1]).append(request.schema)
            size = None
            while mine is rounds[-1] and size != len(mine) < 32:
                size = len(mine)
                changed.wait(1.0)
            if mine is rounds[-1]:
                rounds.append([])
                changed.notify_all()
        return {"scene": "A square.", "summary": "Squares."} if request.schema else "Squares."

    film = story("busy.mp4", cycle(10), each=each, fps=1, options={"g": "1"})
    with FakeServer(slow) as server:
        settings = load_settings(base_url=server.url)
        video = Backglance(
            models=fake_models(settings=settings), base_url=server.url, method=method
        ).open(film)
        video.watch(quick=True)
        video.watch(until=10 * each - 1)
        observed = sum(request.schema == schema for request in server.requests)
    # From the first call until the last observation has been sent.
    busy = [len(calls) for calls in rounds if schema in calls][:-1]
    assert observed == (400 if each == 40 else 384)
    assert server.peak == 32
    assert sum(busy) / len(busy) >= 24


@pytest.mark.parametrize("profile", ["capable", "small"])
def test_a_still_noisy_stretch_costs_almost_nothing_and_a_brief_event_is_caught(profile):
    chance = np.random.default_rng(0)
    grain = chance.normal(0, 3, (7, 96, 160, 1))

    def draw(time):
        image = scene("red") if 80.3 <= time < 80.7 else scene()
        return (image + grain[chance.integers(7)]).clip(0, 255).astype(np.uint8)

    video = library(profile=profile).watch(write_video("still.mp4", draw, 120, fps=5))
    assert len(requests_of(video)) <= 5  # Before, during, after, and two summaries.
    assert colours_in(video.frame(video.search("red")[0])) == ["red"]
    if profile == "small":
        return
    (seen,) = [note for note in view_of(video)["observations"] if "red" in note.text]
    assert colours_in(video.frame(seen.data.get("times", [seen.start])[0])) == ["red"]


def test_the_small_profile_captions_each_episode_once():
    video = library(profile="small").watch(story("busy.mp4", ["red", "blue"], each=60))
    assert [one.text for one in view_of(video)["episodes"]] == ["A red square.", "A blue square."]
    assert len(requests_of(video)) == 2


@pytest.mark.benchmark
@pytest.mark.parametrize(("each", "size"), [(3, (432, 768)), (10, (576, 768)), (45, (768, 432))])
def test_a_busy_hour_costs_under_a_million_tokens(each, size):
    def draw(time):
        return scene(cycle(60)[int(time // each)], size=size, slide=int(time) % 3 / 2)

    video = library(wordy).watch(write_video("busy.mp4", draw, 180, fps=1))
    assert 400_000 < 20 * sum(map(prompt_tokens, requests_of(video))) < 1_000_000


def test_a_long_watch_on_a_server_says_first_what_it_will_cost(caplog):
    film = story("long.mp4", cycle(15), each=20, fps=1)
    with FakeServer(describe) as server, caplog.at_level(logging.INFO, "backglance"):
        models = fake_models(settings=load_settings(base_url=server.url))
        video = Backglance(models=models).open(film)
        video.watch(quick=True)
        assert not caplog.text
        video.watch()
        video.watch()
    (told,) = caplog.messages
    assert told.startswith("Describing 5:00 of video takes about 60 calls and 58,000 prompt tokens")
    assert 45 <= len(server.requests) <= 60
