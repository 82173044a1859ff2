"""`backglance serve`: the web page and the HTTP API, for this machine only."""

import argparse
import webbrowser
from contextlib import suppress
from typing import Any

from backglance.errors import InputError

DEFAULT_PORT = 8642


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("sources", metavar="SOURCE", nargs="*", help="files, folders or cameras to add at start")
    add("--port", type=int, default=DEFAULT_PORT, help="default: %(default)s; 0 picks a free one")
    add("--open", action="store_true", help="open the page in the default browser")


def run(args: argparse.Namespace, overrides: dict[str, Any]) -> int:
    if not 0 <= args.port < 2**16:
        raise InputError("The port must be between 0 and 65535.")
    from backglance.ui.cli.terminal import open_library
    from backglance.ui.web.server import WebServer

    with open_library(overrides) as library:
        server = WebServer(library, args.port)
        for source in args.sources:
            library.open(source)  # Refuse a bad one before any watch has begun.
        for source in args.sources:
            server.sources.add(source)
        print(f"Backglance is at {server.link}", flush=True)
        if args.open:
            webbrowser.open(server.link)
        with suppress(KeyboardInterrupt):
            server.run()
    return 0
