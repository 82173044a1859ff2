"""Errors whose message is written for the user: one line that names the cause."""

import logging
from collections.abc import Iterable
from importlib.util import find_spec


class BackglanceError(Exception):
    """Something failed that the user's input did not cause."""

    exit_code = 1


class InputError(BackglanceError):
    """A file, question or setting cannot be used as given."""

    exit_code = 2


class StoreError(BackglanceError):
    """Memory cannot be read or written."""


class ModelError(BackglanceError):
    """One model call failed for good; the next may still work."""


class ModelUnavailableError(ModelError):
    """No model call can work, so trying more is pointless."""


def failure(error: Exception) -> str:
    """One bad video or question must not end a run of days, unless nothing can work."""
    if isinstance(error, ModelUnavailableError):
        raise error
    if isinstance(error, BackglanceError):
        return str(error)
    logging.getLogger("backglance").debug("Unexpected failure", exc_info=error)
    return f"{type(error).__name__}: {error}"


def require(extra: str, *modules: str) -> None:
    """Refuse to go on without an optional extra's modules, which are not imported."""
    if not all(map(find_spec, modules)):
        raise InputError(
            f"This needs the {extra} extra. In Backglance's checkout, run: "
            f"pip install -c constraints.txt -e '.[{extra}]'"
        )


def one_line(text: str, secrets: Iterable[str]) -> str:
    """A server's words, short and safe to print. Servers echo keys, so those are masked."""
    for secret in filter(None, secrets):
        text = text.replace(secret, "***")
    return "".join(filter(str.isprintable, " ".join(text.split())))[:300].rstrip(".")


def first_line(error: BaseException) -> str:
    return str(error).strip().partition("\n")[0] or type(error).__name__
