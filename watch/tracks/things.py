"""The things that a steady camera is following, and what happens to each."""

import math
from collections.abc import Callable

import cv2
import numpy as np
from pydantic import BaseModel

from backglance.memory.tracks.labels import GROUP_OF
from backglance.memory.tracks.reading import EventKind, Portrait, TrackEvent, TrackUpdate
from backglance.models.boxes import centre, clear_of_edges, grown, overlap, share_inside
from backglance.models.detector import Detection
from backglance.models.tracker import Sightings, assign, expected, link_cost, size_of
from backglance.video.difference import Mask
from backglance.video.images import Box, Image, crop
from backglance.video.motion import region

SURE_SCORE, WEAKNESS = 0.35, 0.4
BIRTH_SCORE = 0.15  # A weaker detection may go on with a track, but not begin one.
STIRRED, ACTIVE = 0.02, 0.12  # Shares of a box in motion.
SAME_PLACE = 0.55  # Boxes that overlap by this much show a thing that has not gone anywhere.
REST = 3.0  # Seconds in one place after which it has stopped.
PATIENCE, AT_THE_EDGE = 3.0, 0.9  # Seconds unseen after which it has left.
COLOUR_WEIGHT, COLOUR_CAP, OTHER_GROUP = 1 / 70, 0.5, 0.35
TRACK_SCORE, FAR, BUSY = 0.22, 1.5, 0.3
UNCHANGED = 7.0  # Levels by which a box's colours differ if it shows what it showed.
EDGE = 0.05
KEPT_PATH = 4.0
MOST_THINGS = 60

Colours = list[float]


class Thing(BaseModel):
    id: int = 0  # Given once it is known to have moved or come.
    votes: dict[str, float]
    began: float
    path: Sightings  # The last few seconds.
    written: float = -1.0  # The path is in memory up to here.
    colours: Colours  # A running mean, to tell it from others.
    last_colours: Colours
    hits: int = 1
    stirred: int = 0  # Hits with motion in its box.
    place: tuple[float, Box]  # Where it has been since when.
    resting: bool = False
    missed_since: float | None = None
    events: list[TrackEvent] = []  # Not yet in memory.
    split: bool = False
    gone: bool = False
    portrait: Portrait | None = None

    @property
    def label(self) -> str:
        return max(self.votes, key=lambda name: self.votes[name])

    @property
    def box(self) -> Box:
        return self.path[-1][1]

    @property
    def score(self) -> float:
        return sum(self.votes.values()) / self.hits

    @property
    def settled(self) -> bool:
        return self.resting and self.missed_since is None

    def happened(self, kind: EventKind, time: float) -> None:
        self.events.append(TrackEvent(kind=kind, time=time))


class Scene(BaseModel):
    """Plain data, so that it is saved with the watermark and a watch resumes exactly."""

    things: list[Thing] = []
    last_id: int = 0
    since: float = 0.0  # When the camera became steady.

    def in_question(self, time: float, motion: Mask) -> list[Thing]:
        """Those that the detector has to find again: all but the still and undisturbed."""
        return [
            thing
            for thing in self.things
            if not thing.gone and (not thing.settled or region(motion, thing.box).mean() > STIRRED)
        ]

    def update(
        self,
        time: float,
        image: Image,
        motion: Mask,
        found: list[Detection],
        is_new: Callable[[Thing], bool],
    ) -> None:
        """`is_new` tells whether a thing's place showed something else before it was seen."""
        sought, things = self.in_question(time, motion), [t for t in self.things if not t.gone]
        looks = [colours_of(image, one.box) for one in found]
        pairs = list(zip(found, looks, strict=True))
        links = assign([[_cost(thing, time, *pair) for thing in things] for pair in pairs])
        for number, place in links.items():
            self._seen(things[place], time, motion, *pairs[number], is_new)
        seen = [things[place] for place in links.values()]
        for thing in sought:
            if thing not in seen:
                _missed(thing, time, image, seen, is_new)
        for number, (one, look) in enumerate(pairs):
            if number not in links and _may_begin(one, motion) and not _is_part(one, seen):
                self.things.append(_born(time, one, look, things))
        self.things = [thing for thing in self.things if thing.id or not thing.gone]
        # Fixtures are only kept so that they are not taken for arrivals.
        spare = [thing for thing in self.things if not thing.id and thing.resting]
        for thing in spare[: max(len(self.things) - MOST_THINGS, 0)]:
            self.things.remove(thing)

    def take_updates(self) -> list[TrackUpdate]:
        """What is new of each tracked thing. Those that have gone are then forgotten."""
        updates = []
        for thing in (thing for thing in self.things if thing.id):
            fresh = [point for point in thing.path if point[0] > thing.written] or thing.path[-1:]
            updates.append(
                TrackUpdate(
                    id=thing.id,
                    label=thing.label,
                    began=thing.began,
                    path=fresh,
                    events=thing.events,
                    portrait=thing.portrait,
                    split=thing.split,
                    gone=thing.gone,
                )
            )
            thing.written, thing.events = thing.path[-1][0], []
        self.things = [thing for thing in self.things if not thing.gone]
        return updates

    def lose_sight(self, time: float) -> None:
        """The view has changed, so nothing can be said of where things went."""
        self.things, self.since = [thing for thing in self.things if thing.id], time
        for thing in self.things:
            thing.gone = True

    def _seen(
        self,
        thing: Thing,
        time: float,
        motion: Mask,
        one: Detection,
        look: Colours,
        is_new: Callable[[Thing], bool],
    ) -> None:
        active = region(motion, one.box).mean() > ACTIVE
        if thing.resting and not active:  # A detector's box wavers when others pass before it.
            thing.missed_since, thing.stirred = None, 0
            return
        thing.path = [
            *(p for p in thing.path if p[0] >= time - KEPT_PATH),
            (time, _rounded(one.box)),
        ]
        thing.votes[one.name] = round(thing.votes.get(one.name, 0.0) + one.score, 3)
        thing.colours = np.round(
            np.multiply(thing.colours, 0.8) + np.multiply(look, 0.2), 1
        ).tolist()
        thing.hits, thing.stirred = thing.hits + 1, thing.stirred + int(active)
        thing.last_colours, thing.missed_since = look, None
        if overlap(thing.box, thing.place[1]) >= SAME_PLACE:
            if not thing.resting and time - thing.place[0] >= REST:
                self._stop(thing, is_new)
            return
        travelled = math.dist(centre(thing.box), centre(thing.place[1])) / size_of(thing.box)
        believed = thing.score >= TRACK_SCORE or (travelled >= FAR and not thing.resting)
        if (
            not thing.id
            and believed
            and thing.stirred >= max(3, thing.hits / 2 * (not thing.resting))
        ):
            self._confirm(thing, came=not thing.resting)
        if thing.id and thing.resting:
            thing.happened("moved_off", time)
        if thing.id or not active:
            thing.resting, thing.place = thing.resting and not thing.id, (time, thing.box)

    def _stop(self, thing: Thing, is_new: Callable[[Thing], bool]) -> None:
        others = (other for other in self.things if other.id and not other.gone)
        alone = not any(share_inside(thing.box, other.box) > 0.5 for other in others)
        if not thing.id and alone and is_new(thing):  # It was put there.
            self._confirm(thing, came=True)
        thing.resting, thing.stirred = True, 0
        thing.happened("stopped", thing.place[0]) if thing.id else None

    def _confirm(self, thing: Thing, came: bool) -> None:
        self.last_id = thing.id = self.last_id + 1
        if came and not thing.split and thing.began > self.since + 0.5:
            thing.happened("came", thing.began)


