from backglance.errors import InputError
from backglance.memory.evidence import frame
from backglance.memory.reader import MemoryReader
from backglance.memory.scans.cycles import LONGEST, SHORTEST, cycles
from backglance.tools.base import Found, Result, Scanned, Seconds

SHOWN = 4


def repetitions(reader: MemoryReader, start: Seconds, end: Seconds) -> Result:
    """Count the cycles of a quick, repeated movement before a still camera."""
    span = reader.span(start, end)
    if not SHORTEST <= span.end - span.start <= LONGEST:
        raise InputError(f"Give a range of {SHORTEST:.0f} to {LONGEST:.0f} seconds.")
    if not (found := cycles(reader, span)):
        return "The movement has no rhythm.", Found()
    text = f"{len(found)} cycles, at {', '.join(f'{cycle.middle:.1f}' for cycle in found)} s."
    frames = [frame(cycle.middle, span=cycle) for cycle in found[:SHOWN]]
    return text, Found(frames, found, [Scanned(what="cycles", span=span, count=len(found))])
