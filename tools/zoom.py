from backglance.errors import InputError
from backglance.memory.evidence import frame
from backglance.memory.reader import MemoryReader
from backglance.memory.scans.closeups import around
from backglance.tools.base import NO_PICTURE, Found, Region, Result, Seconds, to_box


def zoom(reader: MemoryReader, time: Seconds, box: Region) -> Result:
    """See part of a frame at full resolution."""
    close_up = frame(reader.clamp(time)).model_copy(update={"zoom": around(to_box(box))})
    if not reader.pictures([close_up.moment], reader.frame_size):
        raise InputError(NO_PICTURE)
    return "The close-up follows.", Found([close_up])
