"""Watch video, remember it, and answer questions with times that a person can check."""

import os
from importlib import import_module
from typing import TYPE_CHECKING, Any

from backglance.errors import BackglanceError, InputError, ModelError, StoreError

if TYPE_CHECKING:
    from backglance.api import Alert, Answer, Backglance, Chapter, Citation, Match, Report, Video

# Before anything can import them: ONNX Runtime starts reporting home as soon as it loads.
os.environ.update(HF_HUB_DISABLE_TELEMETRY="1", ORT_DISABLE_TELEMETRY="1")

__all__ = [
    "Alert",
    "Answer",
    "Backglance",
    "BackglanceError",
    "Chapter",
    "Citation",
    "InputError",
    "Match",
    "ModelError",
    "Report",
    "StoreError",
    "Video",
]


def __getattr__(name: str) -> Any:
    """The API's imports take over a second, which `--help` should not pay."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module("backglance.api"), name)
