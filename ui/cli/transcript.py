"""`backglance transcript`: what was said, as text, SRT, WebVTT or JSON."""

import argparse
import html
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from backglance.ui.cli.arguments import add_json, add_source, add_time
from backglance.ui.cli.terminal import open_library, show, show_json
from backglance.video.clock import clock, stamp

if TYPE_CHECKING:
    from backglance.api import Utterance

# SRT has no escapes. A word joiner, which takes no room, keeps players from seeing a tag or a time.
SRT_SIGNS = str.maketrans({"<": "<\u2060", "{": "{\u2060", ">": "\u2060>", "\\": "\\\u2060"})


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_source(parser)
    add_time(parser, "--from", "default: the start", dest="first")
    add_time(parser, "--to", "default: the end", dest="last")
    parser.add_argument("--format", type=str.lower, choices=[*FORMATS, "json"], default="text")
    add_json(parser)


def run(args: argparse.Namespace, overrides: dict[str, Any]) -> int:
    with open_library(overrides, announce=False) as library:
        lines = library.open(args.source).transcript(args.first or 0.0, args.last)
    if args.json or args.format == "json":
        show_json(lines)
    else:
        show(*FORMATS[args.format](lines))
    return 0


def as_text(lines: list[Utterance]) -> Iterator[str]:
    return (f"{clock(line.start)}  {_named(line)}" for line in lines)


def as_srt(lines: list[Utterance]) -> Iterator[str]:
    for number, line in enumerate(lines, 1):
        times = f"{stamp(line.start)} --> {stamp(line.end)}".replace(".", ",")
        yield from (str(number), times, _named(line).translate(SRT_SIGNS), "")


def as_vtt(lines: list[Utterance]) -> Iterator[str]:
    yield "WEBVTT"
    for line in lines:
        voice = f"<v {html.escape(line.speaker, quote=False)}>" if line.speaker else ""
        times = f"{stamp(line.start)} --> {stamp(line.end)}"
        yield from ("", times, voice + html.escape(line.text, quote=False))


FORMATS = {"text": as_text, "srt": as_srt, "vtt": as_vtt}


def _named(line: Utterance) -> str:
    return f"{line.speaker}: {line.text}" if line.speaker else line.text
