"""`backglance search`: the stretches that match a text or a picture, in one source or in all."""

import argparse
from pathlib import Path
from typing import Any

from backglance.errors import InputError
from backglance.ui.cli.answers import evidence_line, place
from backglance.ui.cli.arguments import (
    add_json,
    add_no_wait,
    add_source_or_all,
    add_time,
    split_all,
)
from backglance.ui.cli.terminal import open_library, show, show_json, tell

PICTURE_FILES = (".jpg", ".jpeg", ".png", ".webp", ".bmp", ".tif", ".tiff")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add_source_or_all(parser, "TEXT", "something seen, written or said")
    add("--like", metavar="PICTURE", help="in place of TEXT: an image file, or SOURCE#TRACK")
    add_time(parser, "--at", "search nothing after this time")
    add_time(parser, "--since", "nor before this one")
    add("--kind", action="append", default=[], help="only frame, screen_text, speech...; repeat it")
    add("--limit", metavar="N", type=int, default=10, help="default: %(default)s")
    help = "also write a .csv table, an .otio timeline, or a folder of clips; repeat it"
    add("--export", metavar="PATH", action="append", default=[], help=help)
    add_no_wait(parser)
    add_json(parser)


def run(args: argparse.Namespace, overrides: dict[str, Any]) -> int:
    source, text = split_all(args)
    if args.like is None and text.lower().endswith(PICTURE_FILES) and Path(text).is_file():
        text, args.like = "", text
    if source is None and (args.at is not None or args.since):
        raise InputError("--at and --since are times in one source, so they do not go with --all.")
    with open_library(overrides, announce=False) as library:  # No language model is needed.
        video = None if source is None else library.open(source)
        more: dict[str, Any] = {"like": None if args.like is None else library.picture(args.like)}
        more |= {"limit": args.limit, "kinds": args.kind}
        if video:
            matches = video.search(text, args.at, since=args.since or 0, wait=args.wait, **more)
        else:
            matches = library.search(text, **more)
        if not matches:
            tell("Nothing matches.")
        if args.json:
            show_json(matches)
        for match in [] if args.json else matches:
            named = not video or (video.source.growing and not video.source.live)
            name = "" if video else f"{match.name}  "
            show(f"{match.score:.2f}  {name}{evidence_line(match)}{place(match, named)}")
        for path in args.export:
            tell(*(f"Saved {saved}" for saved in library.export(matches, path)))
    return 0
