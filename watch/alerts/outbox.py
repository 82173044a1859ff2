"""Messages wait on disk until their channel has taken them, so a restart loses none."""

import hashlib
import json
import logging
import math
import threading
import time
from base64 import b64encode
from collections import Counter
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import Self

from filelock import FileLock

from backglance.errors import InputError
from backglance.memory.catalog import write_file
from backglance.settings import Settings
from backglance.video.images import to_jpeg
from backglance.video.source import Source
from backglance.watch.alerts.channels import Message, Service, Undelivered, Webhook
from backglance.watch.alerts.scan import Alert

log = logging.getLogger("backglance")

FIRST_PAUSE, LONGEST_PAUSE = 1.0, 300.0
ATTEMPTS, FAREWELL = 6, 60.0  # What a channel is given on the way out, at most.
STUCK = 3  # Failed tries from which a message no longer holds up later ones.


_sending: set[object] = set()
for _name in ("httpx", "urllib3.connectionpool"):  # They log whole addresses, from any thread.
    logging.getLogger(_name).addFilter(lambda _: not _sending)


class Outbox:
    """Sends in the background while it is entered, beginning with what earlier runs left."""

    def __init__(self, settings: Settings) -> None:
        hook, urls = settings.webhook, settings.notify
        channels: list[Webhook | Service] = []
        if hook is not None:
            channels.append(Webhook(hook.get_secret_value()))
        channels += map(Service, dict.fromkeys(urls.get_secret_value().split() if urls else ()))
        self._senders = [_Sender(channel, settings) for channel in channels]

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.close(FAREWELL)

    def start(self) -> None:
        for sender in self._senders:
            sender.start()

    def close(self, patience: float) -> None:
        deadline = time.monotonic() + patience
        for sender in self._senders:
            sender.deadline = deadline
            sender.wake.set()
        for sender in self._senders:
            sender.join(deadline - time.monotonic())
            if sender.is_alive():
                sender.failure = sender.failure or "it has not answered"
            if not sender.failure and (count := len(sender.waiting())):  # As in quiet hours.
                log.warning(f"{sender.channel.name} gets {count} more from the next run.")

    @property
    def problems(self) -> list[str]:
        return [
            f"{one.channel.name} has yet to get {count} of its messages: {one.failure}. "
            "They are kept, and tried again."
            for one in self._senders
            if one.failure and (count := len(one.waiting()))
        ]

    def post(self, source: Source, alert: Alert) -> None:
        message = {"source": source.name, **alert.model_dump(mode="json"), "frame": None}
        with suppress(InputError):  # Its footage may be gone.
            for frame in source.frames_at([alert.time], 1280) if self._senders else ():
                jpeg = b64encode(to_jpeg(frame.image)).decode()
                message["frame"] = f"data:image/jpeg;base64,{jpeg}"
        for sender in self._senders:
            sender.add(source.id, alert.condition, message)

    def warn(self, source_id: str, name: str, problem: str) -> None:
        """Tell people that no alert can come from a source."""
        for sender in self._senders:
            if sender.channel.for_people:
                sender.add(source_id, problem, {"source": name, "problem": problem})


def discard(settings: Settings, source_id: str) -> None:
    for path in settings.home.glob(f"outbox/*/*-{source_id}-*.json"):
        path.unlink(missing_ok=True)


class _Sender(threading.Thread):
    def __init__(self, channel: Webhook | Service, settings: Settings) -> None:
        super().__init__(daemon=True)
        self.channel, self._settings = channel, settings
        # A slow hash, since an address may hold a weak password.
        key = hashlib.scrypt(channel.url.encode(), salt=b"outbox", n=2**14, r=8, p=1, dklen=12)
        self._folder = settings.home / "outbox" / key.hex()
        self._folder.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        self._folder.mkdir(exist_ok=True)
        self.wake, self.deadline, self.failure = threading.Event(), math.inf, ""
        self._sent_at: dict[str, float] = {}
        self._tries: Counter[Path] = Counter()
        self._refused: set[Path] = set()  # They get another try in the next run.

    def add(self, source_id: str, subject: str, message: Message) -> None:
        topic = f"{source_id}-{hashlib.sha256(subject.encode()).hexdigest()[:16]}"
        write_file(self._folder / f"{time.time_ns()}-{topic}.json", json.dumps(message))
        self.wake.set()

    def waiting(self) -> list[Path]:
        return sorted(self._folder.glob("*.json"))

    def run(self) -> None:
        failures = 0
        while time.monotonic() < self.deadline:
            self.wake.clear()
            closing = self.deadline < math.inf
            failures = 0 if self._send_all(closing) else failures + 1
            if closing and not 0 < failures < ATTEMPTS:
                return
            self.wake.wait(min(FIRST_PAUSE * 2 ** min(max(failures - 1, 0), 20), LONGEST_PAUSE))

    def _send_all(self, closing: bool) -> bool:
        """False if the channel is failing. Another process may be sending the same folder."""
        if not self.waiting():
            return True
        failing = False
        # A lock that is held raises Timeout, and one on a full disk another OSError.
        with suppress(OSError), FileLock(self._folder / "lock", timeout=1):
            due = list(self._due(closing).values())
            while due:
                if self._send(paths := due.pop(0)):
                    continue
                self._tries[paths[0]] += 1
                if failing or self._tries[paths[0]] < STUCK:
                    return False
                # The fault may lie with this message, so the least tried of the others gets a turn.
                failing = True
                due.sort(key=lambda paths: self._tries[paths[0]])
            if not failing:
                self.failure = self.failure if self._refused else ""
        return not failing

    def _send(self, paths: list[Path]) -> bool:
        """False if it should be tried again."""
        _sending.add(self)
        try:
            self.channel.send([json.loads(path.read_bytes()) for path in paths])
        except (Undelivered, OSError, ValueError) as error:
            self.failure = str(error) if isinstance(error, Undelivered) else "unreadable"
            log.warning(f"{self.channel.name} missed a message: {self.failure}.")
            if type(error) is Undelivered:
                return False
            self._refused.update(paths)
        else:
            self._sent_at[_topic(paths[0])] = time.monotonic()
            for path in paths:
                path.unlink(missing_ok=True)
                self._tries.pop(path, None)
        finally:
            _sending.discard(self)
        return True

    def _due(self, closing: bool) -> dict[str, list[Path]]:
        """A program gets each alert at once. People get a condition's together, when it suits."""
        waiting = [path for path in self.waiting() if path not in self._refused]
        if not self.channel.for_people:
            return {path.name: [path] for path in waiting}
        due: dict[str, list[Path]] = {}
        for path in () if is_quiet(self._settings.quiet_hours, datetime.now()) else waiting:
            topic = _topic(path)
            waited = time.monotonic() - self._sent_at.get(topic, -math.inf)
            if closing or waited >= self._settings.cooldown:
                due.setdefault(topic, []).append(path)
        return due


def _topic(message: Path) -> str:
    return message.stem.partition("-")[2]


def is_quiet(hours: str | None, now: datetime) -> bool:
    if not hours:
        return False
    (start, end), present = (one.zfill(5) for one in hours.split("-")), f"{now:%H:%M}"
    return start <= present < end if start <= end else not end <= present < start
