"""What each line typed in a chat does."""

import os
import shutil
import subprocess
import sys
import tempfile
import uuid
from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from backglance.errors import InputError
from backglance.ui.cli.answers import counted, step_lines
from backglance.ui.cli.ask import show_answer, step_display
from backglance.ui.cli.saving import make_folder, save_citations
from backglance.ui.cli.terminal import show, status, tell
from backglance.video.clock import clock, parse_time

if TYPE_CHECKING:
    from backglance.api import Answer, Video

HELP = """\
/at TIME          ask from now on at TIME, seeing nothing after it; /at alone returns to the end
/options A | B    give the next question these options
/open [N]         open the last answer's cited frames, or only number N
/save DIR         write its cited frames and clips to DIR
/trace            show how it was reached, and the steps of later answers; again to stop
/history          list the questions and answers so far
/help             show this
/quit             leave (or Ctrl-D); what was watched is kept"""


class Conversation:
    def __init__(self, video: Video, at: float | None, trace: bool, as_json: bool) -> None:
        self.waits = True  # For the glance, before each answer.
        self.video, self.at, self.trace, self.as_json = video, at, trace, as_json
        self.going = True
        self._thread = uuid.uuid4().hex
        self._options: list[str] = []
        self._turns: list[tuple[str, Answer]] = []
        self._say = tell if as_json else show  # With JSON, stdout holds answers only.

    @property
    def modes(self) -> list[str]:
        """What the next question is asked under."""
        at = "" if self.at is None else f"at {clock(self.at)}"
        return [at, counted(len(self._options), "option") if self._options else ""]

    def take(self, line: str) -> None:
        if not line.startswith("/"):
            return self._ask(line) if line else None
        name, *rest = line.split(maxsplit=1)
        commands: dict[str, Callable[[str], None]] = {
            "/at": self._move,
            "/options": self._offer,
            "/open": self._open,
            "/save": self._save,
            "/trace": self._toggle_trace,
            "/history": self._history,
            "/help": lambda _: self._say(*HELP.splitlines()),
            "/quit": self._quit,
            "/exit": self._quit,
        }
        if name.lower() not in commands:
            raise InputError(f"There is no {name:.40}. Type /help.")
        return commands[name.lower()]("".join(rest))

    def _ask(self, question: str) -> None:
        options, self._options = self._options, []
        status("Thinking")
        on_step = step_display(self.trace and not self.as_json)
        answer = self.video.ask(
            question,
            self.at,
            options,
            thread=self._thread,
            quick=True,
            wait=self.waits,
            on_step=on_step,
        )
        self._turns.append((question, answer))
        show_answer(self.video, answer, self.as_json, self.trace)
        if not self.as_json:
            show("")

    def _move(self, time: str) -> None:
        self.at = None if time.lower() in ("", "end", "now") else parse_time(time)

    def _offer(self, text: str) -> None:
        options = [option.strip() for option in text.split("|") if option.strip()]
        if len(options) == 1:
            raise InputError("Give two or more options, like this: /options red | blue")
        self._options = options

    def _open(self, number: str) -> None:
        answer = self._last(cited=True)
        numbers = [str(place + 1) for place in range(len(answer.citations))]
        if number and number not in numbers:
            raise InputError(f"Give a citation's number, from 1 to {numbers[-1]}.")
        only, sound = [int(number)] if number else [], not self.video.source.has_picture
        for path in save_citations(self.video, answer, self._scratch, only, clips=sound):
            self._say(str(path))
            open_in_viewer(path)

    def _save(self, folder: str) -> None:
        if not folder:
            raise InputError("Name a folder, like this: /save evidence")
        answer = self._last(cited=True)
        for path in save_citations(self.video, answer, make_folder(folder.strip("\"'"))):
            self._say(f"Saved {path}")

    def _toggle_trace(self, _: str) -> None:
        self.trace = not self.trace
        for step in self._last().trace if self.trace and self._turns else ():
            tell(*step_lines(step))
        tell(f"Trace is {'on' if self.trace else 'off'}.")

    def _history(self, _: str) -> None:
        self._last()
        for number, (question, answer) in enumerate(self._turns, 1):
            self._say(f"{number}. [at {clock(answer.at)}] {question}", f"   {answer.text}")

    def _quit(self, _: str) -> None:
        self.going = False

    def _last(self, cited: bool = False) -> Answer:
        if not self._turns:
            raise InputError("Nothing has been asked yet.")
        answer = self._turns[-1][1]
        if cited and not answer.citations:
            raise InputError("The last answer cites nothing.")
        return answer

    @cached_property
    def _scratch(self) -> Path:
        """Left behind on purpose: a viewer may outlive the chat."""
        return Path(tempfile.mkdtemp(prefix="backglance-"))


def open_in_viewer(path: Path) -> None:
    """Does nothing where there is no desktop."""
    if sys.platform == "win32":
        os.startfile(path)
        return
    mac = sys.platform == "darwin"
    viewer = shutil.which("open" if mac else "xdg-open")
    if viewer and (mac or os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY")):
        quiet = subprocess.DEVNULL
        subprocess.Popen(
            [viewer, str(path)], stdin=quiet, stdout=quiet, stderr=quiet, start_new_session=True
        )
