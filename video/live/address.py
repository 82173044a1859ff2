"""A camera's or a stream's address, in a form to connect with and a form that is safe to show."""

import os
import re
import sys
from dataclasses import dataclass, field, replace
from urllib.parse import quote, unquote, urlsplit

from dotenv import dotenv_values

from backglance.errors import InputError
from backglance.video.live.masking import HIDDEN, masked

SCHEMES = ("rtsp", "rtsps", "http", "https")

_URL = re.compile(r"([a-z][a-z\d+.-]+)://(.*)", re.IGNORECASE | re.DOTALL)
_WEBCAM = re.compile(r"(?:webcam:|/dev/video)(\d+)|webcam:(.+)")
# A host and the start of a path, so an "@" further on belongs to that path.
_HOST_FIRST = re.compile(r"(?:[^:/@]+|(?:[\w-]+(?:\.[\w-]+)+|localhost|\[[\w:]+\]):\d+)/")
_NAMED = re.compile(r"camera:(\w+)", re.ASCII)


@dataclass(frozen=True)
class Address:
    shown: str  # The same whatever the password or token, so it also names the source.
    target: str = field(repr=False)  # Empty if only the shown form is known.
    device: str | None = None  # FFmpeg's name for the system's camera interface.

    @property
    def name(self) -> str:
        return self.shown.split("://")[-1]


def address_of(location: object) -> Address | None:
    """None for what is not live, such as a file's path."""
    text = str(location).strip()
    if webcam := _WEBCAM.fullmatch(text):
        return _webcam(webcam[1] or webcam[2])
    if named := _NAMED.fullmatch(text):
        return _named(named[1])
    if not (url := _URL.fullmatch(text)):
        return None
    scheme, login, place = url[1].lower(), "", url[2]
    if scheme not in SCHEMES:
        raise InputError(f"{scheme}:// cannot be watched. Use {', '.join(SCHEMES)} or webcam:0.")
    if "@" in place and not _HOST_FIRST.match(place):
        # People paste passwords as they are, with "@", "/" and "#" in them.
        typed, _, place = place.rpartition("@")
        login = ":".join(quote(unquote(word), safe="") for word in typed.split(":", 1)) + "@"
    if not re.match(
        r"(?:[\w.-]+|\[[\w:.%]+\])(?::\d+)?(?:[/?][^\x00-\x1f]*|#[\da-f]{12})?\Z", place
    ) or not _has_valid_port(place):
        raise InputError(f"The {scheme}:// address has no valid host and port.")
    shown = masked(place)
    is_masked = shown == place and (HIDDEN in place or "#" in place)
    return Address(f"{scheme}://{shown}", "" if is_masked else f"{scheme}://{login}{place}")


def _named(name: str) -> Address:
    """The address is kept out of the command line, and may change without the memory changing."""
    variable = f"BACKGLANCE_CAMERA_{name.upper()}"
    text = os.environ.get(variable) or dotenv_values(".env", encoding="utf-8-sig").get(variable)
    if not text:
        return Address(f"camera:{name.lower()}", "")
    if _NAMED.fullmatch(text) or not (address := address_of(text)):
        raise InputError(f"{variable} is not the address of a camera or a stream.")
    return replace(address, shown=f"camera:{name.lower()}")


def _has_valid_port(place: str) -> bool:
    try:
        return urlsplit(f"//{place}").port != 0
    except ValueError:
        return False


def _webcam(which: str) -> Address:
    linux = f"/dev/video{which}" if which.isdigit() else which
    device, target = {
        "darwin": ("avfoundation", f"{which}:none"),
        "win32": ("dshow", f"video={which}"),
    }.get(sys.platform, ("v4l2", linux))
    return Address(f"webcam:{which}", target, device)
