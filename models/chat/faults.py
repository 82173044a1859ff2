"""Tells apart the ways in which a model call fails, and notices a server that is down."""

import logging
import re
import threading
import time
from collections.abc import Callable
from enum import Enum, auto
from typing import Any, NoReturn

from langchain_core.exceptions import ContextOverflowError

from backglance.errors import ModelUnavailableError
from backglance.models.chat.truncation import TruncatedError
from backglance.models.server import status_of

log = logging.getLogger("backglance")

OUTAGE_SECONDS = 5.0
FIRST_WAIT, LONGEST_WAIT = 0.5, 30.0
LONGEST_LIMIT = 600.0  # A rate limit that lasts longer is a quota that has run out.
LONG_SILENCE = 45.0
NOTICES_APART = 600.0

IMAGE_LIMIT = re.compile(r"at most (\d+) image", re.I)
NO_IMAGES = re.compile(
    r"at most 0 image|image input is not supported|not a multimodal model"
    r"|not support (image|vision)|required for image input|image_url is only supported",
    re.I,
)
OVERFLOW = re.compile(
    r"maximum (context|model) length|(exceeds|than) the (available )?context|context length of only"
    r"|maximum number of tokens allowed|request too large",
    re.I,
)
CONTEXT_LIMIT = re.compile(r"(?:(?:context|model) length(?: of only)?|context size)\D{1,5}(\d{3,})")
NO_ROOM = re.compile(r"output limit was reached|max_output_tokens.*below minimum")
NO_CREDIT = re.compile(r"insufficient_quota|per.?day", re.I)
RETRY_IN = re.compile(r"(?:retry|try again) in (\d+(?:\.\d+)?)s", re.I)


class Fault(Enum):
    BUSY = auto()
    RATE_LIMIT = auto()
    TIMEOUT = auto()
    QUEUED = auto()  # A timeout behind other calls.
    TOO_MANY_IMAGES = auto()
    OVERFLOW = auto()
    NO_ROOM = auto()
    REFUSED = auto()
    UNUSABLE = auto()
    BAD_REPLY = auto()


class GarbledReplyError(Exception):
    """A 200 with no reply in it. A gateway puts the error from behind it there."""

    def __init__(self, body: Any = None) -> None:
        super().__init__("The reply is not a chat completion")
        code = body.get("code") if isinstance(body, dict) else None
        self.body, self.status_code = body, code if isinstance(code, int) else None


def body_of(error: Exception) -> str:
    return str(getattr(error, "body", None) or error)


def classify(error: Exception) -> Fault | None:
    """What went wrong, or None for an error that is not the model's."""
    if isinstance(error, ContextOverflowError | TruncatedError):
        return Fault.OVERFLOW
    import openai

    if isinstance(error, openai.APITimeoutError):
        return Fault.TIMEOUT
    if not isinstance(error, openai.APIError | GarbledReplyError):
        return None
    status, text = status_of(error), body_of(error)
    if status in (401, 402, 403, 404) or NO_IMAGES.search(text):
        return Fault.UNUSABLE
    if IMAGE_LIMIT.search(text):
        return Fault.TOO_MANY_IMAGES
    if status == 413 or OVERFLOW.search(text):
        return Fault.OVERFLOW
    if NO_ROOM.search(text):
        return Fault.NO_ROOM
    if status == 429:
        return Fault.UNUSABLE if NO_CREDIT.search(text) else Fault.RATE_LIMIT
    return Fault.BUSY if status in (0, 408, 409) or status >= 500 else Fault.REFUSED


def retry_after(error: Exception) -> float:
    """The seconds that the server asked us to wait, in a header or in words."""
    asked = getattr(getattr(error, "response", None), "headers", {}).get("retry-after", "")
    found = re.fullmatch(r"(\d+(?:\.\d+)?)", asked) or RETRY_IN.search(body_of(error))
    return float(found[1]) if found else 0.0


class Health:
    """Remembers an outage briefly, so that queued calls fail at once and later ones try again."""

    def __init__(self, probe: Callable[[], object], patience: int, timeout: float) -> None:
        """`probe` raises ModelUnavailableError when the server is down."""
        self.answered = self._heard = time.monotonic()  # A call; a call or a probe.
        self.paused_until = 0.0
        self._limited_since: float | None = None
        self._told: dict[str, float] = {}
        self._timeout = timeout
        self._probe = probe
        self._patience = patience
        self._failures = 0
        self._outage = (0.0, "")
        self._lock, self._telling = threading.Lock(), threading.Lock()

    def check(self) -> None:
        until, reason = self._outage
        if time.monotonic() < until:
            raise ModelUnavailableError(reason)

    def succeeded(self) -> None:
        self._failures, self._limited_since = 0, None
        self.answered = self._heard = time.monotonic()

    def tell(self, topic: str, notice: str) -> None:
        """Warn once, and not for each of the calls in flight."""
        with self._telling:
            if time.monotonic() >= self._told.get(topic, 0):
                self._told[topic] = time.monotonic() + NOTICES_APART
                log.warning("%s", notice)

    def limited(self, asked: float, reason: str) -> None:
        """Pause every call. Each pause is as long as the limit has lasted, so the pauses double."""
        now = time.monotonic()
        since = self._limited_since = self._limited_since or now
        if now - since + asked > LONGEST_LIMIT:
            self._limited_since = None
            self.give_up(f"{reason} The limit outlasts {LONGEST_LIMIT / 60:.0f} minutes.")
        self.tell("limit", f"{reason} Slowing down; nothing is lost.")
        pause = max(asked, FIRST_WAIT, min(now - since, LONGEST_WAIT))
        self.paused_until = max(self.paused_until, now + pause)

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
        if (waited := time.monotonic() - max(self.answered, since)) > LONG_SILENCE:
            self.tell(
                "silence",
                f"The model server has answered no call for {waited:.0f} s: it hangs, or is very "
                f"slow. A call is given {self._timeout:.0f} s (BACKGLANCE_TIMEOUT).",
            )
        with self._lock:
            self.check()
            heard = self._heard
            if time.monotonic() - max(heard, since) < self._timeout / 12:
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
