"""Screen text in the scripts that Tesseract reads."""

import subprocess

import numpy as np
import psutil
import pytest
from PIL import Image, ImageDraw, ImageFont

from backglance.api import Backglance
from backglance.models.ocr import TextReader
from backglance.models.ocr import scripts as ocr_scripts
from backglance.models.ocr import tesseract as ocr_tesseract
from support.fakes import fake_models
from support.videos import write_video

pytestmark = pytest.mark.real_model
needs_tesseract = pytest.mark.skipif(bool(ocr_scripts.lacking()), reason=ocr_scripts.INSTALL)

# A font, a line, and a word of it as someone might type it.
LINES = [
    ("Noto Sans", "Поезд отправляется в 10:45", "поезда"),
    ("Noto Sans", "Καλημέρα σας φίλοι", "ΚΑΛΗΜΕΡΑ"),
    ("Noto Sans CJK KR", "오늘 오후에 회의가 있습니다", "회의"),
    ("Noto Sans Arabic", "مرحبا بكم في المطار", "مَطار"),
    ("Noto Sans Hebrew", "ברוכים הבאים לירושלים", "בְּרוּכִים"),
    ("Noto Sans Devanagari", "आज मौसम बहुत अच्छा है", "मौसम"),
    ("Noto Sans Thai", "วันนี้อากาศดีมาก", "อากาศ"),
    ("Noto Sans", "Chào mừng đến Việt Nam", "việt"),
]


@pytest.fixture(scope="module")
def reader():
    return TextReader()


def screen(family, *parts, ground=240, **style):
    """The parts in one row, from the left."""
    path = subprocess.check_output(["fc-list", "-f", "%{file}\n", f"{family}:style=Regular"])
    if not path:
        pytest.skip(f"needs the font {family}")
    font = ImageFont.truetype(min(path.decode().splitlines()), 32)
    image = Image.new("RGB", (640, 160), (ground,) * 3)
    for place, text in enumerate(parts):
        ImageDraw.Draw(image).text((40 + 340 * place, 50), text, font=font, **{"fill": 0} | style)
    return np.array(image)


def texts(lines):
    return [line.text for line in lines]


@needs_tesseract
def test_each_script_is_stored_whole_and_found(reader, monkeypatch):
    slides = [screen(family, text) for family, text, _ in LINES]
    film = write_video("slides.mp4", lambda time: slides[int(time / 2)], 2 * len(LINES), 2)
    models = fake_models()
    monkeypatch.setattr(type(models), "ocr", reader)
    video = Backglance(models=models).open(film)
    video.watch(quick=True)
    found = [video.search(word, limit=1)[0] for _, _, word in LINES]
    assert texts(found) == [text for _, text, _ in LINES]


@needs_tesseract
@pytest.mark.parametrize("ground", [20, 150, 255])
def test_outlined_subtitles_are_read_on_any_ground(reader, ground):
    style = {"fill": "white", "stroke_width": 2, "stroke_fill": "black"}
    image = screen("Noto Sans", "Завтра будет снег", ground=ground, **style)
    assert texts(reader.read(image)) == ["Завтра будет снег"]


@needs_tesseract
def test_a_row_of_hebrew_is_read_from_the_right(reader):
    image = screen("Noto Sans Hebrew", "סגורה היום", "הספרייה שלנו")
    assert texts(reader.skim(image)) == ["הספרייה שלנו", "סגורה היום"]


@pytest.mark.parametrize("text", ["BACK HOME", "Größe für Bücher", "El tren saldrá mañana"])
def test_clear_latin_text_gets_no_second_reading(reader, monkeypatch, text):
    monkeypatch.delattr(ocr_scripts.ScriptReader, "read")
    assert texts(reader.skim(screen("Noto Sans", text))) == [text]


@needs_tesseract
def test_no_script_is_seen_in_latin_text_or_texture():
    second = ocr_scripts.ScriptReader()
    words = screen("Noto Sans", "TOP TEAM", "Open today")[45:105]
    noise = np.random.default_rng(0).integers(0, 256, (40, 200, 3), dtype=np.uint8)
    for strip in (words[:, :240], words[:, 360:], noise, np.zeros_like(noise)):
        assert second.read(strip, ocr_scripts.SCRIPTS) is None


def test_without_tesseract_the_loss_is_said_once(monkeypatch, caplog):
    monkeypatch.setattr(ocr_tesseract, "PROGRAM", "no-such-program")
    alone, image = TextReader(), screen("Noto Sans", "Завтра будет снег")
    assert alone.skim(image) == alone.skim(image) == []
    assert caplog.text.count("Cyrillic") == caplog.text.count("apt install") == 1


@needs_tesseract
def test_tesseract_is_restarted_and_ends_with_its_owner(caplog):
    picture = screen("Noto Sans", "Open today")[45:105, :260, 0]
    others = set(psutil.Process().children())
    tesseract = ocr_tesseract.Tesseract("eng")
    assert tesseract.read(picture).text == "Open today"
    (process,) = set(psutil.Process().children()) - others
    process.kill()
    tesseract.read(picture)  # It may be lost with the process.
    assert tesseract.read(picture).text == "Open today"
    del tesseract
    assert set(psutil.Process().children()) <= others
    assert ocr_tesseract.Tesseract("no-such-model").read(picture).text == ""
    assert "no-such-model) stopped" in caplog.text
