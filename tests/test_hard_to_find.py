"""Brief, tiny and look-alike evidence, found and cited by the real embedded models."""

import cv2
import numpy as np
import pytest

from backglance import Backglance
from backglance.models.bundle import Models
from backglance.settings import load_settings
from support.videos import write_video

pytestmark = pytest.mark.real_model

TOWNS = """Oslo Lima Cairo Quito Perth Delhi Turin Porto Kyoto Dakar Miami Tunis Hanoi Sofia Leeds
Basel Minsk Accra Davos Izmir Malmo Ghent Osaka Split Tampa Lagos Siena Cusco Paris Seoul Berlin
Vienna""".split()  # noqa: SIM905


@pytest.fixture(scope="module")
def models():
    return Models(load_settings())


def glanced(models, path):
    video = Backglance(models=models).open(path)
    video.watch(quick=True)
    return video


def garden(height, width):
    image = np.full((height, width, 3), (150, 190, 230), np.uint8)
    image[height * 2 // 3 :] = (90, 150, 80)
    return image


def test_an_object_seen_for_six_tenths_of_a_second_between_samples(models, tmp_path):
    def draw(time):
        image = garden(360, 640)
        return cv2.circle(image, (420, 200), 60, (220, 20, 20), -1) if 7.2 <= time < 7.8 else image

    video = glanced(models, write_video(tmp_path / "a.mp4", draw, 15))
    answer = video.ask("when does the red ball appear", quick=True)
    assert 7.2 <= answer.citations[0].time < 7.8
    assert 7.2 <= video.search("a red ball")[0].time < 7.8


@pytest.mark.benchmark
def test_a_twenty_pixel_mover_in_the_corner_of_a_noisy_1080p_picture(models, tmp_path):
    still = garden(1080, 1920).astype(np.int16)
    grains = np.random.default_rng(0).normal(0, 3, (3, 1080, 1920, 1)).astype(np.int16)

    def draw(time):
        image = (still + grains[round(time * 2) % 3]).astype(np.uint8)
        if 5 <= time < 9:
            cv2.circle(image, (1800 + int((time - 5) * 20), 40), 10, (220, 20, 20), -1)
        return image

    video = glanced(models, write_video(tmp_path / "a.mp4", draw, 13, fps=2))
    for question in ("when does something move", "when does the red dot appear"):
        cited = video.ask(question, quick=True).citations[0]
        left, top, right, bottom = cited.zoom
        assert 5 <= cited.time < 9
        assert left > 0.85 and bottom < 0.15 and right > left and bottom > top


@pytest.mark.benchmark
def test_each_of_32_screens_that_differ_only_in_their_text(models, tmp_path):
    def draw(time):
        image, number = np.full((270, 480, 3), 245, np.uint8), int(time)
        text = f"{TOWNS[number]}: code {417 + 13 * number}"
        return cv2.putText(image, text, (40, 140), cv2.FONT_HERSHEY_SIMPLEX, 1.1, (20, 20, 20), 2)

    video = glanced(models, write_video(tmp_path / "a.mp4", draw, 32, fps=2))
    for number, town in enumerate(TOWNS):
        best = video.search(town, limit=1)[0]
        assert (best.start, str(417 + 13 * number) in best.text) == (number, True)
    for number in (3, 22):
        answer = video.ask(f"what is the code for {TOWNS[number]}", quick=True)
        assert str(417 + 13 * number) in answer.text
        assert answer.citations[0].start == number
