"""What a capable model is told of earlier questions, and of memory as a whole."""

from backglance.errors import ModelError
from backglance.graph.context import NodeContext
from backglance.graph.dialogue import earlier_turns
from backglance.graph.state import State
from backglance.memory.forest import vector_of
from backglance.memory.records import Span
from backglance.memory.snapshot import note_line, snapshot
from backglance.models.chat import user
from backglance.prompts import render

MOST_CITED = 12


def background(context: NodeContext, state: State) -> list[str]:
    """Text that is not evidence."""
    view, cue = context.reader.view, context.reader.query(context.request.question)
    texts = []
    if context.method.snapshot and (records := snapshot(view, cue.meaning)):
        texts.append(render("snapshot", lines=map(note_line, records)))
    if turns := earlier_turns(context, state):
        nearest = max(turns, key=lambda turn: float(vector_of(view, turn) @ cue.meaning))
        listed = [turn for turn in turns if turn.data["listed"]][-1:]
        chosen = [turn for turn in turns if turn in (nearest, *listed, turns[-1])]
        told = [(t.text, [Span(*pair) for pair in t.data["cited"][:MOST_CITED]]) for t in chosen]
        summary = turns[-1].data["summary"] if len(chosen) < len(turns) else ""
        texts.append(render("history", summary=summary, turns=told))
    if state["outline"]:
        texts.append(render("outline", lines=state["outline"]))
    return texts


def condense(context: NodeContext, summary: str, answer: str) -> str:
    """Empty if the model cannot do it; the oldest turns are then dropped instead."""
    prompt = render("dialogue", summary=summary, question=context.request.question, answer=answer)
    try:
        return context.chat.text([user(prompt)], max_tokens=400)
    except ModelError:
        return ""
