"""The card that describes each stored source. Reading cards needs no Chroma import."""

import logging
import os
import threading
import uuid
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any

from cachetools import LRUCache
from pydantic import BaseModel

from backglance.errors import BackglanceError, StoreError
from backglance.settings import Settings
from backglance.video.identity import stamp_of
from backglance.video.live.address import address_of

FORMAT = 2
CARD_FILE = "card.json"
ORDER_FILE = "order.json"  # What the web server is to go on doing with the source.
CARD_COLLECTION = "backglance-cards"
NO_VECTOR: Any = [[1.0]]  # Chroma wants a vector even for a mark or a card.

# A large folder's card takes a while to parse, and is asked for often.
_parsed: LRUCache[Path, tuple[str, SourceInfo]] = LRUCache(4096)
_parsing = threading.Lock()


class SourceInfo(BaseModel):
    format: int = FORMAT
    id: str
    name: str
    location: str
    duration: float = 0.0
    watched: float = 0.0
    observed: float | None = None  # How far a model has described it, if one is to.
    live: bool = False
    image_embedder: str
    text_embedder: str
    observers: list[str] = []  # The models that have written notes on this source.
    details: dict[str, Any] = {}  # What the source needs to be opened again.

    @property
    def clock(self) -> int:
        """How often a folder's records have been moved in time."""
        return int(self.details.get("clock", 0))

    @property
    def awaits_notes(self) -> bool:
        """Whether some of what was watched still lacks the model's notes."""
        return not self.live and self.observed is not None and self.observed + 1 < self.watched

    def with_details(self, **details: Any) -> SourceInfo:
        return self.model_copy(update={"details": self.details | details})

    def check(self, settings: Settings) -> None:
        """Refuse a store that this version, or these embedding models, would misread."""
        if self.format > FORMAT:
            raise StoreError(
                f"The memory of {self.name} has format {self.format}, and this Backglance reads "
                f"up to {FORMAT}. Upgrade Backglance."
            )
        for setting in ("image_embedder", "text_embedder"):
            stored, wanted = getattr(self, setting), getattr(settings, setting)
            if stored != wanted:
                raise StoreError(
                    f"The memory of {self.name} was built with {stored}, not {wanted}. Set "
                    f"BACKGLANCE_{setting.upper()} back, or run `backglance forget` on it."
                )


def store_folder(settings: Settings, source_id: str) -> Path:
    return settings.home / "sources" / source_id


def read_card(path: Path) -> SourceInfo:
    stamp = stamp_of(path)
    with _parsing:
        if path not in _parsed or _parsed[path][0] != stamp:
            _parsed[path] = stamp, _parse_card(path)
        return _parsed[path][1]


def _parse_card(path: Path) -> SourceInfo:
    try:
        return SourceInfo.model_validate_json(path.read_bytes())
    except (ValueError, OSError) as error:
        raise StoreError(
            f"{path} is damaged, or from a newer Backglance. If it is a file's or a camera's, "
            f"delete it and watch again. For a folder, run `backglance forget {path.parent.name}`."
        ) from error


def save_card(settings: Settings, card: SourceInfo) -> None:
    if not settings.chroma_url:
        path = store_folder(settings, card.id) / CARD_FILE
        write_file(path, card.model_dump_json(indent=1))
        with _parsing:
            _parsed[path] = stamp_of(path), card
        return
    from backglance.memory import chroma

    with chroma.server(settings.chroma_url) as client:
        stored = chroma.collection(client, CARD_COLLECTION)
        stored.upsert(card.id, NO_VECTOR, documents=card.model_dump_json())


def write_file(path: Path, text: str) -> None:
    """Whole or not at all, even across a power cut."""
    draft = path.with_name(f".{uuid.uuid4().hex}")
    try:
        with draft.open("w", encoding="utf-8") as file:
            file.write(text)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    except OSError as error:
        draft.unlink(missing_ok=True)
        raise StoreError(f"Cannot write to {path.parent}: {error.strerror}.") from error


def server_cards(url: str, source_id: str | None = None) -> list[SourceInfo]:
    from backglance.memory import chroma

    with chroma.server(url) as client:
        documents = chroma.collection(client, CARD_COLLECTION).get(ids=source_id)["documents"]
    return [SourceInfo.model_validate_json(document) for document in documents or []]


def _without_secrets(settings: Settings, card: SourceInfo) -> SourceInfo:
    """Format 1 hid only the secrets that it knew by name. Such a card is saved again."""
    if "://" not in card.location or not card.live:
        return card
    if (address := address_of(card.location)) and address.shown != card.location:
        card = card.model_copy(update={"name": address.name, "location": address.shown})
        with suppress(StoreError):
            save_card(settings, card)
    return card


@lru_cache(maxsize=64)
def _warn_once(message: str) -> None:
    logging.getLogger("backglance").warning(message)


def cards(settings: Settings) -> list[SourceInfo]:
    """One that is damaged is named in a warning, and hides no other."""
    found = server_cards(settings.chroma_url) if settings.chroma_url else []
    for path in () if settings.chroma_url else (settings.home / "sources").glob(f"*/{CARD_FILE}"):
        try:
            found.append(read_card(path))
        except BackglanceError as error:
            _warn_once(str(error))
    found = [_without_secrets(settings, card) for card in found]
    return sorted(found, key=lambda card: (card.name, card.id))
