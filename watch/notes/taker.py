"""The model's notes: observations and episode summaries, many calls in flight, stored in order.

Each tick passes through two queues, first waiting for its observation and then for the summaries
of the episodes it closed. What a call is shown never depends on how fast the others were.
"""

import math
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import groupby, islice

from backglance.memory.novelty import HISTORY
from backglance.memory.records import Entry, Record, Span, Watermark
from backglance.memory.segmenters import Cutter, Point
from backglance.memory.snapshot import snapshot
from backglance.memory.view import View
from backglance.models.detached import Pool
from backglance.watch.notes.features import DETECTORS, Features
from backglance.watch.notes.observer import observe, weighed
from backglance.watch.notes.schedule import CHAIN, LAG, WINDOW, Moment, Schedule
from backglance.watch.notes.summaries import outline, summarise
from backglance.watch.run import Batcher, WatchRun


@dataclass
class Tick:
    time: float
    last: bool
    observation: Future[Record] | None = None
    summaries: list[Future[list[Record]]] = field(default_factory=list)
    entries: list[Entry] = field(default_factory=list)


def take_notes(run: WatchRun, horizon: float, ended: bool) -> None:
    """Bring the notes up to `horizon`, which is the source's end if `ended`."""
    with workers(run, CHAIN if run.config.windows else 1) as pool, Batcher(run, "notes") as batcher:
        NoteTaker(run, horizon, pool, batcher).take(ended)


