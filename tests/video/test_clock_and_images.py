import math

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from backglance.errors import InputError
from backglance.video.clock import clock, parse_time
from backglance.video.images import crop, grid, shrink, to_jpeg
from support.videos import numbered


@pytest.mark.parametrize(
    ("text", "seconds"),
    [("0", 0), (" 7.5 ", 7.5), ("1:05", 65), ("90:00", 5400), ("1:02:03.5", 3723.5), (12, 12)],
)
def test_times_are_parsed(text, seconds):
    assert parse_time(text) == seconds


@pytest.mark.parametrize(
    "junk", ["", "-1", -1, "nan", math.nan, math.inf, "1:75", "1:2:3:4", "1:", "soon", "9" * 400]
)
def test_junk_times_are_refused(junk):
    with pytest.raises(InputError, match="not a time"):
        parse_time(junk)


@settings(derandomize=True, database=None, deadline=None)
@given(st.floats(0, 1e7))
def test_a_printed_time_parses_back(seconds):
    assert parse_time(clock(seconds)) == int(seconds)


def test_hours_show_only_when_there_are_any():
    assert (clock(65.9), clock(3723)) == ("1:05", "1:02:03")


def test_shrink_keeps_the_shape_and_never_enlarges():
    assert shrink(numbered(0), 48).shape == (28, 48, 3)
    assert shrink(numbered(0), 999).shape == (112, 192, 3)


def test_crop_stays_inside_and_is_never_empty():
    image = numbered(0, 200, 100)
    assert crop(image, (0.25, 0.25, 0.75, 0.75)).shape == (50, 100, 3)
    assert crop(image, (0.25, 0.25, 0.75, 0.75), margin=2).shape == image.shape
    assert crop(image, (1, 1, 1, 1)).shape == (1, 1, 3)


def test_grid_is_in_reading_order():
    tiles = [np.full((10, 20, 3), level, np.uint8) for level in (50, 100, 150)]
    assert grid(tiles, 2)[::10, ::20, 0].tolist() == [[50, 100], [150, 0]]


def test_jpeg_keeps_red_red():
    decoded = cv2.imdecode(np.frombuffer(to_jpeg(numbered(0)), np.uint8), cv2.IMREAD_COLOR_RGB)
    assert decoded[4, 4].tolist() == pytest.approx([255, 0, 0], abs=10)
