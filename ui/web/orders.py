"""What the user has asked of each source. It is kept with its memory, for the next server."""

import logging
from pathlib import Path

from pydantic import BaseModel

from backglance.memory.catalog import ORDER_FILE
from backglance.memory.store import Store
from backglance.settings import Settings


class Order(BaseModel):
    id: str
    name: str
    location: str  # Of a camera, only the form that may be shown.
    live: bool = False
    duration: float = 0.0
    secret: bool = False  # The location is not enough to connect with.
    watching: bool = False  # A watch was asked for, and has not finished.
    paused: bool = False
    conditions: list[str] = []

    def save(self, settings: Settings) -> None:
        Store(settings, self.id).write_file(ORDER_FILE, self.model_dump_json())


def load_orders(settings: Settings) -> dict[str, Order]:
    found = filter(None, map(_read, settings.home.glob(f"sources/*/{ORDER_FILE}")))
    return {order.id: order for order in found}


def _read(path: Path) -> Order | None:
    try:
        return Order.model_validate_json(path.read_bytes())
    except OSError, ValueError:
        logging.getLogger("backglance").error(f"{path} is damaged. Set its alerts again.")
        return None
