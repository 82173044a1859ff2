"""`backglance forget`: delete a source's memory. Before a camera's footage goes, it asks."""

import argparse
import sys
from typing import Any

from backglance.errors import InputError
from backglance.ui.cli.arguments import add_json, add_source
from backglance.ui.cli.list import show_cards
from backglance.ui.cli.terminal import open_library, show, tell


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_source(parser)
    parser.add_argument("--yes", action="store_true", help="delete a camera's footage unasked")
    add_json(parser)


def run(args: argparse.Namespace, overrides: dict[str, Any]) -> int:
    from backglance.api import OnlyCopy

    with open_library(overrides, announce=False) as library:
        try:
            forgotten = library.forget(args.source, footage=args.yes)
        except OnlyCopy as warning:
            if not sys.stdin.isatty():
                raise InputError(f"{warning} Add --yes to go ahead.") from None
            tell(f"{warning} Go ahead? [y/N]")
            if sys.stdin.readline().strip().lower() not in ("y", "yes"):
                raise InputError("Nothing was deleted.") from None
            forgotten = library.forget(args.source, footage=True)
    if args.json:
        show_cards(forgotten)
    else:
        show(*(f"Forgot {card.name} ({card.id})." for card in forgotten))
    return 0
