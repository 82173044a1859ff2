"""Prompt text, one file each. `replies` holds the schemas of what comes back."""

import hashlib
import json
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from backglance.video.clock import clock

FOLDER = Path(__file__).parent

_templates = Environment(
    loader=FileSystemLoader(FOLDER), undefined=StrictUndefined, trim_blocks=True, auto_reload=False
)
_templates.filters["clock"] = clock
# Words from a video go in as one quoted string, so they cannot pose as part of the prompt.
_templates.filters["quoted"] = lambda text: json.dumps(text, ensure_ascii=False)


def render(name: str, /, **values: object) -> str:
    return _templates.get_template(f"{name}.txt").render(**values).strip()


def hashes() -> dict[str, str]:
    return {
        path.stem: hashlib.sha256(path.read_bytes()).hexdigest()[:12]
        for path in sorted(FOLDER.glob("*.txt"))
    }
