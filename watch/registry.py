"""From a location to its source and that source's memory."""

from collections.abc import Sequence
from pathlib import Path

from backglance.errors import InputError
from backglance.memory.catalog import SourceInfo, cards, store_folder
from backglance.memory.store import Store
from backglance.video.clock import parse_date
from backglance.video.identity import path_id
from backglance.video.live.address import address_of
from backglance.video.live.sources import Camera, Playback, camera_id, playback_id
from backglance.video.source import Cue, Part, Source, open_source
from backglance.watch.setup import WatchSetup
from backglance.watch.source import PARTS, WatchedSource


class SourceRegistry:
    def __init__(self, setup: WatchSetup) -> None:
        self.setup, self.settings = setup, setup.settings

    def open(self, location: str | Path, subtitles: Sequence[Cue] | None = None) -> WatchedSource:
        """A file, a folder, a stream, or the id or old path of a source that memory knows."""
        return self._open(location, subtitles, self.settings.realtime)

    def _open(
        self, location: str | Path, subtitles: Sequence[Cue] | None, realtime: bool
    ) -> WatchedSource:
        source: Source
        if address := address_of(location):
            folder = store_folder(self.settings, camera_id(address))
            source = Camera(address, folder, self.settings.footage_cap, self.settings.ca_file)
            self.setup.info(source.id)
            return WatchedSource(source, self.setup, self.setup.speech_key(source))
        try:
            source = open_source(location, self._known_parts(location), subtitles=subtitles)
            speech_key = self.setup.speech_key(source)
        except InputError:
            if (card := self._card_of_missing(location)) is None:
                raise
            if card.location != str(location) and (card.live or self._is_at(card)):
                return self._open(card.location, None, card.live)
            parts = PARTS.validate_python(card.details["parts"])
            source = Source(card.id, card.name, card.location, parts)
            speech_key, realtime = card.details["speech"], False
        source_id = playback_id(source) if realtime else source.id
        if (start := self._start(self.setup.info(source_id))) is not None:
            source.date(start)
        if realtime:
            source = Playback(source, store_folder(self.settings, source_id))
        return WatchedSource(source, self.setup, speech_key, start)

    def forget(self, location: str | Path) -> list[SourceInfo]:
        """Delete the memory of a source, and of any file that stood at its path before."""
        if address := address_of(location):
            location = address.shown
        ids = {str(location)}
        try:
            ids.add(camera_id(address) if address else open_source(location).id)
        except InputError:
            ids.add(path_id(Path(location).expanduser().resolve()))
        path = _absolute(location)
        found = [card for card in cards(self.settings) if card.id in ids or card.location == path]
        if not found:
            raise InputError(f"Nothing is remembered of {location}.")
        for card in found:
            Store(self.settings, card.id).delete()
        self.setup.drop_memories()
        return found

    def _start(self, card: SourceInfo | None) -> float | None:
        """When a recording began: as the user says now, or else as they said before."""
        if (text := self.settings.start) is None:
            return card.details.get("start") if card else None
        if (moment := parse_date(text)) is None:
            raise InputError(f'The start {text!r:.60} is not a date. Try "2026-03-01 14:30".')
        return moment.timestamp()

    def _known_parts(self, location: str | Path) -> list[Part]:
        folder = Path(location).expanduser()
        card = (
            Store(self.settings, path_id(folder.resolve())).card() if _is_folder(folder) else None
        )
        return PARTS.validate_python(card.details["parts"]) if card else []

    def _card_of_missing(self, location: str | Path) -> SourceInfo | None:
        path = _absolute(location)
        known = [c for c in cards(self.settings) if str(location) == c.id or path == c.location]
        usable = [card for card in known if str(location) == card.id or not Path(path).exists()]
        # Of several files that stood at one path, none can be told to be the one meant.
        return usable[0] if len(usable) == 1 else None

    def _is_at(self, card: SourceInfo) -> bool:
        try:
            return open_source(card.location).id == card.id
        except InputError:
            return False


def _is_folder(path: Path) -> bool:
    try:
        return path.is_dir()
    except OSError:  # Such as a name that is too long; opening it names the cause.
        return False


def _absolute(location: str | Path) -> str:
    return str(Path(location).expanduser().absolute())
