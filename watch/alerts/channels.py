"""Where alerts are sent: a plain webhook, or any service that Apprise knows.

An address may hold a secret anywhere, so only a channel's `name` is ever shown.
"""

import logging
from base64 import b64decode
from collections.abc import Sequence
from datetime import datetime
from typing import Any

import httpx

from backglance.errors import InputError
from backglance.settings import http_address
from backglance.video.clock import clock

TIMEOUT = 10.0

Message = dict[str, Any]  # An alert's fields with `source` and `frame`, or `source` and `problem`.


class Undelivered(Exception):
    """It may work later."""


class Refused(Undelivered):
    """Sending the same again will not help."""


class Webhook:
    for_people = False

    def __init__(self, url: str) -> None:
        host = http_address(url, "webhook", "https://example.org/hook").hostname
        self.url, self.name = url.strip(), f"The webhook at {host}"

    def send(self, messages: Sequence[Message]) -> None:
        try:
            reply = httpx.post(self.url, json=messages[0], timeout=TIMEOUT)
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            raise Undelivered(type(error).__name__) from None
        if not reply.is_success:
            passing = reply.is_server_error or reply.status_code in (408, 429)
            raise (Undelivered if passing else Refused)(f"status {reply.status_code}")


class Service:
    for_people = True

    def __init__(self, url: str) -> None:
        from apprise import Apprise, AppriseAsset

        logging.getLogger("apprise").disabled = True  # It logs addresses, and servers' replies.
        # Without its logos, which the receiver would fetch from the internet.
        asset = AppriseAsset(
            app_id="Backglance", image_url_mask="", image_url_logo="", async_mode=False
        )
        self.url, self._apprise = url, Apprise(asset=asset)
        if not self._apprise.add(url):
            raise InputError("Setting notify must hold Apprise addresses, like ntfys://HOST/TOPIC.")
        self.name = f"The {url.partition('://')[0]} service"

    def send(self, messages: Sequence[Message]) -> None:
        """The first of them, with its picture, and a count of the rest."""
        from apprise.attachment.memory import AttachMemory

        first, picture = messages[0], None
        title = first.get("condition", "Backglance is not watching")
        body = f"{first['source']}: {first.get('problem') or _when(first)}"
        if "condition" in first and messages[1:]:
            body += f", and {len(messages) - 1} more up to {_when(messages[-1])}"
        if first.get("frame"):
            jpeg = b64decode(first["frame"].partition(",")[2])
            picture = AttachMemory(content=jpeg, name="alert.jpg", mimetype="image/jpeg")
        tries = [picture, None] if picture else [None]  # A service may reject only the picture.
        if not any(self._apprise.notify(body, title, body_format="text", attach=p) for p in tries):
            raise Undelivered("it is out of reach, or refused the address")


def _when(alert: Message) -> str:
    recorded = alert["recorded"] and datetime.fromisoformat(alert["recorded"])
    return f"{recorded:%Y-%m-%d %H:%M:%S}" if recorded else clock(alert["time"])
