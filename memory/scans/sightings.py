"""Whether something is in the pictures at all. A ranking has a best frame even for what is not.

The image embedder scans every frame. In the likeliest few the detector says where the thing would
be, and the embedder judges that part up close.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from backglance.memory.evidence import Evidence, frame
from backglance.memory.reader import MemoryReader
from backglance.memory.records import Span
from backglance.memory.scans.closeups import closeup_logits, tiny_change
from backglance.memory.scans.moments import moments
from backglance.memory.zones import is_masked
from backglance.video.images import square_crop

MOST_LOOKS = 6


class Sighting(NamedTuple):
    """What speaks for a thing being in one frame, all in logits."""

    evidence: Evidence
    whole: float  # How well the frame fits.
    close: float  # And the best close-up.
    detection: float


def sightings(reader: MemoryReader, text: str, span: Span) -> Iterator[Sighting]:
    """The likeliest frames, each looked at only when it is asked for."""
    looks = int(np.clip(math.log2(len(reader.view["frames"].within(span)) + 1) - 4, 2, MOST_LOOKS))
    times, crops = moments(reader, [text], span, looks), reader.view["crops"]
    if len(places := crops.within(span)):
        best = places[reader.query(text).crop_logits[places].argmax()]
        times.insert(1, max(float(crops.start[best]), span.start))
    return (sight(reader, text, time) for time in list(dict.fromkeys(times))[:looks])


def sight(reader: MemoryReader, text: str, time: float) -> Sighting:
    view, query, embedder = reader.view, reader.query(text), reader.models.image_embedder
    places = view["frames"].within(Span(time, time))[-1:]
    whole, seen = float(query.logits[places].max(initial=-20)), frame(time)
    if (image := reader.pictures([time], None).get(time)) is None:
        return Sighting(seen, whole, whole, 0.0)
    box, detection = reader.models.detector.likeliest(image, text)
    if is_masked(view.zones, box):
        box, detection = (0.0, 0.0, 1.0, 1.0), -1.0
    boxed = embedder.logits(embedder.images([square_crop(image, box)]) @ embedder.texts([text])[0])
    close = max([*boxed, *query.crop_logits[view["crops"].starting(time, time + 1e-3)]])
    # A change of a few pixels is too small for the detector, and for the model unless zoomed.
    if (tiny := closeup_logits(reader, text, places).max(initial=-np.inf)) > max(close, whole):
        zoomed = seen.model_copy(update={"zoom": tiny_change(view["frames"][places[0]])})
        return Sighting(zoomed, whole, float(tiny), max(detection, 0.0))
    seen = seen.model_copy(update={"boxes": [box] * (detection > -0.5)})
    return Sighting(seen, whole, float(close), detection)
