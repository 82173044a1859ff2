"""Tracks: on a steady camera motion says where to look, a detector names, and each thing is kept.

Only the seconds in which the glance found change are decoded again.
"""

import math
from collections.abc import Iterator

import numpy as np
from pydantic import BaseModel

from backglance.memory.records import Entry, Record, Watermark, record_id
from backglance.memory.tracks.labels import LABELS
from backglance.memory.tracks.reading import TrackUpdate
from backglance.memory.view import Table
from backglance.models.boxes import area, grown
from backglance.models.tracker import expected
from backglance.video.difference import Mask
from backglance.video.images import Box, Image
from backglance.video.motion import blobs, moved, region, stillness
from backglance.watch.run import Batcher, WatchRun
from backglance.watch.tracks.crops import LEAST_MOTION, Cropper, tile_crops
from backglance.watch.tracks.things import ACTIVE, Scene, Thing

LONG_AGO = -1e9  # JSON has no infinity.
LOOKS = 3  # A second.
FRAME_SIZE, READ_AHEAD = 768, 16
RECHECK = 4.0  # Seconds for which motion in the same places is not looked at again.
# Stillness under the first means that the camera moved; under the second, if that lasts long.
SHAKEN, CROWDED, LONGEST_CROWDED = 0.12, 0.4, 6
CALM = 3.0  # Seconds without camera motion after which tracking resumes.
CUT_SHARE, EDITED_CUTS, EDITED_WITHIN = 0.4, 3, 30.0
SLIDE_LETTERS = 60  # More than a camera prints on its picture.
EARLIER, NEW_SHARE = (10.0, 40.0), 0.35


class FollowerState(BaseModel):
    scene: Scene = Scene()
    steady: bool = True
    shaken: float = LONG_AGO  # When the camera last moved.
    crowded: int = 0  # Seconds in a row with little stillness.
    cuts: list[float] = []
    looked: float = LONG_AGO
    explained: list[Box] = []  # Where motion was last found to be nothing new.
    cropper: Cropper = Cropper()


def follow_things(run: WatchRun, not_before: float = -math.inf) -> None:
    """Bring the tracks up to the glance. What lies before `not_before` is not followed."""
    seen = run.memory.mark("glance")
    horizon, ended = run.horizon(seen.through, seen.ended_at == run.source.duration)
    mark = run.memory.mark("tracks")
    follower = Follower(run, FollowerState.model_validate(mark.state), horizon)
    with Batcher(run, "tracks") as batcher:
        after = max(mark.through, math.floor(max(not_before, -1.0)))
        if after > mark.through:
            batcher.add(follower.skip(mark.through + 1, after), follower.watermark(after))
        for tick, entries in follower.seconds(after):
            batcher.add(entries, follower.watermark(tick))
        last = follower.watermark(horizon)
        batcher.add(
            [], last.model_copy(update={"ended_at": run.source.duration if ended else None})
        )


