"""Conversations under a checkpointer. Run as a program, it forks each of their checkpoints."""

import json
import pickle
import sys
from pathlib import Path

from langgraph.checkpoint.memory import InMemorySaver

from support.fakes import describe, plan, question_in
from support.server import ToolCall
from support.stories import library

QUESTIONS = [
    "How many times does a green square appear?",
    "Where is the second one?",
    "Is there a zebra?",
    "What is said about tone4?",
]


def model(request):
    """It depends on the request alone, and its answers on all that the run has gathered."""
    if request.schema == "Plan":
        asked = question_in(request)
        return plan(asked, "times" if "many" in asked else "look")
    if not request.tools:
        return describe(request)
    turns = sum(message["role"] == "assistant" for message in request.messages)
    reply = describe(request).args | {"text": f"{len(request.text)} characters were read."}
    if "zebra" in question_in(request):
        reply |= {"status": "not_found", "evidence": []}
    elif "many" in question_in(request):
        reply |= {"count": 2}
    look = [ToolCall("scan"), ToolCall("zoom", {"time": 7, "box": [0, 0, 500, 500]})]
    return look if turns == 1 else ToolCall("answer", reply)


def graph_of(saver, profile, method):
    return library(model, profile, method=method).graph.builder.compile(saver)


def outcome(state):
    answer = state["answer"].model_dump(mode="json", exclude={"usage", "trace"})
    return answer | {"steps": [[step.node, step.tool] for step in state["answer"].trace]}


def save(saver, path):
    stored = {thread: dict(spaces) for thread, spaces in saver.storage.items()}
    path.write_bytes(pickle.dumps((stored, dict(saver.writes), dict(saver.blobs))))


def load(path):
    saver = InMemorySaver()
    stored, writes, blobs = pickle.loads(path.read_bytes())
    for thread, spaces in stored.items():
        saver.storage[thread].update(spaces)
    saver.writes.update(writes)
    saver.blobs.update(blobs)
    return saver


if __name__ == "__main__":
    outcomes = []
    for path, profile, method, config in json.load(sys.stdin):
        # A library of its own each time, so that no fork finds what another left in a cache.
        outcomes.append(outcome(graph_of(load(Path(path)), profile, method).invoke(None, config)))
    print(json.dumps(outcomes))
