"""Watching one of many sources, where a bad one must not stop the rest."""

from typing import NamedTuple

from backglance.api import Backglance, Report
from backglance.errors import InputError
from backglance.evals.runner import failure


class Watched(NamedTuple):
    source: str
    report: Report | None = None
    error: str | None = None


def watch_one(library: Backglance, source: str, until: float | None, quick: bool) -> Watched:
    try:
        video = library.open(source)
        if video.source.live:
            raise InputError("A live source never ends. Give it a `watch` of its own.")
        return Watched(source, video.watch(until, quick=quick))
    except Exception as error:
        return Watched(source, error=failure(error))
