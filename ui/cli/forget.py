"""`backglance forget`: delete a source's memory, and never its own files."""

import argparse
from typing import Any

from backglance.ui.cli.arguments import add_json, add_source
from backglance.ui.cli.list import show_cards
from backglance.ui.cli.terminal import open_library, show


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_source(parser)
    add_json(parser)


def run(args: argparse.Namespace, overrides: dict[str, Any]) -> int:
    with open_library(overrides, announce=False) as library:
        forgotten = library.forget(args.source)
    if args.json:
        show_cards(forgotten)
    else:
        show(*(f"Forgot {card.name} ({card.id})." for card in forgotten))
    return 0
