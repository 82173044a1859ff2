"""What commands share: safe output, progress, and opening the library. Quick to import."""

import io
import json
import logging
import os
import re
import shutil
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import TYPE_CHECKING, Any

from backglance.errors import BackglanceError
from backglance.ui import STAGES
from backglance.video.clock import clock

if TYPE_CHECKING:
    from backglance.api import Backglance, Progress, Video
    from backglance.models.bundle import Models

# Control codes, line breaks, lone surrogates, and the marks that reorder text. Joiners stay,
# since Persian and emoji need them.
UNSAFE = re.compile(
    r"[\x00-\x1f\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069\ud800-\udfff]"
)
REDRAW_SECONDS, LOG_SECONDS = 0.2, 15.0
INTERRUPTED, PIPE_CLOSED = 130, 141  # As a shell reports SIGINT and SIGPIPE.


_writing = threading.RLock()
_status_shown = False
# Gives the models for a command's settings. Only the warm process has any to lend.
lend_models: Callable[[dict[str, Any]], AbstractContextManager[Models | None]] | None = None


def plain(text: object) -> str:
    """One line that a terminal can only display."""
    return UNSAFE.sub(" ", str(text))


def show(*lines: str) -> None:
    """Results, on stdout."""
    with _writing:
        status("")
        print("".join(f"{plain(line)}\n" for line in lines), end="", flush=True)


def show_json(value: Any) -> None:
    """One line of ASCII, so that any terminal is safe. Takes pydantic models too."""
    from pydantic_core import to_jsonable_python

    show(json.dumps(to_jsonable_python(value)))


def tell(*lines: str) -> None:
    """Anything that is not a result, on stderr."""
    with _writing:
        status("")
        print("".join(f"{plain(line)}\n" for line in lines), end="", file=sys.stderr, flush=True)


def status(text: str) -> None:
    """A line on a terminal's stderr that the next output replaces."""
    global _status_shown
    with _writing:
        if (text or _status_shown) and sys.stderr.isatty():
            line = plain(text)[: shutil.get_terminal_size().columns - 1]
            print(f"\r\x1b[K{line}", end="", file=sys.stderr, flush=True)
            _status_shown = bool(text)


class ProgressDisplay:
    """An `on_progress` that keeps a status line on a terminal, and logs now and then elsewhere."""

    def __init__(self) -> None:
        self._first: dict[str, tuple[float, float]] = {}
        self._lines: dict[str, str] = {}
        self._shown_at = time.monotonic()

    def __call__(self, progress: Progress) -> None:
        stage, done, total = progress
        now, on_terminal = time.monotonic(), sys.stderr.isatty()
        with _writing:
            began, done_then = self._first.setdefault(stage, (now, done))
            line = f"{STAGES.get(stage, stage)} {clock(done)} of {clock(total)}"
            if done > done_then and now - began >= 1:
                line += f", {clock((total - done) * (now - began) / (done - done_then))} left"
            self._lines[stage] = line if total - done > 1 else ""
            if now - self._shown_at >= (REDRAW_SECONDS if on_terminal else LOG_SECONDS):
                self._shown_at = now
                text = " | ".join(filter(None, self._lines.values())) or line
                status(text) if on_terminal else tell(text)


class _Teller(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        tell(record.getMessage())


@contextmanager
def open_library(overrides: dict[str, Any], *, announce: bool = True) -> Iterator[Backglance]:
    """A library that shows its progress and its log. `announce` names the model, which opens it."""
    from backglance.api import Backglance

    log, teller = logging.getLogger("backglance"), _Teller()
    level, propagate = log.level, log.propagate
    log.addHandler(teller)
    log.setLevel(logging.INFO)
    log.propagate = False
    try:
        with (
            lend_models(overrides) if lend_models else nullcontext() as models,
            Backglance(models=models, on_progress=ProgressDisplay(), **overrides) as library,
        ):
            if announce:
                tell(model_line(library))
            yield library
    finally:
        status("")
        log.removeHandler(teller)
        log.setLevel(level)
        log.propagate = propagate


@contextmanager
def open_video(source: str, overrides: dict[str, Any]) -> Iterator[Video]:
    """The source comes first, so that a mistyped name costs no download."""
    with open_library(overrides, announce=False) as library:
        video = library.open(source)
        tell(model_line(library))
        yield video


def model_line(library: Backglance) -> str:
    chat = library.models.chat
    place = "embedded" if chat.where == "embedded" else f"at {chat.where}"
    method = library.settings.method
    return f"Model: {chat.name} ({place}), {library.profile} profile, {method} method"


def guarded(work: Callable[[], int]) -> int:
    """The work's exit code, with one line in place of a traceback for what can be foreseen."""
    for stream in (sys.stdin, sys.stdout):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="replace")
    try:
        return work()
    except BackglanceError as error:
        tell(f"backglance: {error}")
        return error.exit_code
    except KeyboardInterrupt:
        tell("Stopped. What was watched is kept.")
        return INTERRUPTED
    except BrokenPipeError:
        # Python flushes stdout once more on its way out, and would complain.
        os.dup2(nowhere := os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        os.close(nowhere)
        return PIPE_CLOSED
    except OSError as error:
        tell(f"backglance: {error}")
        return 1
