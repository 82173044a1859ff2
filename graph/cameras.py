"""Which of a folder's cameras a piece of evidence is from."""

from backglance.memory.evidence import Evidence
from backglance.models.boxes import share_inside
from backglance.models.bundle import Models
from backglance.video.images import crop
from backglance.video.source import FootageGone, Part, Source

CLEAR_LEAD = 3.0  # Logits by which one camera's picture must fit better than the others'.
SHOWS_IT = -9.0  # The logit under which none shows it, so that a lead means nothing.


def cameras_of(source: Source, models: Models, piece: Evidence, sought: str) -> list[Part]:
    """The one that holds its box, or that clearly shows what was sought. Otherwise all of them."""
    if not source.has_cameras or piece.kind == "speech":
        return []
    tiles = source.tiles_at(piece.moment)
    if marked := [box for box in (piece.zoom, *piece.boxes) if box]:
        holding = [part for part, tile in tiles if any(share_inside(b, tile) > 0.5 for b in marked)]
        return holding or [part for part, _ in tiles]
    if len(tiles) == 1:
        return [tiles[0][0]]
    try:
        image, embedder = source.frames_at([piece.moment])[0].image, models.image_embedder
    except FootageGone:
        return [part for part, _ in tiles]
    vectors = embedder.images([crop(image, tile) for _, tile in tiles])
    fits = embedder.logits(vectors @ embedder.texts([sought])[0])
    least = max(fits) - CLEAR_LEAD if max(fits) > SHOWS_IT else min(fits)
    return [part for (part, _), fit in zip(tiles, fits, strict=True) if fit >= least]


def names(cameras: list[Part]) -> str | None:
    return ", ".join(part.camera or part.path.name for part in cameras) or None
