"""A talk's topics in a capable model's own words. It names lines, and code gives their times."""

import logging

from backglance.errors import ModelError
from backglance.memory.topics import Topic
from backglance.memory.view import View
from backglance.models.messages import user
from backglance.prompts import render
from backglance.prompts.talk_notes import TalkNotes
from backglance.video.clock import clock
from backglance.watch.notes.taker import workers
from backglance.watch.run import WatchRun

log = logging.getLogger("backglance")

MOST_SEEN = 4


def retold(run: WatchRun, view: View, topics: list[Topic]) -> list[Topic]:
    with workers(run) as pool:
        return [run.result(call) for call in [pool.submit(_retell, run, view, t) for t in topics]]


def _retell(run: WatchRun, view: View, topic: Topic) -> Topic:
    if not topic.said:
        return topic
    episodes = view["episodes"]
    seen = [one for one in episodes.records(episodes.within(topic.span)[:MOST_SEEN]) if one.text]
    try:
        prompt = render("talk_notes", topic=topic, seen=seen)
        reply = run.models.chat.parse([user(prompt)], TalkNotes)
    except ModelError as error:
        log.warning(f"The notes from {clock(topic.span.start)} are quoted, not written: {error}")
        return topic
    keys = [
        topic.said[min(max(note.line, 1), len(topic.said)) - 1].model_copy(
            update={"layer": "observations", "text": note.text}
        )
        for note in sorted(reply.notes, key=lambda note: note.line)
    ]
    return topic._replace(title=reply.title.strip() or topic.title, keys=keys or topic.keys)
