import shutil
import subprocess

import cv2
import numpy as np
import pytest

from backglance.models.ocr import TextReader
from backglance.video.images import crop

pytestmark = pytest.mark.real_model


@pytest.fixture(scope="module")
def reader():
    return TextReader()


def screen(*lines, size=1.0, ink=20, shape=(540, 960)):
    image = np.full((*shape, 3), 240, np.uint8)
    for row, text in enumerate(lines, start=1):
        place = (60, round(row * 70 * size))
        cv2.putText(image, text, place, cv2.FONT_HERSHEY_SIMPLEX, size, (ink,) * 3, 1)
    return image


def texts(lines):
    return [line.text for line in lines]


def skim_all(reader, images):
    before = None
    for image in images:
        before = image, reader.skim(image, before)
        yield texts(before[1])


def test_lines_come_in_reading_order_with_their_boxes(reader):
    image = screen("Platform 12", "Next train 10:45")
    cv2.putText(image, "Delayed", (600, 66), cv2.FONT_HERSHEY_SIMPLEX, 1, (200, 0, 0), 2)
    lines = reader.read(image)
    assert texts(lines) == ["Platform 12", "Delayed", "Next train 10:45"]
    assert texts(reader.read(crop(image, lines[1].box))) == ["Delayed"]


def test_each_of_32_screens_that_differ_in_a_digit_is_read(reader):
    pages = [["Order status", f"Ticket number {5800 + n}"] for n in range(32)]
    assert list(skim_all(reader, [screen(*page, size=0.7) for page in pages])) == pages


def test_text_that_grows_or_goes_is_followed(reader):
    pages = [["Meet at"], ["Meet at noon"], ["Meet at noon", "Room 41"], ["Meet"], []]
    assert list(skim_all(reader, [screen(*page) for page in pages])) == pages


def test_text_that_fades_slowly_comes_and_goes(reader):
    inks = [*range(240, 160, -10), *range(160, 241, 10)]
    seen = list(skim_all(reader, [screen("The End", ink=ink, shape=(128, 320)) for ink in inks]))
    assert (seen[0], seen[8], seen[-1]) == ([], ["The End"], [])


def test_an_unchanged_line_is_not_read_again(reader):
    first, second = screen("Agenda", "Budget"), screen("Agenda", "Hiring")
    lines = reader.skim(first, None)
    heading, item = reader.skim(second, (first, lines))
    assert heading is lines[0]
    assert item.text == "Hiring"


@pytest.mark.parametrize(("shape", "size"), [((540, 960), 0.4), ((2868, 1320), 1.2)])
def test_a_page_of_small_print_is_read(reader, shape, size):
    page = [f"Invoice {700 + n} was paid in full" for n in range(10)]
    assert texts(reader.skim(screen(*page, size=size, shape=shape), None)) == page


def test_chinese_survives(reader):
    query = ["fc-list", "--format", "%{file}\n", ":lang=zh"]
    fonts = shutil.which(query[0]) and subprocess.check_output(query, text=True).splitlines()
    if not fonts:
        pytest.skip("needs a Chinese font")
    image = screen()
    cv2.putText(image, "今天下午开会", (60, 100), (0, 0, 0), cv2.FontFace(min(fonts)), 40)
    assert texts(reader.skim(image, None)) == ["今天下午开会"]


@pytest.mark.parametrize("shape", [(360, 640), (1, 1), (2, 900)])
def test_noise_holds_no_text(reader, shape):
    noise = np.random.default_rng(0).integers(0, 256, (*shape, 3), dtype=np.uint8)
    assert reader.skim(noise, (screen(), [])) == []
