import numpy as np
import pytest

from backglance.models.detector import Detection
from backglance.models.tracker import follow


def at(x, y, size=0.08, name="ball"):
    return Detection(name, (x - size / 2, y - size / 2, x + size / 2, y + size / 2), 0.9)


@pytest.mark.parametrize("rate", [2, 5])
@pytest.mark.parametrize(
    ("direction", "place"),
    [
        ("right", lambda t: (0.1 + 0.25 * t, 0.5)),
        ("left", lambda t: (0.9 - 0.25 * t, 0.5)),
        ("down", lambda t: (0.5, 0.1 + 0.25 * t)),
        ("up", lambda t: (0.5, 0.9 - 0.25 * t)),
        ("towards the camera", lambda t: (0.5, 0.4 + 0.05 * t, 0.1 + 0.1 * t)),
        ("away from the camera", lambda t: (0.5, 0.5, 0.4 - 0.1 * t)),
        ("still", lambda t: (0.5 + 0.005 * np.sin(9 * t), 0.5)),
    ],
)
def test_one_object_is_one_track_with_its_direction(direction, place, rate):
    [track] = follow([(n / rate, [at(*place(n / rate))]) for n in range(3 * rate + 1)])
    assert (track.direction, track.start, track.end, track.lost_at) == (direction, 0, 3, None)


def test_objects_that_cross_keep_their_ways():
    frames = [(n / 2, [at(0.1 + 0.11 * n, 0.5), at(0.9 - 0.11 * n, 0.51)]) for n in range(8)]
    assert [(one.direction, len(one.path)) for one in follow(frames)] == [("right", 8), ("left", 8)]


def test_an_object_is_followed_behind_a_post_and_lost_when_it_leaves():
    shown = {2, 3, 4, 7, 8}
    [track] = follow([(n / 2, [at(0.1 * n, 0.5)] if n in shown else []) for n in range(14)])
    assert (track.start, track.end, track.lost_at) == (1, 4, 4.5)


def test_a_long_absence_or_another_name_starts_a_new_track():
    frames = [(n / 2, [at(0.5, 0.5, name="cat" if 2 <= n < 10 else "dog")]) for n in range(12)]
    assert [(one.name, one.start) for one in follow(frames)] == [("dog", 0), ("cat", 1), ("dog", 5)]


def test_a_crowd_is_followed():
    seats = [(0.2 + 0.04 * column, 0.3 + 0.05 * row) for column in range(12) for row in range(5)]
    tracks = follow([(n / 2, [at(x + 0.01 * n, y, 0.05) for x, y in seats]) for n in range(6)])
    assert [len(track.path) for track in tracks] == [6] * 60


def test_no_frames_one_frame_and_empty_frames():
    assert follow([]) == follow([(0, []), (1, [])]) == []
    assert [track.direction for track in follow([(0, [at(0.5, 0.5)])])] == ["still"]
