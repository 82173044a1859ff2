from typing import Annotated

from pydantic import Field

from backglance.errors import InputError
from backglance.memory.evidence import frame
from backglance.memory.reader import MemoryReader
from backglance.memory.recent import evenly
from backglance.tools.base import NO_PICTURE, Found, Result, Seconds


def replay(
    reader: MemoryReader,
    start: Seconds,
    end: Seconds,
    count: Annotated[int, Field(ge=1, le=16)] = 6,
) -> Result:
    """See evenly spaced frames. The fewer, the larger."""
    times = [reader.clamp(time) for time in evenly(reader.span(start, end), count)]
    if not (pictures := reader.pictures(times, reader.frame_size)):
        raise InputError(NO_PICTURE)
    return "Frames follow.", Found(list(map(frame, pictures)))
