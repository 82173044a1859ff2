"""`backglance clip`: a stretch of a source as an MP4 file."""

import argparse
from pathlib import Path
from typing import Any

from backglance.ui.arguments import add_json, add_source, add_time
from backglance.ui.terminal import open_library, show, show_json, status


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_source(parser)
    add_time(parser, "start", "seconds, M:SS or H:MM:SS")
    add_time(parser, "end", "the same")
    parser.add_argument("-o", "--output", metavar="FILE", required=True, help="the MP4 to write")
    parser.add_argument("--force", action="store_true", help="replace FILE if it exists")
    add_json(parser)


def run(args: argparse.Namespace, overrides: dict[str, Any]) -> int:
    from backglance.video.clip import export_clip
    from backglance.video.source import open_source

    if Path(args.source).is_file():  # Its timeline does not depend on memory.
        source = open_source(args.source)
    else:
        with open_library(overrides, announce=False) as library:
            source = library.open(args.source).source
    status("Writing the clip")
    path = export_clip(source, args.start, args.end, args.output, args.force)
    if args.json:
        show_json({"path": str(path), "start": args.start, "end": min(args.end, source.duration)})
    else:
        show(str(path))
    return 0
