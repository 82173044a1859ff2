import json
import os

import cv2
import numpy as np
import pytest

from backglance.video.change import Sample, samples
from backglance.video.source import Gap, open_source
from support.videos import write_numbered, write_video

FAST = {"preset": "ultrafast", "crf": "23"}


def room(width=640, height=360, seed=0):
    blotches = np.random.default_rng(seed).integers(40, 200, (9, 16, 3), np.uint8)
    return cv2.resize(blotches, (width, height), interpolation=cv2.INTER_NEAREST)


def noisy(background):
    """A function of time that gives the background under fresh sensor noise."""
    height = background.shape[0]
    grain = np.random.default_rng(1).normal(0, 4, (height + 200, *background.shape[1:]))
    grain = grain.round().astype(np.int16)
    return lambda time: cv2.add(
        background, grain[round(time * 70) % 199 :][:height], dtype=cv2.CV_8U
    )


def square(image, x, y, side, colour=(255, 255, 255)):
    image = image.copy()
    image[y : y + side, round(x) : round(x) + side] = colour
    return image


def kept_in(path):
    return [kept for sample in samples(open_source(path)) for kept in sample.kept]


def outline(items):
    return [
        (i.tick, i.last, i.state, [(k.time, k.change, k.box, k.cut, k.brief) for k in i.kept])
        if isinstance(i, Sample)
        else i
        for i in items
    ]


def test_noise_is_not_change(tmp_path):
    path = write_video(tmp_path / "a.mp4", noisy(room()), 6.5, options={"crf": "26"})
    found = list(samples(open_source(path)))
    assert [sample.tick for sample in found] == [0, 1, 2, 3, 4, 5, 6, 6.5]
    assert [sample.last for sample in found] == [False] * 7 + [True]
    assert [len(sample.kept) for sample in found] == [1] + [0] * 7


def test_a_small_mover_in_a_noisy_corner_is_caught(tmp_path):
    scene = noisy(room(1920, 1080))

    def draw(time):
        return square(scene(time), 1800 + 20 * time, 1040, 20, 230) if time > 1.5 else scene(time)

    kept = kept_in(write_video(tmp_path / "a.mp4", draw, 3.2, fps=5, options=FAST))
    assert [frame.time for frame in kept] == [0, 2, 3]
    assert all(min(frame.box) > 0.93 and frame.change < 0.001 for frame in kept[1:])
    assert not any(frame.cut for frame in kept[1:])


@pytest.mark.parametrize("size", [(1080, 1920), (2868, 1320)])
def test_one_changed_character_is_caught(tmp_path, size):
    def draw(time):
        slide = np.full((*size, 3), 255, np.uint8)
        return cv2.putText(slide, f"Total: 1{'3868'[int(time)]}4", (300, 500), 0, 0.8, (0, 0, 0))

    kept = kept_in(write_video(tmp_path / "a.mp4", draw, 4, fps=1, options=FAST))
    assert [frame.time for frame in kept] == [0, 1, 2, 3]
    assert max(kept[0].image.shape) == 1920


def test_a_change_of_colour_alone_is_caught(tmp_path):
    def draw(time):
        return square(room(), 100, 100, 24, (255, 0, 0) if time < 2 else (0, 130, 0))

    assert [frame.time for frame in kept_in(write_video(tmp_path / "a.mp4", draw, 3))] == [0, 2]


@pytest.mark.parametrize(("start", "end"), [(1.2, 1.8), (1.45, 1.75), (1.05, 1.35)])
def test_a_brief_object_is_kept_despite_a_ticking_clock(tmp_path, start, end):
    def draw(time):
        image = cv2.putText(room(), f"12:00:0{int(time)}", (8, 20), 0, 0.5, (255, 255, 255))
        return square(image, 300, 200, 40) if start <= time < end else image

    kept = kept_in(write_video(tmp_path / "a.mp4", draw, 3, fps=20, options=FAST))
    (brief,) = [frame for frame in kept if frame.brief]
    assert start <= brief.time < end
    assert brief.image[220, 320].min() > 240


@pytest.mark.parametrize("speed", [10, 140])
def test_steady_motion_keeps_one_frame_a_second(tmp_path, speed):
    path = write_video(tmp_path / "a.mp4", lambda t: square(room(), speed * t, 99, 30), 4.1)
    assert [frame.time for frame in kept_in(path)] == [0, 1, 2, 3, 4]


def test_slow_drift_is_caught_in_the_end(tmp_path):
    path = write_video(tmp_path / "a.mp4", lambda t: room(160, 90) + round(2 * t), 25, fps=2)
    later = kept_in(path)[1:]
    assert 1 <= len(later) <= 3
    assert not any(frame.cut for frame in later)


def test_a_cut_is_marked(tmp_path):
    path = write_video(tmp_path / "a.mp4", lambda t: room(seed=int(t > 1.5)), 3)
    assert [(frame.time, frame.cut) for frame in kept_in(path)] == [(0, True), (2, True)]


@pytest.fixture
def eventful(tmp_path):
    """Drift, a flash, a broken file, a deleted file and a truncated one."""

    def draw(time):
        image = room(160, 90) + round(6 * time)
        return square(image, 50, 30, 30) if 2.3 < time < 2.7 else image

    write_video(tmp_path / "1.mp4", draw, 6.5)
    (tmp_path / "2.mp4").write_bytes(b"junk")
    write_numbered(tmp_path / "3.mp4", 3)
    cut = write_numbered(tmp_path / "4.mp4", 12, first=30)
    os.truncate(cut, cut.stat().st_size * 7 // 10)
    source = open_source(tmp_path)
    (tmp_path / "3.mp4").unlink()
    return source


def test_a_run_continues_exactly_from_any_sample(eventful):
    whole = list(samples(eventful))
    assert sum(isinstance(item, Gap) for item in whole) == 2
    assert whole[-1].last
    assert whole[-1].tick == whole[-2].start < eventful.duration
    for index, item in enumerate(whole):
        if isinstance(item, Sample) and not item.last:
            rest = samples(eventful, int(item.tick), state=json.loads(json.dumps(item.state)))
            assert outline(rest) == outline(whole[index + 1 :])


@pytest.mark.parametrize("until", [0, 2.5, 3, 8.9])
def test_until_closes_nothing_and_sees_no_future(eventful, until):
    early = list(samples(eventful, until=until))
    assert outline(early) == outline(samples(eventful))[: len(early)]
    assert (early[-1].tick, early[-1].last) == (int(until), False)
    assert all(k.time <= s.tick for s in early if isinstance(s, Sample) for k in s.kept)


def test_a_grown_folder_continues_after_its_closing_sample(tmp_path):
    write_numbered(tmp_path / "1.mp4", 2.5)
    before = open_source(tmp_path)
    closing = list(samples(before))[-1]
    assert (closing.tick, [kept.time for kept in closing.kept]) == (2.5, [2.4])
    write_numbered(tmp_path / "2.mp4", 2, first=25)
    rest = samples(open_source(tmp_path, before.parts), 2, state=closing.state)
    assert [kept.time for sample in rest for kept in sample.kept if not kept.brief] == [3, 4, 4.4]


def test_one_frame_is_kept_once(tmp_path):
    assert [frame.time for frame in kept_in(write_numbered(tmp_path / "a.mp4", 0.1))] == [0]
