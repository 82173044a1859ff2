"""`backglance zone`: name a part of a source's picture, or mask it."""

import argparse
from typing import Any

from backglance.errors import InputError
from backglance.ui.cli.arguments import add_json, add_source
from backglance.ui.cli.terminal import open_video, show, show_json


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_source(parser)
    parser.add_argument("name", metavar="NAME", nargs="?", help="without it, list the zones")
    parser.add_argument(
        "points",
        metavar="X,Y",
        nargs="*",
        help="corners, as shares of the picture from its top left; two make a rectangle",
    )
    parser.add_argument("--ignore", action="store_true", help="ignore what happens there")
    parser.add_argument("--remove", action="store_true", help="delete this zone")
    add_json(parser)


def run(args: argparse.Namespace, overrides: dict[str, Any]) -> int:
    if args.name is None and (args.remove or args.ignore):
        raise InputError("Name the zone.")
    with open_video(args.source, overrides) as video:
        if args.remove:
            video.remove_zone(args.name)
        elif args.name is not None:
            video.set_zone(args.name, [point.split(",") for point in args.points], args.ignore)
        zones = video.zones()
    if args.json:
        show_json(zones)
    for zone in [] if args.json else zones:
        corners = " ".join(f"{x:g},{y:g}" for x, y in zone.points)
        show(f"{zone.name}{' (ignored)' * zone.ignore}: {corners}")
    return 0
