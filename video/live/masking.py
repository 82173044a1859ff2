"""What of an address may be shown and stored: only what is known to be no secret."""

import hashlib
import re
from functools import lru_cache

HIDDEN = "***"

_WORDS = (
    "api|av|axis|cam(?:era)?s?|cgi|bin|ch(?:annels?)?|flv|h26[45]|high|hls|index|isapi|live|low|"
    "m3u8|main|master|media|amp|mjpe?g|mp4|onvif|playlist|preview|profile|realmonitor|sdp|"
    "stream(?:ing|s)?|sub|ts|unicast|video"
)
_PLAIN = re.compile(rf"(?:(?:{_WORDS})[._-]?(?:\d{{1,3}}[._-]?)?)*|\d{{1,3}}|\*\*\*", re.I)
# Parameters that choose a camera. Any other may be a token, which must not tell cameras apart.
_CHOOSING = (
    r"action|cam(?:era)?(?:_?(?:id|name|no))?|ch(?:an(?:nel)?|n)?(?:_?(?:id|no))?|device(?:_?id)?|"
    r"entity(?:_?id)?|feed|file|id|input|mac|monitor(?:_?id)?|name|path|profile|room|"
    r"(?:device_?)?serial|source|src|stream(?:_?(?:id|name))?|subtype|url"
)
_CHOICE = re.compile(
    rf"(?:(?<=[/?&;])|_(?=channel=|stream=))(?:({_CHOOSING})=(.*?)|(\w+=\d\d?))"
    r"(?=[&;]|_[a-z]+=|$)",
    re.I,
)
_TOKEN = re.compile(r".*\w=[^=].*|eyJ[\w-]+\.[\w-]+\.[\w-]+")  # Parameters in a path, or a JWT.
_TAG = re.compile(r"#[0-9a-f]{12}\Z")


@lru_cache(maxsize=256)
def masked(place: str) -> str:
    """`host/path?query` without secrets. It stays the same when a token is renewed.

    Where something is hidden that may name the camera, a tag tells it from its neighbours.
    """
    if (tag := _TAG.search(place)) and _forms(bare := place[: tag.start()])[1] == bare:
        return place
    identity, shown = _forms(place)
    if identity == shown:
        return shown
    # Slow, so that a weak secret cannot be found by trying.
    digest = hashlib.scrypt(identity.encode(errors="replace"), salt=b"", n=2**14, r=8, p=1)
    return f"{shown}#{digest.hex()[:12]}"


def _forms(place: str) -> tuple[str, str]:
    """What tells the camera from others, and the same as it may be shown."""
    host, *steps = place.partition("?")[0].split("/")
    steps = [step for step in steps if not _TOKEN.fullmatch(step)]
    choices = _CHOICE.findall(place)
    identity = [f"{name}={value}" if name else other for name, value, other in choices]
    shown = [f"{name}={_plain(value)}" for name, value, _ in choices if name]
    return _joined([host, *steps], identity), _joined([host, *map(_plain, steps)], shown)


def _plain(text: str) -> str:
    return text if _PLAIN.fullmatch(text) else HIDDEN


def _joined(path: list[str], query: list[str]) -> str:
    return "?".join(filter(None, ["/".join(path), "&".join(query)]))
