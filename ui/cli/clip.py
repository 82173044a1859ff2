"""`backglance clip`: a stretch of a source as an MP4 file."""

import argparse
from typing import Any

from backglance.ui.cli.arguments import add_json, add_source, add_time
from backglance.ui.cli.terminal import open_library, show, show_json, status


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_source(parser)
    add_time(parser, "start", "seconds, M:SS or H:MM:SS")
    add_time(parser, "end", "the same")
    parser.add_argument("-o", "--output", metavar="FILE", required=True, help="the MP4 to write")
    parser.add_argument("--force", action="store_true", help="replace FILE if it exists")
    add_json(parser)


def run(args: argparse.Namespace, overrides: dict[str, Any]) -> int:
    with open_library(overrides, announce=False) as library:  # No model is needed.
        video = library.open(args.source)
        status("Writing the clip")
        path = video.clip(args.start, args.end, args.output, args.force)
    if args.json:
        end = min(args.end, video.source.duration)
        show_json({"path": str(path), "start": args.start, "end": end})
    else:
        show(str(path))
    return 0
