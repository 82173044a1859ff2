"""The glance: an embedding and the screen text of each frame that changed. No language model."""

import math
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict
from typing import Any, TypeVar

from backglance.memory.records import Entry, Record, Watermark, record_id
from backglance.models.ocr import Line
from backglance.video.change import Kept, Sample, samples
from backglance.video.images import Image
from backglance.video.source import Gap
from backglance.watch.run import Batcher, WatchRun

BATCH_FRAMES, BATCH_SECONDS = 8, 120
KEPT_SIZE = 1920

T = TypeVar("T")


def glance(run: WatchRun) -> None:
    mark = run.memory.mark("glance")
    screen = Screen(run, mark.state.get("screen"))
    until = None if math.isinf(run.until) else run.until
    stream = samples(run.source, math.floor(mark.through), until, mark.state.get("change"))
    gaps = list(mark.gaps)
    with Batcher(run, "glance") as batcher, ThreadPoolExecutor(1) as beside:
        for batch, new_gaps in _one_ahead(_batches(stream)):
            kept = [(sample.tick, frame) for sample in batch for frame in sample.kept]
            vectors = beside.submit(
                run.models.image_embedder.images, [frame.image for _, frame in kept]
            )
            texts = [record for tick, frame in kept if (record := screen.read(tick, frame))]
            pairs = zip(kept, vectors.result(), strict=True)
            frames = [Entry(_frame_record(*frame), vector) for frame, vector in pairs]
            gaps = merged([*gaps, *new_gaps])
            last = batch[-1]
            batcher.add(
                frames + run.embedded(texts),
                Watermark(
                    through=last.tick,
                    ended_at=run.source.duration if last.last else None,
                    gaps=gaps,
                    state={"change": last.state, "screen": screen.state()},
                ),
            )


def merged(gaps: Iterable[Gap]) -> list[Gap]:
    """In time order, with gaps that touch and share a reason joined."""
    joined: list[Gap] = []
    for gap in sorted(gaps, key=lambda gap: (gap.reason, gap.start)):
        if joined and gap.reason == joined[-1].reason and gap.start <= joined[-1].end:
            joined[-1] = Gap(joined[-1].start, max(gap.end, joined[-1].end), gap.reason)
        else:
            joined.append(gap)
    return sorted(joined, key=lambda gap: gap.start)


class Screen:
    """The text now on screen. A record is due whenever it changes, to nothing as well."""

    def __init__(self, run: WatchRun, state: dict[str, Any] | None) -> None:
        self._run = run
        self._time: float = state["time"] if state else 0.0
        self._lines = [Line(**line) for line in state["lines"]] if state else []
        self._image: Image | None = None

    def state(self) -> dict[str, Any]:
        return {"time": self._time, "lines": [asdict(line) for line in self._lines]}

    def read(self, tick: float, frame: Kept) -> Record | None:
        if self._image is None and self._lines:
            self._image = self._run.source.frames_at([self._time], KEPT_SIZE)[0].image
        before = (self._image, self._lines) if self._image is not None and self._lines else None
        was, lines = _text(self._lines), self._run.models.ocr.skim(frame.image, before)
        self._time, self._image, self._lines = frame.time, frame.image, lines
        if _text(lines) == was:
            return None
        return Record(
            id=record_id("screen_text", frame.time),
            layer="screen_text",
            start=frame.time,
            end=frame.time,
            known_at=tick,
            text=_text(lines),
            children=[record_id("frames", frame.time)],
        )


def _text(lines: list[Line]) -> str:
    return "\n".join(line.text for line in lines)


def _frame_record(tick: float, frame: Kept) -> Record:
    return Record(
        id=record_id("frames", frame.time),
        layer="frames",
        start=frame.time,
        end=frame.time,
        known_at=tick,
        data={
            "change": round(float(frame.change), 4),
            "box": [round(float(edge), 3) for edge in frame.box],
            "cut": bool(frame.cut),
            "brief": bool(frame.brief),
        },
    )


def _batches(stream: Iterable[Sample | Gap]) -> Iterator[tuple[list[Sample], list[Gap]]]:
    batch: list[Sample] = []
    gaps: list[Gap] = []
    for item in stream:
        if isinstance(item, Gap):
            gaps.append(item)
            continue
        if sum(len(sample.kept) for sample in batch) >= BATCH_FRAMES or len(batch) >= BATCH_SECONDS:
            yield batch, gaps
            batch, gaps = [], []
        batch.append(item)
    if batch:
        yield batch, gaps


def _one_ahead(items: Iterator[T]) -> Iterator[T]:
    """Decode the next batch while the models work on this one."""
    with ThreadPoolExecutor(1) as decoder:
        coming = decoder.submit(next, items, None)
        while (item := coming.result()) is not None:
            coming = decoder.submit(next, items, None)
            yield item
