"""A second reading, by Tesseract, of lines in scripts that the first recogniser lacks."""

import logging
import re
import unicodedata
from collections.abc import Sequence
from functools import cache
from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from backglance.models.ocr.tesseract import Reading, Tesseract, installed_models
from backglance.video.images import Image

log = logging.getLogger("backglance")

Mask = NDArray[np.bool_]


class Script(NamedTuple):
    name: str
    letters: str  # A pattern for one letter.
    models: tuple[str, ...]  # The first tells the script; the surest of those installed reads it.
    options: tuple[str, ...] = ()
    doubt: float = 1  # How many times more often the model errs than its score says.


_NO_ADDED_SPACES = ("preserve_interword_spaces=1",)  # Or each letter counts as a word.
CYRILLIC = Script("Cyrillic", "[\u0400-\u04ff]", ("rus", "ukr", "srp"))
GREEK = Script("Greek", "[\u0386-\u03ce]", ("Greek",))  # "ell" doubts every μ.
SCRIPTS = (
    CYRILLIC,
    GREEK,
    Script("Korean", "[\uac00-\ud7a3]", ("kor",), _NO_ADDED_SPACES),
    Script("Arabic", "[\u0621-\u0652\u0671-\u06d3]", ("ara", "fas", "urd")),
    Script("Hebrew", "[\u05d0-\u05ea]", ("heb",)),
    Script("Devanagari", "[\u0900-\u0963]", ("hin",)),
    Script("Thai", "[\u0e01-\u0e4e]", ("tha",), _NO_ADDED_SPACES, doubt=2.5),
)
# Its commonest letters are Latin, so it is tried alone, and only on its own signs.
VIETNAMESE = Script("Vietnamese", "[A-Za-z\u00c0-\u01b0\u1ea0-\u1ef9]", ("vie",))
INSTALL = (
    "Install Tesseract and its languages: `apt install tesseract-ocr "
    "tesseract-ocr-{rus,ukr,script-grek,kor,ara,heb,hin,tha,vie}` or `brew install tesseract-lang`."
)
# Without one of these letters a line may as well be Latin, and its first reading stands.
_TELLING = re.compile("(?![АВЕКМНОРСТУХΑΒΕΖΗΙΚΜΝΟΡΤΥΧ])[\u0386-\u0e4e\u1ea0-\u1ef9\uac00-\ud7a3]")
HEIGHT, MARGIN = 60, 10


def missing_scripts() -> list[str]:
    models = installed_models()
    return sorted(one.name for one in (*SCRIPTS, VIETNAMESE) if one.models[0] not in models)


def lacking() -> str:
    """A sentence that names the scripts which cannot be read on this machine, if any."""
    names = missing_scripts()
    return f"Text on screen cannot be read in these scripts: {', '.join(names)}." if names else ""


def suspected(text: str, score: float, unread: float) -> Sequence[Script]:
    """The scripts worth trying, given the first reading and its longest blank in line heights."""
    if score < 0.86 or unread > 2.2:
        return SCRIPTS
    if re.search(GREEK.letters, text):  # It has most of them, but mixes in their Latin twins.
        return [GREEK, CYRILLIC]
    if unread > 1.2 and re.fullmatch(r"[ABCEHKMOPTXY\W\d]{4,}", text) and text.isupper():
        return [CYRILLIC]  # Cyrillic capitals, less those that have no Latin twin.
    # Vietnamese is read confidently, less its doubly marked vowels. Its words are one syllable.
    two_syllables = re.search("[aeiouyàáèéìíòóùú][b-df-hj-np-tv-xz]+[aeiouyàáèéìíòóùú]", text)
    if re.search("[ơưƠƯ]", text) or (re.search("[àáãèéìíòóùúâêôăđĐ]", text) and not two_syllables):
        return [VIETNAMESE]
    return []


