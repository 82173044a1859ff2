"""The command line: `python app.py chat VIDEO`, installed as `backglance`."""

import argparse
import re
import sys
from collections.abc import Sequence
from contextlib import suppress
from importlib import import_module
from typing import Any, NoReturn

from backglance.errors import InputError
from backglance.ui.cli.handover import SERVE, dismiss, hand_over
from backglance.ui.cli.terminal import guarded
from backglance.watch.process import tune_process

# Each is the module ui/cli/NAME.py, with `add_arguments(parser)` and `run(args, overrides)`.
COMMANDS = {
    "chat": "talk about a video while it is being watched",
    "ask": "answer one question, with times to check",
    "watch": "build a source's memory, or bring it up to date",
    "search": "find what matches a text or a picture, in one source or in all",
    "away": "tell what all sources have recorded since a time",
    "transcript": "write out what was said",
    "tracks": "list the things that moved, and what each did",
    "zone": "name a part of the picture, or mask it",
    "recap": "tell what happened, in chapters",
    "clip": "cut a stretch out as an MP4 file",
    "alert": "tell when something happens, once each time",
    "list": "show what is remembered",
    "forget": "delete the memory of a source",
    "serve": "open the web page",
    "mcp": "offer the library to an assistant, over MCP",
    "doctor": "check the installation and the model",
    "eval": "run a benchmark",
    "train": "teach a model when to call which tool",
}

# Short, and mostly start-up, so the program hands them to a process that keeps the models loaded.
WARM_COMMANDS = {"ask", "search", "recap", "transcript", "tracks"}
# These load models of their own, and need the RAM that that process holds.
LONG_COMMANDS = {"chat", "watch", "alert", "serve", "mcp", "eval", "train"}

# The API key has no flag, since other users of a machine can read a command line.
SETTING_FLAGS: dict[str, dict[str, Any]] = {
    "home": {"metavar": "DIR", "help": "where memory is kept"},
    "base_url": {"metavar": "URL", "help": "an OpenAI-compatible server (default: none, embedded)"},
    "model": {"metavar": "NAME", "help": "a served model; with no server, a hub name or a folder"},
    "profile": {"metavar": "NAME", "help": "capable or small (default: by the model's size)"},
    "method": {"metavar": "NAME", "help": "backglance, a paper's method or a baseline"},
    "ablate": {"metavar": "NAME,...", "help": "parts of the method to switch off"},
    "hearing": {"action": argparse.BooleanOptionalAction, "help": "use speech and subtitles"},
    "language": {"metavar": "CODE", "help": "of the speech, such as en (default: detected)"},
    "vocabulary": {"metavar": "WORD,...", "help": "names and terms to expect in the speech"},
    "audio_track": {"metavar": "N", "help": "hear only this sound track, from 1 (default: all)"},
    "start": {"metavar": "WHEN", "help": "the date and time at which the recording began"},
    "realtime": {
        "action": argparse.BooleanOptionalAction,
        "help": "play a file as if it were live",
    },
    "footage_cap": {"metavar": "SIZE", "help": "disk for each live source's footage, such as 20GB"},
    "adapter": {"metavar": "DIR", "help": "a LoRA adapter for the embedded model"},
    "device": {"metavar": "NAME", "help": "for embedded models: auto, cpu, mps, cuda or cuda:N"},
    "timeout": {"metavar": "SECONDS", "help": "how long to wait for one reply from a server"},
    "concurrency": {"metavar": "N", "help": "model calls in flight"},
    "chroma_url": {"metavar": "URL", "help": "keep memory on this Chroma server"},
}


class Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        message = re.sub(r"://\S+", "://***", message)  # It may quote a camera's address.
        raise InputError(f"{message}. See `{self.prog} --help`.")


def main(argv: Sequence[str] | None = None) -> int:
    """Without `argv` it is the program. With it, the command always runs in this process."""
    tune_process()
    if argv is None and sys.argv[1:] == [SERVE]:
        from backglance.ui.cli.warm import WarmProcess

        return WarmProcess(main).serve()
    return guarded(lambda: _run(sys.argv[1:] if argv is None else argv, program=argv is None))


def _run(argv: Sequence[str], program: bool) -> int:
    parser = Parser(
        prog="backglance",
        description="Watch video, remember it, and answer questions with times you can check.",
        epilog="Start with: backglance chat VIDEO",
    )
    commands = parser.add_subparsers(dest="command", metavar="COMMAND", required=True)
    for name, summary in COMMANDS.items():
        command = commands.add_parser(name, help=summary, description=f"{name}: {summary}.")
        if name in argv[:1]:  # Only the chosen command is imported.
            module = import_module(f"backglance.ui.cli.{name}")
            module.add_arguments(command)
            _add_settings(command)
    args, left = parser.parse_known_args(argv or ["--help"])
    if left:  # argparse takes no more of a list of words once a flag has come between them.
        args = commands.choices[args.command].parse_intermixed_args(argv[1:])
    if program and args.command in WARM_COMMANDS and (handed := hand_over(argv)) is not None:
        return handed
    if program and args.command in LONG_COMMANDS:
        dismiss()
    given = {name: getattr(args, f"setting_{name}", None) for name in SETTING_FLAGS}
    code: int = module.run(args, {name: v for name, v in given.items() if v is not None})
    sys.stdout.flush()
    return code


def _add_settings(command: argparse.ArgumentParser) -> None:
    group = command.add_argument_group("settings, also read from BACKGLANCE_* variables and .env")
    for name, details in SETTING_FLAGS.items():
        with suppress(argparse.ArgumentError):  # The command has its own form, as eval's --method.
            group.add_argument(f"--{name.replace('_', '-')}", dest=f"setting_{name}", **details)


if __name__ == "__main__":
    sys.exit(main())
