"""A folder's clock: the time in which anything was recorded, with each moment counted once."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace

from backglance.video.names import Date, name_order, names_a_view, number_in, take_of
from backglance.video.parts import Part

SLACK = 2.0  # Names give whole seconds, so files that overlap by less follow each other.
_UNMISTAKABLE = 60.0  # Seconds of picture and of sound that are not as long by chance.
_OVERLAPS = "its tag puts it within the file before it"
_FOLLOWS = "it has the date of the file before it, and is taken to follow that"


def laid_out(parts: Sequence[Part]) -> list[Part]:
    """In rising order. Files that were recorded at the same time overlap."""
    leads, twins = _takes(_uncounted(_by_name(parts)))
    dates = _chaptered(leads)
    # Dated files sort among themselves. Undated ones keep the places that their names give.
    dated = iter(sorted((p for p in leads if p.id in dates), key=lambda p: dates[p.id]))
    placed: list[Part] = []
    newest: Part | None = None  # The dated part that ends last.
    cameras: dict[str, Part] = {}  # Each camera's last part.
    end = 0.0
    for part in (next(dated) if part.id in dates else part for part in leads):
        start, recorded, doubt = end, dates.get(part.id), ""
        if recorded != part.date.time and not part.date.tagged:
            doubt = _FOLLOWS
        if recorded and newest and part.duration and (shared := _overlap(newest, part, recorded)):
            start, own = round(max(newest.end - shared, 0.0), 6), cameras.get(part.camera)
            if own and own.end > start and not _overlap(own, part, recorded):
                start = own.end
            elif part.date.tagged and not _are_cameras(newest, part, recorded):
                start, doubt = end, _OVERLAPS
        lead, *beside = (_at(p, start, recorded, doubt) for p in (part, *twins.get(part.id, ())))
        placed += [lead, *beside]
        end = max(end, *(one.end for one in (lead, *beside)))
        if recorded and part.duration:
            cameras[part.camera] = lead
            newest = lead if newest is None or lead.end >= newest.end else newest
    return sorted(placed, key=lambda part: (part.start, bool(part.duration)))


def _at(part: Part, start: float, recorded: float | None, doubt: str) -> Part:
    if (part.start, part.recorded) == (start, recorded) and not doubt:
        return part
    date = part.date._replace(doubt=part.date.doubt or doubt)
    return replace(part, start=start, recorded=recorded, date=date)


def _are_cameras(earlier: Part, part: Part, recorded: float) -> bool:
    """Tags that overlap are not enough: files that were converted together have them too."""
    if take_of(earlier.name) == take_of(part.name):
        return True
    apart = abs(recorded - (earlier.recorded or 0)) + abs(part.duration - earlier.duration)
    return earlier.camera != part.camera and (apart < SLACK or names_a_view(part.name))


def _overlap(earlier: Part, part: Part, recorded: float) -> float:
    seconds = (earlier.recorded or 0.0) + earlier.duration - recorded
    return seconds if seconds > min(SLACK, earlier.duration / 2, part.duration / 2) else 0.0


def _by_name(parts: Sequence[Part]) -> list[Part]:
    """A recorder that uses its names again has begun another round."""
    uses: Counter[str] = Counter()

    def place(part: Part) -> tuple[int, str, str]:
        uses[part.name] += 1
        return uses[part.name], name_order(part.name), part.name

    return sorted(parts, key=place)


def _uncounted(parts: list[Part]) -> list[Part]:
    """Without the dates that are only a counter: long files do not begin a second apart."""
    numbers = {part.id: n for part in parts if (n := number_in(part.name)) is not None}
    numbered, names = [part for part in parts if part.id in numbers], {part.name for part in parts}
    counting = {
        part.camera
        for part in numbered
        if part.duration > 1 + SLACK
        and f"{numbers[part.id] + 1:06}".join(part.name.rsplit(f"{numbers[part.id]:06}", 1))
        in names
    }
    counted = {
        p.id for p in numbered if p.camera in counting and not (p.date.tagged or p.clock_read)
    }
    return [replace(part, date=Date()) if part.id in counted else part for part in parts]


def _takes(parts: list[Part]) -> tuple[list[Part], dict[str, list[Part]]]:
    """The files that need a place, and for each those that only their names put beside it."""
    twins: dict[str, list[Part]] = defaultdict(list)
    if all(part.has_picture and part.date.time for part in parts):
        return parts, twins
    leads: dict[object, Part] = {}
    following = set()
    for part in sorted(parts, key=lambda part: not part.has_picture):
        keys: list[object] = [take_of(part.name)]
        lengths = [(part.name.rpartition("/")[0], round(part.duration) + n) for n in (0, -1, 1)]
        if not part.has_picture and part.duration > _UNMISTAKABLE and "audio" in part.name.lower():
            keys += lengths
        lead = next((leads[key] for key in keys if key in leads), None)
        if lead and _are_twins(lead, part):
            twins[lead.id].append(part)
            following.add(part.id)
        else:
            leads |= dict.fromkeys([keys[0], *lengths[: part.has_picture]], part)
    return [part for part in parts if part.id not in following], twins


def _are_twins(lead: Part, part: Part) -> bool:
    undated = not (part.has_picture and part.date.time)
    alike = abs(lead.duration - part.duration) < min(SLACK, part.duration / 10)
    return undated and alike and lead.name != part.name


def _chaptered(parts: list[Part]) -> dict[str, float]:
    """Each dated file's time. One camera's files that share a date are a recording's chapters."""
    dates: dict[str, float] = {}
    ends: dict[tuple[str, float, bool], tuple[str, float]] = {}
    for part in parts:
        if (time := part.date.time) is not None:
            key = part.camera, time, part.has_picture
            name, end = ends.get(key, (part.name, time))
            follows = name != part.name and take_of(name) != take_of(part.name)
            dates[part.id] = end if follows else time
            ends[key] = part.name, dates[part.id] + part.duration
    return dates
