"""The work that goes on between requests: watches and standing alerts."""

import math
import threading
import time
from collections.abc import Callable
from contextlib import closing, suppress
from pathlib import Path

from backglance.api import Backglance, Progress, Stopped, Video
from backglance.errors import InputError, ModelError
from backglance.ui.problems import explain
from backglance.ui.web.schemas import State
from backglance.watch.alerts.outbox import Outbox
from backglance.watch.alerts.scan import LOST, Unchecked, is_lost

REDRAW_SECONDS = 10.0
PATIENCE = 10.0  # How long a stopped task is given to save its work.
LONGEST_PAUSE = 60.0
RECOVERED = 15.0  # Longer than a connection takes to fail.


class Task:
    """Work on a thread of its own, whose failure is kept for the page to show."""

    retries = False

    def __init__(self, on_failure: Callable[[str], None]) -> None:
        self.stop, self._on_failure = threading.Event(), on_failure
        self._failure: str | None = None
        self._trying_since = math.inf
        self._thread = threading.Thread(target=self._run, daemon=True)
        self._thread.start()

    @property
    def error(self) -> str | None:
        """The last failure, until another try has held up for a while."""
        return self._failure if time.monotonic() - self._trying_since < RECOVERED else None

    @property
    def running(self) -> bool:
        return self._thread.is_alive()

    def end(self) -> None:
        self.stop.set()
        self._thread.join(PATIENCE)

    def work(self) -> None:
        raise NotImplementedError

    def _run(self) -> None:
        pause = 0.0
        while not self.stop.wait(pause):
            self._trying_since = time.monotonic()
            try:
                with suppress(Stopped):
                    self.work()
                self._failure = None
                return
            except Exception as error:
                known, self._failure, self._trying_since = self.error, explain(error), math.inf
                if not known:
                    self._on_failure(self._failure)
                if not self.retries:
                    return
                pause = min(2 * pause + 1, LONGEST_PAUSE)


class WatchTask(Task):
    def __init__(
        self,
        video: Video,
        turns: threading.Semaphore,
        on_failure: Callable[[str], None],
        on_done: Callable[[], None],
    ) -> None:
        self.video, self._turns, self._on_done = video, turns, on_done
        # A camera that has worked before may only be slower to start than this machine.
        self.retries = video.source.live and bool(video.source.parts)
        self.state: State = "live" if video.source.live else "waiting"
        self.progress: float | None = None
        self.redrawn = 0.0
        super().__init__(on_failure)

    def work(self) -> None:
        if self.video.source.live:
            self.video.watch(on_progress=lambda _: None, stop=self.stop)
        else:
            self._watch_in_turn()
        if not self.stop.is_set():
            self._on_done()

    def _watch_in_turn(self) -> None:
        while not self._turns.acquire(timeout=0.2):
            if self.stop.is_set():
                raise Stopped
        try:
            self.state = "glancing"
            self.video.watch(quick=True, on_progress=self._advanced, stop=self.stop)
            self.state, self.progress = "observing", 0.0
            report = self.video.watch(on_progress=self._advanced, stop=self.stop)
        finally:
            self._turns.release()
        if report.failed_calls:
            raise ModelError(f"The model failed on {report.failed_calls} of its calls.")

    def _advanced(self, progress: Progress) -> None:
        if progress.total and progress.stage != "forest":
            self.progress = min(progress.done / progress.total, 1.0)
        if self.state == "observing" and time.monotonic() - self.redrawn >= REDRAW_SECONDS:
            self.redrawn = time.monotonic()


class Lookout(Task):
    retries = True

    def __init__(
        self,
        library: Backglance,
        video: Video,
        conditions: list[str],
        outbox: Outbox,
        on_failure: Callable[[str], None],
    ) -> None:
        self._library, self._video = library, video
        self._conditions, self._outbox = conditions, outbox
        self.news = 0.0  # When an alert last fired, or a stretch went unchecked.
        self._lost = False
        super().__init__(on_failure)

    @property
    def error(self) -> str | None:
        self._lost = self._lost and is_lost(self._video.source)
        return super().error or (f"{LOST.capitalize()}." if self._lost else None)

    def work(self) -> None:
        video, path = self._video, Path(self._video.source.location)
        if not video.source.live and not path.exists():
            raise InputError(f"{path} is gone.")
        follow = not video.source.live and path.is_dir()
        if follow and not video.source.growing:  # It was opened from memory, while it was away.
            video = self._library.open(path)
        found = video.alerts(
            self._conditions, stop=self.stop, on_unchecked=self._missed, follow=follow, resume=True
        )
        with closing(found):
            for alert in found:
                self._outbox.post(video.source, alert)
                self.news = time.monotonic()

    def _missed(self, stretch: Unchecked) -> None:
        self.news = time.monotonic()
        if stretch.reason == LOST:
            self._lost = True
            self._on_failure(f"{LOST.capitalize()}.")