class ScriptReader:
    def __init__(self) -> None:
        self._models = installed_models()
        self._tesseract = cache(Tesseract)
        self._untold = lacking()

    def tell_of_loss(self) -> None:
        """Once, and only if a script is missing."""
        if sentence := self._untold:
            self._untold = ""
            log.warning("%s %s The next watch then reads it.", sentence, INSTALL)

    def read(self, strip: Image, scripts: Sequence[Script]) -> str | None:
        """The line, if it is clearly in one of the scripts."""
        picture = _black_on_white(strip)
        scripts = [script for script in scripts if script.models[0] in self._models]
        tries = [(self._read(picture, script, script.models[:1]), script) for script in scripts]
        first, script = max(tries, key=lambda pair: pair[0].score, default=(Reading("", 0), None))
        if script is None or first.score < 0.3:
            return None
        # Each language of the script, with English for the names in between.
        languages = [model for model in script.models if model in self._models]
        readings = [self._read(picture, script, (model, "eng")) for model in languages]
        second = max(readings, key=lambda reading: reading.score)
        best = second if second.score > first.score + 0.02 else first
        # Any shape passes for a few letters of some script, so a short line must be surer.
        needed = 0.7 if len(re.findall(script.letters, best.text)) > 7 else 0.85
        return best.text if best.score >= needed and _TELLING.search(best.text) else None

    def _read(self, picture: NDArray[Any], script: Script, models: tuple[str, ...]) -> Reading:
        names = "+".join(self._models[model] for model in models if model in self._models)
        text, score = self._tesseract(names, *script.options).read(picture)
        score = 1 - script.doubt * (1 - score)
        text = "".join(c for c in text if c not in "\u200e\u200f")  # Marks of direction.
        own = len(re.findall(script.letters, text))
        # A Korean block is a whole syllable, and counts by its letters.
        long_enough = len(unicodedata.normalize("NFD", text)) > 2 and own > 1
        return Reading(text, score if long_enough and own > 0.4 * len(text) else 0.0)


def _black_on_white(strip: Image) -> NDArray[Any]:
    """The letters alone. Tesseract knows paper, and takes an outline or a scene for ink."""
    size = (round(HEIGHT * strip.shape[1] / strip.shape[0]), HEIGHT)
    grey = cv2.resize(cv2.cvtColor(strip, cv2.COLOR_RGB2GRAY), size, interpolation=cv2.INTER_CUBIC)
    low, high = np.percentile(grey, (2, 98))
    bright = np.clip((grey - low) / max(high - low, 1), 0, 1)
    light, dark = _letters(bright), _letters(1 - bright)
    on_dark = np.median(bright[[0, -1]]) < 0.4
    # An outline hugs its light letters all round, which dark letters do not do to their holes.
    outlined = (dark & _grown(light, 7)).sum() > 0.75 * dark.sum() or light.sum() > 2 * dark.sum()
    ink, letters = (bright, light) if on_dark or outlined else (1 - bright, dark)
    x, y, width, height = cv2.boundingRect(letters.astype(np.uint8))
    ink = (ink * _grown(letters, 3))[y : y + height, x : x + width]
    return np.asarray(255 - 255 * np.pad(ink, MARGIN), np.uint8)


def _letters(ink: NDArray[Any]) -> Mask:
    """The shapes in full ink that do not reach the edge; the rest is the scene behind them."""
    count, labels = cv2.connectedComponents((ink > 0.55).astype(np.uint8), connectivity=4)
    shapes = np.asarray(labels, np.int32)
    kept = np.bincount(shapes[ink > 0.85], minlength=count) > 0
    kept[np.r_[0, shapes[0], shapes[-1], shapes[:, 0], shapes[:, -1]]] = False
    letters: Mask = kept[shapes]
    return letters


def _grown(mask: Mask, size: int) -> Mask:
    return cv2.dilate(mask.astype(np.uint8), np.ones((size, size), np.uint8)) > 0
