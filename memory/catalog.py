"""The card that describes each stored source. Reading cards needs no Chroma import."""

from pathlib import Path
from typing import Any

from pydantic import BaseModel

from backglance.errors import StoreError
from backglance.settings import Settings

FORMAT = 1
CARD_FILE = "card.json"
CARD_COLLECTION = "backglance-cards"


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
    def awaits_notes(self) -> bool:
        """Whether some of what was watched still lacks the model's notes."""
        return not self.live and self.observed is not None and self.observed + 1 < self.watched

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
    try:
        return SourceInfo.model_validate_json(path.read_bytes())
    except ValueError as error:
        raise StoreError(f"{path} is damaged, or from a newer Backglance.") from error


def server_cards(url: str, source_id: str | None = None) -> list[SourceInfo]:
    from backglance.memory import chroma

    with chroma.server(url) as client:
        documents = chroma.collection(client, CARD_COLLECTION).get(ids=source_id)["documents"]
    return [SourceInfo.model_validate_json(document) for document in documents or []]


def cards(settings: Settings) -> list[SourceInfo]:
    if settings.chroma_url:
        found = server_cards(settings.chroma_url)
    else:
        found = [read_card(path) for path in (settings.home / "sources").glob(f"*/{CARD_FILE}")]
    return sorted(found, key=lambda card: (card.name, card.id))
