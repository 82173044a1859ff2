from backglance.memory.reader import MemoryReader
from backglance.memory.scans.moments import FITS
from backglance.memory.scans.occurrences import mentions, occurrences
from backglance.prompts import spans
from backglance.tools.base import Found, OptionalSeconds, Result

MOST_CANDIDATES = 16


def list_occurrences(
    reader: MemoryReader,
    description: str,
    start: OptionalSeconds = None,
    end: OptionalSeconds = None,
) -> Result:
    """List stretches and spoken lines that resemble a description. Cheap, and often wrong."""
    span = reader.span(start, end)
    seen = occurrences(reader, description, span)
    found = [one.evidence() for one in seen] + mentions(reader, description, span)
    found.sort(key=lambda piece: piece.start)
    listed = found[:MOST_CANDIDATES]
    text = f"{len(found)} candidates: {spans(listed)}."
    if seen and max(one.score for one in seen) < FITS:
        text += " Even the best frame matches poorly, so it may not be there at all."
    if len(found) > len(listed):
        text += f" Only the first are listed; ask again from {found[len(listed)].start:.1f} s."
    return text if found else "No candidates.", Found(listed, seen)
