"""The observer: frames in, scene and delta out. It sees a window, two frames, or one."""

import re
from collections.abc import Sequence
from typing import Any

from backglance.errors import ModelError, ModelUnavailableError
from backglance.memory.novelty import HISTORY, NO_CHANGE, is_change, salience
from backglance.memory.records import Record, record_id
from backglance.memory.snapshot import note_line
from backglance.memory.words import FUNCTION_WORDS, terms
from backglance.models.messages import user
from backglance.prompts import compose, render
from backglance.prompts.notes import Observation, WindowObservation
from backglance.video.images import Image, shrink_area
from backglance.video.source import FootageGone
from backglance.watch.notes.schedule import FRAME_PIXELS, WINDOW_FRAMES, Moment
from backglance.watch.run import WatchRun

SKIPPED = "skipped to keep up with the live source"
CAPTION_TOKENS, OBSERVATION_TOKENS = 32, 800


def observe(
    run: WatchRun, moment: Moment, previous: float | None, notes: Sequence[Record]
) -> Record:
    """One model call. If it fails the record is blank, and the next watch tries again."""
    blank = Record(
        id=record_id("observations", moment.time),
        layer="observations",
        start=moment.times[0],
        end=moment.time,
        known_at=moment.known_at,
        children=[record_id("frames", time) for time in moment.times if run.config.glance],
        data={"previous": previous, "frames": list(moment.times)},
    )
    if run.is_late(moment.known_at):
        return blank.failed(SKIPPED)
    try:
        if run.config.windows:
            fields = _describe_window(run, moment.times, previous, notes)
        elif run.config.structured:
            fields = _describe_pair(run, moment.time, previous, notes)
        else:
            fields = Observation(scene=caption(run, moment.time)).model_dump()
    except ModelUnavailableError:
        raise
    except (ModelError, FootageGone) as error:
        return blank.failed(str(error))
    return blank.model_copy(update={"data": blank.data | fields})


def caption(run: WatchRun, time: float) -> str:
    image = run.source.frames_at([time], run.config.frame_size)[0].image
    image = shrink_area(image, FRAME_PIXELS) if run.config.windows else image
    request = [user(image, render("caption"))]
    text = run.models.chat.text(request, max_tokens=CAPTION_TOKENS, background=True)
    return re.split(r"(?<=[.!?])\s", text.strip())[0]


def weighed(run: WatchRun, observation: Record, earlier: Sequence[Record]) -> Record:
    """Finish an observation against those before it: its text, its delta and its salience."""
    if "failure" in observation.data:
        return observation
    fields = dict(observation.data)
    recent = [record.data for record in earlier[-HISTORY:]]
    if not run.config.structured:
        fields |= _from_caption(fields["scene"], recent[-1]["scene"] if recent else "")
    fields["delta"] = fields["delta"] if run.config.delta else ""
    fields["salience"] = salience(fields, recent)
    changed = run.config.structured and is_change(fields["delta"])
    parts = [fields["scene"], fields["delta"] if changed else "", *fields["actions"]]
    if run.config.structured:
        parts += [", ".join(fields["actors"] + fields["objects"]), *fields["text"]]
    sentences = (part.strip().rstrip(".") for part in parts if part.strip())
    text = ". ".join(dict.fromkeys(sentences))
    return observation.model_copy(update={"text": f"{text or 'Nothing to note'}.", "data": fields})


def _describe_window(
    run: WatchRun, times: Sequence[float], previous: float | None, notes: Sequence[Record]
) -> dict[str, Any]:
    before, images = _images(run, times, previous)
    # A window costs the same at most, so fewer frames are larger.
    pixels = FRAME_PIXELS * (WINDOW_FRAMES + 1) / (len(times) + 1)
    prompt = compose(
        "observe_window",
        delta=run.config.delta,
        present=_present(notes),
        before=[shrink_area(image, pixels) for image in before.values()],
        frames=[(time - times[0], shrink_area(image, pixels)) for time, image in images.items()],
    )
    seen = run.models.chat.parse(
        [user(*prompt)], WindowObservation, max_tokens=OBSERVATION_TOKENS, background=True
    )
    shown = list(images)
    return seen.model_dump(exclude={"events"}) | {
        "actions": [event.action for event in seen.events],
        "times": [shown[min(max(event.frame, 1), len(shown)) - 1] for event in seen.events],
    }


def _describe_pair(
    run: WatchRun, time: float, previous: float | None, notes: Sequence[Record]
) -> dict[str, Any]:
    before, images = _images(run, [time], previous)
    prompt = compose(
        "observe",
        delta=run.config.delta,
        notes=list(map(note_line, notes)),
        present=_present(notes),
        before=[(time - then, image) for then, image in before.items()],
        current=images[time],
    )
    return run.models.chat.parse(
        [user(*prompt)], Observation, max_tokens=OBSERVATION_TOKENS, background=True
    ).model_dump()


def _images(
    run: WatchRun, times: Sequence[float], previous: float | None
) -> tuple[dict[float, Image], dict[float, Image]]:
    """The previous frame, if there is one, and the frames at these times."""
    earlier = [] if previous is None else [previous]
    images = run.images([*earlier, *times], run.config.frame_size)
    before = {time: images.pop(time) for time in earlier if time in images}
    if not images:
        raise FootageGone("Its footage is gone.")
    return before, images


def _present(notes: Sequence[Record]) -> list[str]:
    """Who the newest note says is there."""
    return list(notes[-1].data.get("actors", [])) if notes else []


def _from_caption(scene: str, previous: str) -> dict[str, object]:
    """A caption's things are its noun phrases, and its delta the words that are new."""
    known = set(terms(previous))
    fresh = [word for word in re.findall(r"\w+", scene.lower()) if set(terms(word)) - known]
    stop = "|".join(FUNCTION_WORDS)
    phrases = re.findall(
        rf"\b(?:an?|the|two|three)((?: (?!(?:{stop}|\w+ing)\b)[\w-]+){{1,3}})", scene.lower()
    )
    delta = f"new: {', '.join(fresh)}" if fresh else NO_CHANGE
    return {"objects": [phrase.strip() for phrase in phrases], "delta": delta}
