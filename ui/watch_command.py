"""`backglance watch`: build a source's memory, or bring it up to date."""

import argparse
from typing import Any

from backglance.ui.answers import counted, span, usage_text
from backglance.ui.arguments import add_json, add_source, add_time
from backglance.ui.terminal import open_video, show, show_json, tell
from backglance.video.clock import clock


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_source(parser)
    add_time(parser, "--until", "stop here; a later watch goes on from there")
    parser.add_argument("--quick", action="store_true", help="only glance: call no language model")
    add_json(parser)


def run(args: argparse.Namespace, overrides: dict[str, Any]) -> int:
    with open_video(args.source, overrides) as video:
        report = video.watch(args.until, quick=args.quick)
    if args.json:
        show_json(report)
    else:
        show(
            f"Watched {video.source.name} to {clock(report.duration)} ({usage_text(report.usage)})",
            *(f"  Gap {span(gap.start, gap.end)}: {gap.reason}" for gap in report.gaps),
        )
    if report.failed_calls:
        failed = counted(report.failed_calls, "model call")
        tell(f"backglance: {failed} failed. Watch again to retry.")
    return 1 if report.failed_calls else 0
