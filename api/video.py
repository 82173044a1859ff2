"""One source, and all that can be done with it."""

import logging
import math
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

from backglance.api.results import Match, Report
from backglance.api.search import Search
from backglance.errors import InputError, StoreError
from backglance.graph.context import RunContext
from backglance.graph.nodes.observe import validate_text
from backglance.graph.presets import GLANCE_LAYERS
from backglance.graph.results import Answer, Step
from backglance.graph.state import Question
from backglance.memory.evidence import Evidence
from backglance.memory.reader import MemoryReader
from backglance.memory.recap import Chapter, recap
from backglance.memory.records import Span
from backglance.memory.slides import Slide, shots, slides
from backglance.memory.store import Outdated
from backglance.memory.topics import topics
from backglance.memory.tracks.labels import LABELS
from backglance.memory.tracks.matching import Sought, matching, read_sought
from backglance.memory.tracks.reading import Track, link_returns, read_tracks, untracked
from backglance.memory.transcript import Utterance, transcript
from backglance.memory.view import View
from backglance.memory.words import first_few
from backglance.memory.zones import Zone, load_zones, make_zone, save_zones
from backglance.models.bundle import Models
from backglance.models.usage import metered
from backglance.settings import Profile
from backglance.video.clip import export_clip
from backglance.video.clock import clock, parse_time
from backglance.video.images import Image, crop, shrink, square_crop
from backglance.video.live.sources import LiveSource
from backglance.video.source import Source
from backglance.watch.alerts.conditions import (
    OnFired,
    OnUnchecked,
    alerts,
    folder_alerts,
    standing_alerts,
    wait_for,
)
from backglance.watch.alerts.log import AlertLog
from backglance.watch.alerts.scan import Alert, Unchecked
from backglance.watch.following import changes
from backglance.watch.glance.speech import HEARD_AFTER, why_unheard
from backglance.watch.notes.observer import SKIPPED
from backglance.watch.notes.retelling import retold
from backglance.watch.registry import SourceRegistry
from backglance.watch.run import Progress, Stopped, WatchRun
from backglance.watch.source import WatchedSource
from backglance.watch.watcher import gaps, view_at

if TYPE_CHECKING:
    from backglance.graph.wiring import Graph

log = logging.getLogger("backglance")

MOST_NOTES = 3

Time = float | str
OnProgress = Callable[[Progress], None]


class Library(Protocol):
    models: Models
    on_progress: OnProgress | None
    _registry: SourceRegistry

    @property
    def profile(self) -> Profile: ...

    @property
    def graph(self) -> Graph: ...


