"""`backglance away`: what all sources have recorded since a time."""

import argparse
from typing import Any

from backglance.ui.cli.answers import span
from backglance.ui.cli.arguments import add_json
from backglance.ui.cli.terminal import open_library, show, show_json
from backglance.video.clock import clock


def add_arguments(parser: argparse.ArgumentParser) -> None:
    help = 'as "yesterday 6 pm" (default: %(default)s)'
    parser.add_argument("since", metavar="WHEN", nargs="?", default="24 hours ago", help=help)
    add_json(parser)


def run(args: argparse.Namespace, overrides: dict[str, Any]) -> int:
    with open_library(overrides, announce=False) as library:
        digest = library.away(args.since)
    if args.json:
        show_json(digest)
        return 0
    for one in digest.sources:
        show(
            f"{one.name}, from {one.recorded:%Y-%m-%d %H:%M:%S} ({clock(one.start)})",
            *(f"  {clock(alert.time):<11}  Alert: {alert.condition}" for alert in one.alerts),
            *(f"  {span(event.start, event.end):<11}  {event.text}" for event in one.events),
            *(f"  {missed}" for missed in one.unchecked),
        )
    if not digest.sources:
        show(f"Nothing that has been watched was recorded since {digest.since:%Y-%m-%d %H:%M}.")
    show(*(f"Note: {note}" for note in digest.notes))
    return 0
