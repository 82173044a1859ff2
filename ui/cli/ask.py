"""`backglance ask`: one question, watching first if that is needed."""

import argparse
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from backglance.errors import InputError
from backglance.ui.cli.answers import answer_lines, step_lines
from backglance.ui.cli.arguments import (
    add_json,
    add_no_wait,
    add_source_or_all,
    add_time,
    split_all,
)
from backglance.ui.cli.saving import make_folder, save_citations
from backglance.ui.cli.terminal import open_library, open_video, show, show_json, status, tell

if TYPE_CHECKING:
    from backglance.api import Answer, Step, Video


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add_source_or_all(parser, "QUESTION", "in your own words")
    add("--limit", metavar="N", type=int, default=3, help="with --all, how many sources to ask")
    add_time(parser, "--at", "ask at this time, seeing nothing after it (default: the end)")
    add_time(parser, "--since", "look at nothing before this time")
    add("--option", metavar="TEXT", action="append", help="a multiple-choice option; repeat it")
    add("--quick", action="store_true", help="answer after the glance, without observing")
    add_no_wait(parser)
    add("--trace", action="store_true", help="show each step, on stderr or in the JSON")
    add("--save", metavar="DIR", help="write the cited frames and clips here")
    add_json(parser)


def run(args: argparse.Namespace, overrides: dict[str, Any]) -> int:
    source, question = split_all(args)
    if not question:
        raise InputError("The question is empty. Give SOURCE QUESTION, or --all QUESTION.")
    if source is None:
        return _ask_all(question, args, overrides)
    with open_video(source, overrides) as video:
        folder = make_folder(args.save) if args.save else None
        answer = video.ask(
            question,
            args.at,
            args.option,
            since=args.since or 0.0,
            quick=args.quick,
            wait=args.wait,
            on_step=step_display(args.trace and not args.json),
        )
        show_answer(video, answer, args.json, args.trace)
        for path in save_citations(video, answer, folder) if folder else ():
            tell(f"Saved {path}")
    return 0


def _ask_all(question: str, args: argparse.Namespace, overrides: dict[str, Any]) -> int:
    if args.at is not None or args.since or args.option or args.save or args.trace:
        raise InputError("--at, --since, --option, --save and --trace do not go with --all.")
    with open_library(overrides) as library:
        found = library.ask(question, args.limit)
    if args.json:
        show_json(found.model_dump(exclude={"answers": {"__all__": {"trace"}}}))
        return 0
    for answer in found.answers:
        first, *rest = answer_lines(answer, name_files=True)
        show(f"{answer.name}: {first}", *rest)
    show(*(f"Note: {note}" for note in found.notes))
    return 0


def step_display(trace: bool) -> Callable[[Step], None]:
    if trace:
        return lambda step: tell(*step_lines(step))
    return lambda step: status(f"Thinking ({step.tool or step.node})")


def show_answer(video: Video, answer: Answer, as_json: bool, trace: bool = False) -> None:
    if as_json:
        show_json(answer.model_dump(exclude=None if trace else {"trace"}))
    else:
        show(*answer_lines(answer, name_files=video.source.growing and not video.source.live))
