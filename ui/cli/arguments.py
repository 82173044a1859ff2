"""Arguments that several commands take."""

import argparse

from backglance.errors import InputError
from backglance.video.clock import parse_time


def add_source(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "source", metavar="SOURCE", help="a file, a folder of recordings, or an id from `list`"
    )


def add_source_or_all(parser: argparse.ArgumentParser, words: str, help: str) -> None:
    about = "a file, a folder of recordings, or an id from `list`; left out with --all"
    parser.add_argument("source", metavar="SOURCE", nargs="?", help=about)
    parser.add_argument("words", metavar=words, nargs="?", help=help)
    parser.add_argument("--all", action="store_true", help="all that has been watched")


def split_all(args: argparse.Namespace) -> tuple[str | None, str]:
    """The source, or None for all, and the words."""
    if args.words is not None if args.all else args.source is None:
        raise InputError("Name one source, or give --all.")
    return (None, args.source or "") if args.all else (args.source, args.words or "")


def add_time(parser: argparse.ArgumentParser, name: str, help: str, **more: str) -> None:
    """A bad time is refused while parsing, before anything is loaded."""
    metavar = "TIME" if name.startswith("-") else name.upper()
    parser.add_argument(name, metavar=metavar, type=parse_time, help=help, **more)  # type: ignore[arg-type]


def add_no_wait(parser: argparse.ArgumentParser) -> None:
    help = "use the speech and what is in memory by now, without waiting for the pictures"
    parser.add_argument("--no-wait", dest="wait", action="store_false", help=help)


def add_follow(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--follow", action="store_true", help="go on as a folder grows, until Ctrl-C"
    )


def add_json(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print the result as JSON")
