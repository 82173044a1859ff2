"""`backglance recap`: what happened, as text, Markdown, WebVTT or JSON."""

import argparse
import html
import json
import re
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import quote

from backglance.errors import InputError
from backglance.ui.cli.answers import span
from backglance.ui.cli.arguments import add_json, add_source, add_time
from backglance.ui.cli.terminal import open_video, plain, show, tell
from backglance.video.clock import clock, stamp

if TYPE_CHECKING:
    from backglance.api import Chapter, Event, Video
    from backglance.video.source import Source

# Markdown's own signs, and what its common dialects turn into links, formulas or emoji.
MARKUP = re.compile(r"[\\`*_\[\]<>&#|~$@{}]|:(?=\S)|(?<=www)\.", re.IGNORECASE)
SUFFIXES = {".md": "markdown", ".vtt": "vtt", ".json": "json"}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add_source(parser)
    add_time(parser, "--from", "default: the start", dest="first")
    add_time(parser, "--to", "default: the end", dest="last")
    add("--format", type=str.lower, choices=FORMATS, help="default: by the file's ending, or text")
    add("-o", "--output", metavar="FILE", type=Path, help="write the recap here")
    add("--force", action="store_true", help="replace FILE and its pictures if they exist")
    add("--quick", action="store_true", help="use what is known after the glance")
    add_json(parser)


def run(args: argparse.Namespace, overrides: dict[str, Any]) -> int:
    path = args.output and args.output.expanduser()
    form = "json" if args.json else args.format or SUFFIXES.get(path and path.suffix.lower())
    with open_video(args.source, overrides) as video:
        if path:
            _check_target(video.source, path, args.force)
        if path and form == "markdown":
            _check_pictures(_pictures_of(path), args.force)
        chapters = video.recap(args.first or 0.0, args.last, quick=args.quick)
        if path and form == "markdown":
            written = as_markdown(chapters, _save_pictures(video, chapters, path, args.force))
        else:
            written = FORMATS[form or "text"](chapters)
    lines = list(map(plain, written))
    if not path:
        show(*lines)
        return 0
    with path.open("w" if args.force else "x", encoding="utf-8") as file:
        file.writelines(f"{line}\n" for line in lines)
    tell(f"Saved {path}")
    return 0


def as_text(chapters: list[Chapter]) -> Iterator[str]:
    for chapter in chapters:
        yield f"{span(chapter.start, chapter.end)}  {chapter.title}"
        yield from (f"  {clock(point.time):<11}  - {point.text}" for point in chapter.points)
        for event in _news(chapter):
            yield f"  {span(event.start, event.end):<11}  {event.text}"


def as_markdown(chapters: list[Chapter], pictures: Mapping[float, str] = {}) -> Iterator[str]:
    def escaped(text: str) -> str:
        return MARKUP.sub(r"\\\g<0>", text)

    for chapter in chapters:
        yield from (f"## {span(chapter.start, chapter.end)} {escaped(chapter.title)}", "")
        if chapter.picture is not None and chapter.picture in pictures:
            yield from (f"![{escaped(chapter.title)}]({quote(pictures[chapter.picture])})", "")
        yield from (f"> - **{clock(one.time)}** {escaped(one.text)}" for one in chapter.points)
        yield from [""] * bool(chapter.points)
        for event in _news(chapter):
            yield f"- **{span(event.start, event.end)}** {escaped(event.text)}"
            if event.picture and event.picture.moment in pictures:
                yield f"  ![]({quote(pictures[event.picture.moment])})"
        yield ""


def as_vtt(chapters: list[Chapter]) -> Iterator[str]:
    yield "WEBVTT"
    for event in (event for chapter in chapters for event in chapter.events):
        times = f"{stamp(event.start)} --> {stamp(event.end)}"
        yield from ("", times, html.escape(event.text, quote=False))


def as_json(chapters: list[Chapter]) -> Iterator[str]:
    yield json.dumps([chapter.model_dump() for chapter in chapters])


FORMATS: dict[str, Callable[[list[Chapter]], Iterator[str]]]
FORMATS = {"text": as_text, "markdown": as_markdown, "vtt": as_vtt, "json": as_json}


def _news(chapter: Chapter) -> list[Event]:
    """A talk's chapter opens with an event that only repeats its title."""
    told = [event for event in chapter.events if event.text != chapter.title]
    return told if told or chapter.picture is not None else chapter.events


def _save_pictures(
    video: Video, chapters: list[Chapter], notes: Path, force: bool
) -> dict[float, str]:
    """Slides and things, in a folder beside the notes. Returns a link to each."""
    from backglance.video.images import to_jpeg, with_boxes

    links = {}
    things = [event.picture for chapter in chapters for event in chapter.events if event.picture]
    boxes = {one.moment: {"": one.boxes[0]} for one in things}
    boxes |= {chapter.picture: {} for chapter in chapters if chapter.picture is not None}
    for time in boxes if Path(video.source.location).exists() else ():
        links[time] = f"{_pictures_of(notes).name}/{stamp(time).replace(':', '-')}.jpg"
        path = notes.parent / links[time]
        path.parent.mkdir(exist_ok=True)
        with path.open("wb" if force else "xb") as file:
            file.write(to_jpeg(with_boxes(video.frame(time), boxes[time])))
    return links


def _pictures_of(notes: Path) -> Path:
    return notes.with_name(f"{notes.stem}-pictures")


def _check_pictures(folder: Path, force: bool) -> None:
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is in the way of the pictures. Give the recap another name.")
    if not force and any(folder.glob("*.jpg")):
        raise InputError(f"{folder} already holds pictures. Add --force to replace them.")


def _check_target(source: Source, path: Path, force: bool) -> None:
    """Before the watching, which can take hours."""
    if not path.parent.is_dir():
        raise InputError(f"The folder {path.parent} does not exist.")
    if path.is_dir():
        raise InputError(f"{path} is a folder. Give the recap a file name.")
    target = path.resolve()
    for footage in (part.path for part in source.parts):
        if target == footage.resolve():
            raise InputError(f"{path} is the footage itself. Give the recap another name.")
        beside = target.parent == footage.parent.resolve()
        named_after = target.name.lower().startswith(f"{footage.stem.lower()}.")
        if beside and named_after and target.suffix.lower() == ".vtt":
            raise InputError(
                f"{path} would be read as what is said in {footage.name}. "
                f"Give it another name, such as {footage.stem}-recap.vtt."
            )
    if path.exists() and not force:
        raise InputError(f"{path} already exists. Add --force to replace it.")