class Follower:
    def __init__(self, run: WatchRun, state: FollowerState, horizon: float) -> None:
        self._run, self._state, self._horizon = run, state, horizon
        view = run.memory.view(horizon)
        self._frames: Table = view["frames"]
        self._screen: Table = view["screen_text"]
        self._images: dict[float, Image | None] = {}
        self._has_cameras = run.source.has_cameras

    def watermark(self, through: float) -> Watermark:
        return Watermark(through=through, state=self._state.model_dump())

    def skip(self, first: float, last: float) -> list[Entry]:
        self._state.steady, self._state.shaken = False, last - CALM
        self._state.scene.lose_sight(last)
        return self._entries(first, [])

    def seconds(self, after: float) -> Iterator[tuple[float, list[Entry]]]:
        """Each second in which the picture changed, or a thing was still on its way."""
        known = self._frames.known_at
        while after < self._horizon:
            first = int(known.searchsorted(after, "right"))
            if all(thing.settled for thing in self._state.scene.things) and self._state.steady:
                if first == len(known):
                    return
                tick = float(known[first])
            else:
                tick = min(math.floor(after) + 1.0, self._horizon)
            changes = self._frames.records(range(first, int(known.searchsorted(tick, "right"))))
            yield tick, self._second(tick, changes) + self._tiles(tick, changes[-1:])
            after = tick

    def _second(self, tick: float, changes: list[Record]) -> list[Entry]:
        state, was_steady = self._state, self._state.steady
        times, slide = _looks(tick), self._shows_slide(tick)
        # While the camera moves, only the last look is needed: to learn when it stops.
        worth_a_look = not slide and (changes or state.steady)
        pairs = self._pairs(times if state.steady else times[-2:]) if worth_a_look else []
        cut = tick > 0 and any(change.data["cut"] for change in changes)
        # The glance takes a sudden change of exposure for a cut too.
        if cut and state.steady:
            cut = any(moved(*pair[1:]).mean() > CUT_SHARE for pair in pairs)
        state.cuts = [time for time in [*state.cuts, *[tick] * cut] if time > tick - EDITED_WITHIN]
        if cut or slide or len(state.cuts) >= EDITED_CUTS:
            state.shaken = tick
        still = float(np.median([stillness(*pair[1:]) for pair in pairs] or [1.0]))
        state.crowded = (state.crowded + 1) * (still < CROWDED)
        if still < SHAKEN or state.crowded >= (LONGEST_CROWDED if state.steady else 1):
            state.shaken = tick
        state.steady = tick - state.shaken >= CALM
        if not state.steady or not was_steady:
            state.scene.lose_sight(tick)
            return self._entries(tick, []) if state.steady != was_steady else []
        motion = None
        for time, before, image in pairs:
            motion = moved(before, image)
            self._look(time, image, motion)
        if motion is None:  # No footage.
            state.scene.lose_sight(tick)
            return self._entries(tick, [])
        crops = state.cropper.take(self._run.models, tick, time, image, motion, state.scene.things)
        return self._entries(tick, crops)

    def _tiles(self, tick: float, changes: list[Record]) -> list[Entry]:
        """Each camera's own picture, since one embedding of several blurs them all."""
        times = [change.start for change in changes if self._has_cameras]
        return [
            entry
            for time, image in self._run.images(times, 2 * FRAME_SIZE).items()
            if (tiles := [box for _, box in self._run.source.tiles_at(time)])[1:]
            for entry in tile_crops(self._run.models, tick, time, image, tiles)
        ]

    def _shows_slide(self, tick: float) -> bool:
        known = int(self._screen.known_at.searchsorted(tick, "right"))
        return any(
            shown.data.get("page") and sum(map(str.isalpha, shown.text)) >= SLIDE_LETTERS
            for shown in self._screen.records(range(known)[-1:])
        )

    def _look(self, time: float, image: Image, motion: Mask) -> None:
        state, scene = self._state, self._state.scene
        sought, news = scene.in_question(time, motion), motion.copy()
        for box in state.explained if time - state.looked < RECHECK else []:
            region(news, box)[:] = False
        idle = all(t.settled and region(motion, t.box).mean() < ACTIVE for t in sought)
        if idle and news.mean() < LEAST_MOTION:
            return
        where = motion.copy()
        for thing in sought:
            region(where, thing.box if thing.resting else grown(expected(thing.path, time), 0.1))[
                :
            ] = True
        found = self._run.models.detector.detect_where(image, LABELS, where) if where.any() else []
        scene.update(time, image, motion, found, lambda thing: self._is_new(thing, image))
        # What moved twice in one place, with nothing found there, is a tree or a screen.
        again = time - state.looked < RECHECK + 1
        boxes = [box for box in blobs(motion) if again and area(box) > 0][:8]
        calm = all(thing.settled for thing in scene.things)
        resting = [thing.box for thing in scene.things]
        state.explained = [grown(box, 0.05) for box in [*boxes, *resting]] if calm else []
        state.looked = time

    def _is_new(self, thing: Thing, image: Image) -> bool:
        times = [max(thing.began - back, self._state.scene.since) for back in EARLIER]
        earlier = self._run.images(sorted(set(times)), FRAME_SIZE).values()
        shares = [region(moved(then, image), thing.box).mean() for then in earlier]
        return bool(shares and min(shares) > NEW_SHARE)

    def _entries(self, tick: float, crops: list[Entry]) -> list[Entry]:
        updates: list[TrackUpdate] = self._state.scene.take_updates()
        record = Record(
            id=record_id("tracks", tick),
            layer="tracks",
            start=tick,
            end=tick,
            known_at=tick,
            text=", ".join(sorted({update.label for update in updates})),
            data={"steady": self._state.steady, "things": [one.model_dump() for one in updates]},
        )
        return self._run.embedded([record]) + crops

    def _pairs(self, times: list[float]) -> list[tuple[float, Image, Image]]:
        """Each look after the first, with the picture before it."""
        if any(time not in self._images for time in times):
            ticks = range(
                math.ceil(times[-1]), math.ceil(min(times[-1] + READ_AHEAD, self._horizon)) + 1
            )
            busy = set(
                np.ceil(
                    self._frames.known_at[self._frames.known_at.searchsorted(times[-1]) :][
                        : 2 * READ_AHEAD
                    ]
                )
            )
            ahead = [t for tick in ticks if tick in busy for t in _looks(min(tick, self._horizon))]
            wanted = sorted({*times, *ahead})
            self._images = dict.fromkeys(wanted) | self._run.images(wanted, FRAME_SIZE)
        images = [self._images[time] for time in times]
        return [
            (time, before, image)
            for time, before, image in zip(times[1:], images, images[1:], strict=False)
            if before is not None and image is not None
        ]


def _looks(tick: float) -> list[float]:
    """The whole second before the tick, and the times to look at since."""
    begun = math.ceil(tick) - 1
    times = (round(begun + step / LOOKS, 3) for step in range(LOOKS + 1))
    return [time for time in times if 0 <= time <= tick]
