"""The alerts that have fired on a source, and the occurrences that are not over yet."""

import hashlib
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from backglance.watch.alerts import Alert
from backglance.watch.trigger import Trigger


class AlertLog:
    def __init__(self, store_folder: Path) -> None:
        self._folder = store_folder / "alerts"
        self._file = self._folder / "fired.jsonl"

    def read(self) -> list[Alert]:
        found = {}
        for line in self._file.read_bytes().splitlines() if self._file.exists() else ():
            with suppress(ValueError):  # A line that is being written, or that a crash cut short.
                alert = Alert.model_validate_json(line)
                found[alert.time, alert.condition] = alert
        return [found[key] for key in sorted(found)]

    def add(self, alert: Alert) -> None:
        self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        with self._file.open("ab") as file:
            file.write(b"\n" + alert.model_dump_json().encode())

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
