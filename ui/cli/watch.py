"""`backglance watch`: build a source's memory, or bring it up to date."""

import argparse
import os
import sys
from collections.abc import Iterable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from backglance.errors import InputError, failure
from backglance.ui.cli.answers import counted, span, usage_text
from backglance.ui.cli.arguments import add_follow, add_json, add_source, add_time
from backglance.ui.cli.terminal import open_library, open_video, show, show_json, status, tell
from backglance.video.clock import clock

if TYPE_CHECKING:
    from backglance.api import Backglance, Report

BAR = 24


class Watched(NamedTuple):
    source: str
    error: str | None
    report: Report | None = None


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_source(parser)
    parser.add_argument("more", metavar="SOURCE", nargs="*", default=[], help="further sources")
    add_time(parser, "--until", "stop here; a later watch goes on from there")
    parser.add_argument("--quick", action="store_true", help="only glance: call no language model")
    add_follow(parser)
    add_ray(parser)
    add_json(parser)


def add_ray(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--ray", metavar="HOST:PORT", help="spread the videos over a Ray cluster")


def sources_done(done: int, total: int) -> None:
    bar = f"[{'#' * (BAR * done // max(total, 1)):{BAR}}] {done} of {counted(total, 'source')}"
    status(bar) if sys.stderr.isatty() else tell(bar)


def run(args: argparse.Namespace, overrides: dict[str, Any]) -> int:
    if args.more or args.ray:
        return _run_many(args, overrides)
    with open_video(args.source, overrides) as video:
        report = video.watch(args.until, quick=args.quick, follow=args.follow)
    if args.json:
        show_json(report)
    else:
        _show(video.source.name, report)
    return _exit_code(report.failed_calls, video.source.live)


def _run_many(args: argparse.Namespace, overrides: dict[str, Any]) -> int:
    from backglance.video.live.address import address_of
    from backglance.watch.cluster import connect

    sources = list(dict.fromkeys([args.source, *args.more]))
    work = partial(_watch_one, until=args.until, quick=args.quick)
    with open_library(overrides, announce=not args.ray) as library:
        if args.follow:
            raise InputError("Following a folder never ends. Give it a `watch` of its own.")
        if library.settings.realtime or any(map(address_of, sources)):
            raise InputError("A live source never ends. Give it a `watch` of its own.")
        if not args.ray:
            return _show_each((work(library, source) for source in sources), args.json)
        if not library.settings.chroma_url:
            raise InputError("--ray needs BACKGLANCE_CHROMA_URL, or memory stays on the workers.")
        # Workers have working directories of their own. What is no path here may be an id.
        places = [str(Path(s).absolute()) if os.path.lexists(s) else s for s in sources]
        with connect(args.ray, sources_done) as cluster:
            results = list(cluster.spread(library, work, places, places, Watched))
        return _show_each(results, args.json)


def _watch_one(library: Backglance, source: str, until: float | None, quick: bool) -> Watched:
    """A bad source must not stop the rest."""
    try:
        video = library.open(source)
        if video.source.live:
            raise InputError("A live source never ends. Give it a `watch` of its own.")
        return Watched(source, None, video.watch(until, quick=quick))
    except Exception as error:
        return Watched(source, failure(error))


def _show_each(results: Iterable[Watched], as_json: bool) -> int:
    failed_sources = failed_calls = 0
    for source, error, report in results:
        failed_sources += report is None
        failed_calls += report.failed_calls if report else 0
        if as_json:
            show_json({"source": source, "error": error, **dict(report or {})})
        elif report:
            _show(source, report)
        else:
            tell(f"backglance: {source}: {error}")
    if failed_sources:
        tell(f"backglance: {counted(failed_sources, 'source')} could not be watched.")
    return _exit_code(failed_calls) or int(failed_sources > 0)


def _show(name: str, report: Report) -> None:
    show(
        f"Watched {name} to {clock(report.duration)} ({usage_text(report.usage)})",
        *(f"  Gap {span(gap.start, gap.end)}: {gap.reason}" for gap in report.gaps),
        *(f"  Note: {note}" for note in report.notes),
    )


def _exit_code(failed_calls: int, live: bool = False) -> int:
    if failed_calls:
        remedy = "A live source is not observed again." if live else "Watch again to retry."
        tell(f"backglance: {counted(failed_calls, 'model call')} failed. {remedy}")
    return 1 if failed_calls else 0
