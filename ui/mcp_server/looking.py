"""The agent's own tools, from their own definitions, with their finds as text and pictures."""

import inspect
import math
from collections.abc import Awaitable, Callable, Sequence
from typing import Any

from mcp.server.mcpserver import Context, Image

from backglance.api import Backglance
from backglance.errors import InputError
from backglance.memory.evidence import Evidence
from backglance.memory.reader import MemoryReader
from backglance.memory.words import shorten
from backglance.tools.kit import FUNCTIONS
from backglance.ui.mcp_server.calls import Call, Source, run
from backglance.video import images
from backglance.video.clock import clock

NAMES = ("transcript", "replay", "zoom", "read_text", "detect", "track")
PICTURE_BYTES = 600_000  # Of one result. In base64, that stays under a megabyte.
TEXT_LENGTH = 40_000
SHEET = 1568  # Pixels on the longest side, beyond which assistants scale a picture down.

Content = list[str | Image]


def tool(library: Backglance, name: str) -> Callable[..., Awaitable[Content]]:
    """The agent's function, with a source in place of its reader."""
    function = FUNCTIONS[name]

    def work(call: Call, source: str, arguments: dict[str, Any]) -> Content:
        video = library.open(source)
        first = arguments.get("time", arguments.get("start", 0))
        if first > video.source.duration:  # The agent's times are clamped, which would mislead.
            raise InputError(f"{video.source.name} ends at {clock(video.source.duration)}.")
        if name == "transcript":
            video.transcript(first, arguments["end"], quiet=True)
        elif name == "track" and not video.source.live:
            call.watch(video, arguments["end"], quick=True)
        text, found = function(reader := video.reader(), **arguments)
        return [text, *_shown(reader, found.evidence)]

    async def offered(source: str, ctx: Context, **arguments: Any) -> Content:
        return await run(library, ctx, lambda call: work(call, source, arguments))

    own = list(inspect.signature(function).parameters.values())[1:]
    kind = inspect.Parameter.POSITIONAL_OR_KEYWORD
    first = {"source": Source, "ctx": Context}
    parameters = [*(inspect.Parameter(n, kind, annotation=a) for n, a in first.items()), *own]
    offered.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    offered.__name__, offered.__doc__ = name, " ".join((function.__doc__ or "").split())
    return offered


def as_images(pictures: Sequence[images.Image]) -> list[Image]:
    """Scaled down until they fit one result together."""
    while sum(map(len, jpegs := [images.to_jpeg(one, 80) for one in pictures])) > PICTURE_BYTES:
        pictures = [images.shrink(one, max(one.shape) * 3 // 4) for one in pictures]
    return [Image(data=jpeg, format="jpeg") for jpeg in jpegs]


def _shown(reader: MemoryReader, evidence: Sequence[Evidence]) -> Content:
    worded = [one for one in evidence if not one.is_picture]
    room = TEXT_LENGTH // max(len(worded), 1)
    lines = [f"{one.start:.1f}-{one.end:.1f} s: {shorten(one.text, room)}" for one in worded]
    content: Content = ["\n".join(lines)] if lines else []
    numbered = [
        one.model_copy(update={"marks": one.marks or [str(n + 1) for n in range(len(one.boxes))]})
        for one in evidence
        if one.is_picture
    ]
    columns = math.ceil(math.sqrt(len(numbered)))
    seen = reader.with_pixels(numbered, SHEET // max(columns, 1))
    if cells := [(f"{one.moment:.1f} s", image) for one, image in seen if image is not None]:
        labelled = [
            images.captioned(image, time) if columns > 1 else image for time, image in cells
        ]
        content.append(f"In reading order: {', '.join(time for time, _ in cells)}.")
        content += as_images([images.shrink(images.grid(labelled, columns), SHEET)])
    return content
