"""The real text reader, embedders and passage models on a talk whose slides are known."""

import numpy as np
import pytest

from backglance import Backglance
from support.talks import DECK, SECONDS_A_SLIDE, SHOWN, draw, write, write_talk
from support.videos import write_video

pytestmark = pytest.mark.real_model


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    with Backglance(home=tmp_path_factory.mktemp("home")) as library:
        yield library


@pytest.fixture(scope="module")
def talk(library, tmp_path_factory):
    return library.open(write_talk(tmp_path_factory.mktemp("talk") / "talk.mp4"))


def test_each_slide_is_kept_once_in_order_and_fully_built(talk):
    slides = talk.slides()
    assert [(slide.title, [point.text for point in slide.points]) for slide in slides] == DECK
    assert [slide.start for slide in slides] == [SHOWN.index(n) * SECONDS_A_SLIDE for n in range(5)]
    assert [len(slide.again) for slide in slides] == [0, 1, 0, 0, 0]
    for slide in slides:
        built, kept = draw(slide.end - 0.2)[:, :680], talk.frame(slide.picture)[:, :680]
        assert (np.abs(built.astype(int) - kept) > 100).mean() < 1e-4


def test_nothing_is_tracked_on_a_full_slide(talk):
    assert sum(span.end - span.start for span in talk.untracked()) > 0.8 * talk.duration


def test_slides_need_no_caption(talk):
    assert talk.watch().usage.model_calls == 0


@pytest.mark.parametrize(
    ("question", "words"),
    [("what are the prerequisites?", DECK[1][1]), ("how long do workers live?", DECK[2][1])],
)
def test_an_answer_is_the_whole_slide(talk, question, words):
    answer = talk.ask(question, quick=True)
    assert all(line in answer.text for line in words)


def test_an_editor_that_scrolls_is_one_page_with_its_panes_apart(library, tmp_path):
    names = [
        "apples",
        "pears",
        "plums",
        "figs",
        "dates",
        "limes",
        "melons",
        "grapes",
        "cherries",
        "peaches",
        "lemons",
        "olives",
    ]
    code = [f"total = total + weigh({name})" for name in names]

    def editor(time):
        image = np.full((540, 960, 3), 245, np.uint8)
        write(image, "Orchard editor", 20, 40)
        for row, name in enumerate(["basket.py", "ladder.py", "market.py", "scales.py"]):
            write(image, name, 20, 110 + 34 * row, 0.6)
        for row, line in enumerate(code[int(time) // 2 :][:7]):
            write(image, line, 330, 120 + 48 * row, 0.8)
        return image

    [page] = library.open(write_video(tmp_path / "editor.mp4", editor, 12, fps=2)).slides()
    rows = [point.text.replace(" ", "") for point in page.points]
    assert [row for row in rows if "total" in row] == [line.replace(" ", "") for line in code]