@contextmanager
def workers(run: WatchRun, chain: int = 1) -> Iterator[Pool]:
    """A few more than the model takes at once, so that frames are decoded while it works.

    Where calls come in chains, all but one of each chain's workers are waiting.
    """
    pool = Pool(run.models.chat.concurrency * chain * 5 // 4)
    try:
        yield pool
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


class NoteTaker:
    def __init__(self, run: WatchRun, horizon: float, pool: Pool, batcher: Batcher) -> None:
        self._run, self._horizon, self._pool, self._batcher = run, horizon, pool, batcher
        self._folded = run.memory.mark("notes").through
        stored, seen = run.memory.view(self._folded), run.memory.view(horizon)
        self._schedule = Schedule(run.config, seen["frames"], stored["observations"])
        self._features = Features(run, seen)
        self._recent = deque(stored["observations"].latest(HISTORY), HISTORY)
        self._observing: deque[Tick] = deque()
        self._summarising: deque[Tick] = deque()
        self._cutter = Cutter(DETECTORS[run.config.cut])
        self._last_note: Callable[[], Record] = lambda: stored["observations"][-1]
        # Episodes are cut a window behind, so that each has all of its observations.
        self._delay = WINDOW if run.config.windows else 0.0
        self._opened = float(stored["episodes"].end.max(initial=0.0))
        points = self._features.between(math.ceil(self._opened) - 1, self._folded - self._delay)
        # The open episode's points close nothing, unless a gap among them was filled since.
        self._overdue = self._cut(points)

    def take(self, ended: bool) -> None:
        for tick in self._ticks(ended):
            if times := self._schedule.due(tick.time, tick.last):
                tick.observation = self._observe(Moment(times, tick.time))
            self._observing.append(tick)
            self._advance(-1.0, -1.0)
        self._advance(math.inf, math.inf)

    def _ticks(self, ended: bool) -> Iterator[Tick]:
        stop = math.ceil(self._horizon) if ended else math.floor(self._horizon) + 1
        for second in range(math.floor(self._folded) + 1, stop):
            yield Tick(float(second), False)
        if ended:
            yield Tick(self._horizon, True)

    def _observe(self, moment: Moment) -> Future[Record]:
        run, previous, notes = self._run, self._schedule.previous, self._notes_to_show()
        call = self._pool.submit(lambda: observe(run, moment, previous, notes()))
        self._last_note = call.result
        self._schedule.take(moment)
        return call

    def _notes_to_show(self) -> Callable[[], list[Record]]:
        """Waits until there is room for another call. Its notes may still be under way."""
        run, last_note = self._run, self._last_note
        if run.config.structured and run.config.snapshot and not run.config.windows:
            tail, story = self._schedule.horizons()
            self._advance(tail, story)
            notes = snapshot(run.memory.view(tail), story=run.memory.view(story))
            return lambda: notes
        most = run.models.chat.concurrency * CHAIN if run.config.windows else LAG
        calls = [tick.time for tick in self._observing if tick.observation]
        self._advance(calls[-most] if len(calls) >= most else -1.0, -1.0)
        chained = run.config.windows and not self._schedule.starts_chain
        return lambda: [last_note()] if chained else []

    def _advance(self, observed: float, summarised: float) -> None:
        """Wait for the ticks up to these times, and take along any others that are ready."""
        while self._observing or self._summarising:
            waiting = self._summarising[0] if self._summarising else None
            if waiting and all(call.done() for call in waiting.summaries):
                self._store(self._summarising.popleft())
            elif self._observing and self._can_fold(self._observing[0], observed):
                self._fold(self._observing.popleft())
            elif waiting and (waiting.time <= summarised or self._backlog() > LAG):
                self._store(self._summarising.popleft())
            else:
                return

    def _can_fold(self, tick: Tick, observed: float) -> bool:
        ready = tick.time <= observed or not tick.observation or tick.observation.done()
        return ready and self._backlog() <= LAG

    def _backlog(self) -> int:
        return sum(len(tick.summaries) for tick in self._summarising)

    def _fold(self, tick: Tick) -> None:
        run = self._run
        if tick.observation:
            observation = weighed(run, run.result(tick.observation), list(self._recent))
            self._recent.extend([observation] if observation.text else [])
            tick.entries = run.embedded([observation])
            run.memory.stage(tick.entries)
        reach = tick.time if tick.last else tick.time - self._delay
        closed = self._overdue + self._cut(
            self._features.between(self._folded - self._delay, reach)
        )
        self._overdue = []
        for span in closed + self._cutter.wait(reach, tick.last):
            episode, notes = outline(run, run.memory.view(tick.time), span)
            tick.summaries.append(self._pool.submit(summarise, run, episode, notes))
        self._folded = tick.time
        self._summarising.append(tick)

    def _cut(self, points: list[Point]) -> list[Span]:
        fresh = (point for point in points if point.time >= self._opened)
        return [span for point in fresh for span in self._cutter.push(point)]

    def _store(self, tick: Tick) -> None:
        run = self._run
        entries = run.embedded([record for call in tick.summaries for record in run.result(call)])
        run.memory.stage(entries)
        ended_at = run.source.duration if tick.last else None
        self._batcher.add(tick.entries + entries, Watermark(through=tick.time, ended_at=ended_at))


def failed_notes(run: WatchRun) -> list[Record]:
    return run.memory.view(min(run.until, run.memory.mark("notes").through)).failures


def fill_gaps(run: WatchRun) -> None:
    """Try the failed calls again. Episodes stay cut as they are."""

    def again(blank: Record) -> list[Record]:
        view = run.memory.view(blank.known_at)
        if blank.layer == "episodes":
            return summarise(run, *outline(run, view, Span(blank.start, blank.end)))
        moment = Moment(tuple(blank.data.get("frames", [blank.start])), blank.known_at)
        notes = snapshot(view) if run.config.snapshot else []
        observation = observe(run, moment, blank.data["previous"], notes)
        return [weighed(run, observation, view["observations"].latest(HISTORY))]

    with workers(run) as pool:
        # Observations first, so that the episodes above them are told from whole notes.
        for _, layer in groupby(failed_notes(run), lambda blank: blank.layer):
            while calls := [pool.submit(again, blank) for blank in islice(layer, LAG)]:
                filled = [record for call in calls for record in run.result(call)]
                run.memory.fill("notes", run.embedded(filled))
                run.advanced("notes", run.memory.mark("notes").through)


def open_episode(run: WatchRun, view: View) -> list[Entry]:
    """The episode that is still running at the view's time, from its observations so far."""
    if run.config.cut == "never":
        return []
    opened = float(view["episodes"].end.max(initial=view.since))
    end = min(view.at, view.written["notes"] + 1)
    episode, _ = outline(run, view, Span(opened, math.nextafter(end, math.inf)))
    return run.embedded([episode.model_copy(update={"end": end})]) if episode.text else []
