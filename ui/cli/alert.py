"""`backglance alert`: say when something happens, once each time."""

import argparse
from contextlib import ExitStack, closing
from typing import TYPE_CHECKING, Any

from backglance.ui.cli.answers import counted
from backglance.ui.cli.arguments import add_follow, add_source, add_time
from backglance.ui.cli.terminal import open_video, show, show_json, tell
from backglance.video.clock import clock

if TYPE_CHECKING:
    from backglance.api import Alert, Unchecked

MOST_LINES = 10


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_source(parser)
    parser.add_argument("conditions", metavar="CONDITION", nargs="+", help='as "a van arrives"')
    parser.add_argument("--webhook", metavar="URL", help="also POST each alert there, as JSON")
    add_time(parser, "--from", "default: a file's start, a live source's present", dest="since")
    add_time(parser, "--until", "stop here")
    add_follow(parser)
    parser.add_argument("--json", action="store_true", help="print one JSON object for each alert")


def run(args: argparse.Namespace, overrides: dict[str, Any]) -> int:
    from backglance.settings import load_settings
    from backglance.watch.alerts.outbox import Outbox

    fired = 0
    missed: list[Unchecked] = []
    with ExitStack() as stack:
        stack.callback(_tell_missed, missed, args.json)  # After Ctrl-C too.
        outbox = Outbox(load_settings(**overrides, webhook=args.webhook))
        video = stack.enter_context(open_video(args.source, overrides))
        stack.enter_context(outbox)
        found = video.alerts(
            args.conditions,
            args.since,
            args.until,
            on_unchecked=missed.append,
            follow=args.follow,
            on_fired=lambda alert: outbox.post(video.source, alert),
        )
        for alert in stack.enter_context(closing(found)):
            fired += 1
            show_json(alert) if args.json else show(_line(alert))
    if not fired and not missed:
        tell("No alert fired.")
    problems = outbox.problems
    tell(*(f"backglance: {problem}" for problem in problems))
    return 1 if missed or problems else 0


def _tell_missed(missed: list[Unchecked], as_json: bool) -> None:
    from backglance.watch.alerts.log import stretches

    if not (joined := stretches(missed)):
        return
    if as_json:
        show_json({"unchecked": joined})
    tell(
        f"backglance: alerts may have been missed in {counted(len(joined), 'span')}.",
        *(f"  {one} ({'; '.join(one.conditions)})" for one in joined[:MOST_LINES]),
        *[f"  And {len(joined) - MOST_LINES} more."] * (len(joined) > MOST_LINES),
    )


def _line(alert: Alert) -> str:
    date = f" ({alert.recorded:%Y-%m-%d %H:%M:%S})" if alert.recorded else ""
    return f"{clock(alert.time)}{date}  {alert.condition}"
