from pydantic.json_schema import SkipJsonSchema

from backglance.memory.evidence import Evidence
from backglance.memory.reader import MemoryReader
from backglance.tools.base import Found, Region, Result, Seconds, full_picture, to_box
from backglance.video.images import crop


def read_text(
    reader: MemoryReader, time: Seconds, box: Region | SkipJsonSchema[None] = None
) -> Result:
    """Read a frame's writing by OCR."""
    time, image = reader.clamp(time), full_picture(reader, time)
    lines = reader.models.ocr.read(crop(image, to_box(box)) if box else image)
    if not lines:
        return "No writing can be read there.", Found()
    text = " | ".join(line.text for line in lines)
    return "Read.", Found(
        [Evidence(kind="screen_text", start=time, end=time, time=time, text=text)]
    )
