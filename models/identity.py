"""Which chat model is meant. That is all a search needs of it, so it imports no LangChain."""

import re
from typing import NamedTuple

from backglance.models.server import Server
from backglance.settings import EMBEDDED_MODEL, Settings

# "8B" or "500M", but not the active size in "30B-A3B", the "4bit" of a quantised model,
# or a context length of "1M".
SIZE = re.compile(r"(?<![a-z\d.])e?(?:(\d+)x)?(\d+(?:\.\d+)?b|\d{2,}m)(?![a-z\d])")
SMALL_FAMILIES = ("smolvlm", "moondream")


class Identity(NamedTuple):
    name: str
    billions: float | None
    server: Server | None = None
    context: int | None = None  # If the server tells it.

    @property
    def small(self) -> bool | None:
        """Under 4B parameters it is, and from 8B it is not. Any other size does not tell."""
        return None if self.billions is None or 4 <= self.billions < 8 else self.billions < 4


def identify(settings: Settings) -> Identity:
    """The model on `settings.base_url`, or else the embedded one."""
    if not settings.base_url:
        return named(settings.model or EMBEDDED_MODEL)
    served = (server := Server(settings.base_url, settings)).choose(settings.model)
    counted = served.parameters and round(served.parameters / 1e9)  # "4B" may be 3.9.
    billions = billions_in(f"{served.id} {served.root or ''}") if counted is None else counted
    return Identity(served.id, billions, server, served.length)


def named(name: str) -> Identity:
    return Identity(name, billions_in(name))


def billions_in(name: str) -> float | None:
    """The model's parameters, if its name shows them."""
    name = name.lower()
    sizes = [
        int(experts or 1) * float(size[:-1]) / (1000 if size[-1] == "m" else 1)
        for experts, size in SIZE.findall(name)
    ]
    return max(sizes, default=2 if any(family in name for family in SMALL_FAMILIES) else None)