class Video:
    """One source. Its methods are thread-safe, and watch first if they need to."""

    def __init__(self, library: Library, watched: WatchedSource) -> None:
        self._library, self._watched, self._used = library, watched, False

    @property
    def source(self) -> Source:
        if isinstance(source := self._watched.source, LiveSource):
            source.refresh()
        return source

    @property
    def duration(self) -> float:
        if self.source.live:
            self._watched.refresh()
        return self._watched.end

    def watch(
        self,
        until: Time | None = None,
        *,
        quick: bool = False,
        follow: bool = False,
        on_progress: OnProgress | None = None,
        stop: threading.Event | None = None,
    ) -> Report:
        """Resume from the watermark, and retry failed calls. `quick` stops after the glance.

        Setting `stop` makes this raise `Stopped`; what was watched stays. A live source is
        recorded and watched until `stop` or `until`, and both are a normal end. So is a folder
        with `follow`.
        """
        watched = self._current().for_glancing() if quick else self._current()
        run = self._run(until, on_progress, stop, watched)
        old: set[str] = set()
        with metered() as usage:
            if self.source.live:
                # They are never retried, so each watch answers for its own alone.
                watched.refresh()
                old = {blank.id for blank in run.memory.view(math.inf).failures}
                deque(watched.follow(run, quick), maxlen=0)
            elif follow:
                for watched, step in self._following(run, self._current):
                    with suppress(Stopped, Outdated):
                        watched.catch_up(step, quick, retry=True)
            else:
                watched.catch_up(run, quick, retry=True)
        view = watched.memory.view(min(run.until, watched.end))
        failed = sum(
            blank.data["failure"] != SKIPPED for blank in view.failures if blank.id not in old
        )
        notes = first_few(watched.doubts, MOST_NOTES, "files")
        return Report(
            duration=view.at, gaps=gaps(view), failed_calls=failed, usage=usage, notes=notes
        )

    def ask(
        self,
        question: str,
        at: Time | None = None,
        options: Sequence[str] | None = None,
        *,
        thread: str | None = None,
        since: Time = 0.0,
        quick: bool = False,
        wait: bool = True,
        on_step: Callable[[Step], None] | None = None,
        stop: threading.Event | None = None,
    ) -> Answer:
        """Answer from what lies between `since` and `at`. Questions that share a `thread` name
        are one conversation. `quick` does not wait for the model's observations. Without
        `wait`, the answer comes from the speech and whatever else is in memory by now. On a live
        source "tell me when" waits for it to happen; `stop` ends that with `Stopped`."""
        from langsmith import tracing_context

        if isinstance(options, str):
            raise InputError("Give the options as a list.")
        asked: Question = {
            "source": self.source.location,
            "question": question,
            "at": at,
            "options": list(options or []),
            "since": parse_time(since),
            "quick": quick,
        }
        watched = self._current()
        run = replace(self._run(stop=stop, watched=watched), patient=wait)
        context = RunContext(watched=watched, run=run, stored_thread=thread)
        told = 0
        state: dict[str, Any] = {}
        with tracing_context(enabled=False):
            for state in self._library.graph.stream(asked, context=context, stream_mode="values"):
                for step in state.get("trace", [])[told:] if on_step else ():
                    on_step(step)  # type: ignore[misc]
                    told += 1
        answer: Answer = state["answer"]
        return answer

    def alerts(
        self,
        conditions: Sequence[str],
        since: Time | None = None,
        until: Time | None = None,
        stop: threading.Event | None = None,
        on_unchecked: OnUnchecked | None = None,
        *,
        follow: bool = False,
        resume: bool = False,
        on_fired: OnFired = lambda _: None,
    ) -> Generator[Alert]:
        """Each occurrence once, as it is found: from a file's start or a live source's present.

        `on_unchecked` is given each stretch that this run could not check. With `follow`, a
        folder is checked as it grows, until `stop` or `until`. With `resume`, it goes on from
        where the last such run ended, and gives only what is new. An alert counts as given
        once the next is asked for. `on_fired` gets each before it is put on record, so that a
        crash leaves none on record that it did not get.
        """
        if resume and since is not None:
            raise InputError("Alerts that resume cannot be given a start.")
        if isinstance(conditions, str) or not conditions:
            raise InputError("Give the conditions as a list of at least one.")
        texts = list(dict.fromkeys(validate_text(text, "condition") for text in conditions))
        first = None if since is None else parse_time(since)
        run = self._run(until, stop=stop, watched=(watched := self._current()))
        follow = follow and not self.source.live
        looks = (
            self._following(run, self._present if resume else self._current)
            if follow
            else [(watched, run)]
        )
        if resume:
            return standing_alerts(watched, looks, texts, on_fired, on_unchecked)
        if follow:
            return folder_alerts(looks, texts, first or 0.0, on_fired, on_unchecked)
        return alerts(watched, run, texts, first, on_fired, on_unchecked)

    def wait_for(
        self, condition: str, since: Time | None = None, until: Time | None = None
    ) -> Alert | None:
        """The first moment at which a condition holds. It does not count among the `fired`.

        None means that it was not seen, which says nothing of the `unchecked` stretches.
        """
        text, first = (
            validate_text(condition, "condition"),
            None if since is None else parse_time(since),
        )
        watched = self._current()
        return wait_for(watched, self._run(until, watched=watched), text, first)

    def fired(self) -> list[Alert]:
        """The alerts that have fired on this source, in time order."""
        return AlertLog(self._watched.folder).read()

    def unchecked(self) -> list[Unchecked]:
        """The stretches that any run of `alerts` or any wait could not check, in time order."""
        return AlertLog(self._watched.folder).unchecked()

    def search(
        self,
        text: str = "",
        at: Time | None = None,
        limit: int = 10,
        *,
        like: Image | None = None,
        since: Time = 0.0,
        kinds: Sequence[str] = (),
        wait: bool = True,
    ) -> list[Match]:
        """The stretches that match, best first, from pixels, screen text, speech and notes.

        `like` is a picture to find in place of a text. `wait` is as for `ask`. What is not
        covered yet is logged.
        """
        small = self._library._registry.setup.known_profile != "capable"
        search = Search(self._library.models, text, like, limit, kinds, small)
        first = parse_time(since) and _start_of("search", since, at)
        view = self._view(at, quick=True, wait=wait, since=first)
        for gap in [] if wait else view.unseen(view.span)[-1:]:
            log.info(f"Not searched from {clock(gap.start)} to {clock(gap.end)}: {gap.reason}.")
        return search.run([search.reader(self.source, view)])

    def reader(self, frame_size: int = 768) -> MemoryReader:
        """For the agent's tools: the footage, and memory as it is. It watches nothing."""
        watched = self._current().for_glancing()
        watched.refresh()
        view = watched.memory.view(watched.end)
        return MemoryReader(self.source, view, self._library.models, GLANCE_LAYERS, frame_size)

    def portrait(self, track: int) -> Image:
        """A track's best close-up, to search `like`."""
        view = self.reader().view
        for one in read_tracks(view, view.span):
            if one.id == track:
                seen = one.picture(Span(one.start, one.end))
                return square_crop(self.frame(seen.moment, 3840), seen.boxes[0])
        raise InputError(f"{self.source.name} has no track {track}. See `backglance tracks`.")

    def recap(
        self, start: Time = 0.0, end: Time | None = None, *, quick: bool = False
    ) -> list[Chapter]:
        """Chapters of events that cover the range, idle and unwatched stretches included.

        A talk's chapters follow its topics. Unless `quick`, a capable model writes their notes.
        """
        first = _start_of("recap", start, end)
        view = self._view(end, quick)
        span = _rest(first, view.at)
        found = [topic for topic in topics(view) if topic.span.end > first]
        if self._library.profile == "capable" and not quick:
            found = retold(self._run(), view, found)
        small = self._library.profile == "small"
        return recap(view, span, found, self._library.models.image_embedder if small else None)

    def transcript(
        self, start: Time = 0.0, end: Time | None = None, *, quiet: bool = False
    ) -> list[Utterance]:
        """Every line that the range touches, whole. It listens if need be, but never looks.

        If there is none, the reason is logged, unless `quiet`.
        """
        first = _start_of("transcript", start, end)
        last = math.inf if end is None else parse_time(end)
        watched = self._current().for_glancing()
        run = self._run(None if end is None else last + HEARD_AFTER, watched=watched)
        watched.listen(run)
        view = view_at(run, min(run.until, watched.end))
        for gap in run.memory.mark("speech").gaps:
            log.warning(f"{gap.reason}.")
        if not (lines := transcript(view, _rest(first, min(last, view.at)))) and not quiet:
            log.warning(f"The transcript is empty: {why_unheard(run)}.")
        return lines

    def slides(self, at: Time | None = None) -> list[Slide]:
        """Each slide or page once, in order. `frame(slide.picture)` shows it fully built."""
        return slides(self._view(at, quick=True))

    def shots(self, at: Time | None = None) -> list[Span]:
        return shots(self._view(at, quick=True))

    def tracks(
        self, start: Time = 0.0, end: Time | None = None, label: str | None = None
    ) -> list[Track]:
        """Each thing that moved in the range. `label` may describe it, or name a zone."""
        first, view = _start_of("range", start, end), self._view(end, quick=True)
        sought = Sought(LABELS)
        if label is not None:
            sought = read_sought(validate_text(label, "label"), view.zones)
        if sought.zone and not sought.labels and not sought.action:
            sought = Sought(LABELS, zone=sought.zone)
        if not sought.labels or sought.negated:
            raise InputError(f"No such thing is tracked. Choose from {', '.join(LABELS)}.")
        if unknown := sought.place or sought.action:
            raise InputError(f"{unknown!r} is neither a zone nor part of a description.")
        found = matching(view, self._library.models, sought, _rest(first, view.at))
        link_returns(view, found)
        return found

    def untracked(self, start: Time = 0.0, end: Time | None = None) -> list[Span]:
        """Where nothing could be followed, for a moving camera, cuts or a slide."""
        first, view = _start_of("range", start, end), self._view(end, quick=True)
        return untracked(view, _rest(first, view.at))

    def zones(self) -> list[Zone]:
        return load_zones(self._watched.folder)

    def set_zone(self, name: str, points: Sequence[Sequence[Any]], ignore: bool = False) -> None:
        """Name a polygon, in shares of the picture. With `ignore` it is a mask."""
        zone = make_zone(name, points, ignore)
        others = [one for one in self.zones() if one.name.casefold() != zone.name.casefold()]
        save_zones(self._watched.folder, [*others, zone])

    def remove_zone(self, name: str) -> None:
        kept = [one for one in self.zones() if one.name.casefold() != name.strip().casefold()]
        if kept == self.zones():
            raise InputError(f"No zone is named {name!r:.60}.")
        save_zones(self._watched.folder, kept)

    def frame(self, where: Time | Evidence, longest: int = 1280) -> Image:
        """The picture at a time, or the one that a citation or a match stands for, as RGB."""
        cited = where if isinstance(where, Evidence) else None
        time = where.moment if isinstance(where, Evidence) else parse_time(where)
        for found in self.source.frames_at([time], None if cited and cited.zoom else longest):
            return (
                shrink(crop(found.image, cited.zoom), longest)
                if cited and cited.zoom
                else found.image
            )
        raise InputError(f"{self.source.name} has no picture.")

    def clip(self, start: Time, end: Time, path: str | Path, overwrite: bool = False) -> Path:
        return export_clip(self.source, parse_time(start), parse_time(end), Path(path), overwrite)

    def _current(self) -> WatchedSource:
        """A folder is looked at again for each piece of work but the first."""
        if self._used:
            self._watched = self._library._registry.reopen(self._watched)
        self._used = True
        return self._watched

    def _present(self) -> WatchedSource:
        if (watched := self._current()).gone:
            raise InputError(f"{watched.source.location} is gone.")
        if not any(Path(watched.source.location).iterdir()):
            raise InputError(f"{watched.source.location} is empty. Is its drive mounted?")
        return watched

    def _following(
        self, run: WatchRun, look: Callable[[], WatchedSource]
    ) -> Iterator[tuple[WatchedSource, WatchRun]]:
        if not self.source.growing:
            raise InputError(
                f"Only a folder can be followed. Name the one that holds {self.source.name}."
            )
        return (
            (watched, watched.run(until=reach, on_progress=run.on_progress, stop=run.stop))
            for watched, reach in changes(look, run.until, run.stop)
        )

    def _view(self, at: Time | None, quick: bool, wait: bool = True, since: float = 0.0) -> View:
        watched = self._current().for_glancing() if quick else self._current()
        run = replace(self._run(at, watched=watched), patient=wait)
        try:
            watched.catch_up(run, quick)
        except StoreError as error:  # Such as a full disk. What is in memory can still be read.
            watched.refresh()
            if not run.memory.has_read:
                raise
            log.warning(
                f"Using memory as it is, up to {clock(run.memory.mark('glance').through)}: {error}"
            )
        end = min(run.until, watched.end)
        return view_at(run, end, since and _rest(since, end).start)

    def _run(
        self,
        until: Time | None = None,
        on_progress: OnProgress | None = None,
        stop: threading.Event | None = None,
        watched: WatchedSource | None = None,
    ) -> WatchRun:
        return (watched or self._watched).run(
            until=math.inf if until is None else parse_time(until),
            on_progress=on_progress or self._library.on_progress or (lambda _: None),
            stop=stop or threading.Event(),
        )


def _start_of(what: str, start: Time, end: Time | None) -> float:
    if end is not None and parse_time(start) >= parse_time(end):
        raise InputError(f"The {what} must start before it ends.")
    return parse_time(start)


def _rest(first: float, end: float) -> Span:
    if first >= end > 0:
        raise InputError(f"The video ends at {clock(end)}.")
    return Span(first, end)
