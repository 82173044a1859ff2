"""The work that goes on between requests: watches and standing alerts."""

import threading
import time
from contextlib import suppress

from backglance.api import Progress, Stopped, Video
from backglance.ui.problems import explain
from backglance.ui.web.schemas import State

REDRAW_SECONDS = 10.0
PATIENCE = 10.0  # How long a stopped task is given to save its work.


class Task:
    """Work on a thread of its own, whose failure is kept for the page to show."""

    def __init__(self) -> None:
        self.stop = threading.Event()
        self.error: str | None = None
        self._thread = threading.Thread(target=self._run, daemon=True)
        self._thread.start()

    @property
    def running(self) -> bool:
        return self._thread.is_alive()

    def end(self) -> None:
        self.stop.set()
        self._thread.join(PATIENCE)

    def work(self) -> None:
        raise NotImplementedError

    def _run(self) -> None:
        try:
            with suppress(Stopped):
                self.work()
        except Exception as error:
            self.error = explain(error)


class WatchTask(Task):
    def __init__(self, video: Video, turns: threading.Semaphore) -> None:
        self.video, self._turns = video, turns
        self.state: State = "live" if video.source.live else "waiting"
        self.progress: float | None = None
        self.redrawn = 0.0
        super().__init__()

    def work(self) -> None:
        if self.video.source.live:
            self.video.watch(on_progress=lambda _: None, stop=self.stop)
            return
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
            self.error = f"The model failed on {report.failed_calls} of its calls."

    def _advanced(self, progress: Progress) -> None:
        if progress.total and progress.stage != "forest":
            self.progress = min(progress.done / progress.total, 1.0)
        if self.state == "observing" and time.monotonic() - self.redrawn >= REDRAW_SECONDS:
            self.redrawn = time.monotonic()


class Lookout(Task):
    def __init__(self, video: Video, conditions: list[str]) -> None:
        self._video, self.conditions = video, conditions
        self.news = 0.0  # When an alert last fired, or a stretch went unchecked.
        super().__init__()

    def work(self) -> None:
        video, follow = self._video, self._video.source.growing
        for alert in video.alerts(
            self.conditions, None, None, self.stop, self._note, follow=follow
        ):
            self._note(alert)

    def _note(self, _: object) -> None:
        self.news = time.monotonic()
