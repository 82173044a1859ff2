"""`backglance tracks`: each thing that moved, and what it did."""

import argparse
from typing import Any

from backglance.ui.cli.answers import span
from backglance.ui.cli.arguments import add_json, add_source, add_time
from backglance.ui.cli.terminal import open_video, show, show_json, tell
from backglance.video.clock import clock


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_source(parser)
    add_time(parser, "--from", "begin here", dest="first")
    add_time(parser, "--to", "end here, and see nothing later")
    parser.add_argument("--label", metavar="TEXT", help='only these, such as "person" or "red car"')
    add_json(parser)


def run(args: argparse.Namespace, overrides: dict[str, Any]) -> int:
    with open_video(args.source, overrides) as video:
        tracks = video.tracks(args.first or 0.0, args.to, args.label)
        skipped = video.untracked(args.first or 0.0, args.to)
    if args.json:
        show_json(tracks)
    for track in [] if args.json else tracks:
        facts = [f"{event.kind.replace('_', ' ')} {clock(event.time)}" for event in track.events]
        facts += ["still in view"] * track.in_view + [f"as #{track.returns}"] * bool(track.returns)
        head = f"#{track.id:<4} {span(track.start, track.end):<13} {track.name:<16}"
        show(f"{head} {track.direction:<20} {', '.join(facts)}")
    if skipped:
        seconds = sum(one.end - one.start for one in skipped)
        tell(
            f"Nothing could be followed or counted for {clock(seconds)}, first at "
            f"{clock(skipped[0].start)}: "
            "the camera moves, the video cuts or shows a slide, or it was not watched."
        )
    elif not tracks:
        tell("No such thing moved." if args.label else "Nothing that is tracked moved.")
    return 0
