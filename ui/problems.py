"""Errors as a web page or an MCP client may be shown them."""

import logging
import re
import traceback

from backglance.errors import BackglanceError, InputError, ModelError
from backglance.video.source import FootageGone

log = logging.getLogger("backglance")

_CREDENTIALS = re.compile(r"(?<=:/)(/?)[^\n]*@")
_QUERY = re.compile(r"(:/[^\s?]*)\?\S*")


class UnknownSource(InputError):
    """The library has no source of that id."""


def explain(error: Exception) -> str:
    if isinstance(error, BackglanceError):
        return _without_secrets(str(error))
    log.error(_without_secrets("".join(traceback.format_exception(error))))
    return f"Backglance failed with {type(error).__name__}. The server's terminal has the details."


def status_of(error: Exception) -> int:
    codes = {UnknownSource: 404, FootageGone: 410, InputError: 400, ModelError: 502}
    return next((code for kind, code in codes.items() if isinstance(error, kind)), 500)


def _without_secrets(text: str) -> str:
    """A camera's password is in its address, before the host or in the query."""
    return _QUERY.sub(r"\1", _CREDENTIALS.sub(r"\1", text))
