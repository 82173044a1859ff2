"""Videos of coloured squares, libraries on the fake models, and memory built by hand."""

import math
import zlib

import numpy as np

from backglance.api import Backglance
from backglance.memory.index import Index
from backglance.memory.memory import LAYERS
from backglance.memory.records import Entry, Record, record_id
from backglance.memory.view import View
from support.fakes import COLOURS, Meanings, describe, fake_models, scene
from support.server import ToolCall
from support.videos import SOUND_RATE, write_video

NAMES = {"capable": "fake-27b", "small": "fake-500m"}


def story(path, colours, each=6.0, seconds=None, fps=2, sound=None, **more):
    """One square after another, each jumping about for `each` seconds. "" is an empty room."""

    def draw(time):
        colour = colours[min(int(time / each), len(colours) - 1)]
        return scene(*colour.split(), slide=int(time) % 3 / 2)

    return write_video(path, draw, seconds or each * len(colours), fps, sound, **more)


def cycle(count):
    """Colours in turn, so that neighbours always differ."""
    return [list(COLOURS)[number % len(COLOURS)] for number in range(count)]


def sentences(seconds, *spans):
    """Sound whose pitch rises every half second inside each span: a word each to the listener."""
    times = np.arange(round(seconds * SOUND_RATE)) / SOUND_RATE
    sound = np.zeros_like(times)
    for start, end in spans:
        pitch = 300 + 100 * ((times - start) // 0.5)
        sound += 0.5 * np.sin(2 * np.pi * pitch * times) * ((start <= times) & (times < end))
    return sound.astype("f4")


def library(reply=describe, profile="capable", **settings):
    return Backglance(models=fake_models(reply, NAMES[profile]), **settings)


def replying(**by_schema):
    """`describe`, but for these schemas. `tools` and `text` name the calls that have none.
    A `Verdict` is also given through the `answer` tool, where `tools` has nothing to call.

    A value is a reply, or a function of the request; None leaves it to `describe`.
    """

    def reply(request):
        chosen = by_schema.get(request.schema or ("tools" if request.tools else "text"))
        chosen = chosen(request) if callable(chosen) else chosen
        if chosen is None and request.tools and (given := by_schema.get("Verdict")):
            verdict = given(request) if callable(given) else given
            chosen = verdict and ToolCall("answer", verdict)
        return describe(request) if chosen is None else chosen

    return reply


def requests_of(video, schema=...):
    made = video._library.models.chat.model.requests
    return made if schema is ... else [request for request in made if request.schema == schema]


def memory_of(video):
    memory = video._watched.memory
    memory.refresh()
    return memory


def view_of(video, at=None):
    return memory_of(video).view(video.duration if at is None else at)


def stored(video):
    """Every committed record with its vector, as a process that starts now would read them."""
    memory = video._watched.memory
    fresh = type(memory)(memory.store, memory._keys["notes"], memory.speech_key)
    fresh.refresh()
    view = fresh.view(math.inf)
    return {
        record.id: (record, zlib.crc32(view[layer].vectors([place]).round(4).tobytes()))
        for layer in LAYERS
        for place, record in enumerate(view[layer])
    }


def spans(records):
    return [(record.start, record.end) for record in records]


def note(layer, start, end=None, text="something", known_at=None, children=(), suffix="", **data):
    end = start if end is None else end
    return Record(
        id=record_id(layer, start, suffix),
        layer=layer,
        start=start,
        end=end,
        known_at=end if known_at is None else known_at,
        text=text,
        children=list(children),
        data=data,
    )


def entries(records):
    return list(
        map(Entry, records, Meanings().texts([record.text for record in records]), strict=True)
    )


def view_over(records, at, since=0.0, gaps=()):
    index = Index()
    for entry in entries(records):
        index.add({entry.record.layer: [entry]})
    return View(index, {layer: layer for layer in LAYERS}, at, since, gaps)
