"""DeltaStreamer's observer: two frames and a snapshot in, scene and delta out."""

import re
from collections.abc import Sequence

from backglance.errors import ModelError, ModelUnavailableError
from backglance.memory.novelty import HISTORY, NO_CHANGE, is_change, salience
from backglance.memory.records import Record, record_id
from backglance.memory.snapshot import note_line
from backglance.memory.words import FUNCTION_WORDS, terms
from backglance.models.chat import Part, user
from backglance.prompts import render
from backglance.prompts.notes import Observation
from backglance.prompts.times import without_times
from backglance.video.source import FootageGone
from backglance.watch.notes.schedule import Moment
from backglance.watch.run import WatchRun

SKIPPED = "skipped to keep up with the live source"
CAPTION_TOKENS, OBSERVATION_TOKENS = 32, 600


def observe(
    run: WatchRun, moment: Moment, previous: float | None, notes: Sequence[Record]
) -> Record:
    """One model call. If it fails the record is blank, and the next watch tries again."""
    blank = Record(
        id=record_id("observations", moment.time),
        layer="observations",
        start=moment.time,
        end=moment.time,
        known_at=moment.known_at,
        children=[record_id("frames", moment.time)] if run.config.glance else [],
        data={"previous": previous},
    )
    if run.is_late(moment.known_at):
        return blank.failed(SKIPPED)
    try:
        if run.config.structured:
            seen = _describe(run, moment.time, previous, notes)
        else:
            seen = Observation(scene=caption(run, moment.time))
    except ModelUnavailableError:
        raise
    except (ModelError, FootageGone) as error:
        return blank.failed(str(error))
    return blank.model_copy(update={"data": blank.data | seen.model_dump()})


def caption(run: WatchRun, time: float) -> str:
    image = run.source.frames_at([time], run.config.frame_size)[0].image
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
    text = without_times(". ".join(dict.fromkeys(sentences)), " ".join(fields["text"]))
    return observation.model_copy(update={"text": f"{text or 'Nothing to note'}.", "data": fields})


def _describe(
    run: WatchRun, time: float, previous: float | None, notes: Sequence[Record]
) -> Observation:
    size = run.config.frame_size
    images = {} if previous is None else run.images([previous, time], size)
    current = images.pop(time) if time in images else run.source.frames_at([time], size)[0].image
    # Stable text comes first, for the server's prefix cache.
    parts: list[Part] = [
        render("observe", notes=list(map(note_line, notes)), delta=run.config.delta)
    ]
    for then, image in images.items():
        parts += [f"Previous frame, {time - then:.1f} s earlier:", image]
    parts += ["Current frame:" if images else "Current frame, with none before it:", current]
    return run.models.chat.parse(
        [user(*parts)], Observation, max_tokens=OBSERVATION_TOKENS, background=True
    )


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