def colours_of(image: Image, box: Box) -> Colours:
    """A thumbnail of the box's middle, which holds more of the thing than of what is behind it."""
    middle = cv2.resize(crop(image, grown(box, -0.12)), (2, 5), interpolation=cv2.INTER_AREA)
    return [float(level) for level in middle.ravel()]


def _difference(one: Colours, other: Colours) -> float:
    return float(np.abs(np.subtract(one, other)).mean())


def _rounded(box: Box) -> Box:
    return round(box[0], 4), round(box[1], 4), round(box[2], 4), round(box[3], 4)


def _born(time: float, one: Detection, look: Colours, others: list[Thing]) -> Thing:
    point, votes = (time, _rounded(one.box)), {one.name: round(one.score, 3)}
    kin = (t for t in others if t.id and GROUP_OF[t.label] == GROUP_OF[one.name])
    beside = any(t.began < time - REST and share_inside(one.box, grown(t.box, 0.3)) for t in kin)
    split = beside and clear_of_edges(one.box, EDGE)
    return Thing(
        votes=votes,
        began=time,
        path=[point],
        colours=look,
        last_colours=look,
        place=point,
        split=split,
    )


def _cost(thing: Thing, time: float, one: Detection, look: Colours) -> float:
    other_group = GROUP_OF[thing.label] != GROUP_OF[one.name]
    colours = min(_difference(look, thing.colours), _difference(look, thing.last_colours))
    if thing.resting:
        place = 1.1 * (1 - overlap(thing.box, one.box))
        return place + other_group * OTHER_GROUP * (1 if thing.id else 3)
    unproven = 0.1 * (not thing.id) + WEAKNESS * max(
        1 - one.score / min(thing.score, SURE_SCORE), 0
    )
    return (
        link_cost(thing.path, time, one.box)
        + min(colours * COLOUR_WEIGHT, COLOUR_CAP)
        + other_group * OTHER_GROUP
        + unproven
    )


def _may_begin(one: Detection, motion: Mask) -> bool:
    return bool(one.score >= BIRTH_SCORE or region(motion, one.box).mean() > BUSY)


def _is_part(one: Detection, seen: list[Thing]) -> bool:
    """Of a thing that was found, or a box around it."""
    kin = (thing for thing in seen if thing.id and GROUP_OF[thing.label] == GROUP_OF[one.name])
    return any(max(share_inside(one.box, t.box), share_inside(t.box, one.box)) > 0.7 for t in kin)


def _missed(
    thing: Thing, time: float, image: Image, seen: list[Thing], is_new: Callable[[Thing], bool]
) -> None:
    if thing.missed_since is None:
        thing.missed_since = time
    waited = time - thing.missed_since
    if not thing.id and not thing.resting:
        thing.gone = waited > 0.5
        return
    unchanged = _difference(colours_of(image, thing.box), thing.last_colours) < UNCHANGED
    if thing.resting and unchanged:
        thing.missed_since = None
        return
    if thing.resting and any(
        other.id and share_inside(thing.box, other.box) > 0.3 for other in seen
    ):
        thing.missed_since = time  # It may be hidden.
        return
    leaving = share_inside(expected(thing.path, time), (0, 0, 1, 1)) < 0.7 and not thing.resting
    if waited < (AT_THE_EDGE if leaving else PATIENCE):
        return
    if unchanged and is_new(thing):  # The detector has lost it, but the picture has not.
        thing.resting, thing.missed_since = True, None
        thing.happened("stopped", thing.path[-1][0])
        return
    thing.gone = True
    thing.happened("left", thing.missed_since if thing.resting else thing.path[-1][0])
