"""From a location to its source and that source's memory."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from backglance.errors import InputError
from backglance.memory.catalog import CARD_FILE, SourceInfo, cards, store_folder
from backglance.memory.retiming import finish_retiming
from backglance.memory.store import Store
from backglance.video.clock import parse_date
from backglance.video.identity import path_id
from backglance.video.live.address import Address, address_of
from backglance.video.live.sources import Camera, Playback, camera_id, playback_id
from backglance.video.sound import Choice
from backglance.video.source import Cue, Source, open_source
from backglance.watch.alerts.outbox import discard
from backglance.watch.folders import open_folder
from backglance.watch.setup import WatchSetup
from backglance.watch.source import PARTS, WatchedSource


class OnlyCopy(InputError):
    """Forgetting a camera deletes its footage, so that has to be asked for."""


class SourceRegistry:
    def __init__(self, setup: WatchSetup) -> None:
        self.setup, self.settings = setup, setup.settings
        self._given: dict[str, Address] = {}

    def open(self, location: str | Path, subtitles: Sequence[Cue] | None = None) -> WatchedSource:
        """A file, a folder, a stream, or the id or old path of a source that memory knows."""
        return self._open(location, subtitles, self.settings.realtime)

    def concealed(self, location: str) -> str:
        """A location that is safe to store. This registry can still open a camera by it."""
        if "://" not in location or not (address := address_of(location)):
            return location
        if address.target and location != address.shown:
            self._given[address.shown] = address
        return address.shown

    def remembered(self, card: SourceInfo) -> WatchedSource:
        """A source as its card has it, without reading its files."""
        card.check(self.settings)
        if card.live:
            return self._open(card.location, None, realtime=True)
        if card.details.get("retiming"):
            with (store := Store(self.settings, card.id)).card_lock():
                finish_retiming(store)
        parts, growing = (
            PARTS.validate_python(card.details["parts"]),
            _is_folder(Path(card.location)),
        )
        source = Source(card.id, card.name, card.location, parts, growing=growing)
        if (start := card.details.get("start")) is not None:
            source.date(start)
        return WatchedSource(source, self.setup, card.details["speech"], start, card.clock)

    def reopen(self, watched: WatchedSource) -> WatchedSource:
        """A folder as it is now. Anything else, and a folder without news, stays as it is."""
        source = watched.source
        if source.live or not source.growing or watched.gone:
            return watched
        now = self._open(source.location, source.given_cues, realtime=False)
        return watched if (now.clock, now.source.parts) == (watched.clock, source.parts) else now

    def _open(
        self, location: str | Path, subtitles: Sequence[Cue] | None, realtime: bool
    ) -> WatchedSource:
        source: Source
        if address := address_of(location):
            address = (
                self._given.get(address.shown, address) if location == address.shown else address
            )
            folder = store_folder(self.settings, self._camera_id(address))
            source = Camera(address, folder, self.settings.footage_cap, self.settings.ca_file)
            self._choose_sound(source)
            self.setup.info(source.id)
            return WatchedSource(source, self.setup, self.setup.speech_key(source))
        try:
            source = self._recording(location)
            source.given_cues = subtitles
            self._choose_sound(source)
            speech_key = self.setup.speech_key(source)
        except InputError:
            if (card := self._card_of_missing(location)) is None:
                raise
            if card.location != str(location) and (card.live or self._is_at(card)):
                return self._open(card.location, None, card.live)
            finish_retiming(Store(self.settings, card.id))
            parts = PARTS.validate_python(card.details["parts"])
            source = Source(card.id, card.name, card.location, parts)
            speech_key, realtime = card.details["speech"], False
        source_id = playback_id(source) if realtime else source.id
        if (start := self._start(card := self.setup.info(source_id))) is not None:
            source.date(start)
        if realtime:
            source = Playback(source, store_folder(self.settings, source_id))
        return WatchedSource(source, self.setup, speech_key, start, card.clock if card else 0)

    def forget(self, location: str | Path, footage: bool = False) -> list[SourceInfo]:
        """Delete the memory of a source, and of any file that stood at its path before."""
        ids, path = self._ids_of(location), _absolute(location)
        found = [card for card in cards(self.settings) if card.id in ids or card.location == path]
        for id in sorted(ids - {card.id for card in found}):  # Its card may be damaged.
            if id.isalnum() and (store_folder(self.settings, id) / CARD_FILE).exists():
                blank = dict.fromkeys(["location", "image_embedder", "text_embedder"], "")
                found.append(SourceInfo.model_validate({"id": id, "name": "a source", **blank}))
        if not found:
            address = address_of(location)
            raise InputError(f"Nothing is remembered of {address.shown if address else location}.")
        for card in () if footage else found:
            if kept := list(store_folder(self.settings, card.id).glob("footage/*.nut")):
                raise OnlyCopy(
                    f"The memory of {card.name} holds the only copy of its footage, in "
                    f"{kept[0].parent}. Forgetting it deletes that too."
                )
        for card in found:
            Store(self.settings, card.id).delete()
            discard(self.settings, card.id)
        self.setup.drop_memories()
        return found

    def _ids_of(self, location: str | Path) -> set[str]:
        if address := address_of(location):
            return {self._camera_id(address)}
        path = Path(location).expanduser()
        with suppress(InputError):
            if not _is_folder(path):
                return {str(location), open_source(location).id}
        return {str(location), path_id(path.resolve())}

    def _camera_id(self, address: Address) -> str:
        """A camera keeps its memory when it is given a name, and when its card is cleaned."""
        unnamed = address_of(address.target) if address.target and not address.device else None
        known = sorted(cards(self.settings), key=lambda card: -card.watched)
        for shown in (address.shown, unnamed and unnamed.shown):
            for card in known:
                if card.location == shown:
                    return card.id
        return camera_id(address)

    def _start(self, card: SourceInfo | None) -> float | None:
        """When a recording began: as the user says now, or else as they said before."""
        if (text := self.settings.start) is None:
            return card.details.get("start") if card else None
        if (moment := parse_date(text)) is None:
            raise InputError(f'The start {text!r:.60} is not a date. Try "2026-03-01 14:30".')
        return moment.timestamp()

    def _recording(self, location: str | Path) -> Source:
        if not str(location) or not _is_folder(folder := Path(location).expanduser()):
            return open_source(location)
        self.setup.info(source_id := path_id(folder.resolve()))
        return open_folder(folder, Store(self.settings, source_id))

    def _choose_sound(self, source: Source) -> None:
        track = self.settings.audio_track
        source.choice = Choice(track, self.settings.language)
        most = 1 if source.live else max(part.tracks for part in source.parts)
        if track and track > most:
            raise InputError(f"{source.name} has no sound track {track}: it has {most}.")

    def _card_of_missing(self, location: str | Path) -> SourceInfo | None:
        path = _absolute(location)
        known = [c for c in cards(self.settings) if str(location) == c.id or path == c.location]
        usable = [card for card in known if str(location) == card.id or not Path(path).exists()]
        # Of several files that stood at one path, none can be told to be the one meant.
        return usable[0] if len(usable) == 1 else None

    def _is_at(self, card: SourceInfo) -> bool:
        try:
            if _is_folder(Path(card.location)):  # Opening it anew would read every file.
                return True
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
