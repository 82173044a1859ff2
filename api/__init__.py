"""The Python API. The commands, the web page and the MCP server are thin layers over it."""

import logging
import threading
from collections.abc import Callable, Sequence
from datetime import datetime
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from backglance.api.export import FORMATS
from backglance.api.results import Activity, Answers, Digest, Match, Report, SourceAnswer
from backglance.api.search import Search
from backglance.api.shelf import Shelf, for_each
from backglance.api.video import OnProgress, Time, Video
from backglance.errors import InputError
from backglance.graph.choices import letter, match
from backglance.graph.nodes.observe import validate_text
from backglance.graph.presets import open_registry
from backglance.graph.results import Answer, Citation, Step
from backglance.memory.catalog import SourceInfo, cards
from backglance.memory.recap import Chapter, Event
from backglance.memory.slides import Slide
from backglance.memory.tracks.reading import Track
from backglance.memory.transcript import Utterance
from backglance.memory.zones import Zone
from backglance.models.bundle import Models
from backglance.settings import Profile, load_settings
from backglance.video.clip import clip_name, free_path
from backglance.video.clock import parse_date
from backglance.video.images import Image, read_image
from backglance.video.source import Cue
from backglance.watch.alerts.scan import Alert, Unchecked
from backglance.watch.registry import OnlyCopy
from backglance.watch.run import Progress, Stopped

if TYPE_CHECKING:
    from backglance.graph.wiring import Graph

__all__ = [
    "Activity",
    "Alert",
    "Answer",
    "Answers",
    "Backglance",
    "Chapter",
    "Citation",
    "Digest",
    "Event",
    "Match",
    "OnlyCopy",
    "Progress",
    "Report",
    "Slide",
    "SourceInfo",
    "Step",
    "Stopped",
    "Track",
    "Unchecked",
    "Utterance",
    "Video",
    "Zone",
]

log = logging.getLogger("backglance")


class Backglance:
    """A library of watched sources. Keywords override the settings."""

    def __init__(
        self,
        *,
        models: Models | None = None,
        on_progress: OnProgress | None = None,
        **settings: Any,
    ) -> None:
        self.settings = load_settings(**settings)
        self.on_progress = on_progress
        self.models, self._owns_models = models or Models(self.settings), models is None
        self._registry = open_registry(self.settings, self.models)
        self._shelf = Shelf(self._registry)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._registry.setup.drop_memories()
        self._shelf.clear()
        if self._owns_models:  # Or Python's exit would wait for the calls in flight.
            self.models.close()

    @property
    def profile(self) -> Profile:
        return self._registry.setup.profile

    @cached_property
    def graph(self) -> Graph:
        from backglance.graph.wiring import build_graph  # Only a question pays for LangGraph.

        return build_graph(self._registry)

    def open(self, source: str | Path, subtitles: Sequence[Cue] | None = None) -> Video:
        """A file, folder, stream or known source's id. Nothing is watched until it is needed."""
        return Video(self, self._registry.open(source, subtitles))

    def watch(self, source: str | Path, until: Time | None = None) -> Video:
        video = self.open(source)
        video.watch(until)
        return video

    def sources(self) -> list[SourceInfo]:
        return cards(self.settings)

    def forget(self, source: str | Path, *, footage: bool = False) -> list[SourceInfo]:
        """Delete a source's memory, and never a file or a folder that was watched.

        A camera's footage is kept nowhere else. Without `footage`, that raises `OnlyCopy`.
        """
        self._shelf.clear()
        return self._registry.forget(source, footage)

    def search(
        self,
        text: str = "",
        limit: int = 10,
        *,
        like: Image | None = None,
        kinds: Sequence[str] = (),
        sources: Sequence[str] = (),
        on_note: Callable[[str], None] = log.warning,
    ) -> list[Match]:
        """As `Video.search`, in all that has been watched, or in the `sources` of these ids.

        `on_note` is told of each source that is left out, or watched only in part.
        """
        if unknown := set(sources) - {card.id for card in self.sources()}:
            raise InputError(f"The library has no source {min(unknown)!r:.60}.")
        profile = self._registry.setup.known_profile
        search = Search(self.models, text, like, limit, kinds, profile != "capable")
        views = self._shelf.views(bool(profile), on_note, sources)
        return search.run([search.reader(*one) for one in views])

    def picture(self, name: str | Path) -> Image:
        """What to search `like`: an image file, or a track as `SOURCE#ID`."""
        source, _, track = str(name).rpartition("#")
        if source and track.isdecimal():
            return self.open(source).portrait(int(track))
        return read_image(Path(name).expanduser())

    def ask(self, question: str, limit: int = 3, stop: threading.Event | None = None) -> Answers:
        """Put a question to the `limit` sources that it fits best, as far as they are watched."""
        question, sought = for_each(validate_text(question))
        search = Search(self.models, sought, limit=limit, small=self.profile == "small")
        notes: list[str] = []
        readers = [search.reader(*one) for one in self._shelf.views(True, notes.append)]
        if not readers:
            raise InputError(notes[0] if notes else "Nothing has been watched yet.")
        answers = []
        for reader in sorted(readers, key=lambda one: -search.promise(one).overall)[:limit]:
            if stop and stop.is_set():
                raise Stopped
            source = reader.source
            at = reader.view.at if reader.view.at < source.duration and not source.live else None
            answer = self.open(source.id).ask(question, at, quick=True, stop=stop)
            if at is not None and at + 1 < source.duration and answer.status == "not_found":
                answer = answer.model_copy(update={"status": "unsure"})  # The rest is unwatched.
            answers.append(SourceAnswer(**dict(answer), source=source.id, name=source.name))
        if len(readers) > limit:
            notes.insert(0, f"Only the {limit} likeliest of {len(readers)} sources were asked.")
        return Answers(question=question, answers=answers, notes=notes)

    def away(self, since: datetime | str = "24 hours ago") -> Digest:
        """The events and alerts that every source with a date has recorded since then."""
        if (moment := parse_date(since) if isinstance(since, str) else since) is None:
            raise InputError(f'{since!r:.60} is not a date. Try "yesterday 6 pm".')
        profile = self._registry.setup.known_profile
        checker = None if profile == "capable" else self.models.image_embedder
        return self._shelf.digest(moment.astimezone(), bool(profile), checker)

    def export(self, matches: Sequence[Match], path: str | Path) -> list[Path]:
        """Write a `.csv` table or an `.otio` timeline, or else clips into a folder.

        No file is replaced: a name that is taken gets a number.
        """
        path, saved = Path(path).expanduser(), []
        write = FORMATS.get(path.suffix.lower().removeprefix("."))
        try:
            (path.parent if write else path).mkdir(parents=True, exist_ok=True)
            if write:
                path = free_path(path.parent, path.stem, path.suffix)
                path.write_bytes(write(matches).encode(errors="replace"))
                return [path]
        except OSError as error:
            raise InputError(f"{path} cannot be written: {error.strerror}.") from error
        videos = {id: self.open(id) for id in {one.source for one in matches}}
        for number, one in enumerate(matches, 1):
            target = free_path(path, f"{number}_{clip_name(one.name, one.start)}", ".mp4")
            try:
                saved.append(videos[one.source].clip(one.start, one.end, target))
            except InputError as error:
                log.warning(f"Match {number} was not saved: {error}")
        return saved

    def match(self, answer: Answer, options: Sequence[str]) -> str:
        """The letter of the option that an open answer means."""
        return letter(match(self.models, answer.text, answer.status, answer.count, options))
