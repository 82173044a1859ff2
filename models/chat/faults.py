"""Tells apart the ways in which a model call fails, and notices a server that is down."""

import re
import threading
import time
from collections.abc import Callable
from enum import Enum, auto
from typing import NoReturn

from langchain_core.exceptions import ContextOverflowError

from backglance.errors import ModelUnavailableError

OUTAGE_SECONDS = 5.0

IMAGE_LIMIT = re.compile(r"at most (\d+) image", re.IGNORECASE)
NO_IMAGES = re.compile(r"at most 0 image|image input is not supported|not a multimodal model", re.I)
OVERFLOW = re.compile(r"maximum (context|model) length|exceeds the available context size")
CONTEXT_LIMIT = re.compile(r"(?:maximum (?:context|model) length|context size)\D{1,5}(\d+)")


class Fault(Enum):
    BUSY = auto()
    TIMEOUT = auto()
    TOO_MANY_IMAGES = auto()
    OVERFLOW = auto()
    REFUSED = auto()
    UNUSABLE = auto()
    BAD_REPLY = auto()


class GarbledReplyError(Exception):
    def __init__(self) -> None:
        super().__init__("The reply is not a chat completion")


def classify(error: Exception) -> Fault | None:
    """What went wrong, or None for an error that is not the model's."""
    if isinstance(error, ContextOverflowError):
        return Fault.OVERFLOW
    if isinstance(error, GarbledReplyError):
        return Fault.BUSY
    import openai

    if isinstance(error, openai.APITimeoutError):
        return Fault.TIMEOUT
    if not isinstance(error, openai.APIError):
        return None
    status, text = getattr(error, "status_code", None), str(error)
    if status in (401, 403, 404) or NO_IMAGES.search(text):
        return Fault.UNUSABLE
    if IMAGE_LIMIT.search(text):
        return Fault.TOO_MANY_IMAGES
    if status == 413 or OVERFLOW.search(text):
        return Fault.OVERFLOW
    return Fault.BUSY if status in (None, 408, 409, 429) or status >= 500 else Fault.REFUSED


def describe(error: Exception, secrets: tuple[str, ...]) -> str:
    """The error as one short, printable line. Servers echo keys, so those are masked."""
    body, status = getattr(error, "body", None), getattr(error, "status_code", None)
    text = str(body.get("message", body) if isinstance(body, dict) else error)
    for secret in secrets:
        text = text.replace(secret, "***")
    line = "".join(filter(str.isprintable, " ".join(text.split())))[:300].rstrip(".")
    return f"HTTP {status}: {line}" if status else line


def retry_after(error: BaseException | None) -> float:
    """The seconds that the server asked us to wait, within reason."""
    asked = getattr(getattr(error, "response", None), "headers", {}).get("retry-after", "")
    return min(float(asked), 20.0) if asked.isdecimal() else 0.0


class Health:
    """Remembers an outage briefly, so that queued calls fail at once and later ones try again."""

    def __init__(self, probe: Callable[[], object], patience: int, silence: float) -> None:
        """`probe` raises ModelUnavailableError when the server is down."""
        self._silence = silence
        self._heard = time.monotonic()
        self._probe = probe
        self._patience = patience
        self._failures = 0
        self._outage = (0.0, "")
        self._lock = threading.Lock()

    def check(self) -> None:
        until, reason = self._outage
        if time.monotonic() < until:
            raise ModelUnavailableError(reason)

    def succeeded(self) -> None:
        self._failures, self._heard = 0, time.monotonic()

    def give_up(self, reason: str) -> NoReturn:
        self._outage = (time.monotonic() + OUTAGE_SECONDS, reason)
        raise ModelUnavailableError(reason) from None

    def examine(self) -> None:
        """Raise if the server is down, as opposed to failing on one request."""
        with self._lock:
            self.check()
            try:
                self._probe()
            except ModelUnavailableError as error:
                self.give_up(str(error))

    def awaiting(self, since: float) -> None:
        """Raise if the server has frozen, as opposed to being slow: it answers nothing at all."""
        with self._lock:
            self.check()
            heard = self._heard
            if time.monotonic() - max(heard, since) < self._silence:
                return
            try:
                self._probe()
            except ModelUnavailableError as error:
                if heard == self._heard:
                    self.give_up(f"{error} If it is only busy, raise BACKGLANCE_TIMEOUT.")
            self._heard = time.monotonic()

    def failed(self, reason: str) -> None:
        """Count a call that failed for good. A server that fails them all is as good as down."""
        with self._lock:
            self._failures += 1
            if self._failures > self._patience:
                self.give_up(f"{reason} So did the {self._failures - 1} calls before.")
