"""`backglance chat`: a conversation that opens as soon as it can, while watching goes on."""

import argparse
import sys
import threading
from contextlib import suppress
from typing import TYPE_CHECKING, Any, Self

from backglance.errors import BackglanceError
from backglance.ui.cli.answers import counted
from backglance.ui.cli.arguments import add_json, add_source, add_time
from backglance.ui.cli.conversation import Conversation
from backglance.ui.cli.terminal import open_video, plain, show, status, tell
from backglance.video.clock import clock

if TYPE_CHECKING:
    from backglance.api import Progress, Video

OPENING = 30.0
DONE = {"speech": "heard", "glance": "glanced at", "notes": "observed"}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_source(parser)
    add_time(parser, "--at", "start with questions asked at this time")
    parser.add_argument("--trace", action="store_true", help="show each step of each answer")
    add_json(parser)


def run(args: argparse.Namespace, overrides: dict[str, Any]) -> int:
    with open_video(args.source, overrides) as video:
        # A person can begin with the opening words. A script gets answers that do not vary.
        early = sys.stdin.isatty() and not video.source.live and _opens_with_words(video)
        if not early and not video.source.live:  # A live source's glance never ends.
            video.watch(quick=True)
        conversation = Conversation(video, args.at, args.trace, args.json)
        conversation.waits = not early
        length = "live" if video.source.live else clock(video.duration)
        tell(f"{video.source.name} ({length}) is ready. Ask a question, or type /help.")
        with BackgroundWatch(video) as observation:
            return _converse(conversation, observation)


def _opens_with_words(video: Video) -> bool:
    return bool(video.source.duration and video.transcript(end=OPENING, quiet=True))


class BackgroundWatch:
    """Finishes the watch in the background. It prints nothing, since the user may be typing."""

    def __init__(self, video: Video) -> None:
        self._video, self._stop = video, threading.Event()
        self._thread = threading.Thread(target=self._watch, daemon=True)
        self._stage, self._reached = "notes", 0.0
        self._ending: str | None = None

    def __enter__(self) -> Self:
        self._thread.start()
        self._thread.join(0.5)  # Long enough to find that there is nothing left to observe.
        return self

    def __exit__(self, *_: object) -> None:
        self._stop.set()
        status("Waiting for the model's last call")
        self._thread.join()

    @property
    def reach(self) -> str:
        """How far it has got, while it is going on."""
        if not self._thread.is_alive():
            return ""
        return f"{DONE[self._stage]} {clock(self._reached)} of {clock(self._video.duration)}"

    def tell_ending(self) -> None:
        if ending := self._ending:
            self._ending = None
            tell(ending)

    def _watch(self) -> None:
        from backglance.api import Stopped

        try:
            with suppress(Stopped):
                report = self._video.watch(on_progress=self._note, stop=self._stop)
                if report.failed_calls:
                    failed = counted(report.failed_calls, "model call")
                    self._ending = f"Observation ended, but {failed} failed. `watch` retries them."
        except (BackglanceError, OSError) as error:
            self._ending = f"Observation stopped: {error}"

    def _note(self, progress: Progress) -> None:
        if progress.stage in DONE:
            self._stage, self._reached = progress.stage, progress.done


def _converse(conversation: Conversation, observation: BackgroundWatch) -> int:
    typed, failed = sys.stdin.isatty(), False
    if typed:
        with suppress(ImportError):  # Windows has line editing of its own.
            import readline  # noqa: F401
    while conversation.going:
        observation.tell_ending()
        facts = ", ".join(filter(None, [*conversation.modes, observation.reach]))
        try:
            line = _read(f"[{facts}] > " if facts else "> ", typed, echo=not conversation.as_json)
        except EOFError:
            break
        try:
            conversation.take(line)
        except (BackglanceError, OSError) as error:
            if isinstance(error, BrokenPipeError):
                raise
            tell(f"backglance: {error}")
            failed |= getattr(error, "exit_code", 1) == 1
        except KeyboardInterrupt:
            if not typed:
                raise
            tell("", "Cancelled.")
    observation.tell_ending()
    return int(failed and not typed)  # A person saw the failure; a script must be told.


def _read(prompt: str, typed: bool, echo: bool) -> str:
    if not typed:
        line = input().removeprefix("\ufeff").strip()
        if line and echo:
            show(prompt + line)
        return line
    status("")
    try:
        if sys.stdout.isatty():
            return input(plain(prompt)).strip()
        print(plain(prompt), end="", file=sys.stderr, flush=True)
        return input().strip()
    except EOFError, KeyboardInterrupt:
        tell("")
        raise
