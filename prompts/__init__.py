"""Prompt text, one file each. `notes` and `questions` hold the schemas of the replies."""

import hashlib
import json
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from backglance.video.clock import clock

FOLDER = Path(__file__).parent


def quoted(text: str) -> str:
    """Words from a video go in as one quoted string, so they cannot pose as part of the prompt."""
    return json.dumps(text, ensure_ascii=False)


_templates = Environment(
    loader=FileSystemLoader(FOLDER), undefined=StrictUndefined, trim_blocks=True, auto_reload=False
)
_templates.filters.update(clock=clock, quoted=quoted)


def render(name: str, /, **values: object) -> str:
    return _templates.get_template(f"{name}.txt").render(**values).strip()


def hashes() -> dict[str, str]:
    return {
        path.stem: hashlib.sha256(path.read_bytes()).hexdigest()[:12]
        for path in sorted(FOLDER.glob("*.txt"))
    }
