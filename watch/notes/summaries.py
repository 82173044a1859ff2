"""From a closed episode to its record, its pin and its entities."""

from collections.abc import Sequence

import numpy as np

from backglance.errors import ModelError, ModelUnavailableError
from backglance.memory.captions import QUOTED
from backglance.memory.entities import entity_records, names_in
from backglance.memory.novelty import BACKGROUND, is_change
from backglance.memory.recent import evenly, reservoir
from backglance.memory.records import Record, Span, record_id
from backglance.memory.view import View
from backglance.memory.words import overlap, shorten
from backglance.models.messages import user
from backglance.prompts import compose
from backglance.prompts.notes import EpisodeSummary
from backglance.video.images import shrink_area
from backglance.video.source import FootageGone
from backglance.watch.notes.observer import caption
from backglance.watch.notes.schedule import FRAME_PIXELS, WINDOW
from backglance.watch.run import WatchRun

MOST_NOTES = 24
WINDOW_KEYFRAMES = 3  # Windows have told the story already; frames only anchor it.
TOKENS_A_WORD = 1.5


def outline(run: WatchRun, view: View, span: Span) -> tuple[Record, list[Record]]:
    """An episode as its observations tell it, with no model call; and those observations."""
    table = view["observations"]
    under = [note for note in table.records(table.within(span)) if note.start < span.end]
    notes = [note for note in under if note.text]
    changes = [note for note in notes if is_change(note.data["delta"])]
    episode = Record(
        id=record_id("episodes", span.start),
        layer="episodes",
        start=span.start,
        end=span.end,
        known_at=view.at,
        text=_digest(notes) or _page_title(run, view, span),
        children=[note.id for note in under],
        data={
            "keyframes": _keyframes(run, span),
            "changes": [[note.start, note.data["delta"]] for note in _most_salient(changes)],
            "entities": _distinct([name for note in notes for name in names_in(note)]),
            "actions": _distinct([action for note in notes for action in note.data["actions"]]),
            "written": _distinct([line for note in notes for line in note.data["text"]]),
        },
    )
    return episode, notes


def _page_title(run: WatchRun, view: View, span: Span) -> str:
    """A small model does not caption pages, so their own words stand for them."""
    screen = view["screen_text"]
    shown = [] if run.config.structured else screen.records(screen.within(span))
    titles = [one.data["title"] for one in shown if one.data.get("page") and one.start < span.end]
    return QUOTED + titles[-1] if titles else ""


def summarise(run: WatchRun, episode: Record, notes: Sequence[Record]) -> list[Record]:
    """The finished episode, then what hangs on it. If the call fails the episode is blank."""
    try:
        if run.is_late(episode.known_at):
            summary = EpisodeSummary(summary=episode.text or "Not described.")
        elif run.config.windows and episode.end - episode.start < WINDOW:
            # Its window's note is as much about its neighbours.
            summary = EpisodeSummary(summary=caption(run, _middle_with_footage(run, episode)))
        elif run.config.summary_frames:
            summary = _ask_for_summary(run, episode, notes)
        else:
            text = episode.text or caption(run, _middle_with_footage(run, episode))
            summary = EpisodeSummary(summary=text)
    except ModelUnavailableError:
        raise
    except (ModelError, FootageGone) as error:
        return [episode.failed(str(error))]
    text = summary.summary.strip() or "Nothing to note."
    data = episode.data | summary.model_dump(exclude={"summary"})
    episode = episode.model_copy(update={"text": text, "data": data})
    entities = entity_records(notes, episode) if run.config.entities else []
    return [episode, *_pins(episode, notes), *entities]


def _ask_for_summary(run: WatchRun, episode: Record, notes: Sequence[Record]) -> EpisodeSummary:
    config = run.config
    # A stretch of fixed length follows no boundary, so there is no change across one to log.
    earlier = config.structured and config.cut != "fixed" and episode.start >= 1
    images = run.images(
        [episode.start - 1] * earlier + episode.data["keyframes"], config.frame_size
    )
    if config.windows:
        images = {time: shrink_area(image, FRAME_PIXELS) for time, image in images.items()}
    before = images.pop(episode.start - 1, None)
    if not images:
        raise FootageGone("The event's footage is gone.")
    prompt = compose(
        "episode",
        before=before,
        images=images.values(),
        notes=[_line(note) for note in _most_salient(notes)],
        words=config.summary_words,
        structured=config.structured,
    )
    request, chat = [user(*prompt)], run.models.chat
    tokens = int(config.summary_words * TOKENS_A_WORD)
    if config.structured:
        return chat.parse(request, EpisodeSummary, max_tokens=tokens + 600, background=True)
    return EpisodeSummary(summary=chat.text(request, max_tokens=tokens, background=True))


def _line(note: Record) -> str:
    """Of a window, the actions are what the episode's few frames do not show."""
    actions = note.data["actions"] if "times" in note.data else []
    return shorten("; ".join(actions), 500) or shorten(note.text, 200)


def _middle_with_footage(run: WatchRun, episode: Record) -> float:
    middle = (episode.start + episode.end) / 2
    return (
        episode.start if run.memory.view(episode.known_at).unseen(Span(middle, middle)) else middle
    )


def _keyframes(run: WatchRun, span: Span) -> list[float]:
    if run.config.cut == "histogram":
        return reservoir(span)
    most = WINDOW_KEYFRAMES if run.config.windows else run.config.summary_frames or 4
    return evenly(span, int(np.clip(span.end - span.start, 1, most)))


def _pins(episode: Record, notes: Sequence[Record]) -> list[Record]:
    """The episode's most salient moment, kept as a long-term point."""
    own = [note for note in notes if note.end < episode.end]  # A window may reach into the next.
    best = max(own, key=lambda note: note.data["salience"], default=None)
    if best is None or best.data["salience"] <= BACKGROUND:
        return []
    return [
        Record(
            id=record_id("pins", best.end),
            layer="pins",
            start=best.end,
            end=best.end,
            known_at=episode.known_at,
            text=shorten(best.text, 200),
            children=[episode.id],
            data={"salience": best.data["salience"], "claims": best.data["claims"]},
        )
    ]


def _digest(notes: Sequence[Record]) -> str:
    """Up to three scenes that differ, the most typical one first."""
    scenes = [note.data["scene"] for note in _most_salient(notes)]
    chosen: list[str] = []
    for scene in sorted(scenes, key=lambda s: -sum(overlap(s, other) for other in scenes)):
        if len(chosen) < 3 and all(overlap(scene, other) < 0.5 for other in chosen):
            chosen.append(scene)
    return " ".join(scene.rstrip(".") + "." for scene in chosen)


def _most_salient(notes: Sequence[Record]) -> list[Record]:
    best = sorted(notes, key=lambda note: -note.data["salience"])[:MOST_NOTES]
    return sorted(best, key=lambda note: note.start)


def _distinct(names: Sequence[str]) -> list[str]:
    return list(dict.fromkeys(names))[:MOST_NOTES]
