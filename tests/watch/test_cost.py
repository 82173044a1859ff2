"""Model calls: many at once where there is change, and almost none where there is not."""

import time

import numpy as np
import pytest

from backglance.api import Backglance
from backglance.settings import load_settings
from support.fakes import colours_in, fake_models, scene
from support.server import FakeServer
from support.stories import cycle, library, requests_of, story, view_of
from support.videos import write_video


@pytest.mark.timed
def test_a_busy_video_keeps_the_server_busy():
    calls = []

    def slow(request):
        start = time.monotonic()
        time.sleep(1.0)
        calls.append((start, time.monotonic()))
        return {"scene": "A square.", "summary": "Squares."} if request.schema else "Squares."

    film = story("busy.mp4", cycle(10), each=40, fps=1, options={"g": "1"})
    with FakeServer(slow) as server:
        settings = load_settings(base_url=server.url)
        video = Backglance(models=fake_models(settings=settings), base_url=server.url).open(film)
        video.watch(quick=True)
        video.watch(until=399)
        observed = sum(request.schema == "Observation" for request in server.requests)
    # From the first call until the last observation has been sent.
    first, last = calls[0][0], sorted(calls)[observed - 1][0]
    busy = sum(max(min(end, last) - start, 0) for start, end in calls)
    assert observed == 400
    assert server.peak == 32
    assert busy / (last - first) >= 24


@pytest.mark.parametrize("profile", ["capable", "small"])
def test_a_still_noisy_stretch_costs_almost_nothing_and_a_brief_event_is_caught(profile):
    chance = np.random.default_rng(0)
    grain = chance.normal(0, 3, (7, 96, 160, 1))

    def draw(time):
        image = scene("red") if 80.3 <= time < 80.7 else scene()
        return (image + grain[chance.integers(7)]).clip(0, 255).astype(np.uint8)

    video = library(profile=profile).watch(write_video("still.mp4", draw, 120, fps=5))
    assert len(requests_of(video)) <= 5  # Before, during, after, and two summaries.
    (seen,) = [note for note in view_of(video)["observations"] if "red" in note.text]
    assert colours_in(video.frame(seen.start)) == ["red"]


def test_the_small_profile_keeps_to_its_budget():
    video = library(profile="small").watch(story("busy.mp4", ["red"], each=60))
    assert view_of(video)["observations"].start.tolist() == [0, 10, 20, 30, 40, 50, 59]
