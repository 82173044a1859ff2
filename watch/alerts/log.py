"""A source's alerts: those that fired, the occurrences not over yet, and what went unchecked."""

import hashlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from filelock import FileLock
from pydantic import BaseModel

from backglance.memory.catalog import write_file
from backglance.video.moves import Move, new_time
from backglance.watch.alerts.scan import Alert, Unchecked
from backglance.watch.alerts.trigger import Trigger

NEAR = 5.0  # Seconds between two misses up to which they are one stretch.


class Bookmark(BaseModel):
    """How far the standing conditions have been checked."""

    conditions: dict[str, float] = {}  # Each with the time at which it was set, if live.
    through: float | None = None  # Of a live source.
    files: dict[str, float] = {}  # Seconds of each recording, which hold on any clock.


class AlertLog:
    def __init__(self, store_folder: Path) -> None:
        self._folder = store_folder / "alerts"
        self._fired = self._folder / "fired.jsonl"
        self._unchecked = self._folder / "unchecked.jsonl"

    @property
    def size(self) -> int:
        """It grows whenever an alert fires."""
        return self._fired.stat().st_size if self._fired.exists() else 0

    def lock(self) -> FileLock:
        """Held by the one process that checks the standing conditions."""
        return FileLock(self._folder / "standing.lock", timeout=0)

    def bookmark(self) -> Bookmark:
        return next(_lines(self._folder / "bookmark.json", Bookmark), Bookmark())

    def set_bookmark(self, bookmark: Bookmark) -> None:
        self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        write_file(self._folder / "bookmark.json", bookmark.model_dump_json())

    def read(self) -> list[Alert]:
        found = {(alert.time, alert.condition): alert for alert in _lines(self._fired, Alert)}
        return [found[key] for key in sorted(found)]

    def unchecked(self) -> list[Unchecked]:
        return stretches(_lines(self._unchecked, Unchecked))

    def add(self, line: Alert | Unchecked) -> None:
        self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        with (self._fired if isinstance(line, Alert) else self._unchecked).open("ab") as file:
            file.write(b"\n" + line.model_dump_json().encode())

    def moved(self, moves: Sequence[Move]) -> dict[str, str]:
        """Each file as it reads on a folder's new clock, by its path in the store."""

        def text(lines: Iterable[Alert | Unchecked]) -> Iterator[str]:
            for line in lines if moves else ():
                moment = line.time if isinstance(line, Alert) else line.start
                shift = new_time(moves, moment) - moment
                times = line.model_dump(include={"time", "start", "end"})
                moved = {key: max(round(time + shift, 6), 0.0) for key, time in times.items()}
                yield line.model_copy(update=moved).model_dump_json()

        files = {self._fired: text(self.read()), self._unchecked: text(self.unchecked())}
        return {f"alerts/{p.name}": "\n".join(lines) for p, lines in files.items() if p.exists()}

    def holds(self, condition: str) -> bool:
        return self._marker(condition).exists()

    def save(self, triggers: Iterable[Trigger]) -> None:
        for trigger in triggers:
            marker = self._marker(trigger.condition)
            if not trigger.holding:
                marker.unlink(missing_ok=True)
            elif not marker.exists():
                marker.touch()

    def _marker(self, condition: str) -> Path:
        return self._folder / f"{hashlib.sha256(condition.encode()).hexdigest()[:16]}.holding"


def stretches(misses: Iterable[Unchecked]) -> list[Unchecked]:
    """In time order, with neighbours that share their conditions and reason joined."""
    joined: list[Unchecked] = []
    latest: dict[tuple[str, ...], Unchecked] = {}
    for miss in sorted(misses, key=lambda miss: miss.start):
        kind = (miss.reason, *miss.conditions)
        if (before := latest.get(kind)) and miss.start <= before.end + NEAR:
            before.end = max(before.end, miss.end)
        else:
            latest[kind] = miss.model_copy()
            joined.append(latest[kind])
    return joined


def _lines[Line: BaseModel](file: Path, kind: type[Line]) -> Iterator[Line]:
    for line in file.read_bytes().splitlines() if file.exists() else ():
        with suppress(ValueError):  # A line that is being written, or that a crash cut short.
            yield kind.model_validate_json(line)
