"""Posting alerts to a webhook, in the background and in order."""

import base64
import logging
import queue
import threading
from typing import Any, Self
from urllib.parse import urlsplit

import cv2
import httpx
from tenacity import Retrying, retry_if_exception, stop_after_attempt, wait_exponential

from backglance.errors import InputError
from backglance.video.images import Image
from backglance.watch.alerts.scan import Alert

log = logging.getLogger("backglance")

ATTEMPTS, FIRST_PAUSE, TIMEOUT = 6, 1.0, 10.0
BACKLOG = 100
FAREWELL = 60.0  # Seconds that what is still undelivered gets on the way out.


class Webhook:
    """Only the host is ever shown, since a hook's secret may be anywhere else in its address."""

    def __init__(self, url: str) -> None:
        try:
            self._url, self.host = httpx.URL(url), urlsplit(url).hostname
        except (httpx.InvalidURL, ValueError):
            self.host = None
        if not self.host or self._url.scheme not in ("http", "https"):
            raise InputError("The webhook must be an http:// or https:// address.")
        self.undelivered = 0
        self._waiting: queue.SimpleQueue[dict[str, Any] | None] = queue.SimpleQueue()
        self._posted = self._delivered = 0
        self._sender = threading.Thread(target=self._send_all, daemon=True)

    def __enter__(self) -> Self:
        self._sender.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._waiting.put(None)
        self._sender.join(FAREWELL)
        self.undelivered = self._posted - self._delivered

    def post(self, source: str, alert: Alert, frame: Image | None) -> None:
        """Returns at once."""
        self._posted += 1
        if self._waiting.qsize() >= BACKLOG:
            log.warning(f"The webhook at {self.host} is {BACKLOG} alerts behind; one was dropped.")
            return
        body = {"source": source, **alert.model_dump(mode="json"), "frame": None}
        if frame is not None:
            jpeg = cv2.imencode(".jpg", cv2.cvtColor(frame, cv2.COLOR_RGB2BGR))[1]
            body["frame"] = f"data:image/jpeg;base64,{base64.b64encode(jpeg.tobytes()).decode()}"
        self._waiting.put(body)

    def _send_all(self) -> None:
        retrying = Retrying(
            retry=retry_if_exception(_is_passing),
            stop=stop_after_attempt(ATTEMPTS),
            wait=wait_exponential(FIRST_PAUSE),
            reraise=True,
        )
        logging.getLogger("httpx").addFilter(self._is_not_ours)  # It logs whole addresses.
        try:
            with httpx.Client(timeout=TIMEOUT) as client:
                for body in iter(self._waiting.get, None):
                    try:
                        retrying(lambda b: client.post(self._url, json=b).raise_for_status(), body)
                        self._delivered += 1
                    except httpx.HTTPError as error:
                        log.warning(f"The webhook at {self.host} missed an alert: {_why(error)}.")
        finally:
            logging.getLogger("httpx").removeFilter(self._is_not_ours)

    def _is_not_ours(self, record: logging.LogRecord) -> bool:
        return record.thread != self._sender.ident


def _is_passing(error: BaseException) -> bool:
    if isinstance(error, httpx.HTTPStatusError):
        return error.response.is_server_error or error.response.status_code in (408, 429)
    return isinstance(error, httpx.TransportError)


def _why(error: httpx.HTTPError) -> str:
    if isinstance(error, httpx.HTTPStatusError):
        return f"status {error.response.status_code}"
    return type(error).__name__
