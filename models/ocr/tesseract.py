"""The Tesseract program, kept running: starting it costs far more than reading a line."""

import logging
import os
import shutil
import subprocess
import tempfile
import threading
import weakref
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image

log = logging.getLogger("backglance")

PROGRAM = "tesseract"
_OPTIONS = (
    "stream_filelist=1",
    "tessedit_create_tsv=1",
    "tessedit_create_txt=1",
    "page_separator=",
    "tessedit_do_invert=0",
    "textord_noise_rejrows=0",  # Or a line with many dots, as in Arabic, is dropped as dirt.
    "textord_noise_rejwords=0",
)
_PAGE_ROW, _WORD_ROW = "1", "5"


class Reading(NamedTuple):
    text: str
    score: float


def installed_models() -> dict[str, str]:
    """Each model's name as Tesseract takes it, by its bare name. Some builds use a subfolder."""
    if not shutil.which(PROGRAM):
        return {}
    listing = subprocess.run([PROGRAM, "--list-langs"], capture_output=True, text=True).stdout
    return {Path(name).name: name for name in listing.splitlines()[1:]}


class Tesseract:
    """Reads pictures of one line, with models joined by "+". Threads may share it."""

    def __init__(self, models: str, *options: str) -> None:
        self._models = models
        self._command = [PROGRAM, "stdin", "stdout", "--psm", "7", "-l", models]
        self._command += [part for option in (*_OPTIONS, *options) for part in ("-c", option)]
        self._lock = threading.Lock()
        self._process: subprocess.Popen[str] | None = None

    def read(self, picture: NDArray[Any]) -> Reading:
        with self._lock, tempfile.TemporaryDirectory() as folder:
            line, blank = Path(folder, "line.pgm"), Path(folder, "blank.pgm")
            Image.fromarray(picture).save(line)
            # Nothing marks the end of a page's output but the start of the next one.
            Image.new("L", (1, 1), 255).save(blank)
            rows = self._exchange(line, blank)
        words = [(float(row[10]), len(row[11])) for row in rows if row[0] == _WORD_ROW and row[1:]]
        text = " ".join(word for row in rows if len(row) == 1 for word in row[0].split())
        if not (text and words):
            return Reading("", 0.0)
        scores, lengths = zip(*words, strict=True)
        return Reading(text, float(np.average(scores, weights=lengths)) / 100)

    def _exchange(self, line: Path, blank: Path) -> list[list[str]]:
        process = self._running()
        assert process.stdin and process.stdout
        with suppress(BrokenPipeError):
            print(line, blank, sep="\n", file=process.stdin, flush=True)
        rows: list[list[str]] = []
        for output in process.stdout:
            row = output.rstrip("\n").split("\t")
            if row[0] == _PAGE_ROW and row[8:10] == ["1", "1"]:
                return rows
            rows = [] if row[0] == _PAGE_ROW and row[1:] else [*rows, row]
        # One line must not stop a watch, and the next one starts the program again.
        _warn_once(f"Tesseract ({self._models}) stopped with code {process.wait()}; text was lost.")
        return []

    def _running(self) -> subprocess.Popen[str]:
        if self._process is None or self._process.poll() is not None:
            self._process = subprocess.Popen(
                self._command,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
                encoding="utf-8",
                env=os.environ | {"OMP_THREAD_LIMIT": "1"},  # Its threads only spin.
                start_new_session=True,  # Ctrl-C is ours to handle; it ends when its input does.
            )
            weakref.finalize(self, _end, self._process)
        return self._process


@cache
def _warn_once(message: str) -> None:
    log.warning(message)


def _end(process: subprocess.Popen[str]) -> None:
    process.kill()
    with suppress(BrokenPipeError), process:  # Leaving closes its pipes and waits for it.
        pass
