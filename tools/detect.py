from backglance.memory.evidence import frame
from backglance.memory.reader import MemoryReader
from backglance.tools.base import Found, Result, Seconds, full_picture, to_region


def detect(reader: MemoryReader, time: Seconds, name: str) -> Result:
    """Get the boxes of all objects of a kind in a frame."""
    found = reader.models.detector.detect(full_picture(reader, time), [name])
    boxes = [one.box for one in found]
    seen = frame(reader.clamp(time)).model_copy(update={"boxes": boxes})
    return f"{len(found)} found, at {list(map(to_region, boxes))}.", Found([seen], found)
