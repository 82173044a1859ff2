"""Reading the screen again, once Tesseract has scripts that it lacked at the time."""

from functools import cache
from itertools import islice

from backglance.memory.records import Entry, Record, Watermark, record_id
from backglance.models.ocr.scripts import missing_scripts
from backglance.video.change import KEPT_SIDE, Kept
from backglance.watch.glance.screen import Screen
from backglance.watch.run import WatchRun

BATCH = 16

missing = cache(missing_scripts)


def lacked(mark: Watermark) -> list[str]:
    """The scripts that could not be read in some of what the glance has seen, or is about to."""
    return sorted({*mark.state.get("lacked", ()), *missing()})


def can_read_more(run: WatchRun) -> bool:
    return lacked(run.memory.mark("glance")) != missing()


def reread(run: WatchRun) -> None:
    mark = run.memory.mark("glance")
    view, screen = run.memory.view(mark.through), Screen(run, None)
    frames = view["frames"]
    places = iter(range(len(frames)))
    while batch := list(islice(places, BATCH)):
        images = run.images(frames.start[batch].tolist(), KEPT_SIDE)
        texts: list[Record] = []
        pages: list[Entry] = []
        for frame, vector in zip(frames.records(batch), frames.vectors(batch), strict=True):
            if (image := images.get(frame.start)) is not None:
                kept = Kept(frame.start, image, 1.0, tuple(frame.data["box"]), False, False)
                stored = view.get(record_id("screen_text", frame.start))
                text, page = screen.read(frame.known_at, kept, always=stored is not None)
                texts += [text] if text else []
                if page and "page" not in frame.data:
                    data = frame.data | {"page": "new" if text else "same"}
                    pages.append(Entry(frame.model_copy(update={"data": data}), vector))
        run.memory.fill("glance", run.embedded(texts) + pages)
        run.advanced("glance", float(frames.start[batch[-1]]))
    state = mark.state | {"screen": screen.state(), "lacked": missing()}
    run.memory.commit("glance", [], mark.model_copy(update={"state": state}))
