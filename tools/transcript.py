from backglance.memory.evidence import from_record
from backglance.memory.reader import MemoryReader
from backglance.tools.base import Found, Result, Seconds

MOST_LINES = 120


def transcript(reader: MemoryReader, start: Seconds, end: Seconds) -> Result:
    """Read what was said."""
    speech, span = reader.view["speech"], reader.span(start, end)
    places = speech.within(span)
    found = Found([from_record(record) for record in speech.records(places[:MOST_LINES])])
    if len(places) > MOST_LINES:
        return f"Only the first lines; ask again from {found.evidence[-1].end:.1f} s.", found
    if reader.view.unseen(span):
        return "Part of that time was not watched.", found
    return ("All that was said." if len(places) else "No speech was noted then."), found
