"""The glance: an embedding and the screen text of each frame that changed. No language model."""

import math
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor

from backglance.memory.records import Entry, Record, Watermark, record_id
from backglance.video.change import Kept, Sample, samples
from backglance.video.source import Gap
from backglance.watch.glance.likeness import Likeness
from backglance.watch.glance.rereading import lacked
from backglance.watch.glance.screen import Screen
from backglance.watch.run import Batcher, WatchRun

BATCH_FRAMES, BATCH_SECONDS = 8, 120


def glance(run: WatchRun) -> None:
    mark = run.memory.mark("glance")
    screen = Screen(run, mark.state.get("screen"))
    likeness = Likeness(run, mark.state.get("likeness"))
    until = None if math.isinf(run.until) else run.until
    stream = samples(run.source, math.floor(mark.through), until, mark.state.get("change"))
    # A file that has grown since is no longer cut short. Its last second is read again.
    gaps = [gap for gap in mark.gaps if mark.ended_at is None or gap.start < mark.through // 1]
    with Batcher(run, "glance") as batcher, ThreadPoolExecutor(1) as beside:
        for batch, new_gaps in _one_ahead(_batches(stream)):
            kept = [(sample.tick, frame) for sample in batch for frame in sample.kept]
            vectors = beside.submit(likeness.embed, [frame for _, frame in kept])
            read = [screen.read(tick, frame) for tick, frame in kept]
            frames = [
                Entry(_frame_record(*frame, page, _is_old_news(text, alike)), vector)
                for frame, (text, page), (vector, alike) in zip(
                    kept, read, vectors.result(), strict=True
                )
            ]
            texts = [text for text, _ in read if text]
            # What lies beyond a seam was watched, even if its file is gone by now.
            ours = (gap for gap in new_gaps if run.seam is None or gap.start < run.seam - 0.1)
            gaps = merged([*gaps, *ours])
            last = batch[-1]
            batcher.add(
                frames + run.embedded(texts),
                Watermark(
                    through=last.tick,
                    ended_at=run.source.duration if last.last else None,
                    gaps=gaps,
                    state={
                        "change": last.state,
                        "screen": screen.state(),
                        "likeness": likeness.state(),
                        "lacked": lacked(mark),
                    },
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


def _is_old_news(text: Record | None, alike: bool) -> bool:
    return bool(text.data.get("scrolled")) if text else alike


def _frame_record(tick: float, frame: Kept, page: bool, old_news: bool) -> Record:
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
        }
        | ({"page": "same" if old_news else "new"} if page else {}),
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


def _one_ahead[T](items: Iterator[T]) -> Iterator[T]:
    """Decode the next batch while the models work on this one."""
    with ThreadPoolExecutor(1) as decoder:
        coming = decoder.submit(next, items, None)
        while (item := coming.result()) is not None:
            coming = decoder.submit(next, items, None)
            yield item
