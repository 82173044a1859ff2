"""`backglance mcp`: the Model Context Protocol server, on stdin and stdout."""

import argparse
from typing import Any


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """It takes the settings that every command takes, and nothing more."""


def run(args: argparse.Namespace, overrides: dict[str, Any]) -> int:
    from backglance.ui.cli.terminal import open_library
    from backglance.ui.mcp_server import build_server

    # Without naming the model, which would open it and hold up the handshake.
    with open_library(overrides, announce=False) as library:
        build_server(library).run("stdio")  # Stray output goes to stderr while this runs.
    return 0
