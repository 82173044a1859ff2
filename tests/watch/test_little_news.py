import numpy as np

from backglance.models.ocr import Line
from backglance.models.ocr.layout import panes, text_of
from support.fakes import COLOURS, Pictures, Reader, scene
from support.stories import library, requests_of, view_of
from support.videos import write_video


def fidgeting(time):
    """Something red rocks in a corner all along. Something blue is there from 30 to 33 s."""
    image = np.full((180, 320, 3), 110, np.uint8)
    left = 250 + 4 * (int(time) % 3)
    image[130:170, left : left + 30] = COLOURS["red"]
    if 30 <= time < 33:
        image[20:30, 20:30] = COLOURS["blue"]
    return image


def test_movement_that_was_no_news_is_recorded_but_seldom_embedded(tmp_path, monkeypatch):
    embedded, images = [], Pictures.images
    monkeypatch.setattr(Pictures, "images", lambda self, x: embedded.extend(x) or images(self, x))
    path = write_video(tmp_path / "desk.mp4", fidgeting, 60, fps=2)
    video = library(profile="small").open(path)
    video.watch(quick=True)
    frames = view_of(video)["frames"]
    whole = [image for image in embedded if image.shape == (180, 320, 3)]
    assert frames.start.tolist() == list(range(60)) and 0 < len(whole) < 20
    assert frames[50].data["box"][0] > 0.7
    assert np.flatnonzero(frames.similarity(Pictures().texts(["blue"])[0])).tolist() == [30, 31, 32]


def test_a_page_that_only_scrolls_costs_few_calls(tmp_path, monkeypatch):
    path = write_video(tmp_path / "page.mp4", lambda t: scene("red", slide=int(t) % 3 / 2), 120, 2)
    ordinary = library(home=tmp_path / "other").watch(path)
    tops = iter(range(1000))

    def skim(self, image, before=None, moved=None):
        top = next(tops)
        return [
            Line(f"this is row number {top + n} of a long page", (0, n / 10, 1, n / 10 + 0.08), 1)
            for n in range(9)
        ]

    monkeypatch.setattr(Reader, "skim", skim)
    video = library().watch(path)
    assert len(requests_of(video, "WindowObservation")) <= 3
    assert len(requests_of(ordinary, "WindowObservation")) >= 12
    assert len(video.slides()) == 1


def test_panes_are_kept_apart_and_a_table_is_read_by_rows():
    def column(left, pitch, *texts):
        tops = (0.2 + n * pitch for n in range(len(texts)))
        return [
            Line(t, (left, y, left + 0.15, y + 0.03), 1) for t, y in zip(texts, tops, strict=True)
        ]

    def read(lines):
        return [text_of(pane) for pane in panes(lines, 16 / 9)]

    files, code = ["a.py", "b.py", "c.py"], ["import os", "x = 1", "y = 2"]
    assert read(column(0.4, 0.06, *code) + column(0, 0.04, *files)) == [files, code]
    prices = column(0, 0.05, "Tea", "Cake") + column(0.6, 0.05, "2.50", "4.00")
    assert read(prices) == [["Tea 2.50", "Cake 4.00"]]
