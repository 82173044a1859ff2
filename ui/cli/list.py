"""`backglance list`: the sources that memory holds. Reads their cards only, to be quick."""

import argparse
from typing import TYPE_CHECKING, Any

from backglance.ui.cli.arguments import add_json
from backglance.ui.cli.terminal import show, show_json, tell
from backglance.video.clock import clock

if TYPE_CHECKING:
    from backglance.memory.catalog import SourceInfo


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_json(parser)


def run(args: argparse.Namespace, overrides: dict[str, Any]) -> int:
    from backglance.memory.catalog import cards
    from backglance.settings import load_settings

    found = cards(load_settings(**overrides))
    if args.json:
        show_cards(found)
    elif found:
        rows = [("ID", "WATCHED", "SOURCE"), *((c.id, _watched(c), c.location) for c in found)]
        first, second = (max(len(row[column]) for row in rows) for column in (0, 1))
        show(*(f"{id:<{first}}  {watched:<{second}}  {place}" for id, watched, place in rows))
    else:
        tell("Nothing has been watched yet.")
    return 0


def show_cards(cards: list[SourceInfo]) -> None:
    show_json([card.model_dump(exclude={"details"}) for card in cards])


def _watched(card: SourceInfo) -> str:
    reach = f"{clock(card.watched)} {'live' if card.live else f'of {clock(card.duration)}'}"
    if not card.awaits_notes:
        return reach
    return f"{reach}, {f'observed to {clock(card.observed)}' if card.observed else 'glanced only'}"
