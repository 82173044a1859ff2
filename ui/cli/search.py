"""`backglance search`: the moments that match a text."""

import argparse
from typing import Any

from backglance.ui.cli.answers import evidence_line
from backglance.ui.cli.arguments import add_json, add_no_wait, add_source, add_time
from backglance.ui.cli.terminal import open_library, show, show_json, tell
from backglance.video.clock import clock


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_source(parser)
    parser.add_argument("text", metavar="TEXT", help="something seen, written or said")
    add_time(parser, "--at", "search nothing after this time")
    parser.add_argument("--limit", metavar="N", type=int, default=10, help="default: %(default)s")
    add_no_wait(parser)
    add_json(parser)


def run(args: argparse.Namespace, overrides: dict[str, Any]) -> int:
    with open_library(overrides, announce=False) as library:  # No language model is needed.
        video = library.open(args.source)
        matches = video.search(args.text, args.at, args.limit, wait=args.wait)
    if not matches:
        tell("Nothing matches.")
    if args.json:
        show_json(matches)
        return 0
    source = video.source
    for match in matches:
        line = f"{match.score:.2f}  {evidence_line(match)}"
        if source.growing and not source.live:
            own = (
                p
                for p in source.parts_in(match.start, match.start + 0.01)
                if p.camera == match.camera
            )
            path, offset = source.locate(match.start, next(own, None))
            camera = f"camera {match.camera}, " if match.camera else ""
            line += f"  ({camera}{path} at {clock(offset)})"
        show(line)
    return 0
