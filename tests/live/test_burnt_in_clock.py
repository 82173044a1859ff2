import json

import cv2
import numpy as np
import pytest

from backglance.video.change import samples
from backglance.video.source import open_source
from support.videos import write_video

ROOM = cv2.resize(np.random.default_rng(0).integers(40, 160, (9, 16, 3), np.uint8), (640, 360))
WHITE = (255, 255, 255)


def stamped(image, time):
    minute, second = divmod(int(time) + 9 * 60 + 23, 60)
    image = cv2.putText(image.copy(), f"2026-03-01 12:{minute:02}:", (8, 24), 0, 0.6, WHITE, 1)
    for place, digit in enumerate(f"{second:02}"):
        cv2.putText(image, digit, (176 + 11 * place, 24), 0, 0.6, WHITE, 1)
    return image


def kept_times(tmp_path, draw, seconds):
    source = open_source(write_video(tmp_path / "a.mp4", draw, seconds, fps=1))
    return [kept.time for sample in samples(source) for kept in sample.kept]


@pytest.mark.slow
def test_a_still_scene_with_a_clock_costs_next_to_nothing(tmp_path):
    times = kept_times(tmp_path, lambda time: stamped(ROOM, time), 700)
    assert len(times) <= 13 and sum(time > 12 for time in times) == 1


@pytest.mark.parametrize("speed", [1, 6])
def test_a_tiny_mover_is_caught_beside_a_clock(tmp_path, speed):
    def draw(time):
        left = 400 + round(speed * time)
        mover = cv2.rectangle(ROOM.copy(), (left, 16), (left + 6, 22), WHITE, -1)
        return stamped(mover if time >= 20 else ROOM, time)

    assert {20, 22, 24, 26, 28} <= set(kept_times(tmp_path, draw, 30))


def test_one_changed_word_is_caught_under_a_clock(tmp_path):
    def draw(time):
        words = "Sales rose" if time < 20 else "Sales fell"
        return stamped(cv2.putText(ROOM.copy(), words, (100, 50), 0, 0.5, WHITE), time)

    assert [time for time in kept_times(tmp_path, draw, 30) if time > 12] == [20]


def test_a_counter_that_stops_leaves_its_last_value_and_a_run_resumes_exactly(tmp_path):
    assert 20 < kept_times(tmp_path, lambda time: stamped(ROOM, min(time, 20)), 30)[-1] < 25
    source = open_source(tmp_path / "a.mp4")
    whole = list(samples(source))
    for tick in (5, 15, 21):
        rest = samples(source, tick, state=json.loads(json.dumps(whole[tick].state)))
        assert [(s.state, len(s.kept)) for s in rest] == [
            (s.state, len(s.kept)) for s in whole[tick + 1 :]
        ]
