"""Against a real server: `BACKGLANCE_TEST_URL=http://127.0.0.1:8000 make test ARGS="-m server"`.

The model may be weak, so the capable profile's replies may be useless. Its requests must be valid.
"""

import os

import numpy as np
import pytest

from backglance import Backglance
from backglance.models.chat import faults
from backglance.ui.cli.demo_video import road, sea
from support.videos import write_video

URL = os.environ.get("BACKGLANCE_TEST_URL")
SERVER = {
    "base_url": URL,
    "model": os.environ.get("BACKGLANCE_TEST_MODEL"),
    "api_key": os.environ.get("BACKGLANCE_TEST_API_KEY"),
    "timeout": 900,
}

pytestmark = [pytest.mark.server, pytest.mark.skipif(not URL, reason="needs BACKGLANCE_TEST_URL")]


@pytest.fixture
def trip():
    car, boat = (np.asarray(scene(0.5).image.reduce(4)) for scene in (road, sea))
    return write_video("trip.mp4", lambda time: car if time < 2 else boat, 4, fps=5)


@pytest.fixture(autouse=True)
def every_request_is_accepted(monkeypatch):
    """Backglance works around a refusal where it can, which would hide an invalid request."""
    classify, refusals = faults.classify, []

    def noting(error):
        fault = classify(error)
        if fault not in (faults.Fault.OVERFLOW, faults.Fault.TOO_MANY_IMAGES):
            refusals.append(repr(error))
        return fault

    monkeypatch.setattr(faults, "classify", noting)
    yield
    assert refusals == []


def test_the_small_profile_answers_rightly(trip):
    with Backglance(profile="small", **SERVER) as library:
        video = library.open(trip)
        report = video.watch()
        answer = video.ask("What colour is the car?", options=["blue", "red", "green"])
    assert (report.failed_calls, report.gaps) == (0, []) and report.usage.images
    assert (answer.choice, answer.status) == ("B", "answered")
    assert answer.citations[0].start < 2 and answer.usage.prompt_tokens


def test_the_capable_profile_is_accepted_and_well_formed(trip):
    with Backglance(profile="capable", **SERVER) as library:
        video = library.open(trip)
        report = video.watch()
        answer = video.ask("What colour is the car?", at=3, options=["blue", "red", "green"])
    assert report.duration == 4 and report.usage.images
    assert bool(report.gaps) == bool(report.failed_calls)
    assert answer.text and answer.contract and answer.choice in ("A", "B", "C")
    assert answer.usage.images and answer.usage.output_tokens
    assert all(0 <= cited.start <= cited.end <= 3 for cited in answer.citations)
