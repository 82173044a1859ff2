"""Prompt text, one file each. `notes` and `questions` hold the schemas of the replies."""

import hashlib
import json
import uuid
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from backglance.video.clock import clock
from backglance.video.images import Image

FOLDER = Path(__file__).parent


def quoted(text: object) -> str:
    """Words from a video go in as one quoted string, so they cannot pose as part of the prompt."""
    return json.dumps(text, ensure_ascii=False)


def spans(ranges: Iterable[Any]) -> str:
    """Anything with a start and an end, in the seconds that tools take."""
    return ", ".join(f"{one.start:.1f}-{one.end:.1f} s" for one in ranges)


def polygon(points: Iterable[tuple[float, float]]) -> str:
    corners = ", ".join(f"({x * 1000:.0f}, {y * 1000:.0f})" for x, y in points)
    return f"corners {corners}, as x, y from 0 to 1000"


_templates = Environment(
    loader=FileSystemLoader(FOLDER), undefined=StrictUndefined, trim_blocks=True, auto_reload=False
)
_templates.filters.update(clock=clock, quoted=quoted, spans=spans, polygon=polygon)


def render(name: str, /, **values: object) -> str:
    return _templates.get_template(f"{name}.txt").render(**values).strip()


def compose(name: str, /, **values: object) -> list[str | Image]:
    """A prompt with pictures in it, each placed by `{{ show(image) }}`."""
    images: list[Image] = []
    marker = uuid.uuid4().hex  # No text can forge it.

    def show(image: Image) -> str:
        images.append(image)
        return marker

    first, *rest = render(name, show=show, **values).split(marker)
    parts: list[str | Image] = [first] if first else []
    for image, text in zip(images, rest, strict=True):
        parts += [image, text.lstrip()] if text.strip() else [image]
    return parts


def hashes() -> dict[str, str]:
    return {
        path.stem: hashlib.sha256(path.read_bytes()).hexdigest()[:12]
        for path in sorted(FOLDER.glob("*.txt"))
    }
